"""Read a file of any format: inspect its start, divide it into splits, and parse each."""

import codecs
import csv
import io
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field, replace
from typing import IO, Literal

import numpy as np
import pyarrow as pa

from coterie.errors import CoterieError
from coterie.events.columns import Column, find_columns, find_matching_columns, parse_position
from coterie.events.limits import MAX_LINE_BYTES
from coterie.readers import delimited, json_rows, parquet
from coterie.readers.archives import can_seek, is_workbook
from coterie.readers.blocks import Block, cut_blocks, refuse_long_lines
from coterie.readers.documents import Document, convert_json, convert_workbook, is_json_document
from coterie.readers.files import InputFile, open_binary, parse_partition
from coterie.readers.layout import Layout, find_layout
from coterie.readers.options import TextOptions, TextPosition
from coterie.readers.rows import Rows
from coterie.threads import map_in_threads

SPLIT_BYTES = 256 << 20  # a few seconds of work
BLOCK_BYTES = 16 << 20
_SCAN_BYTES = 2 << 20  # blocks that stay in the processor's cache are scanned several times as fast
_BYTES_PER_ROW = 16  # turns those sizes into rows of Parquet
_SAMPLE_BYTES = 2 * MAX_LINE_BYTES
_SAMPLE_LINES = 2000
_JSON_SAMPLE = 200


@dataclass(frozen=True)
class FileSplit:
    """A part of a file that can be read by itself."""

    path: str
    format: Literal["delimited", "json", "parquet"]
    names: tuple[str, ...]  # of all columns
    start: int  # an offset in the text, or a row group
    end: int | None
    first_line: int  # or row
    layout: Layout | None = None
    encoding: str = "utf-8"
    newline: bytes = b"\n"
    seekable: bool = True
    indices: Mapping[str, int] | None = None  # of the columns to read, by role
    file: InputFile | None = None  # as it was listed
    document: Document | None = None  # the text to read in place of the file's
    constants: Mapping[str, str] = field(default_factory=dict)  # by role, the values that the path gives
    has_compact_dates: bool = False  # as in `EventColumns`

    @property
    def has_names(self) -> bool:
        return self.layout is None or self.layout.header is not None

    @property
    def location(self) -> str:
        """That of its first row."""
        unit = self.document.unit if self.document else "row" if self.format == "parquet" else "line"
        return f"{self.path}, {unit} {self.first_line}"

    def select(self, requested: Mapping[str, Column]) -> FileSplit:
        constants = _find_constants(self.path, requested, self.names)
        stored = {role: column for role, column in requested.items() if role not in constants}
        try:
            return replace(self, indices=find_columns(stored, self.names, self.path), constants=constants)
        except CoterieError:
            if "\ufffd" in "".join(self.names):
                raise CoterieError(f"{self.path}: {delimited.NOT_UTF8}") from None
            raise


def inspect_file(path: str, expected: Mapping[str, Column], options: TextOptions) -> FileSplit:
    """Detect a file's format and layout.

    Args:
        path: A local or remote file.
        expected: The columns that the caller needs, by role, which help to find the delimiter and the header.
        options: The encoding, and overrides of the detection.

    Returns:
        One split that covers the file, with no columns selected.

    Raises:
        CoterieError: If the file is empty, damaged, or in no supported format.
    """
    with open_binary(path) as stream:
        magic, compressed = bytes(stream.read(4)), not can_seek(stream)
    partitioned = _find_constants(path, expected, ())
    expected = {role: column for role, column in expected.items() if role not in partitioned} or expected
    if is_workbook(magic):
        return _inspect_workbook(path, expected, options)
    if magic == b"PAR1":
        if compressed:
            raise CoterieError(f"{path}: this is a Parquet file in an archive; unpack it")
        with parquet.open_parquet(path) as file:
            return FileSplit(path, "parquet", tuple(file.schema_arrow.names), 0, file.num_row_groups, 1)
    with open_binary(path, options.encoding) as stream:
        sample, seekable = stream.read(_SAMPLE_BYTES), can_seek(stream)
    if is_json_document(sample.removeprefix(codecs.BOM_UTF8), has_one_column=len(expected) == 1):
        with open_binary(path, options.encoding) as stream:
            document = convert_json(stream, path, lambda keys: _has_columns(keys, expected))
        return _inspect_document(document, path, expected, options)
    return replace(
        _inspect_text(sample, path, expected, options), encoding=options.encoding, seekable=seekable
    )


