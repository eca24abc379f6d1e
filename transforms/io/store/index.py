"""Store and load snapshots and checkpoints, and the indexes that locate them."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from operator import attrgetter
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from coterie.digests import compute_digest
from coterie.events.pair_counts import PairCounts, merge
from coterie.events.parse import RowCounts
from schemas.index import INDEX_SCHEMA, IndexEntry
from schemas.layout import create_data_name
from schemas.migration import RENAMED_FIELDS
from schemas.snapshots import checkpoint_from_table, checkpoint_to_table, from_table, to_table
from transforms.io.directory import Directory
from transforms.io.store.segments import SegmentReader, SegmentWriter, encode_table

type WindowEntries = dict[int, list[IndexEntry]]


class Contents(NamedTuple):
    """Entries of the two indexes that describe events."""

    chunks: list[IndexEntry]
    snapshots: list[IndexEntry]


def write_index(directory: Directory, entries: Sequence[IndexEntry], name: str | None = None) -> str:
    """Write a data file, by default under a new name, and return its name."""
    name, sink = name or create_data_name("index", "parquet"), pa.BufferOutputStream()
    pq.write_table(pa.Table.from_pylist([entry._asdict() for entry in entries], INDEX_SCHEMA), sink)
    directory.put(name, bytes(sink.getvalue()))
    return name


def read_index(directory: Directory, name: str | None) -> list[IndexEntry]:
    if name is None:
        return []
    table = pq.ParquetFile(pa.BufferReader(directory.read(name))).read()
    table = table.rename_columns([RENAMED_FIELDS.get(column, column) for column in table.column_names])
    return [IndexEntry(**row) for row in table.to_pylist()]


def group_entries(entries: Iterable[IndexEntry]) -> dict[str, WindowEntries]:
    """Group by graph, and then by window."""
    graphs: dict[str, WindowEntries] = defaultdict(dict)
    for entry in entries:
        graphs[entry.graph].setdefault(entry.window, []).append(entry)
    return dict(graphs)


def group_by_window(entries: Iterable[IndexEntry]) -> WindowEntries:
    """Group the entries of all graphs. A window without any maps to an empty list."""
    windows: WindowEntries = defaultdict(list)
    for entry in entries:
        windows[entry.window].append(entry)
    return windows


def count_rows(entries: Collection[IndexEntry]) -> RowCounts:
    events, self_events = sum(entry.events for entry in entries), sum(entry.self_events for entry in entries)
    return RowCounts(events, events - self_events, self_events)


def encode_counts(counts: PairCounts) -> pa.Buffer:
    """Equal counts give equal bytes, wherever they came from."""
    return encode_table(to_table([replace(counts, file="", example="")]))


def store_counts(segment: SegmentWriter, counts: PairCounts) -> IndexEntry:
    encoded = encode_counts(counts)
    return IndexEntry(
        counts.graph,
        counts.window,
        segment.name,
        segment.add(encoded),
        digest=compute_digest(encoded),
        events=counts.extent.events,
        example=counts.example,
        self_events=counts.self_events,
    )


def load_counts(segments: SegmentReader, entries: Iterable[IndexEntry]) -> PairCounts | None:
    """The sum of `entries`, which are of one window; None if they hold no events."""
    partials = [
        replace(partial, example=entry.example)
        for entry in entries
        if entry.segment
        for partial in from_table(segments.read(entry.segment, entry.position))
    ]
    return merge(partials) if partials else None


def encode_checkpoint(checkpoint: Mapping[str, pa.Array]) -> pa.Buffer:
    return encode_table(checkpoint_to_table(checkpoint))


def store_checkpoint(
    segment: SegmentWriter, graph: str, window: int, checkpoint: Mapping[str, pa.Array]
) -> IndexEntry:
    return IndexEntry(graph, window, segment.name, segment.add(encode_checkpoint(checkpoint)))


def load_checkpoint(segments: SegmentReader, entry: IndexEntry) -> dict[str, pa.Array]:
    return checkpoint_from_table(segments.read(entry.segment, entry.position))


def get_version(checkpoint: IndexEntry) -> str:
    """Identifies a close: it changes when the window is closed again, and not when the checkpoint moves."""
    return checkpoint.digest or compute_digest(checkpoint.segment.encode())


def compact_segments(
    directory: Directory,
    kind: str,
    entries: Sequence[IndexEntry],
    earlier: Iterable[IndexEntry],
    purge: bool,
) -> list[IndexEntry]:
    """Move `entries` out of segments that also hold tables which are no longer needed.

    Args:
        directory: The output.
        kind: Names the new segment.
        entries: All that are to stay, of one index.
        earlier: A superset of those that leave now. Only their segments can have become mostly garbage.
        purge: Leave no garbage at all, since it may hold data that is to be deleted.
    """
    live_counts = Counter(entry.segment for entry in entries if entry.segment)
    locations = {(entry.segment, entry.position) for entry in entries}
    shrunk = {entry.segment for entry in earlier if (entry.segment, entry.position) not in locations}
    with SegmentReader(directory) as segments, SegmentWriter(directory, kind) as new:
        sparse = {
            segment
            for segment, count in live_counts.items()
            if (purge or segment in shrunk) and count * (1 if purge else 2) < segments.count_tables(segment)
        }
        moved = {
            entry: entry._replace(
                segment=new.name, position=new.add(encode_table(segments.read(entry.segment, entry.position)))
            )
            for entry in sorted(entries, key=attrgetter("segment", "position"))
            if entry.segment in sparse
        }
    return [moved.get(entry, entry) for entry in entries]


def compact_checkpoints(
    directory: Directory, entries: Iterable[IndexEntry], earlier: Iterable[IndexEntry], purge: bool
) -> list[IndexEntry]:
    """`compact_segments`, keeping each close's version."""
    versioned = [entry._replace(digest=get_version(entry)) for entry in entries]
    return compact_segments(directory, "checkpoints", versioned, earlier, purge)


def list_segments(*indexes: Iterable[IndexEntry]) -> list[str]:
    return sorted({entry.segment for entries in indexes for entry in entries} - {""})
