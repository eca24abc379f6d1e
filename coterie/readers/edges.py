"""Edge lists."""

import re
from collections.abc import Mapping
from pathlib import Path

import pyarrow as pa

from coterie.errors import CoterieError
from coterie.events.columns import Column
from coterie.events.values import NUMBER
from coterie.readers.options import TextOptions
from coterie.readers.small_tables import (
    find_named_column,
    inspect_files,
    read_column_sample,
    read_small_table,
)
from coterie.readers.splits import FileSplit

_EDGE = {
    "source": ("source", "from", "src", "sender", "caller"),
    "target": ("target", "to", "dst", "recipient", "receiver", "callee"),
    "weight": ("weight",),
}
_TIME = ("time", "timestamp", "date", "datetime", "ts", "t", "day", "week", "when")
_MIN_DISTINCT_TIMES = 20  # distinct values, among the first rows


def read_edges(
    path: str | Path,
    source: Column | None = None,
    target: Column | None = None,
    weight: Column | None = None,
    encoding: str = "utf-8",
    delimiter: str | None = None,
    header: bool | None = None,
) -> pa.Table:
    """Read an edge list.

    Args:
        path: A file, directory or pattern.
        source: By default the column named `source`, or else the first.
        target: By default the column named `target`, or else the second.
        weight: By default the column named `weight` or, with no header and no column given, a numeric third
            and last column.
        encoding: As in `TextOptions`, like `delimiter` and `header`.

    Returns:
        The columns `source`, `target` and, if there is one, `weight`.

    Raises:
        CoterieError: If a row is invalid, or the columns are ambiguous.
    """
    given = {"source": source or 1, "target": target or 2} | ({"weight": weight} if weight else {})

    def select_columns(split: FileSplit) -> dict[str, Column]:
        named = {role: column for role, names in _EDGE.items() if (column := find_named_column(split, names))}
        if not (source and target) and not {"source", "target"} <= named.keys():
            _check_first_two(split, named)
        if not (source or target or weight) and _has_weight_column(split):
            named["weight"] = 3
        explicit = {"source": source, "target": target, "weight": weight}
        return given | named | {role: column for role, column in explicit.items() if column}

    return read_small_table(
        inspect_files(path, given, TextOptions(encoding, delimiter, header)), select_columns
    )


def _check_first_two(split: FileSplit, named: Mapping[str, int]) -> None:
    """Refuse a log of events, say, whose first two columns are not the ends of its edges."""
    if len(split.names) < 3:
        return
    first, second, third = (read_column_sample(split, index) for index in (1, 2, 3))
    has_dates = any(re.match(r"\d{4}-\d\d-\d\d", value) for value in first[:1] + second[:1])
    # Times are no ids, and so turn up in no other column.
    is_disjoint = len(set(first)) > 1 and not set(first) & set(second) and len(set(second) & set(third)) > 1
    looks_like_times = is_disjoint and all(map(str.isdecimal, first)) and first == sorted(first, key=int)
    is_same_column = named.get("source", 1) == named.get("target", 2)
    if (
        has_dates
        or is_same_column
        or find_named_column(split, _TIME) in (1, 2)
        or (looks_like_times and not split.has_names)
    ):
        raise CoterieError(
            f"{split.path}: the first two columns, {split.names[0]!r} and {split.names[1]!r}, "
            "may not both hold nodes; give `source_column` and `target_column`"
        )


def _has_weight_column(split: FileSplit) -> bool:
    if split.has_names or len(split.names) != 3:
        return False
    third = [float(value) for value in read_column_sample(split, 3) if re.match(NUMBER, value)]
    if third and (min(third) >= 1e8 or (third == sorted(third) and len(set(third)) > _MIN_DISTINCT_TIMES)):
        raise CoterieError(
            f"{split.path}: the third column could hold times or weights; "
            "give `source_column` 1 `target_column` 2, and `weight_column` 3 if it holds weights"
        )
    return bool(third)
