"""Migrate an output of an earlier store format, in one commit of its manifest."""

import re
from collections.abc import Iterator
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from coterie.closing.checkpoint import rename_nodes, upgrade_format_1
from coterie.closing.options import ClusterOptions
from schemas.index import IndexEntry
from schemas.layout import OPEN_MESSAGES, create_data_name, is_stream_file
from schemas.manifest import FORMAT_VERSION, Manifest
from schemas.migration import CHANGED_TABLES, upgrade_counts, upgrade_ids, upgrade_messages, upgrade_rows
from transforms.io.directory import Directory
from transforms.io.store import index
from transforms.io.store.legacy_counts import store_legacy_counts
from transforms.io.store.manifest import save_manifest
from transforms.io.store.parts import iterate_row_groups, rewrite_files, stage_file
from transforms.io.store.publish import add_placeholders, finish_publishing
from transforms.io.store.records import StreamedEvents, locate_record, locate_records, serialize_record
from transforms.io.store.segments import SegmentReader, SegmentWriter


def migrate_store(directory: Directory, manifest: Manifest) -> Manifest:
    """Convert an output of format 1, which needs none of its input files.

    Its published files get the present columns, its checkpoints their nodes, and its snapshots become legacy
    counts. Ids get their present spelling.
    The caller holds the lock, and has finished any interrupted publication.
    """
    if not manifest.commit or manifest.format_version == FORMAT_VERSION:
        return manifest
    staged, checkpoints = _stage_tables(directory, manifest), []
    staged |= rewrite_files(directory, directory.list(OPEN_MESSAGES), upgrade_messages).staged
    has_renamed_nodes = False
    with SegmentReader(directory) as segments, SegmentWriter(directory, "checkpoints") as segment:
        stored = index.read_index(directory, manifest.snapshots)
        with SegmentWriter(directory, "snapshots") as snapshot_segment:
            snapshots = list(_upgrade_snapshots(segments, snapshot_segment, manifest, stored))
        for entry, arrays in _upgrade_checkpoints(directory, segments, manifest, stored):
            if not (names := upgrade_ids(arrays["nodes"])).equals(arrays["nodes"]):
                arrays, has_renamed_nodes = rename_nodes(arrays, names), True
            if is_stream_file(entry.segment):
                counts = index.load_counts(segments, [locate_record(entry.graph, entry.window)[0]])
                staged[name := create_data_name("staged", "arrow")] = entry.segment
                streamed = StreamedEvents(counts and upgrade_counts(counts))
                directory.put(name, serialize_record(entry.graph, streamed, arrays))
            else:
                moved = index.store_checkpoint(segment, entry.graph, entry.window, arrays)
                checkpoints.append(moved._replace(digest=index.get_version(entry)))
    manifest = replace(
        manifest,
        format_version=FORMAT_VERSION,
        sources=[replace(source, is_replay="/late/minute-" in source.path) for source in manifest.sources],
        snapshots=index.write_index(directory, snapshots),
        checkpoints=index.write_index(directory, checkpoints),
        segments=index.list_segments(snapshots, checkpoints),
        staged=staged,
        has_renamed_nodes=has_renamed_nodes,
    )
    save_manifest(directory, manifest := add_placeholders(directory, manifest))
    return finish_publishing(directory, manifest)


def _stage_tables(directory: Directory, manifest: Manifest) -> dict[str, str]:
    staged: dict[str, str] = {}
    for table in CHANGED_TABLES:
        for name in directory.list(table):
            if name in manifest.published or is_stream_file(name) or re.search(r"/minute-.*parquet$", name):
                chunks = (upgrade_rows(table, rows) for rows in iterate_row_groups(directory, name))
                staged |= stage_file(directory, name, chunks, even_if_empty=True)
    return staged


def _upgrade_snapshots(
    segments: SegmentReader, segment: SegmentWriter, manifest: Manifest, entries: list[IndexEntry]
) -> Iterator[IndexEntry]:
    calendar, sources = manifest.calendar, {source.id: source for source in manifest.sources}
    for entry in entries:
        source, counts = sources[entry.source], index.load_counts(segments, [entry])
        first, last = calendar.start(entry.window), calendar.end(entry.window) - 1
        if source.first is not None and source.last is not None:
            first, last = max(first, source.first), min(last, source.last)
        entry = entry._replace(self_events=counts.self_events if counts else 0, first=first, last=last)
        if counts and (upgraded := upgrade_counts(counts)) is not counts:
            entry = store_legacy_counts(segment, entry, upgraded)
        yield entry


def _upgrade_checkpoints(
    directory: Directory, segments: SegmentReader, manifest: Manifest, snapshots: list[IndexEntry]
) -> Iterator[tuple[IndexEntry, dict[str, pa.Array]]]:
    """The checkpoints of the index and of a stream's records. Their arrays follow the sorted nodes."""
    records = list(locate_records(directory))
    graphs = index.group_entries([*snapshots, *(counts for counts, _ in records)])
    closed = [*index.read_index(directory, manifest.checkpoints), *(checkpoint for _, checkpoint in records)]
    options = ClusterOptions(history=manifest.closing_options["--history"])
    for graph, checkpoints in index.group_entries(closed).items():
        windows, history = graphs.get(graph, {}), dict[int, pa.Array]()
        for window, [entry] in sorted(checkpoints.items()):
            if counts := index.load_counts(segments, windows.get(window, [])):
                history[window] = counts.nodes
            first = options.get_first_window(list(history), window)
            history = {each: nodes for each, nodes in history.items() if each >= first}
            nodes = pc.unique(pa.chunked_array(history.values(), pa.string())).sort()
            yield entry, upgrade_format_1(index.load_checkpoint(segments, entry), nodes, first)
