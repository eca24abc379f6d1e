"""One graph's tables in the compact form that assets/data.js reads."""

import base64
import json
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coterie.answers.tables import GroupNames
from coterie.arrays import Floats, Ints
from coterie.events.calendar import Calendar
from coterie.tracking.attributes import NodeAttributes
from pipeline.report.answers import MAX_ATTRIBUTES, describe_windows, list_comparisons, list_top_nodes
from pipeline.report.selection import GraphTables, Limits, sample_evenly

ABSENT, NO_GROUP = -2, -1
TRANSITIONS_SHOWN = 36
MAX_DETAIL_CELLS = 300_000  # nodes times the latest windows that have probability, bridging and runner-up
WINDOW_COLUMNS = [
    "window_start",
    "window_end",
    "events",
    "nodes",
    "clusters",
    "structure",
    "gap",
    "certified",
]
GROUP_COLUMNS = ["window", "cluster", "name", "size", "conductance", "central_members"]


def encode_graph(graph: GraphTables, attributes: NodeAttributes, calendar: Calendar) -> dict[str, str]:
    """JSON (`about`) and several arrays, each deflated and in base64."""
    starts, limits = graph.shown["window_start"].combine_chunks(), graph.limits
    tables = {name: _index_windows(rows, starts) for name, rows in graph.tables.items() if name != "changes"}
    memberships, per_window = tables["memberships"], max(limits.rows // len(starts), 1)
    names, total_nodes, build_grid = _index_cells(memberships, len(starts), limits.nodes)
    margin_codes, margin_scales = _quantise(build_grid("margin", np.float32, 0, 0))
    bands = tables["weight_matrix"].sort_by([("window", "ascending"), ("band", "ascending")])
    weight_codes, weight_scales = _encode_triangles(bands, len(starts))
    lists = {
        "groups": _take_top_per_window(tables["clusters"], "size", min(per_window, 200)).select(
            GROUP_COLUMNS
        ),
        "links": _take_top_per_window(
            tables["cluster_links"], "observed_activity", min(per_window // 4 + 1, 300)
        ),
        "bridges": list_top_nodes(memberships, "bridging", per_window // 8 + 1),
        "drifting": list_top_nodes(memberships, "drift", per_window // 8 + 1),
        "transitions": _select_transitions(tables["transitions"]),
        "bands": bands.drop_columns(["band", "weights"]),
        "communities": _summarize_communities(tables["local_communities"], limits.rows),
        "changes": _select_changes(graph.tables["changes"], limits.rows // 3),
    }
    about = {
        "totals": {
            "events": pc.sum(graph.windows["events"]).as_py(),
            "windows": len(graph.windows),
            "nodes": total_nodes,
            "changes": len(graph.tables["changes"]),
        },
        "names": _to_json_values(names),
        "groupNames": list(GroupNames.from_rows(graph.tables["clusters"]).items())[-limits.rows :],
        "marginScales": margin_scales.tolist(),
        "weightScales": weight_scales,
        "windows": _to_columns(graph.shown.select(WINDOW_COLUMNS)),
        "texts": describe_windows(graph, attributes, calendar),
        "comparisons": list_comparisons(memberships, attributes, limits.rows // 30 + 1),
        **{name: _to_columns(rows) for name, rows in lists.items()},
    }
    about |= _describe_nodes(about, names, attributes)
    latest = slice(-max(MAX_DETAIL_CELLS * limits.nodes // Limits.nodes // max(len(names), 1), 1), None)
    arrays = {
        "groups": build_grid("cluster", np.int32, ABSENT, NO_GROUP),
        "active": np.packbits(build_grid("active", np.uint8, 0, False)),
        "runnersUp": build_grid("runner_up_cluster", np.int32, NO_GROUP, NO_GROUP)[:, latest],
    }
    for name, column in (("probabilities", "probability"), ("bridging", "bridging")):  # 255 is null
        arrays[name] = np.rint(250 * build_grid(column, np.float32, 1.02, 1.02)[:, latest]).astype(np.uint8)
    for level in ("coarse", "fine"):
        is_absent = memberships[f"{level}_cluster"].null_count == len(memberships)
        arrays[level] = (
            np.empty(0) if is_absent else build_grid(f"{level}_cluster", np.int32, NO_GROUP, NO_GROUP)
        )
    return {
        "about": _compress(json.dumps(about, ensure_ascii=False, separators=(",", ":")).encode()),
        "margins": _compress(margin_codes.tobytes(), zlib.Z_HUFFMAN_ONLY),
        "weights": _compress(weight_codes, zlib.Z_HUFFMAN_ONLY),
        **{name: _compress(array.tobytes()) for name, array in arrays.items()},
    }


def _describe_nodes(about: dict[str, Any], names: pa.Array, attributes: NodeAttributes) -> dict[str, Any]:
    """The display names and attributes of the sample `names`, and the display names of other listed nodes."""
    if not len(attributes.table):
        return {"labels": [], "otherLabels": [], "attributes": []}
    columns = [about[table]["node"] for table in ("bridges", "drifting", "changes")]
    columns += [
        *about["groups"]["central_members"],
        *about["communities"]["members"],
        about["bands"]["first_node"],
    ]
    columns += [comparison["outsiders"]["node"] for comparison in about["comparisons"]]
    others = sorted(set().union(*columns) - {None, *about["names"]})
    coded = {
        name: attributes.get_values(names, name).dictionary_encode()
        for name in attributes.names[:MAX_ATTRIBUTES]
    }
    return {
        "labels": attributes.get_values(names, "name").to_pylist(),
        "otherLabels": list(zip(others, attributes.get_labels(others), strict=True)),
        "attributes": [
            {"name": name, "values": each.dictionary.to_pylist(), "codes": each.indices.to_pylist()}
            for name, each in coded.items()
        ],
    }


def _index_windows(rows: pa.Table, starts: pa.Array) -> pa.Table:
    """The rows of the windows shown, with `window`, the position among them, in place of graph and time."""
    window = pc.index_in(rows["window_start"], starts)
    rows = rows.drop_columns(["graph", "window_start"]).append_column("window", window)
    return rows.filter(window.is_valid()) if window.null_count else rows


def _index_cells(memberships: pa.Table, windows: int, limit: int) -> tuple[pa.Array, int, Callable[..., Any]]:
    """A sample of the nodes, the number of all, and a function that shapes a column as (node, window)."""
    nodes = memberships["node"].dictionary_encode().combine_chunks()
    total = len(nodes.dictionary)
    kept = pc.sort_indices(nodes.dictionary).to_numpy()[sample_evenly(total, limit)]
    row = np.full(total, len(kept))
    row[kept] = np.arange(len(kept))
    rows = row[nodes.indices.to_numpy()]
    is_kept = rows < len(kept)
    cell, sample = (
        rows[is_kept] * windows + memberships["window"].to_numpy()[is_kept],
        memberships.drop_columns("node").filter(is_kept),
    )

    def build_grid(column: str, dtype: type, absent: float, null: object) -> Any:
        cells: Any = np.full(len(kept) * windows, absent, dtype)
        cells[cell] = sample[column].fill_null(null).to_numpy()
        return cells.reshape(-1, windows)

    return nodes.dictionary.take(kept), total, build_grid


def _quantise(values: Floats) -> tuple[Ints, Floats]:
    """A byte for each value and a scale for each column: `value = scale * code * |code| / 127^2`.

    The square spends more of the codes on values near zero, where most of them lie.
    """
    values = np.where(np.isfinite(values), values, 0)
    sizes = np.abs(values)
    scales = sizes.max(axis=0, initial=0)
    roots = np.sqrt(sizes / np.where(scales > 0, scales, 1))
    return np.rint(np.copysign(127 * roots, values)).astype(np.int8), scales


def _encode_triangles(bands: pa.Table, windows: int) -> tuple[bytes, list[float]]:
    """The lower triangle of each window's matrix, row by row, and the scale of each."""
    sides = np.bincount(bands["window"].to_numpy(), minlength=windows)
    weights = pc.list_flatten(bands["weights"]).to_numpy()
    parts = [
        _quantise(square[np.tri(side, dtype=bool).ravel()])
        for square, side in zip(np.split(weights, np.cumsum(sides**2)[:-1]), sides, strict=True)
    ]
    return b"".join(codes.tobytes() for codes, _ in parts), [float(scale) for _, scale in parts]


def _take_top_per_window(rows: pa.Table, by: str, count: int) -> pa.Table:
    rows = rows.sort_by([("window", "ascending"), (by, "descending")])
    window = rows["window"].to_numpy()
    return rows.filter(pa.array(np.arange(len(window)) - np.searchsorted(window, window) < count))


def _select_transitions(transitions: pa.Table) -> pa.Table:
    """A row per step between two labels, with its probability inside and across side by side."""
    inside = pc.equal(transitions["relation"], "inside")
    sides = transitions.append_column("inside", pc.if_else(inside, transitions["probability"], None))
    sides = sides.append_column("across", pc.if_else(inside, None, transitions["probability"]))
    steps = sides.group_by(["window", "from_label", "to_label"], use_threads=False).aggregate(
        [("inside", "max"), ("across", "max"), ("count", "sum")]
    )
    steps = steps.rename_columns({"inside_max": "inside", "across_max": "across", "count_sum": "count"})
    return _take_top_per_window(steps, "count", TRANSITIONS_SHOWN)


def _summarize_communities(members: pa.Table, limit: int) -> pa.Table:
    """A row per window and watched node, with as many members as the allowance lets each one name."""
    rows = members.group_by(["window", "seed"], use_threads=False).aggregate(
        [("node", "list"), ("node", "count"), ("conductance", "max")]
    )
    rows = rows.sort_by([("window", "descending"), ("seed", "ascending")]).slice(0, limit // 5)
    named = pc.list_slice(rows["node_list"], 0, max(limit // max(len(rows), 1), 1))
    rows = rows.drop_columns("node_list").append_column("members", named)
    return rows.rename_columns({"node_count": "size", "conductance_max": "conductance"})


def _select_changes(changes: pa.Table, limit: int) -> pa.Table:
    """The latest changes, with those of whole groups before those of single nodes."""
    if len(changes) > limit:
        changes = changes.append_column("whole", pc.greater(changes["size"], 1))
        changes = changes.take(
            pc.sort_indices(changes, [("whole", "descending"), ("window_start", "descending")])[:limit]
        ).drop_columns("whole")
    return changes.drop_columns("graph").sort_by([("window_start", "descending"), ("size", "descending")])


def _to_columns(table: pa.Table) -> dict[str, list[Any]]:
    return {name: _to_json_values(table[name].combine_chunks()) for name in table.column_names}


def _to_json_values(values: pa.Array) -> Any:
    """A list that JSON can hold: times in milliseconds, and no NaN."""
    if pa.types.is_timestamp(values.type):
        values = pc.divide(values.cast(pa.int64()), 1000)
    elif pa.types.is_floating(values.type):
        values = pc.if_else(pc.is_finite(values), values, None)
    return values.to_pylist()


def _compress(content: bytes, strategy: int = zlib.Z_DEFAULT_STRATEGY) -> str:
    compressor = zlib.compressobj(1, strategy=strategy)
    return base64.b64encode(compressor.compress(content) + compressor.flush()).decode()
