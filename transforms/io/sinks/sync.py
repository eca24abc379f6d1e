"""Synchronize a database with an output.

The database keeps a ledger of the version of each window that it holds, written in the same transaction
as the window's rows. A sync replaces the windows whose version differs, so it can be repeated, and one
after an outage catches up.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Protocol

import pyarrow as pa

from coterie.errors import CoterieError
from schemas import tables
from schemas.tables import Column, Table
from transforms.io.directory import open_directory
from transforms.io.output import Location, iterate_table, read_table, read_window_versions
from transforms.io.store.nodes import get_nodes_version

MIRRORED = (
    tables.WINDOWS,
    tables.MEMBERSHIPS,
    tables.CLUSTERS,
    tables.CLUSTER_LINKS,
    tables.CHANGES,
    tables.TRANSITIONS,
    tables.PAIRS,
    tables.LOCAL_COMMUNITIES,
)
LEDGER = tables.LEDGER
WINDOWS_PER_STEP = 1000  # a BigQuery job may change 4,000 partitions

_LATEST = " latest"

Key = tuple[str, datetime]


@dataclass(frozen=True)
class Replacement:
    """In each table, `rows` replace all rows that have one of `graphs` and one of `windows`.

    A table that is not `is_windowed` loses all its rows.
    """

    graphs: list[str]
    windows: list[datetime]
    rows: dict[Table, Iterable[pa.Table]]


class Sink(Protocol):
    def list_columns(self) -> dict[str, set[str]]:
        """The tables that exist, with the names of their columns."""

    def create_table(self, table: Table, existing: set[str]) -> None:
        """Make the table or, if it has `existing` columns, add the others."""

    def read_ledger(self) -> list[tuple[str, datetime, str, str]]:
        """The ledger's rows."""

    def clear_versions(self) -> None:
        """Blank every version in the ledger."""

    def replace(self, replacement: Replacement) -> None:
        """Apply the replacement in one transaction."""


def sync(output: Location, sink: Sink) -> int:
    """Replace the windows that the database lacks or has in another version. Returns how many differed."""
    root = open_directory(output).root
    nodes = read_table(output, tables.NODES.name)
    nodes_table, nodes_version = _declare_nodes(nodes.column_names), get_nodes_version(nodes)
    expected = _read_versions(output, nodes_version)
    actual = _prepare_tables(sink, root, expected, nodes_table)
    has_nodes = {version.partition(_LATEST)[2] for version in actual.values() if _LATEST in version} == {
        nodes_version
    }
    stale = [key for key in expected.keys() | actual.keys() if expected.get(key) != actual.get(key)]
    for graphs, windows in _batch_windows(stale):
        rows: dict[Table, Iterable[pa.Table]] = {
            table: map(table.conform, iterate_table(output, table.name, graphs=graphs, windows=windows))
            for table in MIRRORED
        }
        if not has_nodes:
            rows[nodes_table], has_nodes = [nodes.rename_columns(nodes_table.schema.names)], True
        rows[LEDGER] = _build_ledger_rows(root, expected, set(graphs), set(windows))
        sink.replace(Replacement(graphs, windows, rows))
    return len(stale)


def _declare_nodes(headings: Sequence[str]) -> Table:
    """The table `nodes`, with the attributes' names as plain SQL identifiers."""
    names: list[str] = []
    for index, heading in enumerate(headings):
        name = re.sub(r"[^a-z0-9]+", "_", unicodedata.normalize("NFKD", heading).lower()).strip("_")[:60]
        names.append(name if re.match("[a-z]", name) and name not in names else f"attribute_{index - 1}_")
    added = (
        Column(name, tables.TEXT, heading) for name, heading in zip(names[2:], headings[2:], strict=True)
    )
    return replace(tables.NODES, columns=(*tables.NODES.columns, *added))


def _read_versions(output: Location, nodes_version: str) -> dict[Key, str]:
    rows = read_window_versions(output).sort_by("window_start").to_pylist()
    versions = {(row["graph"], row["window_start"]): row["version"] for row in rows}
    # By default only the latest window has `pairs`, so a window changes when it stops being the latest.
    # Its version also stands for that of `nodes`.
    for latest in {graph: start for graph, start in versions}.items():
        versions[latest] += _LATEST + nodes_version
    return versions


def _prepare_tables(sink: Sink, root: str, expected: dict[Key, str], nodes: Table) -> dict[Key, str]:
    """Check that the tables are this output's, make what is missing, and return the versions held."""
    existing = sink.list_columns()
    if LEDGER.name in existing:
        ledger = sink.read_ledger()
    elif taken := [table.name for table in (*MIRRORED, nodes) if table.name in existing]:
        raise CoterieError(
            f"it has a table {taken[0]} that Coterie did not make; choose an empty schema or dataset"
        )
    else:
        ledger = []
    # An output that was moved is known by the versions that it still shares.
    is_same_output = (
        origin == root or expected.get((graph, start)) == version for graph, start, version, origin in ledger
    )
    if ledger and not any(is_same_output):
        raise CoterieError(
            f"it mirrors another output, {ledger[-1][-1]}; use another schema or dataset, or drop its tables"
        )

    incomplete = [t for t in (LEDGER, *MIRRORED, nodes) if set(t.schema.names) - existing.get(t.name, set())]
    if incomplete and ledger:
        sink.clear_versions()
    for table in incomplete:
        sink.create_table(table, existing.get(table.name, set()))
    return {(graph, start): "" if incomplete else version for graph, start, version, _ in ledger}


def _batch_windows(stale: Sequence[Key]) -> Iterator[tuple[list[str], list[datetime]]]:
    starts = sorted({start for _, start in stale})
    for offset in range(0, len(starts), WINDOWS_PER_STEP):
        windows = starts[offset : offset + WINDOWS_PER_STEP]
        yield sorted({graph for graph, start in stale if windows[0] <= start <= windows[-1]}), windows


def _build_ledger_rows(
    root: str, versions: dict[Key, str], graphs: set[str], windows: set[datetime]
) -> list[pa.Table]:
    rows = [
        {"graph": graph, "window_start": start, "version": version, "output": root}
        for (graph, start), version in versions.items()
        if graph in graphs and start in windows
    ]
    return [pa.Table.from_pylist(rows, LEDGER.schema)] if rows else []
