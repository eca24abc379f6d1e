"""Compare new events with legacy counts: those that store format 1 kept for a source, without its events.

Only a pair's number of events in a window is known. So a new source is taken to repeat an old one if its
events in the old one's time span fit those numbers, and then it takes over as many of them as it holds.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from coterie.arrays import Ints
from coterie.events.aggregate import count_by_graph
from coterie.events.calendar import Calendar
from coterie.events.exact import from_digits
from coterie.events.identity import concat_keys, find_first_occurrences, hash_contents, split_like
from coterie.events.pair_counts import PairCounts, select_rows
from schemas.index import IndexEntry
from schemas.manifest import Source
from transforms.io.store.chunks import load_keys
from transforms.io.store.index import group_by_window, load_counts, store_counts
from transforms.io.store.segments import SegmentReader, SegmentWriter

_MIN_FITTING_SHARE = 0.95  # of the new events; another log of the same busy pairs fits less well
_MIN_MATCHED_EVENTS = 10  # fewer may be late events of pairs that had met


class _Match(NamedTuple):
    entry: IndexEntry
    remainder: PairCounts  # without the matched events
    matched: int
    offered: int  # the new events in the entry's time span
    expected: float  # the entry's events in the time that both sources cover, if they are evenly spread


def transfer_legacy_counts(
    segments: SegmentReader,
    segment: SegmentWriter,
    snapshots: Sequence[IndexEntry],
    chunks: Sequence[IndexEntry],
    read: Collection[IndexEntry],
    sources: Mapping[str, Source],
    calendar: Calendar,
) -> tuple[list[IndexEntry], int]:
    """Subtract the events that a run has read again from the legacy counts among `snapshots`.

    Args:
        segments: Reads the snapshots and chunks.
        segment: Receives the counts that change.
        snapshots: The committed entries.
        chunks: The committed event chunks, followed by those in `read`.
        read: The chunks that the run has read.
        sources: All, by id.
        calendar: Numbers the windows.

    Returns:
        The snapshot entries, and the number of events that were subtracted.
    """
    legacy, windows = group_by_window(e for e in snapshots if e.is_legacy), group_by_window(chunks)
    remainders: dict[IndexEntry, PairCounts | None] = {}
    duplicate_count = 0
    shared_windows = defaultdict(set)
    for entry in chunks:
        if entry.window in legacy and entry in read and not sources[entry.source].is_replay:
            shared_windows[entry.source].add(entry.window)
    for new, own_windows in shared_windows.items():
        matches = defaultdict(list)
        for window in sorted(own_windows):
            for entry, offered in _count_unseen_events(
                segments, legacy[window], windows[window], read, new, calendar
            ):
                if counts := remainders[entry] if entry in remainders else load_counts(segments, [entry]):
                    matches[entry.source].append(_match_counts(entry, counts, offered, sources[new]))
        for old, found in matches.items():
            if _is_repetition(found, sources[old], sources[new]):
                duplicate_count += sum(match.matched for match in found)
                for match in found:
                    is_replaced = (
                        _covers_file(sources[new], sources[old]) and match.matched > match.remainder.events
                    )
                    remainders[match.entry] = None if is_replaced else match.remainder
    entries = [entry for entry in snapshots if entry not in remainders]
    entries += [
        store_legacy_counts(segment, entry, counts)
        for entry, counts in remainders.items()
        if counts and counts.extent.events
    ]
    return entries, duplicate_count


def store_legacy_counts(segment: SegmentWriter, entry: IndexEntry, counts: PairCounts) -> IndexEntry:
    """Store `counts` in place of those of `entry`."""
    return store_counts(segment, counts)._replace(source=entry.source, first=entry.first, last=entry.last)


def _count_unseen_events(
    segments: SegmentReader,
    legacy: Sequence[IndexEntry],
    chunks: Sequence[IndexEntry],
    read: Collection[IndexEntry],
    source: str,
    calendar: Calendar,
) -> Iterator[tuple[IndexEntry, PairCounts]]:
    """For each `legacy` entry of a window, the events of `source` in its span that no earlier chunk has."""
    own = [entry for entry in chunks if entry in read and entry.source == source]
    spans = {
        (e.first, e.last) for e in legacy if any(e.first <= new.last and new.first <= e.last for new in own)
    }
    if not spans:
        return
    tables, keys = load_keys(segments, chunks)
    masks = split_like(find_first_occurrences(concat_keys(keys)), keys)
    unseen = [events.filter(mask) for e, events, mask in zip(chunks, tables, masks, strict=True) if e in own]
    for first, last in sorted(spans):
        in_span = (
            events.filter((pc.field("time") >= first) & (pc.field("time") <= last)) for events in unseen
        )
        graphs = {counts.graph: counts for counts in count_by_graph(in_span, calendar)}
        for entry in legacy:
            if (entry.first, entry.last) == (first, last) and entry.graph in graphs:
                yield entry, graphs[entry.graph]


def _match_counts(entry: IndexEntry, counts: PairCounts, offered: PairCounts, new: Source) -> _Match:
    _, rows, offered_rows = np.intersect1d(_hash_pairs(counts), _hash_pairs(offered), return_indices=True)
    matched = np.minimum(counts.count[rows], offered.count[offered_rows])
    count, digits = counts.count.astype(np.int64), None
    count[rows] -= matched
    if counts.digits is not None and offered.digits is not None:
        digits = counts.digits.copy()
        digits[rows] -= offered.digits[offered_rows]
        digits[from_digits(digits) < 0] = 0
    self_events = max(counts.self_events - offered.self_events, 0)
    remainder = replace(counts, count=count, digits=digits, self_events=self_events)
    shared_time = min(entry.last, new.last or 0) - max(entry.first, new.first or 0) + 1
    expected = counts.events * shared_time / (entry.last - entry.first + 1)
    return _Match(
        entry, select_rows(remainder, np.flatnonzero(count)), int(matched.sum()), offered.events, expected
    )


def _hash_pairs(counts: PairCounts) -> Ints:
    rows = counts.to_table()
    pairs = rows.select([name for name in ("source", "target", "label") if name in rows.column_names])
    return hash_contents(pairs.append_column("time", rows["window"]))


def _is_repetition(matches: Sequence[_Match], old: Source, new: Source) -> bool:
    matched, offered = sum(match.matched for match in matches), sum(match.offered for match in matches)
    remaining = sum(match.remainder.events for match in matches)
    is_most = (
        matched >= max(sum(match.expected for match in matches) / 2, _MIN_MATCHED_EVENTS) or not remaining
    )
    return is_most and matched >= offered * (0.5 if new.path == old.path else _MIN_FITTING_SHARE)


def _covers_file(new: Source, old: Source) -> bool:
    """Whether `new` is a version of the same file for all of its period."""
    return (
        new.path == old.path and (new.first or 0) <= (old.first or 0) and (old.last or 0) <= (new.last or 0)
    )
