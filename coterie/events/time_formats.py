"""Times that pandas does not parse: the dates of mail headers, and weeks, months and quarters."""

import re
from datetime import date, datetime
from email.utils import parsedate_tz

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coterie.events.values import match_regex

# The standard library takes any other name of a zone for UTC.
_ZONE = r"[+-]\d{4}|UTC?|GMT|Z|[ECMP][SD]T"
RFC_2822_DATE = (
    r"(?i)^([a-z]{3},?\s*)?\d\d?\s+[a-z]{3}\s+(\d\d|\d{4})\s+\d\d?:\d\d(:\d\d)?"
    rf"(\s+({_ZONE}))?(\s+\(.*\))?$"
)
_HAS_ZONE = re.compile(rf":\d\d\s+({_ZONE})", re.IGNORECASE)
_PERIOD = r"^\d{4}(-?W\d\d|-?Q[1-4]$|-\d\d$|-\d\d-\d\d/\d{4}-)"


def convert_mail_dates(text: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Parse texts that match `RFC_2822_DATE`.

    Returns:
        The local times as datetime64[us], NaT where invalid; and their UTC offsets, NaT without a zone.
    """
    clocks, offsets = zip(*map(_parse_mail_date, text.to_pylist()), strict=True) if len(text) else ((), ())
    return (
        pa.array(clocks, pa.timestamp("us")).to_numpy(zero_copy_only=False),
        pa.array(offsets, pa.duration("s")).to_numpy(zero_copy_only=False),
    )


def expand_periods(text: pa.Array) -> pa.Array:
    """Replace each week (2024-W05, 2024-W05-3), month (2024-01), quarter or range of days by its date."""
    is_period = match_regex(text, _PERIOD)
    dates = pa.array(map(_get_period_start, text.filter(is_period).to_pylist()), pa.string())
    return pc.replace_with_mask(text, is_period, dates)


def _parse_mail_date(text: str) -> tuple[datetime | None, int | None]:
    if not (fields := parsedate_tz(text)):
        return None, None
    try:
        return datetime(*fields[:6]), fields[9] if _HAS_ZONE.search(text) else None
    except ValueError:
        return None, None


def _get_period_start(text: str) -> str:
    if week := re.match(r"(\d{4})-?W(\d\d)(?:-?(\d))?", text):
        try:
            start = date.fromisocalendar(int(week[1]), int(week[2]), int(week[3] or 1))
        except ValueError:
            return ""
        return start.isoformat() + text[week.end() :]
    if "Q" in text:
        return f"{text[:4]}-{3 * int(text[-1]) - 2:02}-01"
    return text[:10] if "/" in text else f"{text}-01"
