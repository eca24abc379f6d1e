"""Snapshots and checkpoints as Arrow tables. Stores hold these forms, so they can only gain columns."""

from collections.abc import Iterable, Mapping
from functools import lru_cache

import numpy as np
import pyarrow as pa

from coterie.events.exact import DIGITS
from coterie.events.pair_counts import PairCounts, narrow_integers

PAIR_COUNTS_SCHEMA = pa.schema(
    {
        "graph": pa.string(),
        "window": pa.int64(),
        "nodes": pa.large_list(pa.string()),
        "kinds": pa.large_list(pa.string()),
        "source": pa.large_list(pa.int32()),
        "target": pa.large_list(pa.int32()),
        "kind": pa.large_list(pa.int32()),  # null without a label column
        "count": pa.large_list(pa.int64()),
        "digits": pa.large_list(pa.int64()),  # null without a weight column; else DIGITS values for each pair
        "self_events": pa.int64(),
        "file": pa.string(),
        "example": pa.string(),
        "shares": pa.large_list(pa.int64()),  # null if each event has one recipient; format 1 lacks it
    }
)


def to_table(partials: Iterable[PairCounts]) -> pa.Table:
    """One row of `PAIR_COUNTS_SCHEMA` for each of `partials`."""
    parts = list(partials)
    columns = [
        _build_column([getattr(part, field.name) for part in parts], field.type)
        for field in PAIR_COUNTS_SCHEMA
    ]
    return pa.Table.from_arrays(columns, schema=PAIR_COUNTS_SCHEMA)


def from_table(table: pa.Table) -> list[PairCounts]:
    return [_read_row(batch, row) for batch in table.to_batches() for row in range(batch.num_rows)]


def checkpoint_to_table(arrays: Mapping[str, pa.Array]) -> pa.Table:
    """One row with a list for each array of `Checkpoint.to_arrays`, since their lengths differ."""
    lists = [pa.LargeListArray.from_arrays(_build_offsets(len(each)), each) for each in arrays.values()]
    return pa.Table.from_arrays(lists, list(arrays))


def checkpoint_from_table(table: pa.Table) -> dict[str, pa.Array]:
    return {name: table[name][0].values for name in table.column_names}


@lru_cache
def _build_offsets(length: int) -> pa.Array:
    return pa.array([0, length], pa.int64())


def _build_column(values: list, column_type: pa.DataType) -> pa.Array:
    if not pa.types.is_large_list(column_type) or all(value is None for value in values):
        return pa.array(values, column_type)
    flat = (value.ravel() if isinstance(value, np.ndarray) else value for value in values)
    lists = [pa.array(value, column_type.value_type) for value in flat]
    return pa.LargeListArray.from_arrays(np.cumsum([0, *map(len, lists)]), pa.concat_arrays(lists))


def _read_row(batch: pa.RecordBatch, row: int) -> PairCounts:
    cell = {name: batch[name][row] for name in batch.column_names}
    return PairCounts(
        cell["graph"].as_py(),
        cell["window"].as_py(),
        pa.concat_arrays([cell["nodes"].values]),  # a copy: a slice would pickle the whole column
        tuple(cell["kinds"].as_py()),
        narrow_integers(cell["source"].values.to_numpy()),
        narrow_integers(cell["target"].values.to_numpy()),
        narrow_integers(cell["kind"].values.to_numpy()) if cell["kind"].is_valid else None,
        narrow_integers(cell["count"].values.to_numpy()),
        cell["digits"].values.to_numpy().reshape(-1, DIGITS) if cell["digits"].is_valid else None,
        cell["self_events"].as_py(),
        cell["file"].as_py(),
        cell["example"].as_py(),
        cell["shares"].values.to_numpy() if "shares" in cell and cell["shares"].is_valid else None,
    )
