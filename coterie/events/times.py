"""Parse times into microseconds since 1970 in UTC."""

from collections.abc import Sequence
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coterie.arrays import Bools, Ints
from coterie.errors import CoterieError
from coterie.events.calendar import DAY, HOUR, MINUTE, SECOND, WEEK, Calendar
from coterie.events.columns import RFC_2822, EventColumns
from coterie.events.time_formats import RFC_2822_DATE, convert_mail_dates, expand_periods
from coterie.events.values import NUMBER, ParseErrors, as_text, decode_dictionary, match_regex, to_mask

Instant = str | int | float | date | np.datetime64

_INVALID = np.iinfo(np.int64).min  # numpy's "not a time"
_YEAR_10000 = 253_402_300_800 * 10**6
_YEAR_FIRST = r"^\d{4}[-/.]\d\d?[-/.]\d\d?($|[T ])|^\d{8}T"
_OFFSET = r"[T ]\d.*(Z|[+-]\d\d?(:?\d\d)?)$"
COMPACT_DATE = r"^(19[7-9]\d|20\d\d)(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(\d{4}|\d{6})?$"
_NANOSECONDS = {"ns": 1, "us": 10**3, "ms": 10**6} | {
    unit: 1000 * length for unit, length in zip("smhdw", (SECOND, MINUTE, HOUR, DAY, WEEK), strict=True)
}


def join_time_columns(parts: Sequence[pa.Array]) -> pa.Array:
    """Join a date and a time of day, or the like, with spaces. A row that lacks a part is empty."""
    if len(parts) == 1:
        return parts[0]
    first, *others = map(_format_part, parts)
    # Spreadsheets and data frames store a date as its midnight.
    first = pc.replace_substring_regex(first, r"[T ]00:00(:00(\.0+)?)?$", "")
    texts = [pc.if_else(pc.equal(text, ""), None, text) for text in (first, *others)]
    return pc.binary_join_element_wise(*texts, " ").fill_null("")


def parse_times(column: pa.Array, columns: EventColumns, calendar: Calendar, errors: ParseErrors) -> Ints:
    """Parse a column of numbers, text or timestamps. Times without an offset are in the calendar's zone.

    Returns:
        (rows,) int64 microseconds; arbitrary for the rows that are added to `errors`.
    """
    column = decode_dictionary(column)
    if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        times = _parse_timestamps(column, calendar)
    elif pa.types.is_duration(column.type):
        times = column.to_numpy(zero_copy_only=False).astype("timedelta64[us]").view(np.int64)
    elif columns.time_format:
        times = _parse_format(as_text(column), columns, calendar)
    elif not (pa.types.is_integer(column.type) or pa.types.is_floating(column.type)):
        times = _parse_text(column.cast(pa.string()), columns, calendar)
    elif columns.has_compact_dates:
        times = _parse_distinct_texts(column, columns, calendar)
    else:
        times = _parse_numbers(column, columns, calendar)

    is_invalid = times == _INVALID
    if is_invalid.any():
        _record_errors(as_text(column), is_invalid, columns, errors)
    return times


def parse_instant(
    value: Instant | None, calendar: Calendar, columns: EventColumns | None = None
) -> int | None:
    """Parse one time, in ISO 8601 or in the format of `columns`, to microseconds; None stays None.

    Raises:
        CoterieError: If `value` is not a time, or could be either a date or seconds.
    """
    if value is None:
        return None
    columns = columns or EventColumns()
    text = pa.array([str(value)])
    if match_regex(text, COMPACT_DATE + r"|^(19|20)\d\d$")[0] and not (
        columns.time_unit or columns.time_format
    ):
        raise CoterieError(
            f"`since` or `until` {value} could be a date or seconds; write a date like 2024-01-31, "
            "or give `time_unit` s"
        )
    for reading in (columns, EventColumns(time_unit=columns.time_unit)):
        if (time := parse_times(text, reading, calendar, ParseErrors())[0]) != _INVALID:
            return int(time)
    raise CoterieError(f"{value!r} is not a time; write it like 2024-01-31 or 2024-01-31T09:30:00+01:00")


def format_instant(time: int) -> str:
    """Format microseconds as ISO 8601 in UTC, to the second."""
    return str(np.datetime64(int(time), "us").astype("datetime64[s]")) + "Z"


