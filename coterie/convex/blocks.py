"""An upper bound on every partition that materialises only one group's block of W at a time.

Write `-R` for the nonpositive part of the low-rank term. For `i` outside a group, and `j` and `k` inside it,
every partition has `Y_ij <= Y_ik + (1 - Y_jk)`. Averaged over `k` in proportion to `R_ik`, this cancels a
positive weight between groups against `R`, and leaves a penalty `C_jk (1 - Y_jk)` inside the group.
The gain from splitting a group is then at most `max <W - C, Y - 1>`, which Gaussian elimination bounds.
"""

from functools import partial

import numpy as np

from coterie.arrays import Floats, Ints
from coterie.convex.kernels import Graph, helper_kernel, kernel
from coterie.convex.moves import sum_by_group
from coterie.labels import sort_by_label
from coterie.threads import run_together

MAX_GROUP_SIZE = 3000  # nodes; a larger group is bounded by its positive weights alone
BASE_WORK = 1e10  # operation budget, as a sum of cubed group sizes
WORK_PER_ENTRY = 2000  # added to the budget for each sparse entry
PENALTY_LIMITS = (0.5, 0.2, 0.0)  # penalty caps to try, as fractions of a node's objective
MAX_NEGATIVE_RATIO = 0.4  # cap on an eliminated node's negative over positive weight
MIN_THREADED_ENTRIES = 100_000
PANEL_ROWS = 64  # nodes that get the updates of all earlier eliminations in one matrix product


def bound_group_gains(graph: Graph, labels: Ints, node_objectives: Floats) -> Floats:
    """Bound how far any partition can exceed the objective of `labels`.

    Args:
        graph: The weights of n nodes.
        labels: (n,) uint32 groups, from 0.
        node_objectives: (n,) result of `compute_node_objectives`.

    Returns:
        (groups,) terms. Their sum plus `bound_low_rank_across` is the bound.
    """
    sizes = np.bincount(labels)
    negative_scale = np.where(graph.find_nonpositive_columns(), -graph.scale, 0.0)
    sums = sum_by_group(graph.factor, labels, len(sizes))
    penalty_factor, gain_bounds = _cancel_across_weights(graph, labels, sizes, sums, negative_scale)
    node_penalties = np.einsum("ij,ij->i", penalty_factor, sums[labels])

    members, ends = sort_by_label(labels), np.cumsum(sizes)
    spans = np.column_stack([ends - sizes, ends])
    by_size = np.argsort(sizes, kind="stable")
    by_size = by_size[sizes[by_size] > 1]  # a singleton cannot split, and its penalty is 0 as Y_jj = 1
    is_within_budget = np.cumsum(sizes[by_size] ** 3.0) <= BASE_WORK + WORK_PER_ENTRY * len(graph.values)
    count = np.count_nonzero(is_within_budget & (sizes[by_size] <= MAX_GROUP_SIZE))
    add_gains = partial(_add_splitting_gains, graph, labels, penalty_factor, node_penalties, node_objectives)
    even, odd = (partial(add_gains, members, spans[by_size[start:count:2]], gain_bounds) for start in (0, 1))
    run_together(even, odd, len(graph.values) >= MIN_THREADED_ENTRIES)
    for group in by_size[count:]:
        nodes = members[slice(*spans[group])]
        gain_bounds[group] += (
            2 * node_penalties[nodes].sum()
            + bound_positive_weight(graph.extract_subgraph(nodes))
            - node_objectives[nodes].sum()
        )
    return gain_bounds


def bound_low_rank_across(graph: Graph, labels: Ints) -> float:
    """Return an upper bound on the low-rank term's positive weight between the groups of (n,) `labels`."""
    columns = ~graph.find_nonpositive_columns()
    if not columns.any():
        return 0.0
    factor, scale = graph.factor[:, columns], graph.scale[columns]
    positive, negative = (
        sum_by_group(np.ascontiguousarray(part.clip(min=0)), labels, int(labels.max()) + 1)
        for part in (factor, -factor)
    )

    def sum_across_groups(left: Floats, right: Floats) -> Floats:
        return (left * (right.sum(axis=0) - right)).sum(axis=0)

    same_sign, opposite_sign = (
        sum_across_groups(positive, positive) + sum_across_groups(negative, negative),
        2 * sum_across_groups(positive, negative),
    )
    return float(np.where(scale > 0, same_sign, -opposite_sign) @ scale)


