"""Delete the windows that are older than the retention period, in one commit of the manifest."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coterie.closing.checkpoint import list_named_nodes, remove_nodes
from coterie.events.calendar import MINUTE, SECOND
from coterie.events.values import combine_chunks
from coterie.tracking.attributes import NodeAttributes
from coterie.tracking.names import remove_eponyms
from schemas import layout
from schemas.index import IndexEntry
from schemas.manifest import Manifest
from schemas.tables import LATE, REJECTED
from transforms.io.directory import Directory
from transforms.io.store import index
from transforms.io.store.exclusions import redact_rows
from transforms.io.store.manifest import save_manifest
from transforms.io.store.nodes import read_nodes, select_stored_nodes, stage_nodes
from transforms.io.store.parts import FileChanges, rewrite_files
from transforms.io.store.publish import add_placeholders, finish_publishing
from transforms.io.store.segments import SegmentReader, SegmentWriter
from transforms.io.store.sources import count_totals

_NODE_COLUMNS = ("node", "source", "target", "seed")  # a row is about each node that these name


def expire_windows(directory: Directory, manifest: Manifest, retention: str) -> Manifest:
    """Delete the windows that end `retention` or more before the latest closed one does.

    No window is closed again, so the later groups stay. But a node without a later event leaves their rows.

    Args:
        directory: The output, which the caller has locked.
        manifest: Just committed by a batch run, and published.
        retention: The period to keep, such as 52w or 12mo.
    """
    calendar, checkpoints = manifest.calendar, index.read_index(directory, manifest.checkpoints)
    if not checkpoints:
        return manifest
    end = calendar.end(max(entry.window for entry in checkpoints))
    first = int(calendar.index([calendar.subtract_period(end, retention)])[0])
    cutoff = calendar.start(first)
    if manifest.expired_before is not None and cutoff <= manifest.expired_before:
        return manifest

    chunks, snapshots = (index.read_index(directory, name) for name in (manifest.events, manifest.snapshots))
    expired = [entry for entry in checkpoints if entry.window < first]
    departed = _find_departed_nodes(directory, snapshots, first)
    chunks, snapshots, checkpoints = (
        [entry for entry in entries if entry.window >= first] for entries in (chunks, snapshots, checkpoints)
    )
    snapshots += [IndexEntry(entry.graph, first, "", 0) for entry in checkpoints if entry.window == first]
    chunks = index.compact_segments(directory, "events", chunks, (), purge=True)
    snapshots = index.compact_segments(directory, "snapshots", snapshots, (), purge=True)
    checkpoints = _remove_from_checkpoints(directory, checkpoints, departed)
    checkpoints = index.compact_checkpoints(directory, checkpoints, (), purge=True)

    changes = _expire_tables(directory, manifest, expired, departed, cutoff)
    changes |= FileChanges(
        stage_nodes(directory, select_stored_nodes(directory, read_nodes(directory), snapshots))
    )
    changes |= _expire_side_files(directory, manifest, first)
    changes |= FileChanges(obsolete=frozenset([layout.REPORT]))
    manifest = replace(
        manifest,
        events=index.write_index(directory, chunks),
        snapshots=index.write_index(directory, snapshots),
        checkpoints=index.write_index(directory, checkpoints),
        segments=index.list_segments(chunks, snapshots, checkpoints),
        published=sorted({*manifest.published} - changes.obsolete),
        staged=changes.staged,
        obsolete=sorted(changes.obsolete),
        totals=count_totals(manifest.sources, chunks, snapshots),
        expired_before=cutoff,
        last_run=replace(manifest.last_run, windows_expired=len(expired)),
    )
    save_manifest(directory, manifest := add_placeholders(directory, manifest))
    return finish_publishing(directory, manifest)


def _find_departed_nodes(
    directory: Directory, snapshots: Iterable[IndexEntry], first: int
) -> dict[str, pa.Array]:
    """By graph, the nodes that have events only before window `first`."""
    departed = {}
    with SegmentReader(directory) as segments:
        for graph, windows in index.group_entries(snapshots).items():
            nodes = pa.array([], pa.string())
            for window, entries in sorted(windows.items()):
                if window >= first and not len(nodes):
                    break
                if (counts := index.load_counts(segments, entries)) is None:
                    continue
                if window < first:
                    nodes = pc.unique(pa.concat_arrays([nodes, counts.nodes]))
                else:
                    nodes = nodes.filter(pc.invert(pc.is_in(nodes, counts.nodes)))
            if len(nodes):
                departed[graph] = nodes
    return departed


def _remove_from_checkpoints(
    directory: Directory, checkpoints: Iterable[IndexEntry], departed: Mapping[str, pa.Array]
) -> list[IndexEntry]:
    """A checkpoint that changes gets a new version, so the databases take its window's rows again."""
    with SegmentReader(directory) as segments, SegmentWriter(directory, "checkpoints") as segment:

        def rewrite(entry: IndexEntry) -> IndexEntry:
            arrays, nodes = index.load_checkpoint(segments, entry), departed[entry.graph]
            if not pc.any(pc.is_in(list_named_nodes(arrays), nodes)).as_py():
                return entry
            return index.store_checkpoint(segment, entry.graph, entry.window, remove_nodes(arrays, nodes))

        return [rewrite(entry) if entry.graph in departed else entry for entry in checkpoints]


