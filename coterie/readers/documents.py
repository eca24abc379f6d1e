"""Files that a library reads whole, converted to text that has a row on each line."""

import csv
import io
import json
import re
import zipfile
from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import IO, Any, NamedTuple

import numpy as np

from coterie.arrays import Ints
from coterie.errors import CoterieError
from coterie.events.limits import MAX_JSON_DOCUMENT_BYTES, MAX_WORKBOOK_BYTES, MAX_WORKBOOK_CELLS

_MAX_EXACT_NUMBER = 1e15  # Excel keeps 15 digits


class Document(NamedTuple):
    text: bytes
    unit: str  # what an error message calls one of its rows
    row_lines: Ints | None = None  # the line at which each row starts, if a cell has a line break


def is_json_document(text: bytes, has_one_column: bool) -> bool:
    """Whether a file starts as an array does, or an indented object, or one that holds records."""
    has_one_line = b"\n" not in text.strip()
    return bool(
        re.match(rb"\s*(\[\s*[\[{]|\[\s*\]\s*$|\{\s*\n)", text)
        or (has_one_column and re.fullmatch(rb'(?s)\s*\[\s*["\d].*\]\s*', text))
        or (has_one_line and re.match(rb'\s*\{.*?":\s*\[\s*\{', text))
    )


def convert_json(stream: IO[bytes], path: str, is_record: Callable[[Sequence[str]], bool]) -> Document:
    """Convert an array of objects, or an object with one such array, to JSON Lines. Plain values are nodes.

    Args:
        stream: The file's content.
        path: Its name, for error messages.
        is_record: Tells by its keys whether an object is an event itself.

    Raises:
        CoterieError: If the file is too large, is not valid JSON, or has no such array.
    """
    if len(content := stream.read(MAX_JSON_DOCUMENT_BYTES + 1)) > MAX_JSON_DOCUMENT_BYTES:
        raise CoterieError(
            f"{path}: one JSON document may have at most {MAX_JSON_DOCUMENT_BYTES >> 20} MiB; "
            "save it as JSON Lines, an object on each line"
        )
    try:
        records = json.loads(content)
    except json.JSONDecodeError as error:
        raise CoterieError(f"{path}, line {error.lineno}: this is not valid JSON ({error.msg})") from None
    except RecursionError:
        raise CoterieError(f"{path}: the JSON is nested too deeply") from None
    if isinstance(records, dict):
        arrays = [
            each for each in records.values() if isinstance(each, list) and each and isinstance(each[0], dict)
        ]
        if is_record(list(records)):
            arrays = [[records]]
        if len(arrays) != 1:
            raise CoterieError(f"{path}: the JSON must hold one array of objects, and holds {len(arrays)}")
        [records] = arrays
    if not any(isinstance(record, dict | list) for record in records):
        records = [{"node": record} for record in records]
    return Document("".join(json.dumps(record) + "\n" for record in records).encode(), "record")


def convert_workbook(stream: IO[bytes], path: str, sheet: str | None) -> dict[str, Document]:
    """Convert the `sheet` of an Excel or OpenDocument workbook to CSV, or else each visible one with cells.

    Raises:
        CoterieError: If the workbook is too large, damaged or encrypted, or lacks `sheet`.
    """
    import python_calamine as calamine

    file = io.BytesIO(stream.read(MAX_WORKBOOK_BYTES + 1))
    members = zipfile.ZipFile(file).infolist() if zipfile.is_zipfile(file) else []
    if max(file.getbuffer().nbytes, sum(member.file_size for member in members)) > MAX_WORKBOOK_BYTES:
        raise CoterieError(
            f"{path}: the workbook exceeds the limit of {MAX_WORKBOOK_BYTES >> 20} MiB, decompressed; "
            "save it as CSV"
        )
    try:
        file.seek(0)
        workbook = calamine.load_workbook(file)
        if sheet is not None and sheet not in workbook.sheet_names:
            names = ", ".join(map(repr, workbook.sheet_names))
            raise CoterieError(f"{path}: there is no `sheet` {sheet!r}; the sheets are {names}")
        visible = [
            each.name
            for each in workbook.sheets_metadata
            if (each.visible, each.typ)
            == (calamine.SheetVisibleEnum.Visible, calamine.SheetTypeEnum.WorkSheet)
        ]
        selected = visible if sheet is None else [sheet]
        sheets = (workbook.get_sheet_by_name(name, load_merged_cells=False) for name in selected)
        return {each.name: _convert_sheet(each, path) for each in sheets if each.end}
    except calamine.CalamineError as error:
        raise CoterieError(f"{path}: the workbook cannot be read ({error}); save it as CSV") from None


def _convert_sheet(sheet: Any, path: str) -> Document:
    if (sheet.end[0] + 1) * (sheet.end[1] + 1) > MAX_WORKBOOK_CELLS:
        raise CoterieError(
            f"{path}: the sheet {sheet.name!r} reaches row {sheet.end[0] + 1:,} and column "
            f"{sheet.end[1] + 1:,}, and the limit is {MAX_WORKBOOK_CELLS:,} cells; delete any stray cells"
        )
    text, padding = io.StringIO(), [""] * sheet.start[1]
    writer, ends = csv.writer(text, quoting=csv.QUOTE_ALL, lineterminator="\n"), [0]
    for cells in sheet.iter_rows():
        ends.append(ends[-1] + writer.writerow([*padding, *map(_format_cell, cells)]))
    content = text.getvalue()
    row_lines = None
    if content.count("\n") >= len(ends):
        row_lines = 1 + np.searchsorted([found.start() for found in re.finditer("\n", content)], ends[:-1])
    return Document(content.encode(), f"sheet {sheet.name!r}, row", row_lines)


def _format_cell(value: object) -> object:
    if isinstance(value, float):  # the exponent has an id refused, which has lost digits
        return (
            f"{value:.16e}"
            if abs(value) >= _MAX_EXACT_NUMBER
            else int(value)
            if value.is_integer()
            else value
        )
    return value.total_seconds() if isinstance(value, timedelta) else value
