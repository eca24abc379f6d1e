"""The page's sentences, names and comparisons, from the functions that serve the command and Python."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from coterie.answers.comparison import compare_groups
from coterie.answers.news import describe_changes, describe_reliability
from coterie.answers.overview import select_top_nodes
from coterie.answers.tables import GroupNames, describe_period
from coterie.events.calendar import Calendar
from coterie.tracking.attributes import NodeAttributes
from pipeline.report.selection import GraphTables

MAX_ATTRIBUTES = 12
MAX_LISTED_NODES = 25
_LISTED_COLUMNS = ["window", "node", "cluster", "runner_up_cluster"]


def describe_windows(
    graph: GraphTables, attributes: NodeAttributes, calendar: Calendar
) -> list[dict[str, Any]]:
    """For each shown window, its period in words, its sentences and its reliability."""
    changes, clusters, texts = graph.tables["changes"], graph.tables["clusters"], []
    changed = set(changes["window_start"].unique().to_pylist())
    for row in graph.shown.to_pylist():
        start, own, names = row["window_start"], changes[:0], GroupNames()
        if start in changed:
            own = changes.filter(pc.field("window_start") == start)
            is_named = pc.field("cluster").isin(
                pa.chunked_array([*own["from_cluster"].chunks, *own["to_cluster"].chunks])
            )
            names = GroupNames.from_rows(clusters.filter(is_named & (pc.field("window_start") <= start)))
        news = describe_changes(row, own, names, attributes, calendar)
        texts.append(
            {
                "period": describe_period(start, calendar),
                "news": news,
                "reliability": describe_reliability(row),
            }
        )
    return texts


def list_top_nodes(memberships: pa.Table, column: str, count: int) -> pa.Table:
    """`select_top_nodes` in each `window`."""
    rows = memberships.select([*_LISTED_COLUMNS, column, "active", "broadcaster"]).filter(
        pc.field(column) > 0
    )
    windows = rows["window"].unique().to_pylist()
    tops = (
        select_top_nodes(rows.filter(pc.field("window") == each), column, min(count, MAX_LISTED_NODES))
        for each in windows
    )
    return pa.concat_tables([rows[:0], *tops]).select([*_LISTED_COLUMNS, column])


def list_comparisons(
    memberships: pa.Table, attributes: NodeAttributes, row_count: int
) -> list[dict[str, Any]]:
    """For the latest `window` with groups, and each attribute whose values are shared."""
    window = pc.max(memberships["window"].filter(memberships["cluster"].is_valid())).as_py()
    if window is None or not attributes.names:
        return []
    rows, comparisons = memberships.filter(pc.field("window") == window), []
    for attribute in attributes.names[:MAX_ATTRIBUTES]:
        if 1 < pc.count_distinct(attributes.table[attribute]).as_py() <= len(attributes.table) / 2:
            groups, outsiders = compare_groups(rows, GroupNames(), attributes, attribute)
            comparisons.append(
                {
                    "attribute": attribute,
                    "window": window,
                    "groups": groups.drop(columns="group")[:row_count].to_dict("list"),
                    "outsiders": outsiders[["node", "value", "cluster"]][:row_count].to_dict("list"),
                    "outsiderCount": len(outsiders),
                }
            )
    return comparisons
