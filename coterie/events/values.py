"""Convert columns of any Arrow type to text and weights, and collect the errors of their rows."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from uuid import UUID

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coterie.arrays import Bools, Floats, Ints
from coterie.errors import CoterieError
from coterie.events.columns import get_base_role, may_hold_lists
from coterie.events.limits import MAX_WEIGHT

NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
_DECIMAL_COMMA = r"^\d+,(\d{1,2}|\d{4,})$|^0,\d+$"  # 1,234 could also be a thousand and more
_DURATION = r"^[^,]*(\d:\d\d(\.\d+)?|\d ?[A-Za-z]+)$"


@dataclass
class ParseErrors:
    """Why rows are invalid. Messages are formatted on demand, since a wrong option invalidates every row."""

    found: list[tuple[Bools, str, pa.Array | None]] = field(default_factory=list)

    def add(self, rows: Bools, reason: str, values: pa.Array | None = None) -> None:
        """`reason` has {} where the row's value goes."""
        if rows.any():
            self.found.append((rows, reason, values))

    def extend(self, errors: ParseErrors, rows: Ints, size: int) -> None:
        """Add the `errors` of values that were taken from `rows`, among `size` rows."""
        for is_invalid, reason, values in errors.found:
            index = np.full(size, -1)
            index[rows[is_invalid]] = np.flatnonzero(is_invalid)
            self.add(index >= 0, reason, None if values is None else values.take(index.clip(min=0)))

    def get_mask(self, size: int) -> Bools:
        """(size,) whether each row has an error."""
        return np.logical_or.reduce([np.zeros(size, bool), *(rows for rows, _, _ in self.found)])

    def get_reason(self, row: int) -> str:
        """The message of the first error of `row`."""
        reason, values = next((reason, values) for rows, reason, values in self.found if rows[row])
        if values is None:
            return reason
        value = (values[row : row + 1].cast(pa.string())[0].as_py() or "")[:60]
        return reason.replace("{}", value if pa.types.is_integer(values.type) else repr(value))


def to_mask(condition: pa.Array) -> Bools:
    """Convert Arrow booleans to numpy, with null as false."""
    return condition.fill_null(False).to_numpy(zero_copy_only=False)


def match_regex(text: pa.Array, pattern: str) -> Bools:
    return to_mask(pc.match_substring_regex(text, pattern))


def combine_chunks(column: pa.ChunkedArray | pa.Array) -> pa.Array:
    if isinstance(column, pa.Array):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def decode_dictionary(column: pa.Array) -> pa.Array:
    return column.dictionary_decode() if pa.types.is_dictionary(column.type) else column


