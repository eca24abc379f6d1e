"""Every published table: its columns, their Arrow types and what they mean."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import pyarrow as pa

TEXT = pa.string()
INTEGER = pa.int64()
NUMBER = pa.float64()
BOOLEAN = pa.bool_()
TIME = pa.timestamp("us", "UTC")
TEXTS = pa.list_(TEXT)
NUMBERS = pa.list_(pa.float32())


class Column(NamedTuple):
    name: str
    type: pa.DataType
    description: str


@dataclass(frozen=True)
class Table:
    name: str
    description: str
    columns: tuple[Column, ...]

    @cached_property
    def schema(self) -> pa.Schema:
        return pa.schema([(column.name, column.type) for column in self.columns])

    @property
    def is_windowed(self) -> bool:
        return self.schema.names[:2] == ["graph", "window_start"]

    def conform(self, rows: pa.Table) -> pa.Table:
        """`rows` with exactly this table's columns, order and types. A column that they lack is null."""
        if rows.schema.equals(self.schema):
            return rows
        names = rows.column_names
        for column in self.columns:
            if column.name not in names:
                rows = rows.append_column(column.name, pa.nulls(rows.num_rows, column.type))
        return rows.select(self.schema.names).cast(self.schema)


def _declare_table(name: str, description: str, *columns: tuple[str, pa.DataType, str]) -> Table:
    return Table(name, description, tuple(Column(*column) for column in columns))


_WINDOW = (
    ("graph", TEXT, "The value of the graph column; empty in a log with one graph."),
    ("window_start", TIME, "When the window begins."),
)

MEMBERSHIPS = _declare_table(
    "memberships",
    "One row per window and node seen in that window's history.",
    *_WINDOW,
    ("node", TEXT, "The node's id, as in the log."),
    ("cluster", INTEGER, "The stable id of the node's group; null if it is in none."),
    ("active", BOOLEAN, "Whether the node had an event with another node in this window."),
    (
        "margin",
        NUMBER,
        "How firmly the node belongs: the log-likelihood ratio of its group to the next best.",
    ),
    ("coarse_cluster", INTEGER, "Its group at a coarser level, if the data supports one; ids of its own."),
    ("fine_cluster", INTEGER, "Its group at a finer level, if the data supports one; ids of its own."),
    ("probability", NUMBER, "The probability that `cluster` is the node's group; null if it is in none."),
    ("runner_up_cluster", INTEGER, "The likeliest other group, of those that it has met; else null."),
    ("member_since", TIME, "The start of the window in which it joined its group, or was first seen."),
    ("broadcaster", BOOLEAN, "Whether it reaches so many others, as a bot does, that it counts for little."),
    ("bridging", NUMBER, "How much it connects groups: activity outside its own / (all its activity + 1)."),
    ("drift", NUMBER, "How far that share has risen in the last four windows; 0 if chance explains it."),
)

WINDOWS = _declare_table(
    "windows",
    "One row per closed window, empty ones too.",
    *_WINDOW,
    ("window_end", TIME, "When the next window begins."),
    ("events", INTEGER, "Events between two nodes in this window: one for each recipient or attendance."),
    ("self_events", INTEGER, "Events from a node to itself, which are counted and skipped."),
    ("nodes", INTEGER, "Nodes seen in the history."),
    ("active_nodes", INTEGER, "Nodes seen in this window."),
    ("clusters", INTEGER, "The number of groups."),
    ("structure", BOOLEAN, "Whether the history shows groups at all."),
    (
        "estimated_from",
        TEXT,
        "What the fit rests on: the `groups` found alone, `labels` too, or a saved `model`.",
    ),
    ("objective", NUMBER, "The sum of the weights inside groups, each pair counted twice."),
    (
        "upper_bound",
        NUMBER,
        "No partition has a higher objective on these weights. Null without `structure` or without `events`.",
    ),
    ("gap", NUMBER, "The relative distance from the objective to the bound; null where the bound is."),
    (
        "certified",
        BOOLEAN,
        "Whether the bound proves the partition optimal for these weights; false where the bound is null.",
    ),
    ("kl_inside_across", NUMBER, "KL divergence of the labels inside groups from those across."),
    ("kl_across_inside", NUMBER, "KL divergence of the labels across groups from those inside."),
    ("triangle_discrimination", NUMBER, "Triangle discrimination between the two distributions."),
    ("weight_bound", NUMBER, "The largest absolute log-likelihood ratio of one label (the paper's b)."),
    ("mixing_factor", NUMBER, "How much the dependence between windows weakens their evidence."),
    ("recovery_indicator", NUMBER, "Ratio of the two sides of the recovery condition; higher is easier."),
    ("history_windows", INTEGER, "How many windows with events the median node's evidence reaches back."),
    ("reliability", NUMBER, "From 0 to 1, how far the data can be trusted: volume, nodes seen and evidence."),
    (
        "usual_events",
        NUMBER,
        "The median `events` of the 13 earlier windows that have any; null in the first.",
    ),
    ("usual_active_nodes", NUMBER, "Their median `active_nodes`."),
)

TRANSITIONS = _declare_table(
    "transitions",
    "One row per window, relation and step between two labels: the fitted model.",
    *_WINDOW,
    ("relation", TEXT, "`inside` for pairs in one group, `across` for the others."),
    ("from_label", TEXT, "A pair's label in one window; `first` before its first observation."),
    ("to_label", TEXT, "Its next label: `none`, `contact`, or a kind or level of interaction."),
    ("count", INTEGER, "How often pairs took this step in the history."),
    ("probability", NUMBER, "The smoothed probability of `to_label`, given `from_label`."),
)

