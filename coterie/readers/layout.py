"""Detect the delimiter, the header and the first data line of delimited text."""

import csv
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from coterie.errors import CoterieError
from coterie.events.columns import Column, normalize_name, parse_position
from coterie.events.values import NUMBER
from coterie.readers.options import TextOptions

COMMENT = r"[#%]+(\s|$)"
WHOLE_LINE = "\x1f"  # as a delimiter: one that text does not hold

_SAMPLE_ROWS = 200
_HEADER_WORD = re.compile(
    r"time(stamp)?|date(time)?|ts|day|week|start|when|at|name|subject|member|employee|weight|count"
    r"|group|cluster|community|label|class|team|department|same|sender|receiver|recipient|caller|callee"
    r"|(?=..)(from|to|source|target|src|dst)?(nodes?|users?|person)?(_?id)?|col(umn)?"
)


@dataclass(frozen=True)
class Layout:
    delimiter: str  # " " stands for any run of spaces and tabs
    names: tuple[str, ...]  # the header's cells or, without one, the first row's
    header: str | None  # the header's line
    width: int  # fields in a row; more than the names if rows end in a delimiter
    skipped_lines: int  # before the first row
    padded: bool  # spaces stand between delimiters and quotes
    first_rows: tuple[tuple[str, ...], ...]


class _Row(NamedTuple):
    start: int  # lines before it
    end: int
    cells: list[str]
    comment: bool


def find_layout(
    lines: Sequence[str], requested: Mapping[str, Column], options: TextOptions, path: str
) -> Layout:
    """Detect the most likely layout. Every row is later validated against it.

    Args:
        lines: The first lines of the file.
        requested: The columns that the caller needs, by role, which help to find the header.
        options: An explicit delimiter or header setting overrides the detection.
        path: The file's name, for error messages.

    Raises:
        CoterieError: If there are no rows.
    """
    dialect = (
        _Dialect(lines, options.delimiter, requested)
        if options.delimiter
        else _select_dialect(lines, requested)
    )
    if not dialect.rows:
        raise CoterieError(f"{path}: the file is empty")
    header = None if options.header is False else dialect.named_header or dialect.guess_header(options.header)
    names = _strip_empty_tail(dialect.get_header_cells(header)) if header else None
    start = dialect.find_first_data_line(header)
    body = [row.cells for row in dialect.body if row.start >= start]
    if header and names and _has_row_names(lines[header.start : header.end + 1], len(names), body):
        names = ["", *names]
    width = len(names) if names else dialect.width
    if (
        names
        and dialect.width > width
        and not any(any(cells[width:]) for cells in body if len(cells) == dialect.width)
    ):
        width = dialect.width
    return Layout(
        dialect.delimiter,
        tuple(names or next((cells for cells in body if len(cells) == width), ())),
        "".join(lines[header.start : header.end]).strip() if header else None,
        width,
        start,
        dialect.padded,
        tuple(tuple(cells) for cells in body if len(cells) == width),
    )


def _has_row_names(lines: Sequence[str], name_count: int, body: Sequence[Sequence[str]]) -> bool:
    """R's `write.table` starts each row with a distinct name, for which the header has no field."""
    if (
        not body
        or any(len(cells) != name_count + 1 for cells in body)
        or not any(cells[-1] for cells in body)
    ):
        return False
    firsts = [cells[0] for cells in body]
    is_numbered = firsts == [str(number) for number in range(1, len(body) + 1)]
    return is_numbered or (len(set(firsts)) == len(firsts) and all(line.startswith('"') for line in lines))


def _select_dialect(lines: Sequence[str], requested: Mapping[str, Column]) -> _Dialect:
    dialects = [_Dialect(lines, delimiter, requested) for delimiter in "\t;|,"]
    best = max(dialects, key=lambda dialect: (*dialect.plausibility, dialect.regularity))
    if len(requested) == 1:
        is_table = best.width > 1 and (best.named_header or best.guess_header(None))
        return best if is_table else _Dialect(lines, WHOLE_LINE, requested)
    spaces = _Dialect(lines, " ", requested)
    if spaces.plausibility != best.plausibility:
        return max(best, spaces, key=lambda dialect: dialect.plausibility)
    if best.delimiter != "\t" or best.width == 1:
        return best if best.width > 1 else spaces
    # Spaces may be part of names and times between tabs, or be delimiters too.
    spaced = [cell.split() for row in best.body for cell in row.cells if " " in cell]
    numbers = bool(spaced) and all(re.match(NUMBER, word) for words in spaced for word in words)
    mixed = spaces.regularity > best.regularity or (
        numbers and spaces.regularity == 1 and not best.named_header
    )
    return spaces if mixed else best


