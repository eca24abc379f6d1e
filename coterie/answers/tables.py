"""One view of a result's tables, in memory or in an output directory."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any, Protocol
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.compute as pc

from coterie.closing.grouping import Grouping
from coterie.errors import CoterieError
from coterie.events.calendar import DAY, Calendar, parse_months
from coterie.events.times import Instant, parse_instant
from coterie.tracking.attributes import NodeAttributes
from coterie.tracking.names import get_default_name


class ReadTable(Protocol):
    def __call__(
        self,
        table: str,
        *,
        columns: Sequence[str] | None = None,
        graphs: Sequence[str] | None = None,
        windows: Sequence[datetime] | None = None,
    ) -> pa.Table: ...


@dataclass(frozen=True)
class Tables:
    """Where the answers get their data.

    Attributes:
        read: Reads a table, or its rows of some graphs and values of `window_start`.
        calendar: That of the windows.
        id_format: That with which the log was read.
        refit: Repeats the fit of a graph's window, given by its calendar index.
    """

    read: ReadTable
    calendar: Calendar
    id_format: str | None
    refit: Callable[[str, int], Grouping | None]

    @cached_property
    def windows(self) -> pa.Table:
        return self.read("windows").sort_by("window_start")

    @cached_property
    def attributes(self) -> NodeAttributes:
        return NodeAttributes(self.read("nodes"))

    def list_graphs(self) -> list[str]:
        return sorted(self.windows["graph"].unique().to_pylist())

    def select_window(self, at: Instant | None = None, graph: str | None = None) -> Window:
        """The window of `graph` that holds the time `at`, or else its latest.

        Raises:
            CoterieError: If there is no such window, or `graph` is needed and not given.
        """
        if not (graphs := self.list_graphs()):
            raise CoterieError("no window has closed yet")
        if (graph := graphs[0] if graph is None and len(graphs) == 1 else graph) not in graphs:
            listed = ", ".join(map(repr, graphs[:5])) + (", ..." if len(graphs) > 5 else "")
            raise CoterieError(f"`graph` must name one of the graphs: {listed}")
        rows = self.windows.filter(pc.field("graph") == graph)
        if (time := parse_instant(at, self.calendar)) is None:
            return Window(self, rows[-1:].to_pylist()[0])
        instant = pa.scalar(time, rows["window_start"].type)
        if found := rows.filter((pc.field("window_start") <= instant) & (instant < pc.field("window_end"))):
            return Window(self, found.to_pylist()[0])
        first, end = rows["window_start"][0].as_py(), rows["window_end"][-1].as_py()
        raise CoterieError(f"there is no window at {at}; they span {first.isoformat()} to {end.isoformat()}")


@dataclass(frozen=True)
class Window:
    """One window of one graph, with its `row` of `windows`."""

    tables: Tables
    row: dict[str, Any]

    @property
    def graph(self) -> str:
        return str(self.row["graph"])

    @property
    def start(self) -> datetime:
        return self.row["window_start"]

    @property
    def index(self) -> int:
        return int(self.tables.calendar.index([pa.scalar(self.start, pa.timestamp("us", "UTC")).value])[0])

    def read(self, table: str, columns: Sequence[str] | None = None) -> pa.Table:
        return self.tables.read(table, columns=columns, graphs=[self.graph], windows=[self.start])

    @cached_property
    def group_names(self) -> GroupNames:
        """Those of this window and, for the groups that have just ended, of the last with events."""
        rows = self.tables.windows
        earlier = (pc.field("graph") == self.graph) & (pc.field("window_start") < self.start)
        starts = [
            *rows.filter(earlier & (pc.field("clusters") > 0))["window_start"][-1:].to_pylist(),
            self.start,
        ]
        columns = ["window_start", "cluster", "name"]
        return GroupNames.from_rows(
            self.tables.read("clusters", columns=columns, graphs=[self.graph], windows=starts)
        )


class GroupNames(dict[int, str]):
    @classmethod
    def from_rows(cls, clusters: pa.Table) -> GroupNames:
        """The latest name of each group in rows of `clusters`."""
        rows = clusters.sort_by("window_start").select(["cluster", "name"]).drop_null()
        return cls(zip(rows["cluster"].to_pylist(), rows["name"].to_pylist(), strict=True))

    def __missing__(self, group: int | None) -> str:
        return "no group" if group is None else get_default_name(group)


def describe_period(start: datetime, calendar: Calendar) -> str:
    """Such as "the week of 2024-01-29", in the calendar's time zone."""
    local = start.astimezone(ZoneInfo(calendar.timezone))
    noun = {"1d": "day", "1w": "week", "1mo": "month", "3mo": "quarter", "1y": "year"}.get(
        calendar.window, "window"
    )
    is_date = parse_months(calendar.window) or calendar.length % DAY == 0
    return f"the {noun} of " + (
        f"{local:%Y-%m-%d}" if is_date else f"{local:%Y-%m-%d %H:%M:%S}".removesuffix(":00")
    )
