"""Segment files: many small tables in one Arrow file, each of which can be read without the others."""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import pyarrow as pa

from coterie.errors import CoterieError
from schemas.layout import create_data_name
from transforms.io.directory import Directory, RemoteDirectory

_SCHEMA = pa.schema([("table", pa.large_binary())])
_OPEN_FILES = 16
_MAX_PREFETCH_BYTES = 32 << 20  # object storage is slow to seek in


def encode_table(table: pa.Table) -> pa.Buffer:
    # Measured first, since a growing buffer is copied at each step.
    _write_stream(counter := pa.MockOutputStream(), table)
    _write_stream(pa.FixedSizeBufferWriter(encoded := pa.allocate_buffer(counter.size())), table)
    return encoded


def decode_table(encoded: pa.Buffer) -> pa.Table:
    return pa.ipc.open_stream(encoded).read_all()


class SegmentWriter(ExitStack):
    """The file exists from the first table on, and is complete once this is closed."""

    def __init__(self, directory: Directory, kind: str) -> None:
        super().__init__()
        self.name = create_data_name(kind, "arrow")
        self._directory = directory
        self._table_count = 0

    def add(self, encoded: pa.Buffer) -> int:
        """Append an encoded table, and return its position."""
        with ExitStack() as on_failure:  # nothing else would close the segment of a failed bundle
            on_failure.push(self)
            if self._table_count == 0:
                file = self.enter_context(self._directory.create(self.name))
                self._writer = self.enter_context(_open_writer(file))
            self._writer.write_batch(_wrap_buffer(encoded))
            on_failure.pop_all()
        self._table_count += 1
        return self._table_count - 1


class SegmentReader(ExitStack):
    """Reads tables by segment and position, keeping the last few segments open."""

    def __init__(self, directory: Directory) -> None:
        super().__init__()
        self._directory = directory
        self._segments: dict[str, Any] = {}

    def read(self, segment: str, position: int) -> pa.Table:
        with self._report_damage(segment):
            return decode_table(self._open(segment).get_batch(position)[0][0].as_buffer())

    def count_tables(self, segment: str) -> int:
        with self._report_damage(segment):
            return int(self._open(segment).num_record_batches)

    @contextmanager
    def _report_damage(self, segment: str) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowInvalid, FileNotFoundError) as error:
            raise CoterieError(
                f"{self._directory.get_path(segment)} is damaged or missing ({error}); "
                "restore it from a backup"
            ) from None

    def _open(self, segment: str) -> Any:
        if segment not in self._segments:
            if len(self._segments) == _OPEN_FILES:
                self.close()
                self._segments.clear()
            file = self.enter_context(self._directory.open(segment))
            if (
                isinstance(self._directory, RemoteDirectory)
                and file.seek(0, os.SEEK_END) < _MAX_PREFETCH_BYTES
            ):
                file.seek(0)
                file = pa.BufferReader(file.read())
            self._segments[segment] = pa.ipc.open_file(file)
        return self._segments[segment]


def serialize_segment(tables: Iterable[pa.Table]) -> bytes:
    """The bytes of a whole segment."""
    sink = pa.BufferOutputStream()
    with _open_writer(sink) as writer:
        for table in tables:
            writer.write_batch(_wrap_buffer(encode_table(table)))
    return bytes(sink.getvalue())


def _write_stream(sink: pa.NativeFile, table: pa.Table) -> None:
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write(table)


def _open_writer(file: Any) -> pa.ipc.RecordBatchFileWriter:
    return pa.ipc.new_file(
        file, _SCHEMA, options=pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
    )


def _wrap_buffer(encoded: pa.Buffer) -> pa.RecordBatch:
    offsets = pa.array([0, encoded.size], pa.int64()).buffers()[1]
    return pa.record_batch(
        [pa.Array.from_buffers(pa.large_binary(), 1, [None, offsets, encoded])], _SCHEMA.names
    )
