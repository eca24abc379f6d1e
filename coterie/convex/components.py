"""Bound each connected component of the positive weights separately, since they are independent."""

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from coterie.arrays import Floats, Ints
from coterie.convex.blocks import (
    bound_group_gains,
    bound_low_rank_across,
    bound_positive_weight,
    clip_entries,
)
from coterie.convex.dense import CERTIFIED_GAP, ROUNDING_COUNT, solve_dense
from coterie.convex.factored import bound_factored
from coterie.convex.kernels import Graph
from coterie.convex.moves import renumber_labels
from coterie.convex.search import compute_node_objectives
from coterie.convex.weights import PairWeights

ALWAYS_DENSE_NODES = 500  # up to this size, skip the group bound: the relaxation certifies more often
# Above `dense_limit`, a component of m nodes uses (m + OVERHEAD_NODES)^3 of an operation budget.
OVERHEAD_NODES = 100
BASE_WORK = 1e8
WORK_PER_ENTRY = 20
MAX_COMPONENT_NODES = 50_000  # in a larger graph, that budget covers too few to beat the group bound
DENSE_INPUT_FRACTION = 0.25  # at this density, the sparse form costs about as much as the array
DENSE_INPUT_FACTOR = 2.5  # multiplies `dense_limit` for such weights


def bound_partitions(
    weights: PairWeights,
    labels: Ints,
    tolerance: float,
    dense_limit: int,
    rounding_count: int = ROUNDING_COUNT,
    factored_limit: int | None = None,
) -> tuple[Ints, float]:
    """Bound the objective of every partition, by the cheapest method that meets `tolerance`.

    Args:
        weights: The pair weights of n nodes.
        labels: (n,) int32 candidate partition, from 0.
        tolerance: Relative distance of the bound from the relaxation's optimum at which to stop.
        dense_limit: Maximum node count for which the relaxation is solved.
        rounding_count: Roundings of the relaxation's solution to search from.
        factored_limit: A lower `dense_limit`, which applies if the graph gets a factored bound.

    Returns:
        (n,) labels whose objective is at least that of `labels`, and the upper bound.
    """
    graph, n = Graph.from_weights(weights), weights.size
    labels = labels.view(np.uint32)
    limit_factor = DENSE_INPUT_FACTOR if len(graph.values) >= DENSE_INPUT_FRACTION * n * n else 1
    dense_limit, factored_limit = (
        int(limit_factor * each) for each in (dense_limit, factored_limit or dense_limit)
    )
    is_nonpositive = graph.find_nonpositive_columns()

    node_objectives = compute_node_objectives(graph, labels)
    value, bound = float(node_objectives.sum()), np.inf
    if n > dense_limit or (n > ALWAYS_DENSE_NODES and is_nonpositive.any()):
        bound = (
            value
            + float(bound_group_gains(graph, labels, node_objectives).sum())
            + bound_low_rank_across(graph, labels)
        )
        if value > 0 and bound > (target := value * (1 + tolerance)):
            factored = bound_factored(
                graph, labels, value, tolerance, bound if n > factored_limit else target
            )
            if factored < bound:
                bound, dense_limit = factored, factored_limit
        if bound <= value * (1 + tolerance) or (n > MAX_COMPONENT_NODES and is_nonpositive.all()):
            return labels, bound

    if not is_nonpositive.all():
        if n <= dense_limit:
            return solve_dense(weights, labels, tolerance, rounding_count)
        return labels, min(bound, bound_positive_weight(graph))

    pattern = weights.sparse.indices.copy(), weights.sparse.indptr.copy()
    positive = sp.csr_array((clip_entries(graph), *pattern), shape=(n, n))
    positive.eliminate_zeros()
    # In a symmetric graph the strong components are the same, and need no transpose.
    component = connected_components(positive, connection="strong")[1]
    bounds = np.bincount(component, positive.sum(axis=1)).astype(float)
    labels = _split_by_component(labels, component)
    values = np.bincount(component, compute_node_objectives(graph, labels)).astype(float)
    sizes = np.bincount(component)
    members, ends = np.argsort(component, kind="stable"), np.cumsum(sizes)
    budget = np.inf if n <= dense_limit else BASE_WORK + WORK_PER_ENTRY * len(graph.values)
    for index in _select_components(bounds - values, values, sizes, budget, dense_limit):
        nodes = members[ends[index] - sizes[index] : ends[index]]
        start = renumber_labels(labels[nodes], n)[0]
        component_labels, bounds[index] = solve_dense(
            graph.extract_subgraph(nodes).to_weights(), start, tolerance, rounding_count
        )
        labels[nodes] = nodes[renumber_labels(component_labels.view(np.uint32), len(nodes))[1]][
            component_labels
        ]
    return labels, min(bound, float(bounds.sum()))


def _split_by_component(labels: Ints, component: Ints) -> Ints:
    """Split groups that span components, which cannot lower the objective. A label is the first node."""
    key = component.astype(np.int64) * len(labels) + labels
    _, first, group = np.unique(key, return_index=True, return_inverse=True)
    return first[group].astype(np.uint32)


def _select_components(gaps: Floats, values: Floats, sizes: Ints, budget: float, dense_limit: int) -> Ints:
    """Return the components to solve within `budget`, in decreasing order of gap per cost."""
    costs = (sizes + OVERHEAD_NODES) ** 3.0
    selected = np.flatnonzero(
        (gaps > CERTIFIED_GAP * values) & (sizes > 1) & (sizes <= dense_limit) & (costs <= budget)
    )
    selected = selected[np.argsort(-gaps[selected] / costs[selected], kind="stable")]
    return selected[np.cumsum(costs[selected]) <= budget]