def bound_positive_weight(graph: Graph) -> float:
    """Return an upper bound on the sum of all positive weights, and so on every objective."""
    singletons = np.arange(graph.size, dtype=np.uint32)
    return float(clip_entries(graph).sum()) + bound_low_rank_across(graph, singletons)


def clip_entries(graph: Graph) -> Floats:
    """Return (entries,) sparse values plus the nonpositive low-rank columns, clipped below at 0."""
    return _clip_entries(graph, np.where(graph.find_nonpositive_columns(), graph.scale, 0.0))


@kernel
def _clip_entries(graph: Graph, scale: Floats) -> Floats:
    clipped = np.empty(len(graph.values))
    for node in range(len(graph.factor)):
        for entry in range(graph.indptr[node], graph.indptr[node + 1]):
            other, value = graph.indices[entry], graph.values[entry]
            for column in range(len(scale)):
                value += graph.factor[node, column] * scale[column] * graph.factor[other, column]
            clipped[entry] = max(value, 0.0)
    return clipped


@kernel
def _cancel_across_weights(
    graph: Graph, labels: Ints, sizes: Ints, sums: Floats, negative_scale: Floats
) -> tuple[Floats, Floats]:
    """Return the (n, rank) `h` of `C = h factor' + factor h'`, and the (groups,) uncancelled weight.

    Two groups divide their entries, and the negative weight between them, in proportion to their sizes.
    """
    indptr, indices, values, factor, _ = graph
    n, rank = factor.shape
    penalty_factor = np.zeros((n, rank))
    residuals = np.zeros(len(sizes))
    positive_weight = np.zeros(len(sizes))
    rate = np.zeros(len(sizes))
    across_entries = np.empty(n + 1, np.uint64)
    scaled = np.empty(rank)
    for node in range(n):
        own_group, count = labels[node], 0
        for entry in range(np.uint64(indptr[node]), np.uint64(indptr[node + 1])):
            across_entries[count] = entry
            count += (labels[indices[entry]] != own_group) & (values[entry] > 0)
        for index in range(count):
            positive_weight[labels[indices[across_entries[index]]]] += values[across_entries[index]]
        for column in range(rank):
            scaled[column] = factor[node, column] * negative_scale[column]
        for index in range(count):
            other = indices[across_entries[index]]
            group = labels[other]
            if positive_weight[group] > 0:
                negative_weight = 0.0
                for column in range(rank):
                    negative_weight += scaled[column] * sums[group, column]
                fraction = sizes[group] / (sizes[group] + sizes[own_group])
                residuals[own_group] += 2 * fraction * max(positive_weight[group] - negative_weight, 0.0)
                rate[group] = fraction / max(positive_weight[group], negative_weight)
                positive_weight[group] = 0.0
            amount = rate[group] * values[across_entries[index]]
            for column in range(rank):
                penalty_factor[other, column] += amount * scaled[column]
    return penalty_factor, residuals


@kernel
def _add_splitting_gains(
    graph: Graph,
    labels: Ints,
    penalty_factor: Floats,
    node_penalties: Floats,
    node_objectives: Floats,
    members: Ints,
    spans: Ints,
    gain_bounds: Floats,
) -> None:
    """Add to `gain_bounds` the bound on splitting each group, given as a span of `members`.

    A large penalty loosens the elimination by more than its full value, so each of `PENALTY_LIMITS` is tried.
    """
    indptr, indices, values, factor, scale = graph
    rank = len(scale)
    block_index = np.zeros(len(labels), np.uint32)
    for span in range(len(spans)):
        nodes = members[spans[span, 0] : spans[span, 1]]
        size, group, best_bound = len(nodes), labels[nodes[0]], np.inf
        left, right = np.zeros((size, 2 * rank + 1)), np.zeros((2 * rank + 1, size))
        for penalty_limit in PENALTY_LIMITS:
            dropped_penalty, applied_penalty = 0.0, 0.0
            for row in range(size):
                node = nodes[row]
                block_index[node] = row
                fraction = min(
                    1.0, penalty_limit * max(node_objectives[node], 0.0) / max(node_penalties[node], 1e-300)
                )
                dropped_penalty += 2 * (1 - fraction) * node_penalties[node]
                applied_penalty += 2 * fraction * node_penalties[node]
                for column in range(rank):
                    penalty = fraction * penalty_factor[node, column]
                    left[row, column] = factor[node, column] * scale[column] - penalty
                    left[row, rank + column] = -factor[node, column]
                    right[column, row] = factor[node, column]
                    right[rank + column, row] = penalty
            if dropped_penalty >= best_bound:
                break
            block = np.dot(left, right)
            for row in range(size):
                node = nodes[row]
                for entry in range(np.uint64(indptr[node]), np.uint64(indptr[node + 1])):
                    other = indices[entry]
                    is_inside = labels[other] == group
                    block[row, block_index[other] * is_inside] += values[entry] * is_inside
                block[row, row] = 0.0
            gain = _bound_splitting_gain(block)
            best_bound = min(best_bound, dropped_penalty + gain)
            if gain <= applied_penalty / 2 or applied_penalty == 0:
                break
        gain_bounds[group] += best_bound


