import gzip
import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse

from coterie import CoterieError, local_community
from coterie.local.watch import find_watched_communities


def generate_planted_graph(groups, size, inside=0.6, across=0.02, weight_across=1.0):
    group = np.arange(groups * size) // size
    same = group[:, None] == group
    linked = np.random.default_rng(0).random(same.shape) < np.where(same, inside, across)
    upper = np.triu(linked * np.where(same, 1, weight_across), 1)
    return sparse.csr_array(upper + upper.T)


def build_clique_ring(cliques, size):
    first = np.arange(cliques) * size
    weights = np.kron(np.eye(cliques), 1 - np.eye(size))
    weights[first, first - 1] = weights[first - 1, first] = 1
    return sparse.csr_array(weights)


@pytest.mark.parametrize("method", ["emc", "pgdc"])
@pytest.mark.parametrize("size", [4, 5, 30])
def test_every_node_finds_its_clique(method, size):
    graph = build_clique_ring(5, size)
    for seed in range(size):
        community = local_community(graph, seed, method=method)
        assert community.nodes.tolist() == list(range(size))
        assert community.conductance == pytest.approx(2 / (size * (size - 1) + 2))


@pytest.mark.parametrize(
    "graph",
    [
        generate_planted_graph(6, 30),
        generate_planted_graph(2, 30, 0.6, 0.15),
        generate_planted_graph(3, 30, 0.3, 0),
        generate_planted_graph(4, 30, 1, 1, weight_across=0.2),
    ],
    ids=["sparse", "two halves", "components", "only weights differ"],
)
def test_planted_groups_are_found(graph):
    error_counts = [len({*local_community(graph, seed).nodes} ^ {*range(30)}) for seed in range(30)]
    assert np.quantile(error_counts, 0.9) <= 1


def test_several_seeds_are_all_kept():
    graph = build_clique_ring(6, 5)
    assert local_community(graph, np.array([1, 17, 1])).nodes.tolist() == [*range(5), *range(15, 20)]


def test_a_given_sigma_starts_from_the_seeds():
    graph = build_clique_ring(6, 5)
    assert local_community(graph, 2, sigma=0.1).nodes.tolist() == list(range(5))
    nodes, conductance, sigma = local_community(graph, [2], sigma=2)
    assert (nodes.tolist(), conductance, sigma) == ([2], 1, 2)


@pytest.mark.parametrize("sigma", [None, 0, 0.5])
def test_an_isolated_node_is_its_own_community(sigma):
    graph = sparse.block_diag([build_clique_ring(3, 4), [[7.0]]], format="csr")
    community = local_community(sparse.csr_array(graph), 12, sigma=sigma)
    assert (community.nodes.tolist(), community.conductance) == ([12], 0)


@pytest.mark.parametrize(
    "transform",
    [
        lambda graph: graph * 1e-150,
        lambda graph: graph * 3e150,
        lambda graph: graph + 5 * sparse.eye_array(graph.shape[0], format="csr"),
        lambda graph: graph.astype(bool),
        lambda graph: graph.toarray(),
        sparse.coo_matrix,
    ],
    ids=["tiny", "huge", "loops", "boolean", "dense", "coo"],
)
def test_the_result_is_independent_of_scale_diagonal_and_format(transform):
    graph = generate_planted_graph(6, 15, 0.4, 0.05)
    for seed in range(0, 90, 7):
        community, expected = local_community(transform(graph), seed), local_community(graph, seed)
        assert community.nodes.tolist() == expected.nodes.tolist()
        assert community[1:] == pytest.approx(expected[1:])


def test_rows_far_from_the_seed_are_never_read():
    graph = build_clique_ring(50, 6)
    graph.data[graph.indptr[24] : graph.indptr[-25]] = np.nan
    assert local_community(graph, 0).nodes.tolist() == list(range(6))


@pytest.mark.parametrize("method", ["emc", "pgdc"])
@pytest.mark.parametrize("sigma", [None, 0])
def test_growth_stops_at_the_limit(method, sigma):
    graph = generate_planted_graph(1, 200, inside=1)
    assert len(local_community(graph, 0, sigma=sigma, method=method, max_nodes=50).nodes) == 50


def test_concurrent_searches_equal_sequential_ones():
    graph = generate_planted_graph(10, 40)

    def find_members(seed):
        return local_community(graph, seed).nodes.tolist()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(find_members, range(400))) == list(map(find_members, range(400)))


RING = build_clique_ring(3, 4)


@pytest.mark.parametrize(
    ("graph", "seeds", "options", "message"),
    [
        (RING, 12, {}, "seed 12 is out of range: adjacency has rows 0 to 11"),
        (RING, [-1, 2], {}, "seed -1 is out of range"),
        (RING, [], {}, "seeds must contain at least one"),
        (RING, [1.5], {}, "row indices"),
        (RING, [0, 1], {"max_nodes": 1}, "max_nodes=1 is less than the 2 seeds"),
        (RING, 0, {"sigma": np.nan}, "sigma must be"),
        (RING, 0, {"method": "best"}, "method must be one of emc, pgdc"),
        (RING[:5], 0, {}, "square"),
        (-RING, 0, {}, "row 0 of adjacency has a weight that is negative"),
        (RING * np.nan, 0, {}, "not finite"),
        (sparse.triu(RING), 0, {}, "must be symmetric"),
    ],
)
def test_invalid_input_is_rejected(graph, seeds, options, message):
    with pytest.raises(CoterieError, match=message):
        local_community(graph, seeds, **options)


def test_a_watch_list_gives_a_row_per_member_and_skips_absent_nodes():
    names = pa.array(list("abcdefghijkl"))
    table = find_watched_communities(RING, names, ["j", "nobody", "b", "j"]).to_pydict()
    assert ("".join(table["seed"]), "".join(table["node"])) == ("bbbbjjjj", "abcdijkl")
    assert table["conductance"] == pytest.approx([1 / 7] * 8)
    assert find_watched_communities(RING, names, ["nobody"]).shape == (0, 4)


def test_on_dblp_it_beats_the_seed_with_its_neighbours(data):
    edges = pd.read_csv(data / "static/dblp.csv.gz", sep="\t", header=None, dtype=np.int32).to_numpy()
    graph = sparse.csr_array((np.ones(2 * len(edges)), np.vstack([edges, edges[:, ::-1]]).T))
    rng, f1_difference = np.random.default_rng(3), 0.0
    for truth in json.loads(gzip.decompress((data / "static/dblp.json.gz").read_bytes()))["communities"]:
        seed = truth[rng.integers(len(truth))]
        neighbours = [seed, *graph.indices[graph.indptr[seed] : graph.indptr[seed + 1]]]
        for sign, community in ((1, local_community(graph, seed).nodes), (-1, neighbours)):
            f1_difference += sign * len(set(truth).intersection(community)) / (len(truth) + len(community))
    assert f1_difference > 0
