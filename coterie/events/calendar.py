"""Calendar windows in a time zone. Every time is a count of microseconds since 1970 in UTC."""

import re
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
from numpy.typing import ArrayLike

from coterie.arrays import Ints
from coterie.errors import CoterieError

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
WEEK = 7 * DAY
YEAR = 365 * DAY + 6 * HOUR
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
EPOCH = datetime(1970, 1, 1)
MICROSECOND = timedelta(microseconds=1)

_UNITS = {"s": SECOND, "m": MINUTE, "h": HOUR, "d": DAY, "w": WEEK}
_MONTHS_PER_UNIT = {"mo": 1, "y": 12}
_LONGEST = 10 * YEAR
_MEAN_MONTH = 2_629_746 * SECOND  # of the Gregorian calendar


def parse_duration(text: str) -> int | None:
    """Microseconds in a duration such as 15m or 1w; None if it is not one."""
    match = re.fullmatch(r"([0-9]{1,12})([smhdw])", str(text))
    return int(match[1]) * _UNITS[match[2]] if match else None


def parse_months(text: str) -> int | None:
    """Calendar months in a period such as 3mo or 1y; None if it is not one."""
    match = re.fullmatch(r"([0-9]{1,4})(mo|y)", str(text))
    return int(match[1]) * _MONTHS_PER_UNIT[match[2]] if match else None


@dataclass(frozen=True)
class Calendar:
    """Numbers the windows. Each holds its start and not its end.

    Windows of whole months or days, and those over an hour that divide a day, follow the local clock, and
    so stretch or shrink when it changes. All others have a fixed length.
    """

    window: str = "1w"
    week_start: str = "monday"
    timezone: str = "UTC"

    def __post_init__(self) -> None:
        object.__setattr__(self, "week_start", self.week_start.lower())
        if self.week_start not in WEEKDAYS:
            raise CoterieError(f"`week_start` must be one of {', '.join(WEEKDAYS)}; got {self.week_start!r}")
        if not 0 < self.length <= _LONGEST:
            raise CoterieError(
                "`window` must be a whole number of s, m, h, d, w, mo or y, such as 15m, 1w or 3mo, "
                f"and at most ten years; got {self.window!r}"
            )
        try:
            ZoneInfo(self.timezone)
        except ZoneInfoNotFoundError, ValueError, OSError:
            raise CoterieError(
                f"`timezone` must be a name such as UTC or Europe/Berlin; got {self.timezone!r}"
            ) from None

    @cached_property
    def length(self) -> int:
        """The length of a window in which the clock does not change; for months, the mean."""
        return self._month_count * _MEAN_MONTH or parse_duration(self.window) or 0

    def index(self, times_us: ArrayLike) -> Ints:
        """The window index of each time; int64, with the shape of `times_us`."""
        times = np.asarray(times_us, np.int64)
        estimate = (times - self.origin) // self.length
        if not self._follows_clock or times.size == 0:
            return estimate
        margin = DAY // self.length + 2  # a zone's offset has moved by about a day at most
        low, high = estimate.min(), estimate.max()
        guesses = np.arange(low, high + 1) if high - low < 1000 else np.unique(estimate)
        near = np.unique(guesses[:, None] + np.arange(-margin, margin + 1))
        starts = np.maximum.accumulate([self.start(index) for index in near])
        return near[np.searchsorted(starts, times, side="right") - 1]

    def start(self, index: int) -> int:
        """The first instant of window `index`."""
        if self._month_count:
            month = np.datetime64(int(index) * self._month_count, "M")
            return self.from_clock(int(month.astype("datetime64[us]").astype(np.int64)))
        if self._follows_clock:
            return self.from_clock(self._clock_origin + int(index) * self.length)
        return self.origin + int(index) * self.length

    def end(self, index: int) -> int:
        """The first instant after window `index`."""
        return self.start(index + 1)

    def from_clock(self, clock_us: int) -> int:
        """The instant of a local time. One that is repeated or skipped takes the offset before the change."""
        representable = min(max(clock_us, -1900 * YEAR), 8000 * YEAR)
        offset = ZoneInfo(self.timezone).utcoffset(EPOCH + representable * MICROSECOND)
        return clock_us - (offset or timedelta()) // MICROSECOND

    def subtract_period(self, time: int, period: str) -> int:
        """The instant that precedes `time` by `period`, such as 52w or 12mo."""
        if (month_count := parse_months(period)) is None:
            return time - (parse_duration(period) or 0)
        import pandas as pd

        clock = pd.Timestamp(time, unit="us", tz=self.timezone).tz_localize(None)
        return self.from_clock((clock - pd.DateOffset(months=month_count) - EPOCH) // MICROSECOND)

    @cached_property
    def _month_count(self) -> int:
        return parse_months(self.window) or 0

    @property
    def _follows_clock(self) -> bool:
        fits_days = self.length % DAY == 0 or DAY % self.length == 0
        return bool(self._month_count) or (self.timezone != "UTC" and self.length > HOUR and fits_days)

    @property
    def _clock_origin(self) -> int:
        if self.length % WEEK:
            return 0
        return (WEEKDAYS.index(self.week_start) - EPOCH.weekday()) * DAY

    @cached_property
    def origin(self) -> int:
        """Where window 0 would start if the zone had always had the offset of New Year 2020."""
        return self._clock_origin + self.from_clock(50 * YEAR) - 50 * YEAR
