"""Kernels of the local search: move nodes between groups, and contract groups to nodes."""

import numpy as np

from coterie.arrays import Floats, Ints
from coterie.convex.kernels import Graph, exact_helper, exact_kernel, helper_kernel, kernel

VISITS_PER_NODE = 30


@exact_kernel
def sum_by_group(factor: Floats, labels: Ints, group_count: int) -> Floats:
    """Return the (group_count, rank) sums of the rows of (n, rank) `factor` by (n,) `labels`."""
    sums = np.zeros((group_count, factor.shape[1]))
    for node in range(len(labels)):
        group = labels[node]
        for column in range(factor.shape[1]):
            sums[group, column] += factor[node, column]
    return sums


@helper_kernel
def _shuffle_nodes(n: int, seed: int) -> Ints:
    """Permute runs of consecutive nodes, which has better cache locality than permuting single nodes."""
    run_length = min(1 + n // 2048, 64)
    runs = np.empty((n + run_length - 1) // run_length, np.int64)
    state = np.uint64(seed)
    for index in range(len(runs)):
        state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)  # Knuth's generator
        other = np.int64(state >> np.uint64(33)) % (index + 1)
        runs[index] = runs[other]
        runs[other] = index
    order = np.empty(n, np.uint32)
    count = 0
    for run_index in runs:
        for node in range(run_index * run_length, min(int(run_index + 1) * run_length, n)):
            order[count] = node
            count += 1
    return order


@helper_kernel
def list_indices(count: int) -> Ints:
    """`np.arange` as uint32, which takes numba far longer to compile."""
    indices = np.empty(count, np.uint32)
    for index in range(count):
        indices[index] = index
    return indices


@helper_kernel
def sort_by_key(indices: Ints, keys: Ints, key_count: int) -> Ints:
    """Return a permutation `indices` of the `keys`, in the stable order of the keys."""
    starts, ordered = np.zeros(key_count + 1, np.uint32), np.empty(len(indices), np.uint32)
    for key in keys:
        starts[key + 1] += 1
    for key in range(key_count):
        starts[key + 1] += starts[key]
    for index in indices:
        ordered[starts[keys[index]]] = index
        starts[keys[index]] += 1
    return ordered


@exact_helper
def split_row(
    graph: Graph, labels: Ints, node: int, entries: Ints, lists_inside: bool
) -> tuple[float, float, int]:
    """List in the uint64 `entries` those of `node` that leave its group, or else those that stay inside.

    Most stay inside, and a sum in a register is several times as fast as one in an array by group.

    Returns:
        The weight of the entries not listed, the positive weight of those listed, and their number.
    """
    unlisted, positive, count, own_group = 0.0, 0.0, np.uint64(0), labels[node]
    for entry in range(np.uint64(graph.indptr[node]), np.uint64(graph.indptr[node + 1])):
        is_listed = (labels[graph.indices[entry]] == own_group) == lists_inside
        value = graph.values[entry] * is_listed
        unlisted += graph.values[entry] - value
        positive += max(value, 0.0)
        entries[count] = entry
        count += np.uint64(is_listed)
    return unlisted, positive, int(count)


@exact_kernel
def move_nodes(
    graph: Graph,
    labels: Ints,
    seed: int,
    representatives: Ints,
    parents: Ints,
    fixed_count: int,
    tolerance: float,
    margins: Floats,
) -> float:
    """Move each node to its best group, revisiting it when a neighbour has moved.

    Args:
        graph: The weights of n nodes.
        labels: (n,) groups below n, updated in place.
        seed: Seed of the visiting order.
        representatives: Nodes whose groups every node tries, besides its neighbours' and a singleton. May be
            empty only if the low-rank term has no positive entry.
        parents: Empty, or (n,) partition to refine: only singletons move, and only within their parent.
        fixed_count: If above 0, groups below it are never emptied, and all others are.
        tolerance: Minimum gain of a move.
        margins: Empty, or (n,) output for each node's weight to its group minus that to the best alternative.
            No node then moves.

    Returns:
        The gain in `<W, Y>`.
    """
    indptr, indices, values, factor, scale = graph
    n, rank = factor.shape
    is_refining, is_measuring = len(parents) > 0, len(margins) > 0
    max_visits = n if is_refining or is_measuring else VISITS_PER_NODE * n
    # A group's row is set when it gets its first member, so that the pages of unused rows stay untouched.
    sums, sizes = np.empty((n, rank)), np.zeros(n, np.int32)
    for node in range(n):
        group = labels[node]
        for column in range(rank):
            sums[group, column] = factor[node, column] + (sums[group, column] if sizes[group] else 0.0)
        sizes[group] += 1
    free_groups = np.empty(n, np.int32)
    free_count = 0
    for group in range(n):
        if sizes[group] == 0:
            free_groups[free_count] = group
            free_count += 1
    sparse_sums = np.zeros(n)
    is_seen = np.zeros(n, np.bool_)
    candidates = np.empty(n + 1, np.uint32)
    last_in_parent = np.zeros(n if is_refining else 0, np.int32)  # the node plus 1
    is_visited = np.zeros(n, np.bool_)  # and not queued again
    entries, divisions = np.empty(n + 1, np.uint64), parents if is_refining else labels
    queue = _shuffle_nodes(n, seed)
    if is_refining:  # parents are independent, and one at a time stays in the cache
        queue = sort_by_key(queue, parents, n)
    # No group then attracts a node by more than the sparse weight between them.
    is_sparse_decisive = not (len(representatives) or fixed_count or is_measuring)
    scaled = np.empty(rank)
    head, queue_length, gain = 0, n, 0.0

    while queue_length > 0 and max_visits > 0:
        node = queue[head]
        head = head + 1 if head + 1 < n else 0
        queue_length -= 1
        max_visits -= 1
        is_visited[node] = True
        own_group = labels[node]
        if is_refining and sizes[own_group] > 1:
            continue

        current_value, max_attraction, entry_count = split_row(graph, divisions, node, entries, is_refining)
        for column in range(rank):
            scaled[column] = factor[node, column] * scale[column]
            current_value += scaled[column] * (sums[own_group, column] - factor[node, column])
        if sizes[own_group] == 1:
            current_value = 0.0
        elif is_sparse_decisive and current_value > max_attraction + tolerance:
            continue

        count = 0
        for index in range(entry_count):
            entry = entries[index]
            group = labels[indices[entry]]
            candidates[count] = group
            count += not is_seen[group]
            is_seen[group] = True
            sparse_sums[group] += values[entry]
        for index in range(len(representatives)):
            group = labels[representatives[index]]
            candidates[count] = group
            count += not is_seen[group]
            is_seen[group] = True
        if is_refining and len(representatives) > 0:
            # No representative may share this parent, so also try the previous sibling's group.
            previous = last_in_parent[parents[node]] - 1
            last_in_parent[parents[node]] = node + 1
            if previous >= 0 and not is_seen[labels[previous]]:
                candidates[count] = labels[previous]
                count += 1

        best_value, target = (-np.inf if fixed_count else 0.0), -1
        if not (fixed_count or is_measuring):
            best_value = max(current_value, 0.0)  # which spares most candidates their low-rank term
        for candidate in range(count):
            group = candidates[candidate]
            value = sparse_sums[group]
            sparse_sums[group] = 0.0
            is_seen[group] = False
            if (
                group == own_group
                or (len(representatives) == 0 and value <= best_value)
                or (fixed_count and group >= fixed_count)
            ):
                continue
            # During refinement, a group's label is the index of its first node.
            if is_refining and parents[group] != parents[node]:
                continue
            for column in range(rank):
                value += scaled[column] * sums[group, column]
            if value > best_value:
                best_value, target = value, int(group)
        if is_measuring:
            margins[node] = current_value - best_value
            continue

        if fixed_count:
            should_move = target >= 0 and (
                own_group >= fixed_count or (sizes[own_group] > 1 and best_value > current_value + tolerance)
            )
        elif best_value > tolerance:
            should_move = best_value > current_value + tolerance
        else:
            # On a tie, become a singleton, so that unconnected nodes never share a group.
            should_move = sizes[own_group] > 1 and current_value <= tolerance / 4
            best_value, target = 0.0, -1
        if not should_move:
            continue
        if target < 0:
            free_count -= 1
            target = free_groups[free_count]
            for column in range(rank):
                sums[target, column] = 0.0
        gain += 2 * (best_value - current_value)
        labels[node] = target
        sizes[own_group] -= 1
        sizes[target] += 1
        if sizes[own_group] == 0:
            free_groups[free_count] = own_group
            free_count += 1
        for column in range(rank):
            sums[own_group, column] -= factor[node, column]
            sums[target, column] += factor[node, column]
        if max_visits > queue_length:
            for entry in range(indptr[node], indptr[node + 1]):
                other = indices[entry]
                if is_visited[other] and (labels[other] != target or values[entry] < 0):
                    is_visited[other] = False
                    queue[(head + queue_length) % n] = other
                    queue_length += 1
    return gain


@exact_kernel
def renumber_labels(labels: Ints, limit: int) -> tuple[Ints, Ints]:
    """Return (n,) `labels`, all below `limit`, numbered by first appearance, and each group's first node."""
    new_labels = np.zeros(limit, np.int32)  # plus 1
    renumbered = np.empty(len(labels), np.uint32)
    first_nodes = np.empty(len(labels), np.uint32)
    group_count = 0
    for node in range(len(labels)):
        if not new_labels[labels[node]]:
            new_labels[labels[node]] = group_count + 1
            first_nodes[group_count] = node
            group_count += 1
        renumbered[node] = new_labels[labels[node]] - 1
    return renumbered, first_nodes[:group_count]


@exact_kernel
def contract_sparse(graph: Graph, labels: Ints, group_count: int) -> tuple[Ints, Ints, Floats]:
    """Return the CSR arrays of the sparse weights between the groups of (n,) `labels`, with unsorted rows."""
    indices, values = graph.indices, graph.values
    list_heads = np.zeros(group_count, np.int32)  # the node plus 1
    next_members = np.empty(len(labels), np.int32)
    for node in range(len(labels) - 1, -1, -1):
        next_members[node] = list_heads[labels[node]] - 1
        list_heads[labels[node]] = node + 1
    capacity = min(len(indices), group_count * group_count) + 1
    starts = np.zeros(group_count + 1, np.int64)
    others = np.empty(capacity, np.uint32)
    totals = np.empty(capacity)
    sparse_sums = np.zeros(group_count)
    is_seen = np.zeros(group_count, np.bool_)
    across_entries = np.empty(len(labels) + 1, np.uint64)
    count = 0
    for group in range(group_count):
        node = list_heads[group] - 1
        while node >= 0:
            for index in range(split_row(graph, labels, node, across_entries, False)[2]):
                entry = across_entries[index]
                other = labels[indices[entry]]
                others[np.uint64(count)] = other
                count += not is_seen[other]
                is_seen[other] = True
                sparse_sums[other] += values[entry]
            node = next_members[node]
        for entry in range(starts[group], count):
            other = others[entry]
            totals[entry] = sparse_sums[other]
            sparse_sums[other] = 0.0
            is_seen[other] = False
        starts[group + 1] = count
    return starts, others[:count], totals[:count]


def contract_graph(graph: Graph, labels: Ints, group_count: int) -> Graph:
    """Return the graph whose nodes are the groups of (n,) `labels`, with the summed weights between them."""
    sums = sum_by_group(graph.factor, labels, group_count)
    indptr, indices, values = contract_sparse(graph, labels, group_count)
    return Graph(indptr, indices, values, sums, graph.scale)


@kernel
def sum_within_weights(graph: Graph, labels: Ints, sums: Floats) -> Floats:
    """Return each node's weight to its group, (n,). `sums` is `graph.factor` summed by group."""
    indptr, indices, values, factor, scale = graph
    totals = np.empty(len(labels))
    for node in range(len(labels)):
        group, total = labels[node], 0.0
        for entry in range(np.uint64(indptr[node]), np.uint64(indptr[node + 1])):
            total += values[entry] * (labels[indices[entry]] == group)
        for column in range(len(scale)):
            total += factor[node, column] * scale[column] * (sums[group, column] - factor[node, column])
        totals[node] = total
    return totals
