"""Local communities from one seed node, beside NetworKit's methods: accuracy, speed, growth."""

import gzip
import json
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import igraph
import networkit
import numpy as np
import pandas as pd
from scipy import sparse

import coterie
from benchmarks.harness import DATA, check_real_data, print_table, timed
from coterie.local.neighbourhood import get_scratch_arrays

Graph = tuple[sparse.csr_array, list[np.ndarray]]  # adjacency and true communities
Method = Callable[[int], Sequence[int]]

QUERY_SEED = 2  # the defaults were chosen on the queries and LFR graphs of seed 1
QUERIES = 300
DBLP_QUERIES = 10_000  # the methods differ little there


def build_adjacency(edges: np.ndarray, weighted: bool = False) -> sparse.csr_array:
    edges = edges[edges[:, 0] != edges[:, 1]].astype(np.int32)
    one_way = sparse.csr_array((np.ones(len(edges)), edges.T), shape=(edges.max() + 1,) * 2)
    adjacency = one_way + one_way.T
    return adjacency if weighted else adjacency.sign()


def list_groups(labels: Sequence[object]) -> list[np.ndarray]:
    return list(pd.Series(labels).groupby(labels).indices.values())


def load_dblp() -> Graph:
    edges = pd.read_csv(DATA / "static/dblp.csv.gz", sep="\t", header=None).to_numpy()
    communities = json.loads(gzip.decompress((DATA / "static/dblp.json.gz").read_bytes()))["communities"]
    return build_adjacency(edges), [np.array(members) for members in communities]


def load_email() -> Graph:
    labels = np.loadtxt(DATA / "static/email-Eu-core-department-labels", int)[:, 1]
    return build_adjacency(np.loadtxt(DATA / "static/email-Eu-core", int)), list_groups(labels)


def load_football() -> Graph:
    with warnings.catch_warnings(action="ignore"):  # about the & of Texas A&M
        graph = igraph.Graph.Read_GML(str(DATA / "static/football.gml"))
    return build_adjacency(np.array(graph.get_edgelist())), list_groups(np.array(graph.vs["value"]))


def generate_lfr(
    mixing: float, degree: int = 20, sizes: tuple[int, int] = (20, 100), nodes: int = 5_000
) -> Graph:
    networkit.setSeed(QUERY_SEED, False)
    generator = networkit.generators.LFRGenerator(nodes)
    generator.generatePowerlawDegreeSequence(degree, 50, -2)
    generator.generatePowerlawCommunitySizeSequence(*sizes, -1)
    generator.setMu(mixing)
    edges = np.array(list(generator.generate().iterEdges()))
    return build_adjacency(edges), list_groups(np.array(generator.getPartition().getVector()))


def load_contacts(events: str, metadata: str) -> Graph:
    """A SocioPatterns log as one graph, weighted by the number of contacts."""
    ends = pd.read_csv(DATA / events, sep=r"\s+", header=None)[[1, 2]].to_numpy()
    codes, node_ids = pd.factorize(ends.ravel())
    labels = pd.read_csv(DATA / metadata, sep=r"\s+", header=None, index_col=0)[1]
    return build_adjacency(codes.reshape(-1, 2), weighted=True), list_groups(labels[node_ids].to_numpy())


GRAPHS: dict[str, Callable[[], Graph]] = {
    "DBLP": load_dblp,
    "email-Eu-core": load_email,
    "Football": load_football,
    "LFR, mixing 0.1": partial(generate_lfr, 0.1),
    "LFR, mixing 0.3": partial(generate_lfr, 0.3),
    "LFR, mixing 0.5": partial(generate_lfr, 0.5),
}
# These had no part in choosing the defaults.
HELD_OUT: dict[str, Callable[[], Graph]] = {
    "LFR, mixing 0.6": partial(generate_lfr, 0.6),
    "LFR, mixing 0.3, degree 10": partial(generate_lfr, 0.3, degree=10),
    "LFR, mixing 0.3, groups of 100 to 300": partial(generate_lfr, 0.3, sizes=(100, 300)),
    "Workplace 2015, weighted": partial(
        load_contacts,
        "workplace-2015/workplace_InVS15_tij.dat.gz",
        "workplace-2015/workplace_InVS15_metadata.txt",
    ),
    "High school 2012, weighted": partial(
        load_contacts,
        "highschool-2012/highschool_2012.csv.gz",
        "highschool-2012/highschool_2012_metadata.txt",
    ),
}


