"""A result in other libraries' forms."""

from html import escape
from typing import Any

import pandas as pd
import pyarrow as pa

from coterie.answers.tables import GroupNames, Tables, Window
from coterie.errors import CoterieError
from coterie.events.frames import to_arrow
from coterie.events.ids import normalize_ids
from coterie.events.values import as_text, combine_chunks

MAX_PLOTTED_GROUPS = 20


def build_members(window: Window) -> pd.DataFrame:
    """The window's `memberships`, with the `group`'s name and the columns of `nodes` that they lack."""
    rows = window.read("memberships").drop_columns(["graph", "window_start"])
    names = [None if group is None else window.group_names[group] for group in rows["cluster"].to_pylist()]
    rows, attributes = rows.add_column(2, "group", pa.array(names, pa.string())), window.tables.attributes
    for name in ("name", *attributes.names) if len(attributes.table) else ():
        if name not in rows.column_names:
            rows = rows.append_column(name, attributes.get_values(combine_chunks(rows["node"]), name))
    return rows.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)


def join_members(window: Window, frame: pd.DataFrame, on: str) -> pd.DataFrame:
    """`frame` with `build_members` for the ids in its column or index level `on`, of whatever type."""
    if on not in (*frame.columns, *frame.index.names):
        raise CoterieError(f"`on` must name a column of the frame; got {on!r}")
    values = frame[on] if on in frame.columns else frame.index.get_level_values(on).to_series()
    ids = normalize_ids(as_text(combine_chunks(to_arrow(values))), window.tables.id_format)
    members = build_members(window).set_index("node").reindex(ids.to_pandas()).set_axis(frame.index)
    return frame.assign(**{name: members[name].array for name in members if name not in frame.columns})


def build_network(window: Window) -> Any:
    """A `networkx.Graph` of the nodes, with `build_members`, and of the pairs that met."""
    try:
        import networkx
    except ImportError:
        raise CoterieError("to_networkx needs networkx: install Coterie with the extra [networkx]") from None
    network = networkx.Graph(graph=window.graph, window_start=window.start.isoformat())
    for row in build_members(window).to_dict("records"):  # GraphML and GEXF take neither nulls nor times
        values = {
            key: value.isoformat() if isinstance(value, pd.Timestamp) else value for key, value in row.items()
        }
        network.add_nodes_from(
            [(values.pop("node"), {key: value for key, value in values.items() if pd.notna(value)})]
        )
    pairs = window.read("pairs", ["source", "target", "weight", "windows_in_contact"])
    if not len(pairs) and (grouping := window.tables.refit(window.graph, window.index)):
        nodes, found = grouping.fit.observed.view.history.nodes, grouping.fit.observed.pairs
        columns = [
            nodes.take(found.source),
            nodes.take(found.target),
            grouping.fit.ratios.compute_pair_weights(),
        ]
        pairs = pa.table([*columns, found.contact_count.astype(int)], pairs.column_names)
    network.add_edges_from((row.pop("source"), row.pop("target"), row) for row in pairs.to_pylist())
    return network


def plot_sizes(tables: Tables, graph: str) -> Any:
    """A Plotly figure of the largest groups' sizes over time."""
    from plotly import graph_objects

    clusters = tables.read("clusters", columns=["window_start", "cluster", "name", "size"], graphs=[graph])
    starts = tables.windows.to_pandas().query("graph == @graph")["window_start"]
    names, rows = GroupNames.from_rows(clusters), clusters.to_pandas()
    largest = rows.groupby("cluster")["size"].sum().nlargest(MAX_PLOTTED_GROUPS).index
    rows["cluster"] = rows["cluster"].where(rows["cluster"].isin(largest), -1)
    figure = graph_objects.Figure(
        layout={"title": "Groups over time", "yaxis_title": "members", "template": "plotly_white"}
    )
    for group, own in rows.groupby("cluster"):
        figure.add_scatter(
            x=starts.dt.tz_convert(tables.calendar.timezone),
            y=own.groupby("window_start")["size"].sum().reindex(starts, fill_value=0),
            name="smaller groups" if group < 0 else escape(names[group], quote=False),
            stackgroup="sizes",
            mode="lines",
        )
    return figure