class _Dialect:
    """The first lines, split at one delimiter."""

    def __init__(self, lines: Sequence[str], delimiter: str, requested: Mapping[str, Column]) -> None:
        self.delimiter, self.requested, self.lines = delimiter, requested, lines
        if delimiter == " ":
            lines = [line.replace("\t", " ").strip() for line in lines]
        self.rows = _split_rows(lines, delimiter, skip_spaces=True)
        self.body = [row for row in self.rows if not row.comment]
        widths = Counter(len(row.cells) for row in reversed(self.body or self.rows))
        self.width, self.regular_rows = widths.most_common(1)[0] if widths else (0, 0)

    @property
    def regularity(self) -> float:
        return self.regular_rows / max(len(self.body), 1)

    @property
    def plausibility(self) -> tuple[bool, bool, bool]:
        needed = max(
            len(self.requested), *((parse_position(column) or 0) + 1 for column in self.requested.values())
        )
        header = self.named_header
        fits_header = (
            header is not None and len(_strip_empty_tail(self.get_header_cells(header))) <= self.width
        )
        return header is not None, fits_header or self.width >= needed, self.width > 1

    @property
    def padded(self) -> bool:
        if self.delimiter == " " or not any(' "' in line for line in self.lines):
            return False
        strict = _split_rows(self.lines, self.delimiter, skip_spaces=False)
        return [row.cells for row in strict] != [row.cells for row in self.rows]

    @cached_property
    def named_header(self) -> _Row | None:
        """The first row with all the names that are asked for."""
        names = {
            normalize_name(str(column))
            for column in self.requested.values()
            if parse_position(column) is None
        }
        found = [
            row
            for row in self.rows
            if names and names <= set(map(normalize_name, self.get_header_cells(row)))
        ]
        fitting = (row for row in found if len(self.get_header_cells(row)) == self.width or not row.comment)
        return next(fitting, None)

    def guess_header(self, is_required: bool | None) -> _Row | None:
        """The header when no name points to it: the first full row, if it is unlike the others."""
        full = next((row for row in self.body if self._is_full(row)), self.body[0] if self.body else None)
        if full is None or is_required:
            return full
        if (
            any(parse_position(column) is None for column in self.requested.values())
            and len(self.requested) > 1
        ):
            return full  # a name is missing, and the message will list this row
        return full if self._looks_like_header(full) else None

    def get_header_cells(self, row: _Row) -> list[str]:
        first = row.cells[0].lstrip("#% ") if row.comment or row.cells[0][:1] == "#" else row.cells[0]
        return row.cells[1:] if self.delimiter == " " and not first else [first, *row.cells[1:]]

    def find_first_data_line(self, header: _Row | None) -> int:
        """Titles are passed over, but never what could be a row."""
        for row in self.body:
            if row is header or (header and row.start > header.start):
                break
            is_title = (
                len(self.requested) > 1
                and re.fullmatch(r"sep=.?|\D\S* .*", row.cells[0])
                and not any(row.cells[1:])
            )
            if self._looks_like_data(row) if header else not is_title:
                return row.start
        return header.end if header else len(self.lines)

    def _is_full(self, row: _Row) -> bool:
        cells = len(_strip_empty_tail(row.cells))
        return len(self.requested) <= cells <= self.width and self.width in (cells, len(row.cells), cells + 1)

    def _looks_like_data(self, row: _Row) -> bool:
        time = self.requested.get("time")
        if time is None or not self._is_full(row):
            return False
        index = parse_position(time)
        if index is None and self.named_header:
            index = list(map(normalize_name, self.get_header_cells(self.named_header))).index(
                normalize_name(str(time))
            )
        cell = row.cells[index] if index is not None and index < len(row.cells) else ""
        return re.match(r"-?\d", cell) is not None and (self.delimiter != " " or row.cells[0][:1].isdigit())

    def _looks_like_header(self, row: _Row) -> bool:
        others = [
            other.cells
            for other in self.body
            if other.start > row.start and len(other.cells) >= len(row.cells)
        ]
        indices = {role: parse_position(column) or 0 for role, column in self.requested.items()}
        if not self._is_full(row) or max(indices.values()) >= len(row.cells):
            return False
        cells, signs = self.get_header_cells(row), 0
        seen = {_mask_digits(cell) for other in others if other != row.cells for cell in other}
        for role, index in indices.items():
            cell = cells[index]
            if re.match(r"-?\d|.*\d{3}", cell) or _mask_digits(cell) in seen:
                return False
            words = normalize_name(re.sub(r"\d", "", cell)).split() if len(indices) > 1 else [cell.lower()]
            is_word = any(map(_HEADER_WORD.fullmatch, words))
            numeric_below = bool(others) and all(re.match(r"-?\d", other[index]) for other in others)
            signs += 2 if is_word and role == "time" else is_word or (numeric_below and len(indices) > 1)
        weights = [index for index, cell in enumerate(cells) if cell.lower() == "weight"]
        if others and any(all(re.match(NUMBER, other[index]) for other in others) for index in weights):
            return True
        return signs >= min(2, len(indices))


def _split_rows(lines: Sequence[str], delimiter: str, skip_spaces: bool) -> list[_Row]:
    csv.field_size_limit(max(csv.field_size_limit(), sum(map(len, lines))))
    # A lone quote in a comment must not swallow the lines after it.
    lines = [
        line.replace('"', "") if re.match(COMMENT, line) and line.count('"') % 2 else line for line in lines
    ]
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=skip_spaces)
    rows, start, body = [], 0, 0
    for cells in reader:
        if any(cells := [cell.strip() for cell in cells]):
            rows.append(_Row(start, reader.line_num, cells, re.match(COMMENT, lines[start]) is not None))
            body += not rows[-1].comment
        start = reader.line_num
        if body == _SAMPLE_ROWS:
            break
    return rows


def _mask_digits(cell: str) -> str:
    """user1 is a heading above 7 and 8, but a node above user2."""
    return re.sub(r"\d+", "0", cell)


def _strip_empty_tail(cells: list[str]) -> list[str]:
    return cells[: max((index + 1 for index, cell in enumerate(cells) if cell), default=0)]
