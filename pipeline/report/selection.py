"""Choose as much of an output as a page can show, and read it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coterie.arrays import Ints
from coterie.errors import CoterieError
from schemas.tables import MEMBERSHIPS
from transforms.io.output import Location, read_table

MIN_WINDOWS = 6
MEMBERSHIP_COLUMNS = [name for name in MEMBERSHIPS.schema.names if name != "member_since"]


@dataclass(frozen=True)
class Limits:
    """The most that a page holds. Its graphs share the nodes, cells and rows."""

    graphs: int = 50
    windows: int = 260  # of each graph
    nodes: int = 150_000
    cells: int = 4_000_000  # nodes times windows
    rows: int = 60_000  # of each of clusters, links, changes and local communities

    def divide_among(self, graphs: int) -> Limits:
        return replace(self, nodes=self.nodes // graphs, cells=self.cells // graphs, rows=self.rows // graphs)

    def halve(self, windows: int, graphs: int) -> Limits:
        """Less than a page of `graphs` graphs of up to `windows` windows. Windows go first."""
        if windows > MIN_WINDOWS:
            return replace(self, windows=max(MIN_WINDOWS, windows // 2), rows=self.rows // 2)
        return replace(self.divide_among(2), graphs=(graphs + 1) // 2)


@dataclass(frozen=True)
class GraphTables:
    """One graph's part of the output, with what the page will show of it."""

    name: str
    windows: pa.Table  # all of them, in order
    shown: pa.Table  # those that the page shows
    tables: dict[str, pa.Table]  # the other tables: `changes` whole, the rest for the windows shown
    limits: Limits


def select_graphs(
    output: Location, names: Sequence[str] | None, limits: Limits
) -> tuple[list[GraphTables], int]:
    """The graphs that are named, or else the busiest; and how many graphs the output has."""
    windows = read_table(output, "windows").sort_by("window_start")
    graphs = windows["graph"].combine_chunks().dictionary_encode()
    events = np.bincount(graphs.indices, windows["events"].to_numpy())
    ranked = [name for _, name in sorted(zip(-events, graphs.dictionary.to_pylist(), strict=True))]
    if unknown := [name for name in names or () if name not in ranked]:
        raise CoterieError(f"{output} has no graph {unknown[0]!r}; its busiest are {ranked[:5]}")
    chosen = list(dict.fromkeys(names or ranked))[: limits.graphs]
    if not chosen:
        return [], 0

    limits = limits.divide_among(len(chosen))
    own = _split_by_graph(windows, chosen)
    shown = [rows.take(_select_windows(rows, limits)) for rows in own]
    whole = sum(map(len, shown)) == sum(map(len, own))
    starts = None if whole else pa.concat_tables(shown)["window_start"].unique().to_pylist()
    requested = chosen if len(chosen) < len(ranked) else None
    parts = {
        name: _split_by_graph(
            read_table(output, name, columns=columns, graphs=requested, windows=during), chosen
        )
        for name, columns, during in [
            ("memberships", MEMBERSHIP_COLUMNS, starts),
            ("clusters", None, starts),
            ("cluster_links", None, starts),
            ("transitions", None, starts),
            ("weight_matrix", None, starts),
            ("local_communities", None, starts),
            ("changes", None, None),
        ]
    }
    return [
        GraphTables(graph, own[at], shown[at], {name: part[at] for name, part in parts.items()}, limits)
        for at, graph in enumerate(chosen)
    ], len(ranked)


def sample_evenly(total: int, count: int) -> Ints:
    """Up to `count` positions below `total`, evenly spaced from 0."""
    count = min(total, count)
    return np.arange(count) * total // max(count, 1)


def _select_windows(windows: pa.Table, limits: Limits) -> Ints:
    """Half of the allowance goes to the latest windows, and half is spread over those before."""
    nodes = max(pc.max(windows["nodes"]).as_py(), 1)
    count = min(len(windows), limits.windows, max(MIN_WINDOWS, limits.cells // nodes))
    earlier = len(windows) - (count + 1) // 2
    return np.append(sample_evenly(earlier, count // 2), np.arange(earlier, len(windows)))


def _split_by_graph(table: pa.Table, graphs: list[str]) -> list[pa.Table]:
    if len(graphs) == 1 and pc.all(pc.equal(table["graph"], graphs[0])).as_py():
        return [table]
    position = pc.index_in(table["graph"], pa.array(graphs)).fill_null(len(graphs)).to_numpy()
    ordered = table.take(np.argsort(position, kind="stable"))
    sizes = np.bincount(position, minlength=len(graphs))[: len(graphs)]
    return [ordered.slice(end - size, size) for end, size in zip(np.cumsum(sizes), sizes, strict=True)]
