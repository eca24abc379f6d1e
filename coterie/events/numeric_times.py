"""Tell seconds from the other numbers that a time column may hold: dates, years and step numbers."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coterie.errors import CoterieError
from coterie.events.calendar import SECOND, Calendar
from coterie.events.columns import EventColumns
from coterie.events.limits import MAX_WINDOWS
from coterie.events.times import COMPACT_DATE
from coterie.events.values import as_text, match_regex, to_mask

_SPREADSHEET_DAY = r"^(3[7-9]|4\d|50)\d{3}([.,]\d+)?$"  # the years 2001 to 2039
_ADVICE = {
    r"^(1[7-9]|2[01])\d\d$": "years, give `time_format` %Y and `window` 1y",
    r"^(19[7-9]\d|20\d\d)(0[1-9]|1[0-2])$": "months, give `time_format` %Y%m and `window` 1mo",
    r"^(19[7-9]\d|20\d\d)(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])([01]\d|2[0-3])$": (
        "hours, give `time_format` %Y%m%d%H"
    ),
    _SPREADSHEET_DAY: "a spreadsheet's dates, write them like 2024-01-31",
}
_MIN_MATCH_SHARE = 0.75
_MIN_SAMPLE_ROWS = 10_000  # decide for compact dates, which seconds resemble for at most 31 in a row
_MIN_STEP_ROWS = 8  # on average; fewer events are no window of their own
_MAX_SPARSE_STEP = 1000  # larger numbers pass for steps only if most of their range occurs


def inspect_times(
    batches: Iterable[pa.Array],
    columns: EventColumns,
    calendar: Calendar,
    location: str,
    max_rejected: int = 0,
) -> EventColumns:
    """Decide what the numbers in one input's time column count.

    Args:
        batches: The time column in batches, consumed only as far as needed.
        columns: An explicit unit or format, or a second time column, disables the check.
        calendar: Step numbers are refused only if all would fall into one of its windows.
        location: That of the input's first row, for the error message.
        max_rejected: How many cells without digits may precede the first number.

    Returns:
        `columns`, with `has_compact_dates` if most of the times are dates, such as 20240131.

    Raises:
        CoterieError: If the numbers look like years, months, a spreadsheet's dates or step numbers.
    """
    if columns.time_unit or columns.time_format or isinstance(columns.time, tuple):
        return columns
    hits, examples = Counter[str](), dict[str, str]()
    steps, step_limit = np.empty(0, np.int64), min(calendar.length // SECOND, MAX_WINDOWS)
    number_count, may_be_steps = 0, True
    for text in (as_text(part) for batch in batches for part in (batch[:100], batch[100:])):
        numbers = text.filter(match_regex(text, r"^-?\d[\d.,]*$"))
        if match_regex(text, r"\d[-/:]\d").sum() > len(numbers):
            return replace(columns, has_compact_dates=True)  # among dates, 20240131 is one too
        if not number_count + len(numbers) and to_mask(pc.not_equal(text, "")).sum() > max_rejected:
            return columns  # no times at all, which reading will say at once
        number_count += len(numbers)
        for form in (COMPACT_DATE, *_ADVICE):
            if len(matching := numbers.filter(match_regex(numbers, form))):
                hits[form] += len(matching)
                examples.setdefault(form, matching[0].as_py())
        distinct = numbers.unique()
        if may_be_steps := may_be_steps and bool(match_regex(distinct, r"^\d{1,6}(\.0+)?$").all()):
            steps = np.union1d(steps, distinct.cast(pa.float64()).to_numpy().astype(np.int64))
            may_be_steps = int(steps.max(initial=0)) < step_limit
        if not may_be_steps and max(hits.values(), default=0) < _MIN_MATCH_SHARE * number_count:
            return columns
        if hits[COMPACT_DATE] >= _MIN_SAMPLE_ROWS:
            break

    form = next((form for form, count in hits.items() if count >= _MIN_MATCH_SHARE * number_count), "")
    if form == COMPACT_DATE:
        return replace(columns, has_compact_dates=True)
    if form:
        raise _build_error(location, examples[form], _ADVICE[form])
    are_repeated = may_be_steps and _MIN_STEP_ROWS * len(steps) <= number_count and steps.max(initial=0) > 1
    if are_repeated and (steps[-1] <= _MAX_SPARSE_STEP or 2 * len(steps) > np.ptp(steps)):
        raise _build_error(location, str(steps[-1]), "step numbers, give `time_unit` window, or m, h, d or w")
    return columns


def _build_error(location: str, example: str, advice: str) -> CoterieError:
    return CoterieError(
        f"{location}: times such as {example} may not be seconds since 1970. "
        f"If they are {advice}; if seconds, give `time_unit` s"
    )
