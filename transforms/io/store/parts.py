"""Read and stage the Parquet files of the published tables."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from coterie.errors import CoterieError
from schemas.layout import create_data_name
from schemas.tables import NUMBER, NUMBERS, TABLES
from transforms.io.directory import Directory

_ROW_GROUP_BYTES = 8 << 20
_NEVER = 2**63 - 1


@dataclass(frozen=True)
class Withdrawal:
    """The rows that leave an existing published file."""

    since: Mapping[str, int]  # by graph, the `window_start` in microseconds from which its rows leave


@dataclass(frozen=True)
class FileChanges:
    """Additions to the manifest's fields of the same names."""

    staged: dict[str, str] = field(default_factory=dict)
    obsolete: frozenset[str] = frozenset()

    def __or__(self, other: FileChanges) -> FileChanges:
        return FileChanges(self.staged | other.staged, self.obsolete | other.obsolete)


def serialize_parquet(table: str, rows: pa.Table | None = None) -> bytes:
    """A whole file of the published `table`, by default without rows."""
    sink, declared = pa.BufferOutputStream(), TABLES[table]
    pq.write_table(declared.schema.empty_table() if rows is None else declared.conform(rows), sink)
    return bytes(sink.getvalue())


@contextmanager
def open_published(directory: Directory, name: str) -> Iterator[pq.ParquetFile]:
    """Open a published file, raising `CoterieError` if it is damaged."""
    with directory.open(name) as source:
        try:
            yield pq.ParquetFile(source)
        except (pa.ArrowInvalid, OSError) as error:
            if getattr(error, "errno", None):  # an error of the system, and not of Arrow
                raise
            raise CoterieError(
                f"{directory.get_path(name)} cannot be read ({str(error).strip()}); "
                "if it is damaged, restore it, or delete it and run again"
            ) from None


def iterate_row_groups(directory: Directory, name: str) -> Iterator[pa.Table]:
    with open_published(directory, name) as file:
        yield from map(file.read_row_group, range(file.num_row_groups))


def stage_file(
    directory: Directory, name: str, chunks: Iterable[pa.Table], even_if_empty: bool = False
) -> dict[str, str]:
    """Write `chunks` to a new data file that is to be published as `name`.

    Returns:
        The addition to `Manifest.staged`, which is empty if there are no rows.
    """
    table, staged = TABLES[name.partition("/")[0]], create_data_name("staged", "parquet")
    groups = _combine_chunks(chunks)
    if (first := next(groups, None)) is None and not even_if_empty:
        return {}
    # Looking for repeats among measurements takes half of the time, and saves nothing.
    coded = [column.name for column in table.columns if column.type not in (NUMBER, NUMBERS)]
    with (
        directory.create(staged) as file,
        pq.ParquetWriter(file, table.schema, use_dictionary=coded) as writer,
    ):
        for group in chain([first] if first else [], groups):
            writer.write(table.conform(pa.concat_tables(group, promote_options="permissive")))
    return {staged: name}


def stage_part(
    directory: Directory, name: str, withdrawals: Sequence[Withdrawal], added: Iterable[pa.Table]
) -> dict[str, str]:
    """`stage_file` with `added`, after the rows that stay in the existing file if it has a withdrawal."""
    kept = (rows for withdrawal in withdrawals for rows in _read_kept_rows(directory, name, withdrawal))
    return stage_file(directory, name, chain(kept, added))


def rewrite_files(
    directory: Directory, names: Iterable[str], transform: Callable[[pa.Table], pa.Table]
) -> FileChanges:
    """Stage each Parquet file among `names` whose rows `transform` changes. An emptied one is obsolete."""
    staged, obsolete = {}, set()
    for name in (name for name in names if name.endswith(".parquet")):
        groups, is_changed = [], False
        for rows in filter(len, iterate_row_groups(directory, name)):
            groups.append(transform(rows))
            # NaN is unequal to itself, so the columns that hold no text are not compared.
            is_changed |= not _select_text(groups[-1]).equals(_select_text(rows))
        if is_changed and any(groups):
            staged[file_name := create_data_name("staged", "parquet")] = name
            with directory.create(file_name) as file, pq.ParquetWriter(file, groups[0].schema) as writer:
                for rows in filter(len, groups):
                    writer.write(rows.cast(writer.schema))
        elif is_changed:
            obsolete.add(name)
    return FileChanges(staged, frozenset(obsolete))


def _select_text(rows: pa.Table) -> pa.Table:
    return rows.select([column.name for column in rows.schema if "string" in str(column.type)])


def _read_kept_rows(directory: Directory, name: str, withdrawal: Withdrawal) -> Iterator[pa.Table]:
    graphs = pa.array(withdrawal.since.keys(), pa.string())
    times = pa.array(withdrawal.since.values(), pa.int64())
    for rows in iterate_row_groups(directory, name):
        limit = times.take(pc.index_in(rows["graph"], graphs)).fill_null(_NEVER)
        is_kept = pc.less(rows["window_start"].cast(pa.int64()), limit)
        yield rows if pc.all(is_kept).as_py() else rows.filter(is_kept)


def _combine_chunks(chunks: Iterable[pa.Table]) -> Iterator[list[pa.Table]]:
    """Group the non-empty chunks into row groups."""
    group, size = [], 0
    for rows in filter(len, chunks):
        group.append(rows)
        size += rows.get_total_buffer_size()
        if size >= _ROW_GROUP_BYTES:
            yield group
            group, size = [], 0
    if group:
        yield group
