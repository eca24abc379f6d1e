"""The validation of events, shared by files, messages and data frames."""

from collections.abc import Mapping
from dataclasses import astuple, dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from coterie.arrays import Bools
from coterie.events.calendar import Calendar
from coterie.events.columns import EventColumns, select_role
from coterie.events.identity import hash_texts
from coterie.events.ids import parse_categories, parse_ids
from coterie.events.limits import FIRST_YEAR, LAST_YEAR
from coterie.events.participants import drop_placeholders, parse_participants
from coterie.events.times import join_time_columns, parse_times
from coterie.events.values import ParseErrors, parse_weights

_EARLIEST, _LATEST = np.array([str(FIRST_YEAR), str(LAST_YEAR + 1)], "datetime64[us]").view(np.int64)


@dataclass(frozen=True)
class RowCounts:
    """Rows by outcome: read + extra_recipients = used + duplicates + skipped + rejected."""

    read: int = 0
    used: int = 0
    self_events: int = 0
    out_of_range: int = 0  # before `since`, or from `until` on
    rejected: int = 0
    duplicates: int = 0  # events that another row has counted
    excluded: int = 0  # of erased nodes, or of windows that have expired
    placeholders: int = 0  # events with an id such as `unknown`
    extra_recipients: int = 0  # the events of a row with a list, beyond its first

    @property
    def skipped(self) -> int:
        return self.self_events + self.out_of_range + self.excluded + self.placeholders

    def __add__(self, other: RowCounts) -> RowCounts:
        return RowCounts(*(mine + theirs for mine, theirs in zip(astuple(self), astuple(other), strict=True)))

    def __sub__(self, other: RowCounts) -> RowCounts:
        return self + RowCounts(*(-count for count in astuple(other)))


@dataclass(frozen=True)
class ParseResult:
    events: pa.Table  # of the valid rows in range, as `EventBatch.events`
    is_invalid: Bools  # for each input row
    counts: RowCounts  # `used` includes self events and duplicates, which later stages tell apart
    placeholders: tuple[str, ...]  # those that made events be skipped


def parse_events(
    cells: Mapping[str, pa.Array],
    columns: EventColumns,
    calendar: Calendar,
    since: int | None,
    until: int | None,
    errors: ParseErrors,
) -> ParseResult:
    """Convert and validate a batch of rows. A row outside the time range is skipped, even if invalid.

    Args:
        cells: An untyped column for each role, all of one length.
        columns: Gives the formats of times and ids.
        calendar: Gives the time zone of times without an offset.
        since: The earliest time to keep, in UTC microseconds.
        until: The first time to skip.
        errors: Receives the reason for each invalid row.
    """
    size = len(cells["time"])
    time_cells = join_time_columns(select_role(cells, "time"))
    times = parse_times(time_cells, columns, calendar, errors)
    outside = np.zeros(size, bool)
    if since is not None:
        outside |= times < since
    if until is not None:
        outside |= times >= until
    outside &= ~errors.get_mask(size)
    errors.add(
        (times < _EARLIEST) | (times >= _LATEST),
        f"the time {{}} is outside the years {FIRST_YEAR} to {LAST_YEAR}; "
        "leave out stray dates with `since` and `until`, or check `time_unit`",
        time_cells,
    )
    participants = parse_participants(cells, columns, errors)
    typed: dict[str, Any] = {"row": np.arange(size, dtype=np.int32), "time": times}
    for role, column in cells.items():
        if role == "weight":
            typed[role] = parse_weights(column, errors)
        elif role == "id":
            typed[role] = hash_texts(parse_ids(column, role, errors))
        elif role in ("label", "graph"):
            typed[role] = parse_categories(column, role, errors)
    events = participants.join_rows(pa.table(typed))

    is_invalid = errors.get_mask(size) & ~outside
    if (is_dropped := is_invalid | outside).any():
        events = events.filter(~is_dropped[events["row"].to_numpy()])
    extra_count = len(events) - (size - int(is_dropped.sum()))
    kept, placeholders = (events, ()) if columns.id_format == "text" else drop_placeholders(events)
    counts = RowCounts(
        size,
        len(kept),
        out_of_range=int(outside.sum()),
        rejected=int(is_invalid.sum()),
        placeholders=len(events) - len(kept),
        extra_recipients=extra_count,
    )
    return ParseResult(kept, is_invalid, counts, placeholders)
