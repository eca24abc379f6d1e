"""The candidate partition: a multilevel local search on `<W, Y>`, after the Leiden algorithm."""

from collections.abc import Iterable

import numpy as np

from coterie.arrays import Floats, Ints
from coterie.convex.kernels import Graph
from coterie.convex.moves import contract_graph, move_nodes, renumber_labels, sum_by_group, sum_within_weights
from coterie.convex.rounds import MAX_CANDIDATE_PAIRS, run_round, select_representatives
from coterie.convex.weights import PairWeights
from coterie.errors import CoterieError

MAX_ROUNDS = 12
# Stop after a round whose relative gain is below this, in a small graph and in a large one.
CONVERGENCE_TOLERANCE, LARGE_CONVERGENCE_TOLERANCE = 1e-4, 1e-3
MERGE_TRIALS = 16
MAX_RESEED_TRIALS, MAX_RESEED_PAIRS = 48, 300_000  # limits on trials, and on the pairs that they visit
FULL_SEARCH_COUNT = 2
SMALL_GRAPH_ENTRIES = 50_000  # up to this size, retry once after a round without gain

_NO_NODES, _NO_MARGINS = np.empty(0, np.uint32), np.empty(0)


def improve_partition(
    weights: PairWeights, start: Ints | None = None, *, clusters: int | None = None, rounds: int = MAX_ROUNDS
) -> Ints:
    """Search for a partition that no move of a node or of part of a group improves. Deterministic.

    Args:
        weights: The pair weights of n nodes.
        start: (n,) initial labels, negative for a singleton. By default all are singletons.
        clusters: Exact group count, or None for any.
        rounds: Maximum multilevel passes. With 1 or 2, the result may not be a local optimum.

    Returns:
        (n,) int32 labels, numbered by first appearance. Their objective is at least that of `start`, unless
        `clusters` excludes it.

    Raises:
        CoterieError: `start` is not n integers, or `clusters` is not from 1 to n.
    """
    n = weights.size
    check_clusters(clusters, n)
    labels = np.arange(n, dtype=np.uint32) if start is None else normalise_labels(start, n)
    if n == 0:
        return labels.view(np.int32)
    graph = Graph.from_weights(weights)
    search = _LocalSearch(graph, rounds)
    best = search.run_rounds(graph, labels)
    if clusters is not None and _count_groups(best) != clusters:
        starts = [search.set_group_count(graph, best, clusters)]
        if _count_groups(labels) == clusters:
            starts.append(labels)
        starts = [search.reseed_groups(graph, partition, clusters) for partition in starts]
        results = [search.run_rounds(graph, partition, fixed_count=int(clusters)) for partition in starts]
        best = max(results, key=lambda partition: _sum_objective(graph, partition))
    return best.view(np.int32)


def merge_groups(weights: PairWeights, labels: Ints, start: Ints | None = None) -> Ints:
    """Search the unions of the groups of (n,) `labels`. Return (groups,) labels, from those in `start`."""
    count = _count_groups(labels)
    graph = contract_graph(Graph.from_weights(weights), labels.astype(np.uint32), count)
    unions = np.arange(count, dtype=np.uint32) if start is None else normalise_labels(start, count)
    return _LocalSearch(graph).run_rounds(graph, unions).view(np.int32)


def search_from_starts(weights: PairWeights, starts: Iterable[Ints], incumbent: Ints) -> Ints:
    """Return the best (n,) labels from `starts`: all get node moves, and the best few a full search.

    A start that reaches the objective of `incumbent`, the result of an earlier search, is not searched again.
    """
    graph = Graph.from_weights(weights)
    search = _LocalSearch(graph)
    by_value = {}
    for start in starts:
        labels = normalise_labels(start, graph.size)
        search.run_moves(graph, labels)
        by_value[_sum_objective(graph, labels)] = labels
    incumbent = normalise_labels(incumbent, graph.size)
    incumbent_value = _sum_objective(graph, incumbent)
    results = [
        incumbent if value == incumbent_value else search.run_rounds(graph, by_value[value])
        for value in sorted(by_value)[-FULL_SEARCH_COUNT:]
    ]
    return max(results, key=lambda partition: _sum_objective(graph, partition)).view(np.int32)


def compute_objective(weights: PairWeights, labels: Ints) -> float:
    """Return `<W, Y>`: the summed weight of the ordered pairs that share a group in (n,) `labels`."""
    return _sum_objective(Graph.from_weights(weights), normalise_labels(labels, weights.size))


def compute_margins(weights: PairWeights, labels: Ints) -> Floats:
    """Return each node's weight to its group minus that to the best other, (n,). A singleton's is 0."""
    graph = Graph.from_weights(weights)
    result = np.empty(graph.size)
    _LocalSearch(graph).run_moves(graph, normalise_labels(labels, weights.size), margins=result)
    return result


def contract_weights(weights: PairWeights, labels: Ints) -> PairWeights:
    """Return the (groups, groups) summed weights between the groups of (n,) `labels`, numbered from 0."""
    coarse = contract_graph(
        Graph.from_weights(weights), labels.astype(np.uint32), _count_groups(labels)
    ).to_weights()
    coarse.sparse.sort_indices()
    return coarse


def check_clusters(clusters: int | None, n: int) -> None:
    """Raise `CoterieError` unless `clusters` is None or an integer from 1 to `n`."""
    if clusters is not None and not (isinstance(clusters, int | np.integer) and 1 <= clusters <= n):
        raise CoterieError(f"clusters must be an integer from 1 to the {n} nodes; got {clusters!r}")


