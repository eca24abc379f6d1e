"""One window of one graph."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from coterie.arrays import Floats, Ints
from coterie.events.ids import find_items
from coterie.events.span import WindowExtent


class WindowSummary(NamedTuple):
    """The totals of one window of one graph."""

    graph: str
    window: int
    events: int = 0
    self_events: int = 0
    node_count: int = 0
    example: str = ""  # the location of one event, for error messages

    @property
    def extent(self) -> WindowExtent:
        return WindowExtent(self.window, self.events + self.self_events, self.example)


@dataclass(frozen=True)
class Snapshot:
    """Who met whom in one window: a row per undirected pair and kind of interaction.

    The form is canonical, so equal events give equal snapshots: rows are unique, have
    `source < target`, and are sorted by (source, target, kind).
    """

    graph: str  # "" in a log with one graph
    window: int  # the calendar's index; consecutive windows differ by 1
    nodes: pa.Array  # strings, sorted bytewise: exactly the nodes that the rows name
    kinds: tuple[str, ...]  # sorted values of the label column; () without one
    source: Ints  # int32 positions in `nodes`
    target: Ints
    kind: Ints | None  # int32 positions in `kinds`; None without a label column
    count: Ints  # int64 events in each row
    amount: Floats | None  # summed weight column of each row; None without one
    self_events: int = 0  # events from a node to itself, counted and skipped
    share: Floats | None = None  # the summed `compute_pair_share` of its events; None if it is `count`

    @classmethod
    def empty(cls, graph: str, window: int) -> Snapshot:
        none = np.empty(0, np.int32)
        return cls(
            graph, window, pa.array([], pa.string()), (), none, none, None, np.empty(0, np.int64), None
        )

    @property
    def events(self) -> int:
        return int(self.count.sum())

    @property
    def item_count(self) -> int:
        """How many of `nodes` are items. If any is, each row is between an item and a person."""
        return int(find_items(self.nodes).sum())

    def summarize(self, example: str = "") -> WindowSummary:
        node_count = len(self.nodes) - self.item_count
        return WindowSummary(self.graph, self.window, self.events, self.self_events, node_count, example)
