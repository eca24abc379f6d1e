"""The messages of open windows, kept in the output so that they outlive the job.

A message that is delivered again has the same id and time of publication. So rows are filed by the minute
of publication, and a file takes only ids that it lacks: retries and restarts count nothing twice.

A runner may run two attempts at once, so no file is overwritten. A minute's rows are merged into a file that
is named by its content, and only then are the merged ones deleted. Readers drop the repeats that this leaves.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import batched, groupby
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import ArrayLike

from coterie.digests import compute_digest
from coterie.events.calendar import MINUTE
from coterie.threads import map_in_threads
from schemas import layout
from schemas.layout import parse_message_stem
from schemas.tables import LATE, REJECTED
from transforms.io.directory import Directory

_CONCURRENT_READS = 16


@dataclass(frozen=True)
class Inbox:
    """Stores the rows of a `MessageBatch`."""

    directory: Directory

    def add(self, graph: str, events: pa.Table) -> None:
        for window, rows in group_rows(events, events["window"]):
            for minute, part in _group_by_minute(rows):
                self._extend(f"{_get_open_directory(graph)}/{window}_{minute}", part)

    def add_late(self, graph: str, events: pa.Table) -> int:
        """Publish the events that were neither counted nor published before. Says how many."""
        added = 0
        for window, rows in group_rows(events, events["window"]):
            if self.directory.exists(counted := _get_counted_name(graph, window)):
                rows = _exclude_rows(rows, self._read(counted), "message")
            for minute, part in _group_by_minute(rows):
                added += self._extend(layout.get_message_stem(LATE.name, graph, minute), LATE.conform(part))
        return added

    def add_rejected(self, rejected: pa.Table, graph: str = "") -> int:
        return sum(
            self._extend(layout.get_message_stem(REJECTED.name, graph, minute), REJECTED.conform(part))
            for minute, part in _group_by_minute(rejected)
        )

    def merge_published(self) -> None:
        """Leave one file for each minute in `late` and `rejected`, where a kill or a race has left more."""
        for table in (LATE, REJECTED):
            for stem, names in _group_by_stem(self._list(table.name)):
                if len(names) > 1:
                    self._replace(stem, names, self._read_distinct(names))

    def list_graphs(self) -> list[str]:
        """Those with an open window."""
        one_file_each = {name.rpartition("/")[0]: name for name in self._list(layout.OPEN_MESSAGES)}
        graphs = []
        for name in one_file_each.values():
            try:
                graphs.append(self._read(name)["graph"][0].as_py())
            except OSError:  # another worker has just stored messages of this graph, or closed its window
                if self.directory.exists(name):
                    raise
        return graphs

    def list_files(self, graph: str) -> dict[int, list[str]]:
        """The sorted names of each window's files."""
        names = defaultdict(list)
        for name in self._list(_get_open_directory(graph)):
            names[layout.parse_file_window(name)].append(name)
        return dict(names)

    def read(self, names: list[str]) -> Iterator[pa.Table]:
        """The distinct messages in the sorted files, a few minutes at once: object storage is slow."""
        minutes = map_in_threads(
            self._read_distinct, (own for _, own in _group_by_stem(names)), threads=_CONCURRENT_READS
        )
        return map(pa.concat_tables, batched(minutes, _CONCURRENT_READS, strict=False))

    def mark_counted(self, graph: str, window: int, ids: Iterable[pa.ChunkedArray]) -> None:
        """Remember a closing window's messages, which must not pass for late ones if they come again."""
        rows = pa.concat_tables(pa.table({"message": part}) for part in ids)
        self.directory.put(_get_counted_name(graph, window), _serialize_rows(rows))

    def _list(self, below: str) -> list[str]:
        return sorted(name for name in self.directory.list(below) if name.endswith(".parquet"))

    def _extend(self, stem: str, rows: pa.Table) -> int:
        names = sorted(self.directory.list_prefix(f"{stem}."))
        stored = self._read_distinct(names) if names else rows.slice(0, 0)
        rows = _drop_repeats(_exclude_rows(rows, stored, _get_key(rows)))
        if len(rows):
            self._replace(stem, names, pa.concat_tables([stored, rows]))
        return len(rows)

    def _replace(self, stem: str, names: Collection[str], rows: pa.Table) -> None:
        content = _serialize_rows(rows)
        self.directory.put(merged := f"{stem}.{compute_digest(content)}.parquet", content)
        self.directory.delete(name for name in names if name != merged)

    def _read_distinct(self, names: Collection[str]) -> pa.Table:
        rows = pa.concat_tables(map(self._read, names))
        return _drop_repeats(rows) if len(names) > 1 else rows

    def _read(self, name: str) -> pa.Table:
        return pq.ParquetFile(pa.BufferReader(self.directory.read(name))).read(use_threads=False)


def group_rows(rows: pa.Table, keys: ArrayLike) -> Iterator[tuple[Any, pa.Table]]:
    """The rows of each key."""
    groups = pa.table({"key": keys, "row": np.arange(len(rows))}).group_by("key", use_threads=False)
    found = groups.aggregate([("row", "list")])
    for key, positions in zip(found["key"], found["row_list"], strict=True):
        yield key.as_py(), rows.take(positions.values)


def _group_by_minute(rows: pa.Table) -> Iterator[tuple[int, pa.Table]]:
    return group_rows(rows, rows["published"].to_numpy() // MINUTE)


def _exclude_rows(rows: pa.Table, others: pa.Table, key: str) -> pa.Table:
    # `others` may be far longer, so it is scanned and never hashed.
    shared = others[key].filter(pc.is_in(others[key], rows[key].combine_chunks()))
    return rows.filter(pc.invert(pc.is_in(rows[key], shared.combine_chunks())))


def _drop_repeats(rows: pa.Table) -> pa.Table:
    ids = rows[_get_key(rows)].combine_chunks()
    if "source" in rows.column_names:  # a message has an event for each recipient or participant
        ends = (rows[role].combine_chunks().fill_null("") for role in ("source", "target"))
        ids = pc.binary_join_element_wise(ids, *ends, "\0")
    return rows.take(pc.index_in(pc.unique(ids), ids))


def _get_key(rows: pa.Table) -> str:
    return "message" if "message" in rows.column_names else "file"


def _group_by_stem(names: Iterable[str]) -> Iterator[tuple[str, list[str]]]:
    return ((stem, list(own)) for stem, own in groupby(names, parse_message_stem))


def _serialize_rows(rows: pa.Table) -> bytes:
    buffer = pa.BufferOutputStream()
    pq.write_table(rows, buffer, use_dictionary=False, compression="zstd")
    return bytes(buffer.getvalue())


def _get_open_directory(graph: str) -> str:
    return f"{layout.OPEN_MESSAGES}/{compute_digest(graph.encode())}"


def _get_counted_name(graph: str, window: int) -> str:
    return f"{layout.COUNTED_MESSAGES}/{compute_digest(graph.encode())}/{window}.parquet"