def _record_errors(text: pa.Array, is_invalid: Bools, columns: EventColumns, errors: ParseErrors) -> None:
    errors.add(is_invalid & to_mask(pc.equal(text, "")), "the time is missing")
    if columns.time_format:
        errors.add(is_invalid, f"the time {{}} does not match `time_format` {columns.time_format!r}", text)
        return
    if columns.time_unit == "window":
        errors.add(is_invalid, "the time {} is not the number of a window, as `time_unit` says", text)
    if columns.has_compact_dates:
        errors.add(is_invalid & match_regex(text, r"^\d{8}$"), "the time {} is not a valid date", text)
    errors.add(
        is_invalid & match_regex(text, r"^\d\d?:\d\d"),
        "the time {} has no date; give `time_column` twice, for the date and then the time of day",
        text,
    )
    too_large = f"the time {{}}, counted in {columns.time_unit or 's'}, is beyond the year 9999"
    errors.add(is_invalid & match_regex(text, NUMBER), f"{too_large}; set `time_unit` to ms, us or ns", text)
    errors.add(
        is_invalid,
        "the time {} is neither a valid ISO 8601 time nor a number; "
        "for another form give `time_format`, such as '%d/%m/%Y %H:%M' or '%m/%d/%Y'",
        text,
    )


def _format_part(column: pa.Array) -> pa.Array:
    if pa.types.is_duration(column.type):  # pandas has no other type for a time of day
        column = column.cast(pa.duration("us"), safe=False).view(pa.time64("us"))
    return as_text(column.cast(pa.date32()) if getattr(column.type, "tz", None) else column)


def _parse_window_numbers(column: pa.Array, calendar: Calendar) -> Ints:
    numbers, index = np.unique(column.to_numpy(zero_copy_only=False).astype(float), return_inverse=True)
    is_valid = (numbers == np.floor(numbers)) & (np.abs(numbers) < _YEAR_10000 / calendar.length)
    starts = np.full(len(numbers), _INVALID)
    starts[is_valid] = [calendar.start(number) for number in numbers[is_valid]]
    return starts[index]