def _expire_tables(
    directory: Directory,
    manifest: Manifest,
    expired: Sequence[IndexEntry],
    departed: Mapping[str, pa.Array],
    cutoff: int,
) -> FileChanges:
    filters = [layout.build_name_filter(None, [entry.window for entry in expired])] if expired else []
    filters += [layout.build_name_filter(list(departed), None)] if departed else []
    parts = [
        name for name in filter(layout.is_part, manifest.published) if any(each(name) for each in filters)
    ]
    keys = [_qualify_nodes(graph, nodes) for graph, nodes in departed.items()]
    attributes = NodeAttributes(read_nodes(directory))
    labels = {graph: {*nodes.to_pylist(), *attributes.get_labels(nodes)} for graph, nodes in departed.items()}
    return rewrite_files(
        directory, parts, partial(_expire_rows, cutoff, pa.chunked_array(keys, pa.string()), labels)
    )


def _expire_rows(
    cutoff: int, departed: pa.ChunkedArray, labels: Mapping[str, set[str]], rows: pa.Table
) -> pa.Table:
    def is_departed(graphs: pa.Array, nodes: pa.Array) -> pa.Array:
        return pc.is_in(_qualify_nodes(graphs, nodes), departed)

    rows = _drop_rows_before(cutoff, rows)
    for position, name in enumerate(rows.column_names if len(departed) and len(rows) else ()):
        if name in _NODE_COLUMNS:
            rows = rows.filter(pc.invert(is_departed(rows["graph"], rows[name])))
        elif name == "first_node":
            column = pc.if_else(is_departed(rows["graph"], rows[name]), None, rows[name])
            rows = rows.set_column(position, name, column)
        elif name == "name":
            groups = zip(*rows.select(["graph", "name", "cluster"]).to_pydict().values(), strict=True)
            names = (remove_eponyms(text, group, labels.get(graph, ())) for graph, text, group in groups)
            rows = rows.set_column(position, name, pa.array(names, pa.string()))
        elif name == "central_members":
            lists = combine_chunks(rows[name])
            nodes, parents = lists.flatten(), pc.list_parent_indices(lists)
            is_kept = pc.invert(is_departed(combine_chunks(rows["graph"]).take(parents), nodes))
            offsets = np.searchsorted(parents.filter(is_kept), np.arange(len(rows) + 1))
            column = pa.ListArray.from_arrays(offsets, nodes.filter(is_kept), lists.type)
            rows = rows.set_column(position, name, column)
    return rows


def _qualify_nodes(graphs: pa.Array | str, nodes: pa.Array) -> pa.Array:
    return pc.binary_join_element_wise(graphs, nodes, "\0")


def _drop_rows_before(cutoff: int, rows: pa.Table) -> pa.Table:
    return rows.filter(pc.greater_equal(rows["window_start"].cast(pa.int64()), cutoff))


def _expire_side_files(directory: Directory, manifest: Manifest, first: int) -> FileChanges:
    """`late`, `rejected` and a stream's inbox. A rejected row has no time, so that of its file decides."""
    cutoff = manifest.calendar.start(first)
    inbox = [*directory.list(layout.OPEN_MESSAGES), *directory.list(layout.COUNTED_MESSAGES)]
    obsolete = {
        name for name in inbox if name.endswith(".parquet") and layout.parse_file_window(name) < first
    }
    rejected = directory.list(REJECTED.name).keys()
    for name in rejected:
        if (minute := layout.parse_message_minute(name)) is not None and minute * MINUTE < cutoff:
            obsolete.add(name)
    expiring = {
        layout.get_rejected_name(source.id)
        for source in manifest.sources
        if (source.modified * SECOND if source.first is None else source.first) < cutoff
    }
    return (
        FileChanges(obsolete=frozenset(obsolete))
        | rewrite_files(directory, directory.list(LATE.name), partial(_drop_rows_before, cutoff))
        | rewrite_files(
            directory, expiring & rejected, lambda rows: redact_rows(rows, np.ones(len(rows), bool))
        )
    )