def divide_split(whole_file: FileSplit, file: InputFile, split_bytes: int = SPLIT_BYTES) -> list[FileSplit]:
    """Divide a file into splits of about `split_bytes`. Text is scanned for quotes and line numbers."""
    if whole_file.format == "parquet":
        return _split_parquet(whole_file, split_bytes // _BYTES_PER_ROW)
    if not whole_file.seekable or file.size - whole_file.start <= split_bytes:
        return [whole_file]
    splits, offset = [whole_file], whole_file.start
    with open_binary(whole_file.path) as stream:
        for block in _read_blocks(whole_file, stream, min(split_bytes, _SCAN_BYTES)):
            if offset - splits[-1].start + len(block.data) // 2 > split_bytes and offset > splits[-1].start:
                splits[-1:] = [
                    replace(splits[-1], end=offset),
                    replace(whole_file, start=offset, first_line=block.first_line),
                ]
            offset += len(block.data)
    return splits


def map_rows[T](
    function: Callable[[Rows], T], split: FileSplit, block_bytes: int = BLOCK_BYTES
) -> Iterator[T]:
    """Apply `function` to each block of the split's selected columns, in order, on all cores."""
    indices, layout, path = split.indices or {}, split.layout, split.path
    names = {role: split.names[index] for role, index in indices.items()}

    def apply_function(rows: Rows) -> T:
        rows.cells |= {role: pa.repeat(value, len(rows.lines)) for role, value in split.constants.items()}
        return function(rows)

    if split.format == "parquet":
        groups, rows = range(split.start, split.end or 0), max(block_bytes // _BYTES_PER_ROW, 1)
        yield from map_in_threads(
            apply_function, parquet.read_row_groups(path, names, groups, split.first_line, rows)
        )
        return

    def read(block: Block) -> T:
        if layout is None:
            rows = json_rows.read_block(block, names, path)
        else:
            rows = delimited.read_block(block, layout, indices, path)
        if split.document is None:
            rows.next_position, rows.is_unterminated = block.next_position, block.is_unterminated
        else:
            rows.unit = split.document.unit
            if split.document.row_lines is not None:
                rows.lines = np.searchsorted(split.document.row_lines, rows.lines, side="right")
        return apply_function(rows)

    with _open_text(split) as stream:
        yield from map_in_threads(read, _read_blocks(split, stream, block_bytes))


def read_first_values(split: FileSplit, role: str) -> pa.Array:
    """The first values of a selected column."""
    if split.layout and (index := (split.indices or {}).get(role)) is not None:
        return pa.array([cells[index] for cells in split.layout.first_rows], pa.string())
    return next(map_rows(lambda rows: rows.cells[role], split, 1 << 14), pa.array([], pa.string()))


def _find_constants(path: str, requested: Mapping[str, Column], names: Sequence[str]) -> dict[str, str]:
    """By role, the values in the path's partitions of the columns that are not among `names`."""
    partition = parse_partition(path)
    return {
        role: list(partition.values())[found[-1]]
        for role, column in requested.items()
        if parse_position(column) is None
        and not find_matching_columns(column, names)
        and (found := find_matching_columns(column, list(partition)))
    }


def _has_columns(names: Sequence[str], expected: Mapping[str, Column]) -> bool:
    return all(find_matching_columns(column, names) for column in expected.values())


def _inspect_workbook(path: str, expected: Mapping[str, Column], options: TextOptions) -> FileSplit:
    with open_binary(path) as stream:
        documents = convert_workbook(stream, path, options.sheet)
    sheets = {}
    for name, document in documents.items():
        with suppress(CoterieError):  # its cells are blank
            sheets[name] = _inspect_document(document, path, expected, replace(options, delimiter=","))
    if not sheets:
        raise CoterieError(f"{path}: the file is empty")
    matching = [name for name, sheet in sheets.items() if _has_columns(sheet.names, expected)]
    if len(matching) > 1:
        raise CoterieError(
            f"{path}: the sheets {', '.join(map(repr, matching))} all have the columns; "
            "name one with `sheet`, or save each as a file"
        )
    split = sheets[next(iter(matching or sheets))]
    if split.layout and split.layout.header and split.document:  # notes beside the table are not its fields
        width = len(next(csv.reader([split.layout.header])))
        names = (*split.names, *[""] * (width - len(split.names)))
        return replace(split, names=names, layout=replace(split.layout, names=names, width=width))
    return split


def _inspect_document(
    document: Document, path: str, expected: Mapping[str, Column], options: TextOptions
) -> FileSplit:
    split = _inspect_text(document.text[:_SAMPLE_BYTES], path, expected, options)
    return replace(split, document=document, seekable=False)


def _open_text(split: FileSplit) -> AbstractContextManager[IO[bytes]]:
    return io.BytesIO(split.document.text) if split.document else open_binary(split.path, split.encoding)


def _inspect_text(
    sample: bytes, path: str, expected: Mapping[str, Column], options: TextOptions
) -> FileSplit:
    start = len(codecs.BOM_UTF8) if sample.startswith(codecs.BOM_UTF8) else 0
    newline = b"\n" if b"\n" in sample or b"\r" not in sample else b"\r"
    text = sample[start:].replace(newline, b"\n")
    if not text.strip():
        raise CoterieError(f"{path}: the file is empty")
    if b"\0" in text[:16] or text.count(b"\0", 0, 1024) > 100:
        raise CoterieError(f"{path}: {delimited.NOT_UTF8}, if it is delimited text or JSON Lines at all")
    refuse_long_lines(text, 1, path)
    lines = text.split(b"\n", _SAMPLE_LINES)[:_SAMPLE_LINES]
    if len(sample) == _SAMPLE_BYTES and len(lines) < _SAMPLE_LINES:
        lines.pop()  # cut short

    if json_rows.is_json_lines(lines[:_JSON_SAMPLE]):
        return FileSplit(
            path, "json", json_rows.find_keys(lines[:_JSON_SAMPLE], path), start, None, 1, newline=newline
        )
    decoded = [line.decode(errors="replace").replace("\r", "") + "\n" for line in lines]
    layout = find_layout(decoded, expected, options, path)
    start += sum(len(line) + 1 for line in lines[: layout.skipped_lines])
    return FileSplit(
        path, "delimited", layout.names, start, None, layout.skipped_lines + 1, layout, newline=newline
    )


def _read_blocks(split: FileSplit, stream: IO[bytes], size: int) -> Iterator[Block]:
    if split.seekable:
        stream.seek(split.start)
    else:
        for offset in range(0, split.start, BLOCK_BYTES):
            stream.read(min(BLOCK_BYTES, split.start - offset))
    length = None if split.end is None else max(split.end - split.start, 0)
    position, is_live = TextPosition(split.start, split.first_line), bool(split.file and split.file.is_live)
    return cut_blocks(stream, size, length, position, split.layout, split.newline, split.path, is_live)


def _split_parquet(whole_file: FileSplit, split_rows: int) -> list[FileSplit]:
    splits, row = [whole_file], 1
    with parquet.open_parquet(whole_file.path) as file:
        for group in range(file.num_row_groups):
            if row - splits[-1].first_line >= max(split_rows, 1):
                splits[-1:] = [
                    replace(splits[-1], end=group),
                    replace(whole_file, start=group, first_line=row),
                ]
            row += file.metadata.row_group(group).num_rows
    return splits
