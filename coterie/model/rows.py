"""Each pair's contacts as compressed sparse rows, and the kernels that select and merge them."""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from coterie.arrays import Floats, Ints
from coterie.convex.kernels import kernel


class ContactRows(NamedTuple):
    """A row for each pair that met, and an entry for each window in which it did."""

    source: Ints  # (pairs,) uint32, sorted, with source < target
    target: Ints
    row_starts: Ints  # (pairs + 1,) uint32
    window: Ints  # (entries,) uint32 indices into `History.windows`, ascending within a row
    label: Ints  # (entries,) uint16 indices into `History.labels`
    event_count: Floats  # (entries,) float32, as in `Contacts`

    @classmethod
    def allocate(cls, source: Ints, target: Ints, row_starts: Ints) -> ContactRows:
        """With uninitialized entries."""
        entries = (np.empty(row_starts[-1], dtype) for dtype in (np.uint32, np.uint16, np.float32))
        return cls(source, target, row_starts, *entries)

    def take_rows(self, rows: Ints) -> ContactRows:
        """Those with the ascending indices `rows`."""
        counts = np.diff(self.row_starts)
        is_selected = np.zeros(len(counts), bool)
        is_selected[rows] = True
        entries, row_starts = (
            is_selected.repeat(counts),
            np.append(0, counts[rows].cumsum()).astype(np.uint32),
        )
        return ContactRows(
            self.source[rows],
            self.target[rows],
            row_starts,
            self.window[entries],
            self.label[entries],
            self.event_count[entries],
        )


class RowSelection(NamedTuple):
    """The entries of `rows` in the windows from `start` to before `stop`, and how to renumber them."""

    rows: ContactRows
    start: int
    stop: int
    is_whole: bool  # no entry is outside those windows
    window_offset: int
    node_index: Ints  # int64, ascending over the nodes that the entries name
    label_index: Ints  # uint16


def merge_rows(selections: Sequence[RowSelection]) -> ContactRows:
    """Copy each entry once. Selections that share a pair must be in the order of their windows."""
    listed = [_list_rows(selection) for selection in selections]
    keys = reduce(_merge_keys, (own_keys for own_keys, _ in listed))
    row_starts = np.zeros(len(keys) + 1, np.uint32)
    indices = [_find_rows(keys, own_keys, ranges, row_starts[1:]) for own_keys, ranges in listed]
    row_starts.cumsum(out=row_starts)
    merged = ContactRows.allocate((keys >> 32).astype(np.uint32), keys.astype(np.uint32), row_starts)
    cursors = row_starts.copy()
    for selection, (_, ranges), index in zip(selections, listed, indices, strict=True):
        _copy_entries(selection, ranges, index, cursors, merged)
    return merged


@kernel
def _list_rows(selection: RowSelection) -> tuple[Ints, Ints]:
    """For the rows with a selected entry: their new pairs as int64 keys, and their (rows, 2) entry ranges."""
    rows, start, stop, is_whole, _, node_index, _ = selection
    keys, ranges = np.empty(len(rows.source), np.int64), np.empty((len(rows.source), 2), np.uint32)
    count = np.uint64(0)
    for row in range(len(rows.source)):
        first, last = np.int64(rows.row_starts[row]), np.int64(rows.row_starts[row + 1])
        if not is_whole:
            for entry in range(np.uint64(first), np.uint64(last)):
                first += rows.window[entry] < start
                last -= rows.window[entry] >= stop
        keys[count] = node_index[rows.source[row]] << 32 | node_index[rows.target[row]]
        ranges[count, 0], ranges[count, 1] = first, last
        count += np.uint64(first < last)
    return keys[:count], ranges[:count]


@kernel
def _merge_keys(left: Ints, right: Ints) -> Ints:
    """The union of two ascending arrays, without an unpredictable branch."""
    union = np.empty(len(left) + len(right), np.int64)
    left_index = right_index = count = 0
    while left_index < len(left) and right_index < len(right):
        one, other = left[np.uint64(left_index)], right[np.uint64(right_index)]
        union[np.uint64(count)] = min(one, other)
        left_index, right_index, count = left_index + (one <= other), right_index + (other <= one), count + 1
    for index in range(left_index, len(left)):
        union[count], count = left[index], count + 1
    for index in range(right_index, len(right)):
        union[count], count = right[index], count + 1
    return union[:count]


@kernel
def _find_rows(keys: Ints, own_keys: Ints, ranges: Ints, entry_counts: Ints) -> Ints:
    """Return the index of each of `own_keys` in `keys`, and add their entries to `entry_counts`."""
    index, own, row = np.empty(len(own_keys), np.uint32), np.uint64(0), np.uint64(0)
    while own < len(own_keys):
        index[own] = row
        own += np.uint64(keys[row] == own_keys[own])
        row += np.uint64(1)
    for position in range(len(index)):
        entry_counts[index[position]] += ranges[position, 1] - ranges[position, 0]
    return index


@kernel
def _copy_entries(
    selection: RowSelection, ranges: Ints, index: Ints, cursors: Ints, merged: ContactRows
) -> None:
    """Append the `ranges` to the rows `index` of `merged`, whose next free entries are `cursors`."""
    rows, _, _, _, window_offset, _, label_index = selection
    for own in range(len(index)):
        target = np.uint64(cursors[index[own]])
        for entry in range(np.uint64(ranges[own, 0]), np.uint64(ranges[own, 1])):
            merged.window[target] = rows.window[entry] + window_offset
            merged.label[target] = label_index[rows.label[entry]]
            merged.event_count[target] = rows.event_count[entry]
            target += np.uint64(1)
        cursors[index[own]] = target
