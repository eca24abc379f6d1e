"""Event chunks: the events of each source as they were read, by which overlapping sources are compared."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import pairwise

import numpy as np
import pyarrow as pa

from coterie.arrays import Bools, Ints
from coterie.events.batch import EventBatch
from coterie.events.calendar import Calendar
from coterie.events.codes import drop_unused
from coterie.events.identity import compute_keys
from coterie.events.values import combine_chunks
from schemas.index import IndexEntry
from transforms.io.store.segments import SegmentReader, SegmentWriter, encode_table


def store_batch(segment: SegmentWriter, batch: EventBatch) -> Iterator[IndexEntry]:
    """Store a chunk for each window of `batch`, with the batch's file as its source."""
    for window, events in _split_by_window(batch.events, batch.calendar):
        example = batch.locate_row(events["row"][0].as_py())
        entry = IndexEntry(
            "", window, "", 0, batch.file, example=example, is_provisional=batch.is_provisional
        )
        yield store_chunk(segment, entry, events.drop_columns("row"))


def store_chunk(segment: SegmentWriter, entry: IndexEntry, events: pa.Table) -> IndexEntry:
    """Append the non-empty `events`, and return `entry` with their location, number and times."""
    times = events["time"].to_numpy()
    steps = np.diff(times, prepend=0)  # they compress better, and faster
    position = segment.add(
        encode_table(compact_events(events.drop_columns("time")).append_column("step", [steps]))
    )
    return entry._replace(
        segment=segment.name,
        position=position,
        events=len(times),
        first=int(times.min()),
        last=int(times.max()),
    )


def compact_events(events: pa.Table) -> pa.Table:
    """Dictionary-encode the text columns, with no value that `events` do not use."""

    def compact_column(column: pa.Array) -> pa.Array:
        if not (pa.types.is_dictionary(column.type) or pa.types.is_string(column.type)):
            return column
        coded = column.dictionary_encode()
        names, (codes,) = drop_unused(coded.dictionary, coded.indices.to_numpy())
        return pa.DictionaryArray.from_arrays(codes, names, safe=False)

    return pa.table(
        [compact_column(combine_chunks(column)) for column in events.columns], events.column_names
    )


def load_chunk(segments: SegmentReader, entry: IndexEntry) -> pa.Table:
    events = segments.read(entry.segment, entry.position)
    return events.drop_columns("step").append_column("time", [events["step"].to_numpy().cumsum()])


def filter_chunks(
    segments: SegmentReader,
    segment: SegmentWriter,
    entries: Iterable[IndexEntry],
    select: Callable[[IndexEntry, pa.Table], Bools],
) -> Iterator[IndexEntry]:
    """Keep the events that `select` marks. A chunk that loses some is stored anew."""
    for entry in entries:
        is_kept = select(entry, events := load_chunk(segments, entry))
        if is_kept.all():
            yield entry
        elif is_kept.any():
            yield store_chunk(segment, entry, events.filter(is_kept))


def load_keys(
    segments: SegmentReader, entries: Sequence[IndexEntry], origins: Mapping[str, str] | None = None
) -> tuple[list[pa.Table], list[Ints]]:
    """The chunks and `compute_keys` of them. A source is its own origin, unless `origins` maps it."""
    tables = [load_chunk(segments, entry) for entry in entries]
    return tables, compute_keys(
        tables, [(origins or {}).get(entry.source, entry.source) for entry in entries]
    )


def _split_by_window(events: pa.Table, calendar: Calendar) -> Iterator[tuple[int, pa.Table]]:
    if not len(events):
        return
    windows = calendar.index(events["time"].to_numpy())
    if (windows[1:] < windows[:-1]).any():
        offsets = windows - windows.min()
        order = np.argsort(offsets.astype(np.min_scalar_type(offsets.max())), kind="stable")  # a radix sort
        events, windows = events.take(order), windows[order]
    bounds = [0, *np.flatnonzero(windows[1:] != windows[:-1]) + 1, len(windows)]
    for start, stop in pairwise(bounds):
        yield int(windows[start]), events.slice(start, stop - start)
