"""Which of a file's earlier events a corrected version of it withdraws."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
import pyarrow as pa

from coterie.arrays import Bools, Ints
from coterie.events.identity import concat_keys, find_members, split_like
from schemas.index import IndexEntry
from transforms.io.store.chunks import filter_chunks, load_chunk, load_keys
from transforms.io.store.index import group_by_window
from transforms.io.store.segments import SegmentReader, SegmentWriter

# One late event stretches a rolling export's span over days that it has dropped. So the span ends where the
# new version has fewer events than this share of those that it lacks.
_MIN_DENSITY = 0.2


def apply_correction(
    segments: SegmentReader,
    segment: SegmentWriter,
    old: Sequence[IndexEntry],
    new: Sequence[IndexEntry],
    has_ids: bool,
    is_stray: Callable[[int], bool],
) -> list[IndexEntry] | None:
    """Compare two versions of a file.

    Args:
        segments: Reads the chunks.
        segment: Receives those that lose some events.
        old: The chunks of the earlier version.
        new: Those of the present one.
        has_ids: Whether the events have ids.
        is_stray: Tells the windows whose events have been set aside, and never counted.

    Returns:
        The chunks of `old` without the events that `new` replaces, if `new` holds most of the earlier events
        in its time span. Otherwise None: it is another log under the same name.
    """
    first, last = min(entry.first for entry in new), max(entry.last for entry in new)
    if not (compared := [entry for entry in old if entry.first <= last and first <= entry.last]):
        return None
    compared = list(old) if has_ids else compared
    is_held = _find_held_events(segments, compared, new, has_ids)
    held_count, missing = 0, [np.empty(0, np.int64)]
    for entry in compared:
        times = load_chunk(segments, entry)["time"].to_numpy()
        in_span = (first <= times) & (times <= last)
        held_count += int((in_span & is_held[entry]).sum())
        missing.append(times[in_span & ~is_held[entry]])
    missing_times = np.concatenate(missing)
    if held_count <= len(missing_times):
        return None
    if len(missing_times):
        new_times = np.concatenate([load_chunk(segments, entry)["time"].to_numpy() for entry in new])
        # An export that rolls on may be cut among events of one instant, such as a date.
        old_span = min(entry.first for entry in old), max(entry.last for entry in old)
        start = first + (old_span[0] < first and first in missing_times)
        stop = last - (last < old_span[1] and last in missing_times)
        dense_first, dense_last = _find_dense_span(new_times, missing_times)
        has_rolled = first < old_span[0] or old_span[1] < last
        first, last = max(start, dense_first), min(stop, dense_last)
        inner_count = int(((first <= missing_times) & (missing_times <= last)).sum())
        if not has_rolled and sum(entry.events for entry in old) - held_count <= 2 * inner_count:
            first, last = old_span  # among the rows that were deleted throughout are the first or the last

    def select(entry: IndexEntry, events: pa.Table) -> Bools:
        times = events["time"].to_numpy()
        return ((times < first) | (last < times)) & ~(is_held[entry] & has_ids)

    kept = [
        *(entry for entry in old if entry not in is_held),
        *filter_chunks(segments, segment, compared, select),
    ]
    new_windows = {entry.window for entry in new}
    return [entry for entry in kept if entry.window in new_windows or not is_stray(entry.window)]


def _find_held_events(
    segments: SegmentReader, old: Sequence[IndexEntry], new: Sequence[IndexEntry], has_ids: bool
) -> dict[IndexEntry, Bools]:
    """For each chunk of `old`, which events `new` holds too."""
    scopes: Iterable[tuple[Sequence[IndexEntry], Sequence[IndexEntry]]] = [(old, new)]
    if not has_ids:
        new_windows = group_by_window(new)
        scopes = ((entries, new_windows[window]) for window, entries in group_by_window(old).items())
    is_held: dict[IndexEntry, Bools] = {}
    for old_entries, new_entries in scopes:
        old_keys, new_keys = (load_keys(segments, entries)[1] for entries in (old_entries, new_entries))
        masks = split_like(find_members(concat_keys(old_keys), concat_keys(new_keys)), old_keys)
        is_held.update(zip(old_entries, masks, strict=True))
    return is_held


def _find_dense_span(new_times: Ints, missing_times: Ints) -> tuple[int, int]:
    """The first and last instant of the interval in which the new events most outweigh the missing ones."""
    instants, index = np.unique(np.concatenate([new_times, missing_times]), return_inverse=True)
    weights = np.repeat([1, -_MIN_DENSITY], [len(new_times), len(missing_times)])
    totals = np.append(0, np.bincount(index, weights).cumsum())
    stop = int((totals[1:] - np.minimum.accumulate(totals[:-1])).argmax())
    return int(instants[totals[: stop + 1].argmin()]), int(instants[stop])
