"""Count each event once: find the windows in which sources share events, and count those windows anew."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coterie.arrays import Bools, Ints
from coterie.events.aggregate import count_by_graph
from coterie.events.calendar import Calendar
from coterie.events.identity import (
    concat_keys,
    find_first_occurrences,
    find_members,
    select_one_per_id,
    split_like,
)
from schemas.index import IndexEntry
from transforms.io.store.chunks import load_chunk, load_keys
from transforms.io.store.index import group_by_window, store_counts
from transforms.io.store.segments import SegmentReader, SegmentWriter

type _Selection = tuple[int, Iterable[pa.Table]]  # a window, and the events that count in it


@dataclass
class DuplicateFinder:
    """Compares the event chunks before and after a run.

    Attributes:
        segments: Reads the chunks.
        before: The committed chunks.
        after: Those that the run is to commit.
        read: Those of `after` that it has read.
        origins: As for `load_keys`.
        duplicate_count: After `recount_windows`, the rows in `read` that add no event. Self events aside.
    """

    segments: SegmentReader
    before: Sequence[IndexEntry]
    after: Sequence[IndexEntry]
    read: Collection[IndexEntry]
    origins: Mapping[str, str]
    duplicate_count: int = field(default=0, init=False)

    def recount_windows(
        self, segment: SegmentWriter, snapshots: Sequence[IndexEntry], calendar: Calendar, has_ids: bool
    ) -> list[IndexEntry]:
        """Correct `snapshots`, which are the committed ones and the counts of all rows in `read`."""
        shrunk = {entry.window for entry in {*self.before} - {*self.after}}
        examples = {(entry.graph, entry.window): entry.example for entry in snapshots if entry.example}
        chunk_examples = {entry.window: entry.example for entry in self.after}
        recounted, entries = set(), []
        for window, tables in (self._select_by_id if has_ids else self._select_by_content)(shrunk):
            recounted.add(window)
            for counts in count_by_graph(tables, calendar):
                example = examples.get((counts.graph, window), chunk_examples[window])
                entries.append(store_counts(segment, replace(counts, example=example)))
        return [
            *(e for e in snapshots if e.window not in recounted or e.is_legacy or not e.segment),
            *entries,
        ]

    def _select_by_content(self, shrunk: set[int]) -> Iterator[_Selection]:
        before, after = group_by_window(self.before), group_by_window(self.after)
        for window in sorted(shrunk | {entry.window for entry in self.read}):
            entries = after[window]
            if window not in shrunk and not self._spans_overlap(entries):
                continue
            tables, keys = load_keys(self.segments, entries, self.origins)
            is_read = [entry in self.read for entry in entries]
            if window not in shrunk:
                known = [own for own, flag in zip(keys, is_read, strict=True) if not flag]
            else:
                known = load_keys(self.segments, before[window] if any(is_read) else [], self.origins)[1]
            all_keys = concat_keys(keys)
            is_first = find_first_occurrences(all_keys)
            is_duplicate = split_like(~is_first | find_members(all_keys, concat_keys(known)), keys)
            duplicates = [*compress(zip(tables, is_duplicate, strict=True), is_read)]
            self.duplicate_count += sum(_count_contacts(events, mask) for events, mask in duplicates)
            if window in shrunk or any(mask.any() for _, mask in duplicates):
                yield window, map(pa.Table.filter, tables, split_like(is_first, keys), strict=True)

    def _spans_overlap(self, entries: Iterable[IndexEntry]) -> bool:
        """Whether a chunk that was read overlaps in time with the chunks of another origin."""
        spans: dict[tuple[str, bool], list[int]] = defaultdict(list)
        for entry in entries:
            spans[self.origins.get(entry.source, entry.source), entry in self.read] += entry.first, entry.last
        origins = np.array([origin for origin, _ in spans])
        firsts, lasts = (np.array([*map(function, spans.values())]) for function in (min, max))
        return any(
            is_read and ((firsts <= last) & (first <= lasts) & (origins != origin)).any()
            for (origin, is_read), first, last in zip(spans, firsts, lasts, strict=True)
        )

    def _select_by_id(self, shrunk: set[int]) -> Iterator[_Selection]:
        """An id may recur in any window, so all stored ids are compared."""
        if not (self.read or shrunk):
            return
        ids = {
            entry: load_chunk(self.segments, entry)["id"].to_numpy().copy()
            for entry in {*self.before, *self.after}
        }

        def concat_ids(entries: Iterable[IndexEntry]) -> Ints:
            return concat_keys([ids[entry] for entry in entries])

        def find_rows(values: Ints) -> dict[IndexEntry, Bools]:
            masks = split_like(find_members(all_ids, values), [ids[entry] for entry in self.after])
            return {entry: mask for entry, mask in zip(self.after, masks, strict=True) if mask.any()}

        read = [entry for entry in self.after if entry in self.read]
        all_ids, read_ids = concat_ids(self.after), concat_ids(read)
        is_duplicate = ~find_first_occurrences(read_ids) | find_members(read_ids, concat_ids(self.before))
        for entry, mask in zip(read, split_like(is_duplicate, [ids[entry] for entry in read]), strict=True):
            self.duplicate_count += (
                _count_contacts(load_chunk(self.segments, entry), mask) if mask.any() else 0
            )

        affected = concat_keys([read_ids[is_duplicate], concat_ids({*self.before} - {*self.after})])
        windows = shrunk | {entry.window for entry in find_rows(affected)}
        if not windows:
            return
        repeated = all_ids[~find_first_occurrences(all_ids)]
        in_windows = concat_ids(entry for entry in self.after if entry.window in windows)
        rivals = find_rows(repeated[find_members(repeated, in_windows)])
        winners = select_one_per_id([load_chunk(self.segments, e).filter(mask) for e, mask in rivals.items()])
        for is_dropped, is_winner in zip(rivals.values(), winners, strict=True):
            is_dropped[np.flatnonzero(is_dropped)[is_winner]] = False

        def load_counted(entry: IndexEntry) -> pa.Table:
            events = load_chunk(self.segments, entry)
            return events.filter(~rivals[entry]) if entry in rivals else events

        after = group_by_window(self.after)
        yield from ((window, map(load_counted, after[window])) for window in sorted(windows))


def _count_contacts(events: pa.Table, mask: Bools) -> int:
    """How many of the marked events are between two nodes."""
    ends = events.select(["source", "target"]).filter(mask)
    return int(pc.sum(pc.not_equal(*ends.columns), min_count=0).as_py())