def is_list(column_type: pa.DataType) -> bool:
    return isinstance(column_type, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def get_string_buffers(strings: pa.Array) -> tuple[Ints, Ints]:
    """The offsets of an array of type `string`, from 0, and the bytes that they index."""
    if not len(strings):
        return np.zeros(1, np.int32), np.empty(0, np.uint8)
    _, offsets, characters = strings.buffers()
    boundaries = np.frombuffer(offsets, np.int32, len(strings) + 1, 4 * strings.offset)
    start = int(boundaries[0])
    return boundaries - start if start else boundaries, np.frombuffer(
        characters, np.uint8, boundaries[-1] - start, start
    )


def prepare_cells(cells: Mapping[str, pa.Array], location: str) -> dict[str, pa.Array]:
    """Convert UUIDs to text and periods to their starts.

    Raises:
        CoterieError: Naming `location`, for structs, raw bytes, or lists of anything but nodes.
    """
    prepared = {role: _convert_extension(column) for role, column in cells.items()}
    for role, column in prepared.items():
        values = column.values if may_hold_lists(role, cells) and is_list(column.type) else column
        values = values.dictionary if pa.types.is_dictionary(values.type) else values
        try:
            (values if "binary" in str(values.type) else values[:1]).cast(pa.string())
        except pa.ArrowInvalid, pa.ArrowNotImplementedError:
            raise CoterieError(
                f"{location}: the {get_base_role(role)} column holds {column.type}, "
                "not text, numbers or times"
            ) from None
    return prepared


def _convert_extension(column: pa.Array) -> pa.Array:
    if is_list(column.type) and column.type.value_type == pa.uuid():
        lists = column.cast(pa.large_list(pa.uuid()))
        values = _convert_extension(lists.values)
        return pa.LargeListArray.from_arrays(lists.offsets, values).take(
            pa.array(range(len(lists)), mask=~to_mask(lists.is_valid()))
        )
    if column.type == pa.uuid():
        coded = column.storage.dictionary_encode()
        names = pa.array((str(UUID(bytes=each)) for each in coded.dictionary.to_pylist()), pa.string())
        return pa.DictionaryArray.from_arrays(coded.indices, names)
    if getattr(column.type, "extension_name", None) == "pandas.period":
        return pa.array(column.to_pandas().dt.start_time)
    return column


def as_text(column: pa.Array) -> pa.Array:
    """Strings without spaces around them, "" where missing. Both 7 and 7.0 give "7"."""
    column = decode_dictionary(column)
    if pa.types.is_floating(column.type):
        numbers = column.cast(pa.float64()).to_numpy(zero_copy_only=False)
        is_integer = (numbers == np.floor(numbers)) & (np.abs(numbers) < 2.0**63)
        integers = pa.array(np.where(is_integer, numbers, 0).astype(np.int64)).cast(pa.string())
        column = pc.if_else(np.isnan(numbers), "", pc.if_else(is_integer, integers, column.cast(pa.string())))
    return pc.utf8_trim_whitespace(column.cast(pa.string())).fill_null("")


def parse_weights(column: pa.Array, errors: ParseErrors) -> Floats:
    """Parse (rows,) float64 weights, adding missing, negative and excessive ones to `errors`."""
    column = decode_dictionary(column)
    if pa.types.is_duration(column.type):
        column = pa.array(column.to_numpy(zero_copy_only=False) / np.timedelta64(1, "s"), from_pandas=True)
    try:
        numbers = column.cast(pa.float64(), safe=False)
    except pa.ArrowInvalid, pa.ArrowNotImplementedError:
        column = text = as_text(column)
        text = pc.if_else(match_regex(text, _DECIMAL_COMMA), pc.replace_substring(text, ",", "."), text)
        numbers = pc.if_else(match_regex(text, NUMBER), text, None).cast(pa.float64())
        if (is_duration := match_regex(text, _DURATION)).any():
            numbers = pc.replace_with_mask(numbers, is_duration, _parse_durations(text.filter(is_duration)))
    weights = numbers.to_numpy(zero_copy_only=False)
    if np.isnan(weights).any():
        errors.add(to_mask(pc.equal(as_text(column), "")), "the weight is missing")
        errors.add(
            np.isnan(weights),
            "the weight {} is not a plain number such as 1234.5, or a duration such as 00:03:25",
            column,
        )
    errors.add(weights < 0, "the weight {} is negative", column)
    errors.add(weights > MAX_WEIGHT, f"the weight {{}} is above the limit of {MAX_WEIGHT:g}", column)
    return weights


def _parse_durations(text: pa.Array) -> pa.Array:
    """Seconds, or NaN, for each of 00:03:25, 3:25, 3m 25s, PT3M25S and 0 days 00:03:25."""
    import pandas as pd

    coded = text.dictionary_encode()
    names = pc.replace_substring_regex(coded.dictionary, r"^(\d+):(\d\d(?:\.\d+)?)$", r"\1min \2s")
    durations = pd.to_timedelta(names.to_numpy(zero_copy_only=False), errors="coerce")
    return pa.array(durations.total_seconds().to_numpy()).take(coded.indices)
