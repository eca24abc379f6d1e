"""One round of the local search over all levels, compiled: in a small graph, a level takes microseconds."""

import numpy as np

from coterie.arrays import Ints
from coterie.convex.kernels import Graph, exact_kernel, helper_kernel, kernel
from coterie.convex.moves import (
    contract_sparse,
    list_indices,
    move_nodes,
    renumber_labels,
    sort_by_key,
    sum_by_group,
)

MAX_CANDIDATE_PAIRS = 2_000_000  # node-group pairs that one pass may try, besides neighbours
MIN_REPRESENTATIVES = 16
MIN_REORDERED_NODES = 30_000  # from which a graph no longer fits in the processor's cache


@kernel
def run_round(
    graph: Graph, start: Ints, seed: int, fixed_count: int, tolerance: float, needs_representatives: bool
) -> tuple[Ints, float, float, int]:
    """Move nodes, then successively larger parts of groups.

    Args:
        graph: The weights of n nodes.
        start: (n,) uint32 groups below n.
        seed: Seed of the first pass. Each pass takes the next.
        fixed_count: As in `move_nodes`.
        tolerance: Minimum gain of a move.
        needs_representatives: Whether the low-rank term may have positive entries.

    Returns:
        The (n,) labels, the gain of moving nodes, that of moving parts, and the next seed.
    """
    part_of_node = list_indices(len(start))
    labels, no_nodes, no_margins = _take_labels(start, part_of_node), np.empty(0, np.uint32), np.empty(0)
    node_gain = part_gain = 0.0
    while True:
        n, representatives = len(labels), no_nodes
        if needs_representatives or fixed_count:
            representatives = select_representatives(graph, labels, fixed_count)
        gain = move_nodes(graph, labels, seed, representatives, no_nodes, fixed_count, tolerance, no_margins)
        node_gain, part_gain = (gain, 0.0) if n == len(start) else (node_gain, part_gain + gain)
        labels, first_of_group = renumber_labels(labels, n)
        if len(first_of_group) == n:
            return _take_labels(labels, part_of_node), node_gain, part_gain, seed + 1
        if n == len(start) and n >= MIN_REORDERED_NODES:
            graph, labels, part_of_node = _order_by_group(graph, labels, len(first_of_group))
            labels, first_of_group = renumber_labels(labels, n)
        # A typed 0, since numba compiles a callee again for a literal argument.
        parts, any_count = list_indices(n), np.int64(0)
        representatives = (
            select_representatives(graph, parts, any_count) if needs_representatives else no_nodes
        )
        move_nodes(graph, parts, seed + 1, representatives, labels, any_count, tolerance, no_margins)
        parts, first_of_part = renumber_labels(parts, n)
        if len(first_of_part) > 0.95 * n and (n > 100 or len(first_of_part) == n):
            parts, first_of_part = labels, first_of_group
        indptr, indices, values = contract_sparse(graph, parts, len(first_of_part))
        graph = Graph(
            indptr, indices, values, sum_by_group(graph.factor, parts, len(first_of_part)), graph.scale
        )
        labels, part_of_node = _take_labels(labels, first_of_part), _take_labels(parts, part_of_node)
        seed += 2


@exact_kernel
def select_representatives(graph: Graph, labels: Ints, fixed_count: int) -> Ints:
    """Return one node of each group that every node tries, whether or not it is a neighbour.

    Above `MAX_CANDIDATE_PAIRS`, only the groups with the largest and smallest low-rank term are included.
    """
    nodes, count = renumber_labels(labels, len(labels))[1], 0
    for node in nodes:
        nodes[count] = node
        count += not fixed_count or labels[node] < fixed_count
    limit = max(MIN_REPRESENTATIVES, MAX_CANDIDATE_PAIRS // max(len(labels), 1))
    if count <= limit:
        return nodes[:count]
    sums, strengths = sum_by_group(graph.factor, labels, len(labels)), np.zeros(count)
    for index in range(count):
        for column in range(len(graph.scale)):
            strengths[index] += sums[labels[nodes[index]], column] ** 2 * abs(graph.scale[column])
    # A selection sort, which costs no more than the pass that tries the selected groups.
    for index in range(limit):
        sign, best = (-1.0 if index < limit // 4 else 1.0), index
        for other in range(index, count):
            if sign * strengths[other] > sign * strengths[best]:
                best = other
        nodes[index], nodes[best], strengths[best] = nodes[best], nodes[index], strengths[index]
    return nodes[:limit]


@helper_kernel
def _order_by_group(graph: Graph, labels: Ints, group_count: int) -> tuple[Graph, Ints, Ints]:
    """Renumber the nodes so that each group is consecutive. Return also their labels, and each new index."""
    n, rank = graph.factor.shape
    order, new_index = sort_by_key(list_indices(n), labels, group_count), np.empty(n, np.uint32)
    indptr = np.zeros(n + 1, np.int64)
    for index, node in enumerate(order):
        new_index[node] = index
        indptr[index + 1] = indptr[index] + graph.indptr[node + 1] - graph.indptr[node]
    indices, values, factor = np.empty(indptr[n], np.uint32), np.empty(indptr[n]), np.empty((n, rank))
    for node in range(n):  # scattered writes cost less than scattered reads
        target = np.uint64(indptr[new_index[node]])
        for entry in range(np.uint64(graph.indptr[node]), np.uint64(graph.indptr[node + 1])):
            indices[target], values[target] = new_index[graph.indices[entry]], graph.values[entry]
            target += np.uint64(1)
        for column in range(rank):
            factor[new_index[node], column] = graph.factor[node, column]
    return Graph(indptr, indices, values, factor, graph.scale), _take_labels(labels, order), new_index


@helper_kernel
def _take_labels(labels: Ints, indices: Ints) -> Ints:
    """`labels[indices]`, which takes numba far longer to compile."""
    taken = np.empty(len(indices), np.uint32)
    for index in range(len(indices)):
        taken[index] = labels[indices[index]]
    return taken