@helper_kernel
def _bound_splitting_gain(block: Floats) -> float:
    """Return an upper bound on `<block, Y - 1>` over the relaxation.

    That is minus a Laplacian form, which eliminating a node of positive degree can only raise. Negative
    weight above `MAX_NEGATIVE_RATIO` is first removed from the node, and its maximum gain added to the bound.
    """
    size = len(block)
    dominance = np.empty(size)
    negative_total = 0.0
    for row in range(size):
        total, absolute_total = 0.0, 0.0
        for column in range(size):
            total += block[row, column]
            absolute_total += abs(block[row, column])
        dominance[row] = total / max(absolute_total, 1e-300)
        negative_total += max(absolute_total - total, 0.0) / 2
    # Eliminate in decreasing dominance, which smooths the remaining weights; the maximum goes last.
    order = np.zeros(size, np.uint32)
    for row in range(size):
        rank = 0
        for column in range(row):
            rank += dominance[column] >= dominance[row]
        for column in range(row + 1, size):
            rank += dominance[column] > dominance[row]
        order[(rank + size - 1) % size] = row

    # Nodes are stored in reverse, so that those that remain are always the start of a row.
    reduced = np.zeros((size + 3, size))
    inverse = np.zeros(size + 3)
    gain = 0.0
    panel, panel_start, panel_stop = np.zeros((0, 0)), size, size
    for last in range(size - 1, 0, -1):
        if last < panel_start:
            panel_start, panel_stop = max(last + 1 - PANEL_ROWS, 0), last + 1
            panel = _multiply_panel(reduced, inverse, panel_start, panel_stop)
        source = order[size - 1 - last]
        weights = reduced[last]
        for column in range(last):
            weights[column] = block[source, order[size - 1 - column]] + panel[last - panel_start, column]
        for k in range(last + 1, panel_stop, 4):
            a, b, c, d = reduced[k], reduced[k + 1], reduced[k + 2], reduced[k + 3]
            wa, wb = a[last] * inverse[k], b[last] * inverse[k + 1] * (k + 1 < panel_stop)
            wc = c[last] * inverse[k + 2] * (k + 2 < panel_stop)
            wd = d[last] * inverse[k + 3] * (k + 3 < panel_stop)
            for column in range(last):
                weights[column] += wa * a[column] + wb * b[column] + wc * c[column] + wd * d[column]
        positive, negative = 0.0, 0.0
        for column in range(last):
            positive += max(weights[column], 0.0)
            negative -= min(weights[column], 0.0)
        if negative > MAX_NEGATIVE_RATIO * positive:
            shrink_factor = MAX_NEGATIVE_RATIO * positive / negative
            gain += 2 * negative * (1 - shrink_factor)
            if gain >= negative_total:
                return negative_total
            negative *= shrink_factor
            for column in range(last):
                if weights[column] < 0:
                    weights[column] *= shrink_factor
        if positive > 1e-300:
            inverse[last] = 1 / (positive - negative)
    return gain


@helper_kernel
def _multiply_panel(reduced: Floats, inverse: Floats, start: int, stop: int) -> Floats:
    """Return what eliminating the nodes from `stop` on adds to the block `[start:stop, :stop]`."""
    count = reduced.shape[1] - stop
    left, right = np.empty((stop - start, count)), np.empty((count, stop))
    for index in range(count):
        row = reduced[stop + index]
        for column in range(stop):
            right[index, column] = row[column]
        for offset in range(stop - start):
            left[offset, index] = row[np.uint64(start + offset)] * inverse[stop + index]
    return np.dot(left, right)
