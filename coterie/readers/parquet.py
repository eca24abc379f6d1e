"""Rows from Parquet files."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

import pyarrow as pa
import pyarrow.parquet as pq

from coterie.errors import CoterieError
from coterie.events.values import prepare_cells
from coterie.readers.files import open_raw
from coterie.readers.rows import Rows

_MIN_PLAIN_BYTES = 5  # of a text that is not in a dictionary: its length, and one character


@contextmanager
def open_parquet(path: str, dictionaries: list[str] | None = None) -> Iterator[pq.ParquetFile]:
    with open_raw(path) as stream:
        try:
            source = stream if "://" in path else path
            with pq.ParquetFile(
                source, read_dictionary=dictionaries, coerce_int96_timestamp_unit="us"
            ) as file:
                yield file
        except (pa.ArrowException, OSError) as error:
            cause = " ".join(str(error).split())
            raise CoterieError(f"{path}: the Parquet file is truncated or damaged ({cause})") from None


def _find_dictionary_columns(group: pq.RowGroupMetaData) -> set[str]:
    """The text columns stored as dictionary indices. Arrow is slow to build a dictionary for the others."""
    columns = map(group.column, range(group.num_columns))
    return {
        column.path_in_schema
        for column in columns
        if column.physical_type == "BYTE_ARRAY"
        and column.total_uncompressed_size < _MIN_PLAIN_BYTES * column.num_values
    }


def register_period_type() -> None:
    """Arrow reads pandas's periods as integers until pandas has converted one."""
    import pandas as pd

    pa.array(pd.array([pd.Period("2000")]))


def _combine_batches(batches: Iterable[pa.RecordBatch], min_rows: int) -> Iterator[pa.RecordBatch]:
    """With a dictionary column, Arrow yields a batch for each row group, however small."""
    pending, row_count = [], 0
    for batch in batches:
        pending.append(batch)
        if (row_count := row_count + batch.num_rows) >= min_rows:
            yield _concatenate_batches(pending)
            pending, row_count = [], 0
    if row_count:
        yield _concatenate_batches(pending)


def _concatenate_batches(batches: list[pa.RecordBatch]) -> pa.RecordBatch:
    if len(batches) == 1:
        return batches[0]
    # The joint dictionary may outgrow narrow indices, and has no order.
    schema = pa.schema(
        column.with_type(pa.dictionary(pa.int32(), column.type.value_type))
        if pa.types.is_dictionary(column.type)
        else column
        for column in batches[0].schema
    )
    return pa.concat_batches([batch.cast(schema) for batch in batches])


def read_row_groups(
    path: str, names: Mapping[str, str], groups: range, first_row: int, batch_rows: int
) -> Iterator[Rows]:
    """Read the columns in `names`, by role, in batches of `batch_rows`, numbering rows from `first_row`."""
    with open_parquet(path) as file:
        encoded = _find_dictionary_columns(file.metadata.row_group(groups[0])) if groups else set()
        if any(b"pandas.period" in (column.metadata or {}).values() for column in file.schema_arrow):
            register_period_type()
    ids = [name for role, name in names.items() if role not in ("time", "weight") and name in encoded]
    with open_parquet(path, ids) as file:
        # Spark and Hive write instants in this type, which Arrow hands over without their zone.
        instants = {column.path for column in file.schema if column.physical_type == "INT96"}
        batches = file.iter_batches(batch_rows, list(groups), list(set(names.values())))
        for batch in _combine_batches(batches, batch_rows // 4):
            cells = {
                role: batch[name].cast(pa.timestamp("us", "UTC")) if name in instants else batch[name]
                for role, name in names.items()
            }
            cells = prepare_cells(cells, path)
            yield Rows(path, cells, range(first_row, first_row + batch.num_rows), unit="row")
            first_row += batch.num_rows
