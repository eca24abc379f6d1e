"""Compare and combine partitions, given as a label from 0 for each node."""

import numpy as np

from coterie.arrays import Ints
from coterie.convex.kernels import kernel
from coterie.convex.moves import renumber_labels

NEARLY_EQUAL, ROUGHLY_EQUAL = 0.99, 0.8  # shares of the nodes


def intersect_partitions(groups: Ints, others: Ints) -> Ints:
    """The partition that joins two nodes only if both do."""
    return index_cells(groups, others)[0].view(np.int32)


def index_cells(groups: Ints, others: Ints) -> tuple[Ints, Ints]:
    """Each node's uint32 cell in the intersection, numbered by first appearance, and their first nodes."""
    group_count, other_count = int(groups.max()) + 1, int(others.max()) + 1
    leaders = _find_cell_leaders(groups.astype(np.uint32), others.astype(np.uint32), group_count, other_count)
    return renumber_labels(leaders, len(leaders))


def find_main_overlap(groups: Ints, others: Ints) -> Ints:
    """For each of `groups`, the one of `others` that holds most of it; of several, the lowest."""
    cells, first = index_cells(groups, others)
    base = int(others.max()) + 1
    best = np.full(int(groups.max()) + 1, base - 1)
    np.maximum.at(best, groups[first], np.bincount(cells) * base + (base - 1 - others[first]))
    return (base - 1 - best % base).astype(np.int32)


@kernel
def _find_cell_leaders(groups: Ints, others: Ints, group_count: int, other_count: int) -> Ints:
    """For each node, one member of its cell. Nodes are stored plus 1, so that 0 is none."""
    heads, following = np.zeros(group_count, np.int32), np.zeros(len(groups), np.int32)
    for node in range(len(groups)):
        following[node], heads[groups[node]] = heads[groups[node]], node + 1
    leaders, latest = np.empty(len(groups), np.uint32), np.zeros(other_count, np.int32)
    for group in range(group_count):
        node = heads[group] - 1
        while node >= 0:
            if not latest[others[node]] or groups[latest[others[node]] - 1] != group:
                latest[others[node]] = node + 1
            leaders[node], node = latest[others[node]] - 1, following[node] - 1
    return leaders


def are_similar(groups: Ints, others: Ints, share: float = NEARLY_EQUAL) -> bool:
    """Whether this share of the nodes is where most of its group is, seen from both partitions."""
    if np.array_equal(groups, others):
        return True
    cells, first = index_cells(groups, others)
    sizes = np.bincount(cells)
    for side in (groups, others):
        largest = np.zeros(int(side.max()) + 1, np.int64)
        np.maximum.at(largest, side[first], sizes)
        if largest.sum() < share * len(side):
            return False
    return True
