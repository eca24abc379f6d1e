"""The record that a stream writes for each closed window: a segment of its graph, events and checkpoint."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import pyarrow as pa

from coterie.events.calendar import Calendar
from coterie.events.pair_counts import PairCounts
from coterie.events.parse import RowCounts
from schemas import layout
from schemas.index import IndexEntry
from schemas.snapshots import checkpoint_to_table, to_table
from transforms.io.directory import Directory
from transforms.io.store.chunks import compact_events, store_chunk
from transforms.io.store.index import Contents, load_counts, store_counts
from transforms.io.store.legacy_counts import store_legacy_counts
from transforms.io.store.segments import SegmentReader, SegmentWriter, serialize_segment

_GRAPH, _COUNTS, _CHECKPOINT, _EVENTS = range(4)


class StreamedEvents(NamedTuple):
    """What a stream adds to one window."""

    counts: PairCounts | None = None  # of the events that no batch run had stored
    events: pa.Table | None = None  # all; None in a record of format 1


def serialize_record(graph: str, streamed: StreamedEvents, checkpoint: Mapping[str, pa.Array]) -> bytes:
    tables = (
        pa.table({"graph": [graph]}),
        to_table([streamed.counts] if streamed.counts else []),
        checkpoint_to_table(checkpoint),
        compact_events(streamed.events) if streamed.events else pa.table({}),
    )
    return serialize_segment(tables)


def locate_record(graph: str, window: int) -> tuple[IndexEntry, IndexEntry]:
    """The entries of a record's counts and of its checkpoint."""
    name = layout.get_record_name(graph, window)
    counts = IndexEntry(graph, window, name, _COUNTS, layout.STREAM_SOURCE, example=layout.STREAM_NAME)
    return counts, IndexEntry(graph, window, name, _CHECKPOINT)


def list_recorded_windows(directory: Directory, graph: str | None = None) -> dict[str, list[int]]:
    """The windows that have a record, of one graph or of all."""
    names = defaultdict(list)
    for name in directory.list(layout.JOURNAL if graph is None else layout.get_records_directory(graph)):
        if name.endswith(".arrow"):
            names[name.rpartition("/")[0]].append(name)
    with SegmentReader(directory) as segments:
        return {
            segments.read(own[0], _GRAPH)["graph"][0].as_py(): sorted(map(layout.parse_file_window, own))
            for own in names.values()
        }


def locate_records(directory: Directory) -> Iterator[tuple[IndexEntry, IndexEntry]]:
    """`locate_record` for all of them."""
    for graph, windows in list_recorded_windows(directory).items():
        yield from (locate_record(graph, window) for window in windows)


def count_recorded_rows(directory: Directory) -> RowCounts:
    with SegmentReader(directory) as segments:
        found = filter(None, (load_counts(segments, [entry]) for entry, _ in locate_records(directory)))
        return sum(
            (RowCounts(each.extent.events, each.events, each.self_events) for each in found), RowCounts()
        )


def merge_journal(directory: Directory, calendar: Calendar) -> tuple[Contents, list[IndexEntry]]:
    """Copy the records' events into new segments for a batch run to commit, and locate the checkpoints."""
    contents, checkpoints = Contents([], []), []
    with (
        SegmentReader(directory) as segments,
        SegmentWriter(directory, "events") as chunk_segment,
        SegmentWriter(directory, "snapshots") as segment,
    ):
        for entry, checkpoint in locate_records(directory):
            checkpoints.append(checkpoint)
            contents.snapshots.append(entry._replace(segment="", position=0))
            if events := segments.read(entry.segment, _EVENTS):
                contents.chunks.append(store_chunk(chunk_segment, entry, events))
            if (counts := load_counts(segments, [entry])) and events:
                contents.snapshots.append(store_counts(segment, counts))
            elif counts:
                legacy = entry._replace(
                    first=calendar.start(entry.window), last=calendar.end(entry.window) - 1
                )
                contents.snapshots.append(store_legacy_counts(segment, legacy, counts))
    return contents, checkpoints
