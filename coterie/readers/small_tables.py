"""Read a small table into memory, from one file or several."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coterie.errors import CoterieError
from coterie.events.calendar import Calendar
from coterie.events.columns import Column, EventColumns, find_matching_columns, get_base_role
from coterie.events.ids import parse_ids
from coterie.events.times import parse_times
from coterie.events.values import ParseErrors, as_text, parse_weights, to_mask
from coterie.readers.files import match_files
from coterie.readers.options import TextOptions
from coterie.readers.rows import Rows
from coterie.readers.splits import FileSplit, inspect_file, map_rows, read_first_values

SAME = ["same", "true", "yes", "1"]
DIFFERENT = ["different", "false", "no", "0", "-1"]


def inspect_files(path: str | Path, expected: Mapping[str, Column], options: TextOptions) -> list[FileSplit]:
    """Apply `inspect_file` to every file that `path` matches."""
    return [inspect_file(file.path, expected, options) for file in match_files([path])]


def find_named_column(split: FileSplit, names: Sequence[str]) -> int | None:
    """The position of the first of these names that the header has."""
    found = (index + 1 for name in names for index in find_matching_columns(name, split.names))
    return next(found, None) if split.has_names else None


def read_column_sample(split: FileSplit, index: int) -> list[str]:
    """The first values, in lower case, of the column at the one-based position `index`."""
    return pc.utf8_lower(as_text(read_first_values(split.select({"cell": index}), "cell"))).to_pylist()


def read_small_table(
    splits: list[FileSplit],
    select_columns: Callable[[FileSplit], Mapping[str, Column]],
    calendar: Calendar | None = None,
    id_format: str | None = None,
) -> pa.Table:
    """Read and type the columns that `select_columns` gives for each file, by role.

    Raises:
        CoterieError: If a row is invalid, there are no rows, or the files differ in their columns.
    """
    parse_rows = partial(_parse_rows, calendar or Calendar(), id_format)
    tables = [
        table for split in splits for table in map_rows(parse_rows, split.select(select_columns(split)))
    ]
    if not any(table.num_rows for table in tables):
        raise CoterieError(f"{splits[0].path}: the file has no rows")
    if any(table.schema != tables[0].schema for table in tables):
        raise CoterieError(f"{splits[0].path}: the files read with this one have other columns")
    return pa.concat_tables(tables)


def _parse_rows(calendar: Calendar, id_format: str | None, rows: Rows) -> pa.Table:
    table = pa.table(
        {
            role: _parse_column(role, cells, calendar, id_format, rows.errors)
            for role, cells in rows.cells.items()
        }
    )
    is_invalid = np.flatnonzero(rows.errors.get_mask(table.num_rows))
    if len(is_invalid):
        raise CoterieError(rows.describe_error(int(is_invalid[0])))
    return table


def _parse_column(
    role: str, cells: pa.Array, calendar: Calendar, id_format: str | None, errors: ParseErrors
) -> pa.Array:
    if role == "weight":
        return pa.array(parse_weights(cells, errors))
    if role == "window_start":
        return pa.array(parse_times(cells, EventColumns(), calendar, errors), pa.timestamp("us", "UTC"))
    if role == "same":
        words = pc.utf8_lower(as_text(cells))
        known = to_mask(pc.is_in(words, pa.array(SAME + DIFFERENT)))
        errors.add(~known, "{} is neither 'same' nor 'different'", words)
        return pc.is_in(words, pa.array(SAME))
    return (
        as_text(cells)
        if get_base_role(role) in ("group", "graph", "attribute")
        else parse_ids(cells, role, errors, id_format).dictionary_decode()
    )
