"""JSON objects as rows: the lines of a file, or the messages of a stream."""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.json

from coterie.errors import CoterieError
from coterie.events.columns import Column, find_matching_columns, may_hold_lists, normalize_name
from coterie.events.limits import MAX_LINE_BYTES
from coterie.events.values import ParseErrors, combine_chunks, match_regex
from coterie.readers.blocks import Block
from coterie.readers.delimited import NOT_UTF8, is_utf8
from coterie.readers.rows import Rows

# Numbers stay text, so that a long id keeps its digits.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=lambda text: re.sub(r"\.0+$", "", text))
_NO_ROW = r"^\s*(#|//|$)"


def read_block(block: Block, keys: Mapping[str, str], path: str) -> Rows:
    """Parse a block of JSON Lines; `keys` maps each role to its key."""
    if cells := _read_uniform(block, keys):
        return Rows(path, cells, range(block.first_line, block.first_line + block.line_count))
    row_indices = np.flatnonzero(~match_regex(block.records, _NO_ROW))
    return read_objects(
        block.records.take(row_indices).to_pylist(), keys, block.first_line + row_indices, path
    )


def read_objects(
    payloads: Sequence[bytes], keys: Mapping[str, Column], lines: np.ndarray | range, source: str
) -> Rows:
    """Parse objects one at a time, since each may have its own types and its own error."""
    list_roles = {role for role in keys if may_hold_lists(role, keys)}
    rows, rows_by_reason = [], defaultdict(list)
    for number, payload in enumerate(payloads):
        try:
            rows.append(_extract_cells(payload, keys, list_roles))
        except ValueError as error:
            rows.append([None] * len(keys))
            rows_by_reason[str(error)].append(number)
    errors = ParseErrors()
    for reason, numbers in rows_by_reason.items():
        errors.add(np.bincount(numbers, minlength=len(rows)) > 0, reason)
    cells = {role: _build_column([row[index] for row in rows]) for index, role in enumerate(keys)}
    return Rows(source, cells, lines, errors)


def is_json_lines(lines: Sequence[bytes]) -> bool:
    """Whether most lines start as JSON objects do."""
    rows = [line for line in lines if not re.match(_NO_ROW.encode(), line)]
    return 2 * sum(re.match(rb'\s*\{\s*"[^"]', row) is not None for row in rows) >= max(len(rows), 1)


def find_keys(lines: Sequence[bytes], path: str) -> tuple[str, ...]:
    """The keys of the objects among the lines, each in its first spelling."""
    keys: list[str] = []
    problems = []
    for number, line in enumerate(lines, 1):
        try:
            own = list(_decode_object(line))
        except ValueError as error:
            problems += [f"{path}, line {number}: {error}"] if line.strip() else []
        else:
            known = set(map(normalize_name, keys))
            keys += [key for key in own if normalize_name(key) not in known]
    if not keys:
        raise CoterieError(problems[0])
    return tuple(keys)


def _decode_object(payload: bytes) -> dict[str, Any]:
    """Raises ValueError with the reason."""
    if len(payload) > MAX_LINE_BYTES + 1:
        raise ValueError(f"the message is longer than the limit of {MAX_LINE_BYTES:,} bytes")
    try:
        decoded = _DECODER.decode(payload.decode().removeprefix("\ufeff"))
    except UnicodeDecodeError:
        raise ValueError(NOT_UTF8) from None
    except json.JSONDecodeError, RecursionError:
        raise ValueError("this is not valid JSON") from None
    if not isinstance(decoded, dict):
        raise ValueError("this is not a JSON object")
    return decoded


def _extract_cells(payload: bytes, keys: Mapping[str, Column], list_roles: Collection[str]) -> list[Any]:
    decoded = _decode_object(payload)
    cells: list[Any] = []
    for role, key in keys.items():
        value = decoded[str(key)] if key in decoded else decoded.get(_resolve_key(key, tuple(decoded)))
        if isinstance(value, list) and role in list_roles:
            cells.append([_convert_value(each, key) for each in value])
        else:
            cells.append(_convert_value(value, key))
    return cells


def _convert_value(value: object, key: Column) -> str | None:
    if isinstance(value, str):
        if not value.isascii() and re.search("[\ud800-\udfff]", value):
            raise ValueError(f"{key!r} holds half a Unicode character")
        return value
    if isinstance(value, list | dict):
        raise ValueError(f"{key!r} holds a list or an object, not one value")
    return json.dumps(value) if isinstance(value, bool) else None  # null or NaN


def _build_column(values: list[Any]) -> pa.Array:
    if list not in map(type, values):
        return pa.array(values, pa.string())
    return pa.array([[each] if isinstance(each, str) else each for each in values], pa.list_(pa.string()))


@lru_cache(maxsize=256)
def _resolve_key(key: Column, keys: tuple[str, ...]) -> str:
    found = find_matching_columns(key, keys)
    return keys[found[0]] if len(found) == 1 else str(key)


def _read_uniform(block: Block, keys: Mapping[str, str]) -> dict[str, pa.Array] | None:
    """Arrow's reader, which is many times as fast, if every line has the types of the first."""
    try:
        first = json.loads(block.data[: block.data.index(b"\n")])
        types = {str: pa.string(), int: pa.int64()}
        schema = {key: types.get(type(first[key]), pa.string()) for key in keys.values()}
        for role, key in keys.items():
            if isinstance(first[key], list) and may_hold_lists(role, keys):
                schema[key] = pa.list_(pa.string())
        for role in {"time", "weight"} & set(keys):
            if isinstance(first[keys[role]], float if role == "time" else int | float):
                schema[keys[role]] = pa.float64()
        table = pyarrow.json.read_json(
            pa.BufferReader(block.data),
            pyarrow.json.ReadOptions(use_threads=False, block_size=len(block.data) + 1),
            pyarrow.json.ParseOptions(pa.schema(schema), unexpected_field_behavior="ignore"),
        )
    except ValueError, LookupError, TypeError, RecursionError:
        return None
    is_complete = table.num_rows == block.line_count and not any(
        column.null_count for column in table.columns
    )
    return (
        {role: combine_chunks(table[key]) for role, key in keys.items()}
        if is_complete and is_utf8(block.data)
        else None
    )
