"""Read events from a data frame."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from coterie.errors import CoterieError
from coterie.events.aggregate import build_snapshots, fill_windows
from coterie.events.batch import EventBatch
from coterie.events.calendar import Calendar
from coterie.events.columns import EventColumns, find_columns, find_matching_columns
from coterie.events.identity import select_one_per_id
from coterie.events.ids import parse_ids
from coterie.events.numeric_times import inspect_times
from coterie.events.parse import parse_events
from coterie.events.snapshot import Snapshot
from coterie.events.times import Instant, parse_instant
from coterie.events.values import ParseErrors, as_text, combine_chunks, prepare_cells
from coterie.threads import map_in_threads
from coterie.tracking.attributes import NodeAttributes, find_id_column

if TYPE_CHECKING:
    import pandas as pd

BATCH_ROWS = 1 << 20


def partials_from_frame(
    frame: Any,
    columns: EventColumns | None = None,
    calendar: Calendar | None = None,
    since: Instant | None = None,
    until: Instant | None = None,
    name: str = "the events",
) -> Iterator[EventBatch]:
    """Validate the rows of `frame`, in batches of `BATCH_ROWS`. With an id column, each id is kept once.

    Args:
        frame: One row for each event, in pandas, Arrow, Polars or any other library with the Arrow interface.
            The levels of a pandas index count as columns, and one of times is also called `time`.
        columns: Which column has which role; by default `time`, `source` and `target`.
        calendar: Gives the time zone of times without one; by default UTC.
        since: Skip earlier events.
        until: Skip events from this time on.
        name: Stands for a file's name, in error messages and in a store.

    Raises:
        CoterieError: If a column is missing or a row is invalid. Rows are numbered from 0.
    """
    columns, calendar = columns or EventColumns(), calendar or Calendar()
    start, end = parse_instant(since, calendar, columns), parse_instant(until, calendar, columns)
    table = _select_columns(frame, columns, name)
    offsets = range(0, table.num_rows, BATCH_ROWS)

    def get_cells(offset: int) -> dict[str, pa.Array]:
        cells = {role: combine_chunks(table[role].slice(offset, BATCH_ROWS)) for role in table.column_names}
        return prepare_cells(cells, name)

    def read_batch(offset: int) -> EventBatch:
        errors = ParseErrors()
        parsed = parse_events(get_cells(offset), inspected, calendar, start, end, errors)
        batch = EventBatch(
            parsed.events,
            name,
            range(offset, table.num_rows),
            calendar,
            "row",
            placeholders=parsed.placeholders,
        )
        if parsed.is_invalid.any():
            row = int(parsed.is_invalid.argmax())
            raise CoterieError(f"{batch.locate_row(row)}: {errors.get_reason(row)}")
        return batch

    inspected = inspect_times((get_cells(offset)["time"] for offset in offsets), columns, calendar, name)
    if columns.id is None:
        return map_in_threads(read_batch, offsets)
    batches = list(map_in_threads(read_batch, offsets))
    masks = select_one_per_id([batch.events for batch in batches])
    return (
        replace(batch, events=batch.events.filter(mask)) for batch, mask in zip(batches, masks, strict=True)
    )


def snapshots_from_frame(
    frame: pd.DataFrame | pa.Table,
    columns: EventColumns,
    calendar: Calendar,
    since: Instant | None = None,
    until: Instant | None = None,
) -> dict[str, list[Snapshot]]:
    """Each graph's consecutive snapshots, empty ones too. The arguments are as in `partials_from_frame`."""
    graphs = build_snapshots(partials_from_frame(frame, columns, calendar, since, until), calendar)
    bounds = parse_instant(since, calendar, columns), parse_instant(until, calendar, columns)
    return {graph: fill_windows(counts, calendar, *bounds) for graph, counts in graphs.items()}


def convert_attributes(frame: Any, id_format: str | None) -> NodeAttributes:
    """The value of `nodes` in Python. A pandas index holds the ids if it has a name or is not a range."""
    import pandas as pd

    if isinstance(frame, pd.DataFrame):
        is_numbered = frame.index.name is None and pd.api.types.is_integer_dtype(frame.index)
        frame = frame if is_numbered else frame.reset_index(names=frame.index.name or "node")
        frame = pa.table([to_arrow(column) for _, column in frame.items()], [*map(str, frame.columns)])
    elif not hasattr(frame, "__arrow_c_stream__"):
        raise CoterieError(f"`nodes` must be a data frame or a path; got a {type(frame).__name__}")
    table, errors = pa.table(frame), ParseErrors()
    cells = prepare_cells(
        {str(at): combine_chunks(column) for at, column in enumerate(table.columns)}, "`nodes`"
    )
    index = find_id_column(table.column_names)
    nodes = parse_ids(cells.pop(str(index)), "node", errors, id_format).dictionary_decode()
    for row in np.flatnonzero(errors.get_mask(len(table)))[:1]:
        raise CoterieError(f"`nodes`, row {row}: {errors.get_reason(row)}")
    others = pa.table([*map(as_text, cells.values())], table.remove_column(index).column_names)
    return NodeAttributes.from_columns(nodes, others, "`nodes`")


def _select_columns(frame: Any, columns: EventColumns, name: str) -> pa.Table:
    import pandas as pd

    if not isinstance(frame, pd.DataFrame):
        if not hasattr(frame, "__arrow_c_stream__"):
            raise CoterieError(
                f"{name} must be a pandas DataFrame, or a frame with the Arrow interface such as one of "
                f"Polars; got a {type(frame).__name__}"
            )
        table = pa.table(frame)
        indices = find_columns(columns.roles, table.column_names, name)
        return pa.table({role: table.column(index) for role, index in indices.items()})
    names, series = list(map(str, frame.columns)), [column for _, column in frame.items()]
    for level, level_name in enumerate(frame.index.names):
        values = frame.index.get_level_values(level)
        is_time = isinstance(values, pd.DatetimeIndex | pd.PeriodIndex | pd.TimedeltaIndex)
        for alias in dict.fromkeys([level_name, "time" if is_time else None]):
            if alias is not None and not find_matching_columns(str(alias), names):
                names, series = [*names, str(alias)], [*series, values.to_series()]
    indices = find_columns(columns.roles, names, name)
    return pa.table({role: to_arrow(series[index]) for role, index in indices.items()})


def to_arrow(series: pd.Series) -> pa.Array:
    """Python objects become text: Arrow would give them one type or zone, and has no larger integers."""
    if series.dtype != object:
        return pa.array(series, from_pandas=True)
    if not any(
        issubclass(each, list | tuple | set | frozenset | np.ndarray) for each in set(map(type, series))
    ):
        return pa.array(series.astype("string"), from_pandas=True)
    values = (
        series.reset_index(drop=True)
        .map(lambda each: [*each] if isinstance(each, frozenset) else each)
        .explode()
    )
    offsets = np.searchsorted(values.index, np.arange(len(series) + 1))
    return pa.LargeListArray.from_arrays(offsets, combine_chunks(pa.array(values.astype("string"))))
