"""Stable group ids across windows."""

import numpy as np

from coterie.arrays import Ints
from coterie.labels import count_distinct, find_first_indices
from coterie.tracking.overlap import NO_GROUP, Overlap


def assign_ids(previous_ids: Ints, next_id: int, labels: Ints) -> tuple[Ints, int]:
    """Give each group the id of the one that it continues, or else a new id, from `next_id` up.

    Args:
        previous_ids: (n,) id that each node had, or -1.
        next_id: The least id that has never been used.
        labels: (n,) group of each node, or -1. Only the partition matters, not the numbers.

    Returns:
        The id of each node, and the next unused id.
    """
    if labels.max(initial=NO_GROUP) == NO_GROUP:
        return np.full(len(labels), NO_GROUP), next_id
    groups = _number_by_size(labels)
    group_ids = match_groups(np.asarray(previous_ids, np.int64), groups)
    new_groups = np.flatnonzero(group_ids == NO_GROUP)
    group_ids[new_groups] = next_id + np.arange(len(new_groups))
    return np.append(group_ids, NO_GROUP)[groups], next_id + len(new_groups)


def match_groups(old: Ints, new: Ints) -> Ints:
    """Match groups greedily, in decreasing order of overlap.

    An overlap below half of either group's largest is ignored. Otherwise a single node could transfer the id
    of its retired group to an unrelated new one.

    Args:
        old: (n,) previous group of each node, or -1.
        new: (n,) current group of each node, from 0, or -1.

    Returns:
        For each group in `new`, the group in `old` that it continues, or -1.
    """
    return match_overlaps(Overlap.from_labels(old, new), int(new.max(initial=NO_GROUP)) + 1)


def match_overlaps(overlap: Overlap, group_count: int) -> Ints:
    """`match_groups`, for `group_count` new groups whose overlaps have been counted."""
    matches, matched_old = [NO_GROUP] * group_count, set()
    largest_of_old: dict[int, int] = {}
    largest_of_new: dict[int, int] = {}
    rows = zip(overlap.old.tolist(), overlap.new.tolist(), overlap.shared.tolist(), strict=True)
    for old_group, new_group, shared in rows:
        largest = max(
            largest_of_old.setdefault(old_group, shared), largest_of_new.setdefault(new_group, shared)
        )
        if 2 * shared >= largest and matches[new_group] == NO_GROUP and old_group not in matched_old:
            matches[new_group] = old_group
            matched_old.add(old_group)
    return np.array(matches, np.int64)


def _number_by_size(labels: Ints) -> Ints:
    """Renumber the groups from 0, largest first and then by first member."""
    grouped = labels != NO_GROUP
    _, group, sizes = count_distinct(labels[grouped])
    first = find_first_indices(group, len(sizes))
    new_labels = np.full(len(labels), NO_GROUP, np.int64)
    new_labels[grouped] = np.argsort(np.lexsort((first, -sizes)))[group]
    return new_labels