CLUSTERS = _declare_table(
    "clusters",
    "One row per window and group. Activity sums the pair-windows with contact, or their shares.",
    *_WINDOW,
    ("cluster", INTEGER, "The group's stable id."),
    ("size", INTEGER, "Its members."),
    ("active_members", INTEGER, "Members seen in this window."),
    ("activity_inside", INTEGER, "Activity between two members."),
    ("activity_outward", INTEGER, "Activity between a member and anybody else."),
    ("conductance", NUMBER, "outward / (2 inside + outward): 0 for a group that keeps to itself."),
    ("central_members", TEXTS, "The five members with the most activity inside the group, most first."),
    ("name", TEXT, "Its dominant attribute value or a central member; it stays while that fits."),
)

CLUSTER_LINKS = _declare_table(
    "cluster_links",
    "One row per window and pair of groups that have been in contact over the history.",
    *_WINDOW,
    ("source_cluster", INTEGER, "The group with the lower id."),
    ("target_cluster", INTEGER, "The other group."),
    ("observed_activity", NUMBER, "Activity between their members, counted as in `clusters`."),
    (
        "expected_activity",
        NUMBER,
        "The same if all activity across groups followed the nodes' activities alone.",
    ),
)

NODES = _declare_table(
    "nodes",
    "One row per node of `--nodes`, with a further text column for each attribute.",
    ("node", TEXT, "The node's id."),
    ("name", TEXT, "Its display name; null if it has none."),
)

CHANGES = _declare_table(
    "changes",
    "One row per change, in the window in which it became more likely than not.",
    *_WINDOW,
    ("change", TEXT, "`birth`, `death`, `merge`, `split` or `move`."),
    ("node", TEXT, "The node that moved; null in the other changes."),
    ("from_cluster", INTEGER, "The group that died, merged away, split or was left; else null."),
    ("to_cluster", INTEGER, "The group that was born, absorbed it, split off or was joined; else null."),
    ("size", INTEGER, "Nodes that were born, died, merged or split off as a group; 1 in a move."),
    ("onset_start", TIME, "The start of the window in which the change began."),
    ("probability", NUMBER, "The probability that the change is real and lasts; at least 0.5."),
)

PAIRS = _declare_table(
    "pairs",
    "One row per pair that met in the history; by default, for the latest window only.",
    *_WINDOW,
    ("source", TEXT, "The pair's first node, in bytewise order."),
    ("target", TEXT, "Its second node."),
    ("weight", NUMBER, "The mean log-likelihood ratio: positive speaks for one group, negative against."),
    ("same_cluster", BOOLEAN, "Whether the two are in one group."),
    ("windows_observed", INTEGER, "Windows of the history in which both nodes were present."),
    ("windows_in_contact", INTEGER, "Windows in which the two met."),
    ("starts", INTEGER, "Times that they met after being apart, or when first observed."),
    ("continues", INTEGER, "Times that they met again in their next observed window."),
    ("ends", INTEGER, "Times that they did not."),
)

WEIGHT_MATRIX = _declare_table(
    "weight_matrix",
    "One row per window and band of nodes: the weight matrix ordered by group, at a size that can be drawn.",
    *_WINDOW,
    ("band", INTEGER, "The row of the matrix, from 0. Up to 128 nodes, a band is one node."),
    ("cluster", INTEGER, "The group of its nodes; null for nodes in no group or in one too small to show."),
    ("first_node", TEXT, "The first of its nodes, in bytewise order; null once that node has expired."),
    ("size", INTEGER, "Its nodes."),
    ("weights", NUMBERS, "The mean weight of its pairs with each band, pairs that never met included."),
)

LOCAL_COMMUNITIES = _declare_table(
    "local_communities",
    "One row per window, watched node and member of its local community; only with a watch list.",
    *_WINDOW,
    ("seed", TEXT, "The watched node."),
    ("node", TEXT, "A member of its community; the seed is one."),
    ("conductance", NUMBER, "The community's conductance among the pairs of positive weight."),
    ("sigma", NUMBER, "The sigma that found it."),
)

REJECTED = _declare_table(
    "rejected",
    "One row per row or message that could not be read.",
    ("file", TEXT, "Its file; for a message, the subscription or topic and the message's id."),
    ("line", INTEGER, "Its line or row number, from 1; null for a message."),
    ("reason", TEXT, "Why it could not be read."),
    ("text", TEXT, "Its values in the columns that the run uses, as CSV; null if it could not be split."),
)

LATE = _declare_table(
    "late",
    "One row per streamed event that came after its window had closed.",
    *_WINDOW,
    ("time", TIME, "The event's time."),
    ("source", TEXT, "Its first node."),
    ("target", TEXT, "Its second node; null with an item column."),
    ("weight", NUMBER, "Its weight; null without a weight column."),
    ("label", TEXT, "Its kind; null without a label column."),
    ("message", TEXT, "The id of its Pub/Sub message, or its Kafka partition and offset."),
    ("item", TEXT, "Its item; null without an item column."),
    ("recipient_count", INTEGER, "The recipients of its message, each of which has a row; null for one."),
)

LEDGER = _declare_table(
    "coterie_ledger",
    "In a database only: one row per window that it holds. Coterie compares it with the output.",
    *_WINDOW,
    ("version", TEXT, "Changes whenever the window is closed again."),
    ("output", TEXT, "The output that the rows came from."),
)

TABLES = {
    table.name: table
    for table in (
        MEMBERSHIPS,
        WINDOWS,
        TRANSITIONS,
        CLUSTERS,
        CLUSTER_LINKS,
        NODES,
        CHANGES,
        PAIRS,
        WEIGHT_MATRIX,
        LOCAL_COMMUNITIES,
        REJECTED,
        LATE,
    )
}
