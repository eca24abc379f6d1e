"""Read a run's output back, from a local directory or from object storage."""

import os
from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import cache

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from coterie.errors import CoterieError
from schemas.layout import JOURNAL, MANIFEST, build_name_filter, get_record_name
from schemas.manifest import Manifest
from schemas.tables import NODES, TABLES, TEXT, TIME
from transforms.io.directory import Directory, open_directory
from transforms.io.store.index import get_version, read_index
from transforms.io.store.manifest import load_manifest
from transforms.io.store.parts import open_published
from transforms.io.store.records import count_recorded_rows, list_recorded_windows

Location = str | os.PathLike[str]

_COUNT_COLUMNS = {"rejected": "file", "late": "graph"}  # a column of each, to count its rows by


def iterate_table(
    output: Location,
    table: str,
    *,
    columns: Sequence[str] | None = None,
    graphs: Sequence[str] | None = None,
    windows: Sequence[datetime] | None = None,
) -> Iterator[pa.Table]:
    """As `read_table`, but yields one row group at a time."""
    directory = open_directory(output)
    names = sorted(name for name in directory.list(table) if name.endswith(".parquet"))
    if not names and not directory.list("windows"):
        raise CoterieError(f"{output} holds no output of `coterie run`")
    filters = {
        key: values for key, values in [("graph", graphs), ("window_start", windows)] if values is not None
    }
    indices = None
    if windows and len(names) > 1 and directory.exists(MANIFEST):
        indices = load_manifest(directory).calendar.index(pa.array(windows, TIME).cast(pa.int64())).tolist()
    for name in filter(build_name_filter(graphs, indices), names):
        with open_published(directory, name) as file:
            for group in range(file.num_row_groups):
                if windows is not None and not _may_hold(file, group, windows):
                    continue
                rows = file.read_row_group(group, None if columns is None else [*{*columns, *filters}])
                for name in {*(columns or ())} - {
                    *rows.column_names
                }:  # in a store that has yet to be migrated
                    rows = rows.append_column(
                        name, pa.nulls(len(rows), TABLES[table].schema.field(name).type)
                    )
                for key, values in filters.items():
                    rows = rows.filter(pc.is_in(rows[key], pa.array(values, rows[key].type)))
                if rows.num_rows:
                    yield rows if columns is None else rows.select(columns)


def read_table(
    output: Location,
    table: str,
    *,
    columns: Sequence[str] | None = None,
    graphs: Sequence[str] | None = None,
    windows: Sequence[datetime] | None = None,
) -> pa.Table:
    """Read a published table.

    Args:
        output: The output directory, local or in object storage.
        table: A key of `schemas.tables.TABLES`.
        columns: Those to read; by default all.
        graphs: The values of `graph` to keep; by default all.
        windows: The values of `window_start` to keep; by default all.

    Raises:
        CoterieError: If `output` holds no tables, or a file is damaged.
    """
    if chunks := list(iterate_table(output, table, columns=columns, graphs=graphs, windows=windows)):
        rows = pa.concat_tables(chunks, promote_options="default")
        return rows if columns or table == NODES.name else TABLES[table].conform(rows)
    empty = TABLES[table].schema.empty_table()
    return empty if columns is None else empty.select(columns)


def read_window_versions(output: Location) -> pa.Table:
    """Each window's `graph` and `window_start`, and a `version` that changes when it is closed again."""
    directory = open_directory(output)
    manifest = require_manifest(directory)
    rows = [
        (entry.graph, entry.window, get_version(entry))
        for entry in read_index(directory, manifest.checkpoints)
    ]
    written = directory.list(JOURNAL)
    for graph, windows in list_recorded_windows(directory).items():
        rows += [
            (graph, w, str(written[name])) for w in windows if (name := get_record_name(graph, w)) in written
        ]
    start = cache(manifest.calendar.start)
    return pa.table(
        {
            "graph": pa.array([graph for graph, _, _ in rows], TEXT),
            "window_start": pa.array([start(window) for _, window, _ in rows], TIME),
            "version": pa.array([version for _, _, version in rows], TEXT),
        }
    )


def read_row_counts(output: Location) -> dict[str, int]:
    """Count the rows so far: read = used + duplicates + skipped + rejected + late (not replayed)."""
    directory = open_directory(output)
    manifest = require_manifest(directory)
    counts = manifest.totals + count_recorded_rows(directory)
    rejected, late = (
        read_table(output, table, columns=[key]).num_rows for table, key in _COUNT_COLUMNS.items()
    )
    replayed = {source.id for source in manifest.sources if source.is_replay}
    entries = (
        entry for name in (manifest.events, manifest.snapshots) for entry in read_index(directory, name)
    )
    late -= sum(entry.events for entry in entries if entry.source in replayed) if replayed else 0
    outcomes = {"used": counts.used, "duplicates": counts.duplicates, "skipped": counts.skipped}
    outcomes |= {"rejected": rejected, "late": max(late, 0)}
    return {"read": sum(outcomes.values()), **outcomes}


def read_timezone(output: Location) -> str:
    """The time zone of the output's windows."""
    return require_manifest(open_directory(output)).calendar.timezone


def require_manifest(directory: Directory) -> Manifest:
    """`load_manifest`, which raises `CoterieError` if there is none."""
    if not directory.exists(MANIFEST):
        raise CoterieError(f"{directory.root} holds no output of `coterie run`")
    return load_manifest(directory)


def _may_hold(file: pq.ParquetFile, group: int, windows: Sequence[datetime]) -> bool:
    column = file.schema.names.index("window_start")
    span = file.metadata.row_group(group).column(column).statistics
    return span is None or not span.has_min_max or any(span.min <= start <= span.max for start in windows)
