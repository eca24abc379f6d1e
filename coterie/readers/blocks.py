"""Cut text at record boundaries, so that blocks can be parsed in parallel."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import IO

import numpy as np
import pyarrow as pa

from coterie.arrays import Bools, Ints
from coterie.errors import CoterieError
from coterie.events.limits import MAX_LINE_BYTES
from coterie.readers.layout import Layout
from coterie.readers.options import TextPosition

_QUOTE, _LF, _CR, _SPACE = b'"\n\r '
_TAIL_BYTES = 1 << 16


@dataclass(frozen=True)
class Block:
    """Whole records, each with its line end."""

    data: bytes
    first_line: int
    line_count: int
    layout: Layout | None  # None for JSON, whose strings hold no line breaks
    next_position: TextPosition | None = None  # after the last record that has a line end in the file
    is_unterminated: bool = False  # it is the file's last record, and its line end was added

    @cached_property
    def records(self) -> pa.Array:
        offsets = pa.py_buffer(self._record_offsets.astype(np.int32))
        return pa.Array.from_buffers(
            pa.binary(), len(self._record_offsets) - 1, [None, offsets, pa.py_buffer(self.data)]
        )

    @cached_property
    def record_lines(self) -> Ints:
        line_ends = np.flatnonzero(np.frombuffer(self.data, np.uint8) == _LF)
        return self.first_line + np.searchsorted(line_ends, self._record_offsets[:-1])

    @cached_property
    def _record_offsets(self) -> Ints:
        return np.append(0, _find_record_ends(self.data, self.layout))


def cut_blocks(
    stream: IO[bytes],
    size: int,
    length: int | None,
    position: TextPosition,
    layout: Layout | None,
    newline: bytes,
    path: str,
    is_live: bool = False,
) -> Iterator[Block]:
    """Read blocks of whole records.

    Args:
        stream: Positioned at the start of a record.
        size: The approximate bytes in a block.
        length: The bytes to read; None for all.
        position: That of the stream.
        layout: None for JSON Lines.
        newline: The file's line terminator.
        path: The file's name, for error messages.
        is_live: If so, a last record that stops inside a quoted field becomes a blank line.

    Raises:
        CoterieError: If a line exceeds `MAX_LINE_BYTES`, or a quote is never closed.
    """
    rest, left, (offset, line) = b"", np.inf if length is None else length, position
    while chunk := stream.read(int(min(size, left))):
        left -= len(chunk)
        data = b"".join((rest, chunk if newline == b"\n" else chunk.replace(newline, b"\n")))
        refuse_long_lines(data, line, path)
        end = _find_last_record_end(data, layout)
        rest = data[end:]
        if end:
            line_count = _count_lines(data, end)
            offset, line = offset + end, line + line_count
            yield Block(data[:end], line - line_count, line_count, layout, TextPosition(offset, line))
        if len(rest) > MAX_LINE_BYTES:
            break
    if rest:
        rest += b"\n"
        if _find_last_record_end(rest, layout) < len(rest):
            if not is_live or rest.endswith(b"\n\n") or len(rest) > MAX_LINE_BYTES:
                raise CoterieError(f"{path}, line {line}: a quote opens a field and nothing closes it")
            rest = b"\n"
        yield Block(rest, line, _count_lines(rest, len(rest)), layout, TextPosition(offset, line), True)


def remove_padding(block: Block, layout: Layout) -> Block:
    """Arrow takes one character as the delimiter, and a quote only right after it."""
    if layout.delimiter != " " and not layout.padded:
        return block
    data = block.data.replace(b"\t", b" ") if layout.delimiter == " " else block.data
    text: Ints = np.frombuffer(data, np.uint8)

    def delete_unquoted(spaces: Ints) -> Ints:
        return np.delete(text, spaces[~_find_quoted(text, spaces, layout)[0]]) if len(spaces) else text

    if layout.padded:
        spaces = np.flatnonzero(text == _SPACE)
        text = delete_unquoted(spaces[_is_field_start(text, spaces, layout)])
    else:  # of a run of spaces the first stays, unless it is at either end of a line
        text = delete_unquoted(np.flatnonzero((text == _SPACE) & np.append(True, text[:-1] <= _SPACE)))
        text = delete_unquoted(
            np.flatnonzero((text[:-1] == _SPACE) & ((text[1:] == _LF) | (text[1:] == _CR)))
        )
    return replace(block, data=text.tobytes())


def _count_lines(data: bytes, end: int) -> int:
    return int(np.count_nonzero(np.frombuffer(data, np.uint8, end) == _LF))


def refuse_long_lines(data: bytes, line: int, path: str) -> None:
    """Raise `CoterieError` if a line of `data`, which starts at `line`, exceeds `MAX_LINE_BYTES`."""
    start = 0
    while len(data) - start > MAX_LINE_BYTES:
        end = data.rfind(b"\n", start, start + MAX_LINE_BYTES + 1)
        if end < 0:
            line += _count_lines(data, start)
            raise CoterieError(
                f"{path}, line {line}: the line is longer than the limit of {MAX_LINE_BYTES:,} bytes"
            )
        start = end + 1


def _find_last_record_end(data: bytes, layout: Layout | None) -> int:
    end = data.rfind(b"\n") + 1
    if layout is None or _QUOTE not in data:
        return end
    # A closing quote near the end settles the matter, and saves a look at all the others.
    for start in (data.rfind(b"\n", 0, max(end - _TAIL_BYTES, 0)) + 1, 0):
        text = np.frombuffer(data, np.uint8, end - start, start)
        line_ends = np.flatnonzero(text == _LF)
        quoted, certain = _find_quoted(text, line_ends, layout)
        found = line_ends[~quoted & (certain | (start == 0))]
        if len(found):
            return start + int(found[-1]) + 1
    return 0


def _find_record_ends(data: bytes, layout: Layout | None) -> Ints:
    text = np.frombuffer(data, np.uint8)
    ends = text == _LF
    if layout is None:
        return np.flatnonzero(ends) + 1
    ends[:-1] |= (text[:-1] == _CR) & ~ends[1:]  # as for Arrow, a lone carriage return ends a record
    line_ends = np.flatnonzero(ends)
    return line_ends[~_find_quoted(text, line_ends, layout)[0]] + 1


def _find_quoted(text: Ints, offsets: Ints, layout: Layout) -> tuple[Bools, Bools]:
    """Whether each offset is quoted if `text` starts unquoted, and whether that holds for any start.

    An even run of quotes changes nothing. An odd run after a delimiter or line end opens a field, or closes
    one if it is open. Any other odd run closes a field or is literal (5" disk): after it we are outside.
    """
    quotes = np.flatnonzero(text == _QUOTE)
    run_starts = np.flatnonzero(np.diff(quotes, prepend=-2) > 1)
    odd = quotes[run_starts[np.diff(run_starts, append=len(quotes)) % 2 == 1]]
    toggles = _is_field_start(text, odd, layout)
    last_reset = np.maximum.accumulate(np.append(0, np.where(toggles, 0, np.arange(1, len(odd) + 1))))
    passed = np.searchsorted(odd, offsets)
    return (passed - last_reset[passed]) % 2 == 1, last_reset[passed] > 0


def _is_field_start(text: Ints, offsets: Ints, layout: Layout) -> Bools:
    """Whether only a delimiter or a line end, and any padding, precedes each offset."""
    before = offsets - 1
    if layout.padded:
        non_spaces = np.append(-1, np.flatnonzero(text != _SPACE))
        before = non_spaces[np.searchsorted(non_spaces, offsets) - 1]
    separators = b"\r\n" + (b" \t" if layout.delimiter == " " else layout.delimiter.encode())
    return np.isin(text[before], list(separators)) | (before < 0)