def _parse_numbers(column: pa.Array, columns: EventColumns, calendar: Calendar) -> Ints:
    if columns.time_unit == "window":
        return _parse_window_numbers(column, calendar)
    nanoseconds = _NANOSECONDS[columns.time_unit or "s"]
    numbers = column.fill_null(0).to_numpy()
    limit = _YEAR_10000 * 1000 // nanoseconds
    readable = (numbers > -limit) & (numbers < limit)
    if column.null_count:
        readable &= to_mask(column.is_valid())
    if not readable.all():
        numbers = np.where(readable, numbers, 0)
    if numbers.dtype.kind == "f":
        times = np.rint(numbers.astype(np.float64) * (nanoseconds / 1000)).astype(np.int64)
    elif nanoseconds == 1:
        times = (numbers // 1000).astype(np.int64)
    else:
        times = numbers.astype(np.int64, copy=False) * (nanoseconds // 1000)
    times[~readable] = _INVALID
    return times


def _parse_timestamps(column: pa.Array, calendar: Calendar) -> Ints:
    times = column.to_numpy(zero_copy_only=False).astype("datetime64[us]").view(np.int64)
    return times if getattr(column.type, "tz", None) else _convert_local_times(times, calendar)


def _convert_local_times(clock: Ints, calendar: Calendar) -> Ints:
    """`Calendar.from_clock` for an array: one look-up a day, and one a minute when the clock changes."""
    if calendar.timezone == "UTC":
        return clock

    def compute_offsets(times: Ints, step: int) -> tuple[Ints, Bools]:
        steps = pa.array(times // step).dictionary_encode()
        starts = [step * number for number in steps.dictionary.to_pylist()]
        first = np.array([calendar.from_clock(start) - start for start in starts], np.int64)
        last = np.array([calendar.from_clock(start + step) - start - step for start in starts], np.int64)
        return first[steps.indices.to_numpy()], (first != last)[steps.indices.to_numpy()]

    shift, changing = compute_offsets(clock, DAY)
    shift[changing] = compute_offsets(clock[changing], DAY // 1440)[0]
    return np.where(clock == _INVALID, _INVALID, clock + shift)


def _parse_text(text: pa.Array, columns: EventColumns, calendar: Calendar) -> Ints:
    numeric_types = () if columns.has_compact_dates else (pa.int64(), pa.float64())
    for uniform in (*numeric_types, pa.timestamp("us"), pa.timestamp("us", "UTC")):
        try:
            text[:16].cast(uniform)  # a failing cast still visits every row
            typed = text.cast(uniform)
        except pa.ArrowInvalid:
            continue
        return (
            _parse_timestamps(typed, calendar)
            if pa.types.is_timestamp(uniform)
            else _parse_numbers(typed, columns, calendar)
        )
    return _parse_distinct_texts(text, columns, calendar)


def _parse_distinct_texts(column: pa.Array, columns: EventColumns, calendar: Calendar) -> Ints:
    coded = as_text(column).dictionary_encode()
    return _parse_mixed_text(coded.dictionary, columns, calendar)[coded.indices.to_numpy()]


def _parse_mixed_text(text: pa.Array, columns: EventColumns, calendar: Calendar) -> Ints:
    times = np.full(len(text), _INVALID)
    if columns.has_compact_dates:
        text = pc.replace_substring_regex(text, r"^((?:19|20)\d{6})(\d{4}|\d{6})?(?:\.0+)?$", r"\1T\2")
        text = pc.replace_substring_regex(text, r"^(\d{8})T$", r"\1T00")
    numeric = match_regex(text, NUMBER)
    times[numeric] = _parse_numbers(text.filter(numeric).cast(pa.float64()), columns, calendar)
    is_integer = match_regex(text, r"^\d{1,18}$|^[1-8]\d{18}$")  # exact, which nanoseconds as floats are not
    times[is_integer] = _parse_numbers(text.filter(is_integer).cast(pa.int64()), columns, calendar)

    is_mail_date = match_regex(text, RFC_2822_DATE)
    clocks, offsets = convert_mail_dates(text.filter(is_mail_date))
    times[is_mail_date] = np.where(
        np.isnat(offsets),
        _convert_local_times(clocks.view(np.int64), calendar),
        (clocks - offsets).view(np.int64),
    )
    is_other = ~(numeric | is_mail_date)
    times[is_other] = _parse_iso_text(pc.ascii_upper(text.filter(is_other)), calendar)
    return times


def _parse_iso_text(text: pa.Array, calendar: Calendar) -> Ints:
    times = np.full(len(text), _INVALID)
    text = pc.replace_substring_regex(expand_periods(text), r" ?(UTC|GMT)$", "Z")
    text = pc.replace_substring_regex(text, r"^(\d{4})(\d\d)(\d\d) ", r"\1-\2-\3T")
    text = pc.replace_substring_regex(text, r"(:\d\d)[.,](\d{1,6})\d*", r"\1.\2")
    dated, has_offset = match_regex(text, _YEAR_FIRST), match_regex(text, _OFFSET)
    local = dated & ~has_offset
    times[dated & has_offset] = _strptime(text.filter(dated & has_offset), "ISO8601")
    times[local] = _convert_local_times(_strptime(text.filter(local), "ISO8601"), calendar)
    return times


def _parse_format(text: pa.Array, columns: EventColumns, calendar: Calendar) -> Ints:
    if (time_format := str(columns.time_format)) == RFC_2822:
        return _parse_distinct_texts(
            pc.if_else(match_regex(text, RFC_2822_DATE), text, ""), columns, calendar
        )
    coded = text.dictionary_encode()
    times = _strptime(coded.dictionary, time_format)
    if "%z" not in time_format.lower():
        times = _convert_local_times(times, calendar)
    return times[coded.indices.to_numpy()]


def _strptime(text: pa.Array, time_format: str) -> Ints:
    import pandas as pd

    # pandas reads "now" and "today" whatever the format.
    strings = pc.if_else(match_regex(text, r"\d"), text, None).to_numpy(zero_copy_only=False)
    try:
        times = pd.to_datetime(strings, format=time_format, errors="coerce", utc=True)
    except ValueError as error:
        raise CoterieError(f"`time_format` {time_format!r} cannot be used: {error}") from None
    return times.tz_localize(None).to_numpy().astype("datetime64[us]").view(np.int64)
