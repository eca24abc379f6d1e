"""The common output of the readers of all formats."""

import csv
import io
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from coterie.arrays import Bools, Ints
from coterie.events.values import ParseErrors, is_list
from coterie.readers.options import TextPosition

MAX_REJECTED_CHARACTERS = 1024  # of each cell of a rejected row
REJECTED_SCHEMA = pa.schema(
    {"file": pa.string(), "line": pa.int64(), "reason": pa.string(), "text": pa.string()}
)


@dataclass
class Rows:
    """Consecutive untyped rows of a file. A row that could not be split has null cells and an error."""

    file: str
    cells: dict[str, pa.Array]  # by role
    lines: Ints | range  # where each row starts, from 1
    errors: ParseErrors = field(default_factory=ParseErrors)
    unit: str = "line"
    next_position: TextPosition | None = None  # these two as in `Block`
    is_unterminated: bool = False

    def __post_init__(self) -> None:
        self._is_malformed = self.errors.get_mask(len(self.lines))

    def locate_row(self, row: int) -> str:
        return f"{self.file}, {self.unit} {self.lines[row]}"

    def describe_error(self, row: int) -> str:
        return f"{self.locate_row(row)}: {self.errors.get_reason(row)}"

    def get_cell(self, role: str, row: int) -> str:
        cell = self.cells[role][row : row + 1]
        values = cell.flatten() if is_list(cell.type) else cell
        return ";".join(filter(None, values.cast(pa.string()).to_pylist()))

    def build_rejected_table(self, is_invalid: Bools) -> pa.Table:
        """The cells of a row that could not be split may be those of other columns, so it gets no text."""
        rows = np.flatnonzero(is_invalid).tolist()
        columns = [
            [self.file] * len(rows),
            [self.lines[row] for row in rows],
            [self.errors.get_reason(row) for row in rows],
            [
                None
                if self._is_malformed[row]
                else join_cells(self.get_cell(role, row) for role in self.cells)
                for row in rows
            ],
        ]
        return pa.table(columns, schema=REJECTED_SCHEMA)


def join_cells(cells: Iterable[str]) -> str:
    """The `text` of a rejected row: one CSV record."""
    text = io.StringIO()
    csv.writer(text).writerow(cell[:MAX_REJECTED_CHARACTERS] for cell in cells)
    return text.getvalue().removesuffix("\r\n")