def normalise_labels(labels: Ints, n: int) -> Ints:
    """Return (n,) `labels` as uint32, numbered by first appearance. A negative label becomes a singleton.

    Raises:
        CoterieError: `labels` is not `n` integers.
    """
    labels = np.asarray(labels)
    if labels.shape != (n,) or (n and labels.dtype.kind not in "iu"):
        raise CoterieError(f"labels must be {n} integers, one per node; got {labels.dtype} {labels.shape}")
    if n and labels.astype(np.uint64).max() >= n:  # a negative label wraps around
        codes = np.unique(labels, return_inverse=True)[1]
        labels = np.where(labels < 0, n + np.arange(n), codes)
    return renumber_labels(labels.astype(np.uint32), 2 * n)[0]


def _count_groups(labels: Ints) -> int:
    return int(labels.max()) + 1 if len(labels) else 0


def compute_node_objectives(graph: Graph, labels: Ints) -> Floats:
    """Return each node's summed weight to the other members of its group, (n,)."""
    return sum_within_weights(graph, labels, sum_by_group(graph.factor, labels, _count_groups(labels)))


def _sum_objective(graph: Graph, labels: Ints) -> float:
    return float(compute_node_objectives(graph, labels).sum())


class _LocalSearch:
    """The tolerance and seed sequence shared by all levels and rounds of one search."""

    def __init__(self, graph: Graph, rounds: int = MAX_ROUNDS) -> None:
        self.rounds = rounds
        self.seed = 0
        min_factor, scales = float(graph.factor.min(initial=0)), [0.0, *graph.scale.tolist()]
        self.needs_representatives = min_factor < 0 or max(scales) > 0
        # Ignore negative weights, since a cannot-link weight would inflate the tolerance.
        sparse_scale = float(graph.values.max(initial=0) or -graph.values.min(initial=0))
        low_rank_scale = max(float(graph.factor.max(initial=0)), -min_factor) ** 2 * max(map(abs, scales))
        self.tolerance = 1e-12 * max(sparse_scale, low_rank_scale)

    def run_rounds(self, graph: Graph, labels: Ints, fixed_count: int = 0) -> Ints:
        value, is_small = None, len(graph.values) <= SMALL_GRAPH_ENTRIES
        retries_left = int(is_small)
        for _ in range(self.rounds):
            labels, node_gain, part_gain, self.seed = run_round(
                graph, labels, self.seed, fixed_count, self.tolerance, self.needs_representatives
            )
            # Node moves have converged, so in a large graph only coarser gains justify another round.
            gain = part_gain + is_small * node_gain
            if gain <= self.tolerance:
                if value is None or not retries_left:
                    break
                retries_left -= 1
                continue
            value = _sum_objective(graph, labels) if value is None else value + node_gain + part_gain
            if gain <= (CONVERGENCE_TOLERANCE if is_small else LARGE_CONVERGENCE_TOLERANCE) * abs(value):
                self.run_moves(graph, labels, fixed_count=fixed_count)
                break
        return renumber_labels(labels, graph.size)[0]

    def set_group_count(self, graph: Graph, labels: Ints, clusters: int) -> Ints:
        """Split off singletons or merge groups until there are `clusters`, minimising the loss greedily."""
        group_count = _count_groups(labels)
        if group_count < clusters:
            by_objective = np.argsort(compute_node_objectives(graph, labels), kind="stable")
            retained = by_objective[::-1][renumber_labels(labels[by_objective[::-1]], group_count)[1]]
            new_singletons = by_objective[~np.isin(by_objective, retained)][: clusters - group_count]
            labels = labels.copy()
            labels[new_singletons] = np.arange(group_count, clusters)
            return labels
        coarse = contract_graph(graph, labels, group_count)
        sizes = np.bincount(labels)
        trials, rng = [], np.random.default_rng(0)
        trial_count = max(
            1, min(MERGE_TRIALS, MAX_CANDIDATE_PAIRS // (group_count * clusters * MERGE_TRIALS))
        )
        for trial in range(trial_count):
            # Merge into the top-ranked groups: by size first, then sampled in proportion to size.
            rank = sizes / (rng.exponential(size=group_count) if trial else 1)
            merged = np.argsort(np.argsort(-rank, kind="stable")).astype(np.uint32)
            self.run_moves(coarse, merged, fixed_count=int(clusters))
            trials.append(merged)
        return max(trials, key=lambda merged: _sum_objective(coarse, merged))[labels]

    def reseed_groups(self, graph: Graph, labels: Ints, clusters: int) -> Ints:
        """Escape local optima by removing a random group and starting another from a random node."""
        n, value = graph.size, _sum_objective(graph, labels)
        if not 1 < clusters < n:
            return labels
        trials = min(MAX_RESEED_TRIALS, MAX_RESEED_PAIRS // (len(graph.values) + n * clusters))
        for group, node in np.random.default_rng(0).integers((clusters, n), size=(trials, 2)):
            trial = np.where(labels == group, np.uint32(clusters), labels)
            if np.count_nonzero(labels == labels[node]) > 1:
                trial[node] = group
                self.run_moves(graph, trial, fixed_count=int(clusters))
                if (trial_value := _sum_objective(graph, trial)) > value + self.tolerance:
                    labels, value = trial, trial_value
        return labels

    def run_moves(
        self, graph: Graph, labels: Ints, *, fixed_count: int = 0, margins: Floats = _NO_MARGINS
    ) -> None:
        representatives = _NO_NODES
        if self.needs_representatives or fixed_count:
            representatives = select_representatives(graph, labels, fixed_count)
        move_nodes(graph, labels, self.seed, representatives, _NO_NODES, fixed_count, self.tolerance, margins)
        self.seed += 1
