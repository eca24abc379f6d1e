from collections import Counter
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest

from coterie.errors import CoterieError
from coterie.events.calendar import HOUR, SECOND, Calendar, parse_duration


def to_microseconds(text):
    return int(datetime.fromisoformat(text).timestamp()) * SECOND


@pytest.mark.parametrize(
    ("monday", "hours"), [("2023-10-23T00:00+02:00", 169), ("2023-03-20T00:00+01:00", 167)]
)
def test_a_week_stretches_with_the_clock(monday, hours):
    calendar = Calendar(timezone="Europe/Berlin")
    windows = calendar.index(to_microseconds(monday) + HOUR * np.arange(-300, 500))
    week = calendar.index([to_microseconds(monday)])[0]
    assert calendar.start(week) == to_microseconds(monday)
    assert Counter(windows)[week] == hours


@pytest.mark.parametrize("week_start", ["monday", "Thursday", "sunday"])
def test_weeks_start_at_local_midnight_of_the_chosen_day(week_start):
    calendar = Calendar(week_start=week_start, timezone="America/New_York")
    start = calendar.start(calendar.index([to_microseconds("2024-07-10T12:00Z")])[0])
    local = datetime.fromtimestamp(start / SECOND, ZoneInfo("America/New_York"))
    assert local.strftime("%A %H:%M") == f"{week_start.title()} 00:00"


@pytest.mark.parametrize("window", ["1s", "15m", "1h", "90m", "2h", "5h", "6h", "1d", "3d", "1w", "2w"])
@pytest.mark.parametrize(
    "zone", ["UTC", "Europe/Berlin", "America/Sao_Paulo", "Australia/Lord_Howe", "Pacific/Apia"]
)
def test_a_window_holds_its_start_and_not_its_end(window, zone):
    calendar = Calendar(window, timezone=zone)
    changes = [
        "2011-03-27",
        "2011-10-30",
        "2011-10-16",
        "2011-02-20",
        "2011-10-01",
        "2011-12-30",
        "1969-12-31",
    ]
    times = np.concatenate(
        [to_microseconds(f"{day}T00:00Z") + HOUR // 2 * np.arange(-48, 96) for day in changes]
    )
    times = np.concatenate([times, times - 1])
    for time, index in zip(times, calendar.index(times), strict=True):
        assert calendar.start(index) <= time < calendar.end(index)


def test_days_are_local_dates():
    zone = ZoneInfo("America/Sao_Paulo")  # where midnight itself was skipped and repeated
    times = to_microseconds("2017-01-01T00:00Z") + HOUR * np.arange(24 * 365)
    dates = [datetime.fromtimestamp(time / SECOND, zone).date() for time in times]
    days = Calendar("1d", timezone=zone.key).index(times)
    assert [datetime(1970, 1, 1).date() + timedelta(int(day)) for day in days] == dates


def test_hours_keep_their_length_and_start_on_the_local_hour():
    berlin = Calendar("1h", timezone="Europe/Berlin")
    assert (np.diff(berlin.index(to_microseconds("2023-10-28T20:00Z") + HOUR * np.arange(10))) == 1).all()
    india = Calendar("1h", timezone="Asia/Kolkata")
    assert india.start(india.index([to_microseconds("2024-01-01T10:10+05:30")])[0]) == to_microseconds(
        "2024-01-01T10:00+05:30"
    )


def test_absurd_times_still_have_a_window():
    calendar = Calendar(timezone="Europe/Berlin")
    times = np.array(["0001-01-01", "2024-01-01", "9999-12-31T23:59"], "datetime64[us]").view(np.int64)
    assert (np.diff(calendar.index(times)) > 0).all()


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"window": "0d"}, "`window`"),
        ({"window": "1.5h"}, "`window`"),
        ({"window": "9999w"}, "`window`"),
        ({"week_start": "mon"}, "`week_start`"),
        ({"timezone": "Europe/Berlim"}, "`timezone`"),
        ({"timezone": "Europe"}, "`timezone`"),
    ],
)
def test_bad_options_are_named(options, named):
    with pytest.raises(CoterieError, match=named):
        Calendar(**options)


def test_durations():
    assert [parse_duration(text) for text in ("0s", "2h", "soon")] == [0, 2 * HOUR, None]


@pytest.mark.parametrize(("window", "frequency"), [("1mo", "MS"), ("3mo", "QS"), ("1y", "YS")])
@pytest.mark.parametrize("zone", ["UTC", "Europe/Berlin", "Pacific/Auckland"])
def test_months_quarters_and_years_agree_with_pandas(window, frequency, zone):
    calendar = Calendar(window, timezone=zone)
    starts = pd.date_range("1950", "2040", freq=frequency, tz=zone, unit="us").asi8
    windows = calendar.index(starts)
    assert [calendar.start(index) for index in windows] == starts.tolist()
    assert calendar.index(starts[1:] - 1).tolist() == windows[:-1].tolist() == (windows[1:] - 1).tolist()
