"""A block of delimited text, split into cells by Arrow."""

import re
from codecs import BOM_UTF8
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from coterie.arrays import Bools
from coterie.events.limits import MAX_LINE_BYTES
from coterie.events.values import ParseErrors, combine_chunks, match_regex, to_mask
from coterie.readers.blocks import Block, remove_padding
from coterie.readers.layout import COMMENT, WHOLE_LINE, Layout
from coterie.readers.rows import Rows

NOT_UTF8 = "this is not UTF-8 text; give the file's encoding with `encoding`, such as cp1252 or utf-16"

_QUOTED = r'"(?:[^"]|"")*"'
_SEVERAL_LINES = r"\n(?s:.)"


def read_block(block: Block, layout: Layout, indices: Mapping[str, int], path: str) -> Rows:
    """Parse the columns at `indices`, by role. Blank lines, comments and repeated headers are skipped."""
    is_damaged = not is_utf8(block.data)
    if is_damaged:
        block = replace(block, data=block.data.decode(errors="replace").encode())
    if BOM_UTF8[0] in block.data:  # files that were joined end to end each bring their own
        block = replace(block, data=block.data.replace(b"\n" + BOM_UTF8, b"\n").removeprefix(BOM_UTF8))
    block = remove_padding(block, layout)
    extra_indices = range(len(layout.names), layout.width)
    columns, widths = _parse_csv(block.data, layout, sorted({*indices.values(), *extra_indices}))

    lines: np.ndarray | range = range(block.first_line, block.first_line + block.line_count)
    errors = ParseErrors()
    probe = indices.get("time", min(indices.values()))
    if widths or not _has_only_rows(block, layout, probe, columns[probe]):
        width = np.full(len(block.records), layout.width)
        width[list(widths)] = list(widths.values())
        has_width = width == layout.width
        records = np.flatnonzero(~_is_ignorable(block.records, layout, has_width))
        taken = pa.array((np.cumsum(has_width) - 1)[records], mask=~has_width[records])
        columns = {index: column.take(taken) for index, column in columns.items()}
        lines = block.record_lines[records]
        errors.add(~has_width[records], _describe_wrong_width(layout), pa.array(width[records]))
        if len(block.records) < block.line_count:
            errors.add(
                _has_unclosed_quote(block.records, layout)[records], "a quote is not closed in its field"
            )
    for index in extra_indices:
        errors.add(to_mask(pc.not_equal(columns[index], "")), "the row has more fields than the header")
    if is_damaged:
        for index in indices.values():
            errors.add(to_mask(pc.match_substring(columns[index], "\ufffd")), NOT_UTF8)
    cells = {role: columns[index] for role, index in indices.items()}
    return Rows(path, cells, lines, errors)


def is_utf8(data: bytes) -> bool:
    offsets = pa.py_buffer(np.array([0, len(data)], np.int32))
    try:
        pa.Array.from_buffers(pa.string(), 1, [None, offsets, pa.py_buffer(data)]).validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True


def _parse_csv(
    data: bytes, layout: Layout, indices: Sequence[int]
) -> tuple[dict[int, pa.Array], dict[int, int]]:
    """Columns of the records that have the right number of fields, and that number for each of the others."""
    widths = {}

    def skip_row(record: pyarrow.csv.InvalidRow) -> str:
        widths[record.number - 1] = record.actual_columns
        return "skip"

    names = [str(index) for index in indices]
    quoted = b'"' in data
    table = pyarrow.csv.read_csv(
        pa.BufferReader(data),
        pyarrow.csv.ReadOptions(
            use_threads=False,  # with threads, Arrow does not number the records
            block_size=len(data) + MAX_LINE_BYTES,
            column_names=[str(index) for index in range(layout.width)],
        ),
        pyarrow.csv.ParseOptions(
            delimiter=layout.delimiter,
            quote_char='"' if quoted else False,
            newlines_in_values=quoted,
            ignore_empty_lines=False,
            invalid_row_handler=skip_row,
        ),
        pyarrow.csv.ConvertOptions(
            check_utf8=False, include_columns=names, column_types=dict.fromkeys(names, pa.string())
        ),
    )
    return {index: combine_chunks(table[str(index)]) for index in indices}, widths


def _has_only_rows(block: Block, layout: Layout, index: int, column: pa.Array) -> bool:
    """Whether one column shows that each line is a row, which saves a look at each."""
    if len(column) != block.line_count or layout.width == 1:
        return False
    if any(mark in block.data and re.search(mark + rb"\s", block.data) for mark in (b"#", b"%")):
        return False
    _, offsets, characters = column.buffers()
    starts = np.frombuffer(offsets, np.int32, len(column) + 1)
    if (starts[1:] == starts[:-1]).any():
        return False
    initials = np.frombuffer(characters, np.uint8).take(starts[:-1])
    like_header = layout.header is not None and any(
        (initials == start[0]).any()
        for start in (layout.header.encode(), layout.names[index].encode() or b" ")
    )
    return int(initials.min()) > ord(" ") and not like_header


def _is_ignorable(records: pa.Array, layout: Layout, has_width: Bools) -> Bools:
    """A line that starts with # or % and no space, as #general does, is a row if it splits like one."""
    blank = rf'(?:[\s\x{ord(layout.delimiter):02x}\x1a]|"")*$'
    is_ignorable = match_regex(records, f"^(?:{blank}|{COMMENT})")
    is_ignorable[~has_width] |= match_regex(records.filter(~has_width), "^[#%]")
    is_ignorable[is_ignorable] = ~match_regex(
        records.filter(is_ignorable), _SEVERAL_LINES
    )  # a quote in a comment hides no rows
    if layout.header is not None:
        header = remove_padding(Block(layout.header.encode(), 1, 1, layout), layout).data.decode()
        is_ignorable |= to_mask(pc.equal(pc.utf8_trim(records.cast(pa.string()), " \t\r\n"), header))
    return is_ignorable


def _has_unclosed_quote(records: pa.Array, layout: Layout) -> Bools:
    """A forgotten quote swallows the lines up to the next one, after which the field seldom ends."""
    end = rf"\x{ord(layout.delimiter):02x}"
    field = rf'(?:{_QUOTED}|[^"{end}\n][^{end}\n]*|)'
    return match_regex(records, _SEVERAL_LINES) & ~match_regex(records, rf"^{field}(?:{end}{field})*\r?\n$")


def _describe_wrong_width(layout: Layout) -> str:
    if layout.delimiter == WHOLE_LINE:
        return "the line holds a control character"
    delimiter = "spaces" if layout.delimiter == " " else repr(layout.delimiter)
    return (
        f"split at {delimiter}, the row should have {layout.width} fields and has {{}}; "
        "check its quotes, or `delimiter`"
    )