def draw_queries(graph: Graph, count: int) -> list[tuple[int, set[int]]]:
    """A community of three or more at random, then one of its members that has an edge."""
    adjacency, communities = graph
    rng, has_edge = np.random.default_rng(QUERY_SEED), np.diff(adjacency.indptr) > 0
    communities = [members for members in communities if len(members) > 2]
    drawn = [communities[index] for index in rng.integers(len(communities), size=count)]
    return [(int(rng.choice(members[has_edge[members]])), set(members.tolist())) for members in drawn]


def build_methods(adjacency: sparse.csr_array) -> dict[str, Method]:
    edges = sparse.triu(adjacency).tocoo()
    graph = networkit.Graph(adjacency.shape[0], weighted=bool((edges.data != 1).any()))
    graph.addEdges((edges.data, (edges.row.astype(np.uint64), edges.col.astype(np.uint64))))
    starts, ends = adjacency.indptr, adjacency.indices
    return {
        "EMc": lambda seed: coterie.local_community(adjacency, seed).nodes,
        "PGDc": lambda seed: coterie.local_community(adjacency, seed, method="pgdc").nodes,
        "Neighbours": lambda seed: np.append(ends[starts[seed] : starts[seed + 1]], seed),
        "PageRank-Nibble": networkit.scd.PageRankNibble(graph, 0.1, 1e-4).expandOneCommunity,
        "GCE": networkit.scd.GCE(graph, "M").expandOneCommunity,
        "TCE": networkit.scd.TCE(graph).expandOneCommunity,
        "LTE": networkit.scd.LocalTightnessExpansion(graph).expandOneCommunity,
    }


def measure_method(method: Method, queries: list[tuple[int, set[int]]]) -> tuple[np.ndarray, float]:
    """The F1 of each query, and microseconds a query once compiled."""
    method(queries[0][0])
    seconds, found = timed(lambda: [method(seed) for seed, _ in queries])
    scores = [
        2 * len(truth.intersection(nodes)) / (len(truth) + len(nodes))
        for nodes, (_, truth) in zip(found, queries, strict=True)
    ]
    return np.array(scores), seconds / len(queries) * 1e6


def compare_methods(graphs: dict[str, Callable[[], Graph]]) -> None:
    scores, times, differences = {}, {}, {}
    for name, load in graphs.items():
        if not name.startswith("LFR") and not check_real_data(name):
            continue
        graph = load()
        queries = draw_queries(graph, DBLP_QUERIES if load is load_dblp else QUERIES)
        results = {method: measure_method(find, queries) for method, find in build_methods(graph[0]).items()}
        scores[name] = {method: f1.mean() for method, (f1, _) in results.items()}
        times[name] = {method: round(microseconds) for method, (_, microseconds) in results.items()}
        best_peer = max(scores[name].keys() - {"EMc", "PGDc"}, key=scores[name].__getitem__)
        difference = results["EMc"][0] - results[best_peer][0]
        differences[name] = f"{difference.mean():+.3f} ± {difference.std() / np.sqrt(len(difference)):.3f}"
    f1, microseconds = pd.DataFrame(scores).T, pd.DataFrame(times).T
    f1.loc["Mean"] = f1.mean()
    f1 = f1.map("{:.3f}".format).assign(**{"EMc less the best peer": pd.Series(differences)}).fillna("")
    microseconds["LTE / EMc"] = microseconds["LTE"] / microseconds["EMc"]
    for title, table in (("Mean F1", f1), ("Microseconds a query", microseconds)):
        print_table([title, *table.columns], table.itertuples())
        print()


def measure_scaling() -> Iterator[tuple[int, int, float, int, int]]:
    for nodes in (20_000, 200_000):
        adjacency, _ = graph = generate_lfr(0.3, nodes=nodes)
        find, queries = build_methods(adjacency)["EMc"], draw_queries(graph, 2_000)
        f1, microseconds = measure_method(find, queries)
        rows_read = 0
        for seed, _ in queries:
            find(seed)
            rows_read += get_scratch_arrays(nodes)[2][0]
        yield nodes, adjacency.nnz // 2, f1.mean(), rows_read // len(queries), round(microseconds)


if __name__ == "__main__":
    networkit.setNumberOfThreads(1)
    compare_methods(GRAPHS)
    compare_methods(HELD_OUT)
    print_table(
        ["LFR nodes", "Edges", "Mean F1", "Rows read a query", "Microseconds a query"], measure_scaling()
    )
