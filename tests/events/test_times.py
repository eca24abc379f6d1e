from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pytest

from coterie.errors import CoterieError
from coterie.events.calendar import Calendar
from coterie.events.columns import EventColumns
from coterie.events.numeric_times import inspect_times
from coterie.events.times import join_time_columns, parse_instant, parse_times
from coterie.events.values import ParseErrors

BERLIN = Calendar(timezone="Europe/Berlin")
FORMS = {
    "2024-01-31T09:30:00Z": "2024-01-31T09:30",
    "2024-01-31t09:30:00z": "2024-01-31T09:30",
    "2024-01-31 09:30:00 UTC": "2024-01-31T09:30",
    "2024-01-31T09:30:00+05:30": "2024-01-31T04:00",
    "2024-01-31 09:30:00-0200": "2024-01-31T11:30",
    "2024-01-31 09:30:00+02": "2024-01-31T07:30",
    "2024-01-31 09:30:00 +0200": "2024-01-31T07:30",
    "2024-01-31 09:30": "2024-01-31T08:30",
    " 2024-07-31T09:30:00.25 ": "2024-07-31T07:30:00.25",
    "2024-01-31T09:30:00,5": "2024-01-31T08:30:00.5",
    "2024-01-31T09:30:00.123456789Z": "2024-01-31T09:30:00.123456",
    "20240131T093000Z": "2024-01-31T09:30",
    "2024-01-31": "2024-01-30T23:00",
    "2024/01/31": "2024-01-30T23:00",
    "2024-W05": "2024-01-28T23:00",
    "2020W53": "2020-12-27T23:00",
    "2024-W05-3T09:30Z": "2024-01-31T09:30",
    "2024-02": "2024-01-31T23:00",
    "2024Q3": "2024-06-30T22:00",
    "2024-01-29/2024-02-04": "2024-01-28T23:00",
    "Wed, 31 Jan 2024 01:30:00 -0800 (PST)": "2024-01-31T09:30",
    "31 Jan 2024 04:30 EST": "2024-01-31T09:30",
    "Wed,  3 Jan 24 09:30:00 -0000": "2024-01-03T09:30",
    "Wed, 31 Jan 2024 09:30:00 GMT": "2024-01-31T09:30",
    "Wed, 31 Jan 2024 09:30:00": "2024-01-31T08:30",
    "2023-10-29 02:30": "2023-10-29T00:30",  # repeated: the first
    "2023-03-26 02:30": "2023-03-26T01:30",  # skipped: as if the clock had not changed yet
    "1706693400": "2024-01-31T09:30",
    "1706693400.5": "2024-01-31T09:30:00.5",
    "-1": "1969-12-31T23:59:59",
}


def parse(values, calendar=BERLIN, **columns):
    errors = ParseErrors()
    times = parse_times(pa.array(values), EventColumns(**columns), calendar, errors)
    bad = errors.get_mask(len(times))
    return [
        errors.get_reason(row) if bad[row] else time for row, time in enumerate(times.view("datetime64[us]"))
    ]


@pytest.mark.parametrize("text", FORMS)
def test_a_form_by_itself(text):
    assert parse([text]) == [np.datetime64(FORMS[text])]


def test_a_time_does_not_depend_on_its_neighbours():
    assert parse([*FORMS, "junk"])[:-1] == [np.datetime64(time) for time in FORMS.values()]


@pytest.mark.parametrize(("unit", "scale"), [("s", 1), ("ms", 10**3), ("us", 10**6), ("ns", 10**9)])
def test_units(unit, scale):
    number = 1706693400 * scale
    for values in ([number], [str(number)], [str(number), ""]):
        assert parse(values, time_unit=unit)[0] == np.datetime64("2024-01-31T09:30")


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ("01/02/2024", "`time_format`"),
        ("31.01.2024", "`time_format`"),
        ("2024-02-30", "`time_format`"),
        ("2023-W53", "`time_format`"),
        ("Fri, 30 Feb 2024 09:30:00 +0000", "`time_format`"),
        ("Wed, 31 Jan 2024 09:30:00 IST", "`time_format`"),
        ("09:30:00", "`time_column` twice"),
        ("now", "`time_format`"),
        ("nan", "`time_format`"),
        ("1706693400000", "`time_unit`"),
        (1706693400000, "`time_unit`"),
        (-(2**63), "`time_unit`"),
        ("", "missing"),
        (None, "missing"),
        (float("nan"), "missing"),
    ],
)
def test_what_is_no_time_gets_its_cause(value, cause):
    assert cause in parse([value])[0]


def test_a_format_settles_day_and_month():
    assert parse(["01/02/2024"], time_format="%d/%m/%Y") == [np.datetime64("2024-01-31T23:00")]
    assert parse(["01/02/2024 +0000"], time_format="%m/%d/%Y %z") == [np.datetime64("2024-01-02")]
    assert parse([20240131], Calendar(), time_format="%Y%m%d") == [np.datetime64("2024-01-31")]
    assert "does not match" in parse(["30/02/2024"], time_format="%d/%m/%Y")[0]


def test_typed_times():
    assert parse([datetime(2024, 1, 31, 9, 30)]) == [np.datetime64("2024-01-31T08:30")]
    assert parse([datetime(2024, 1, 31, 9, 30, tzinfo=UTC), None])[0] == np.datetime64("2024-01-31T09:30")
    assert parse([date(2024, 1, 31), None]) == [np.datetime64("2024-01-30T23:00"), "the time is missing"]


def test_local_times_agree_with_zoneinfo():
    clock = np.datetime64("2023-01-01") + np.arange(0, 365 * 24 * 60, 47).astype("timedelta64[m]")
    for zone in ("Europe/Berlin", "America/Santiago", "Australia/Lord_Howe"):
        expected = [each.replace(tzinfo=ZoneInfo(zone)).timestamp() * 10**6 for each in clock.tolist()]
        assert np.array(parse(clock.tolist(), Calendar(timezone=zone))).view(np.int64).tolist() == expected


@pytest.mark.parametrize(
    ("values", "advice"),
    [
        ([2015, 2016, 2016, 2020], "`time_format` %Y and"),
        (["202401", "202402"], "`time_format` %Y%m and"),
        (["45322.5", "45330"], "like 2024-01-31"),
        ([1, 2, 3, 4, 5, 6] * 8, "`time_unit` window"),
        ([0.0, 10.0, 20.0] * 8, "`time_unit` window"),
        ([7] * 8, "`time_unit` window"),
        ([*range(19723, 19800)] * 8, "`time_unit` window, or m, h, d"),
    ],
)
def test_numbers_that_may_not_be_seconds_are_refused(values, advice):
    with pytest.raises(CoterieError, match=f"log, line 2: .*{advice}"):
        inspect_times([pa.array(values)], EventColumns(), Calendar(), "log, line 2")
    seconds = EventColumns(time_unit="s")
    assert inspect_times([pa.array(values)], seconds, Calendar(), "log") == seconds
    later_times = pa.array(range(10**6, 10**6 + len(values)))
    assert inspect_times([pa.array(values), later_times], EventColumns(), Calendar(), "log") == EventColumns()


@pytest.mark.parametrize("values", [[0] * 9, [*range(9)], [*range(0, 80_000, 20)] * 8])
def test_seconds_from_the_start_of_a_study_are_not_steps(values):
    assert inspect_times([pa.array(values)], EventColumns(), Calendar(), "log") == EventColumns()


@pytest.mark.parametrize(
    "values",
    [
        [20240131],
        [20240131.0],
        ["20240131"],
        [202401310000],
        [20240131000000],
        ["2024-01-31"] * 9 + ["20240131"],
    ],
)
def test_compact_dates(values):
    columns = inspect_times([pa.array(values)], EventColumns(), BERLIN, "log")
    assert set(parse(values, has_compact_dates=columns.has_compact_dates)) == {
        np.datetime64("2024-01-30T23:00")
    }
    assert "not a valid date" in parse([20240231], has_compact_dates=True)[0]


@pytest.mark.parametrize(
    ("unit", "expected"), [("m", "00:03"), ("h", "03:00"), ("d", "1970-01-04"), ("w", "1970-01-22")]
)
def test_long_units(unit, expected):
    assert parse([3], time_unit=unit) == [
        np.datetime64(expected if "-" in expected else f"1970-01-01T{expected}")
    ]


@pytest.mark.parametrize("calendar", [BERLIN, Calendar("1mo", timezone="America/Lima"), Calendar("5h")])
def test_window_numbers(calendar):
    times = np.array(parse(["0", "1", "30", "30.0"], calendar, time_unit="window"))
    assert calendar.index(times.view(np.int64)).tolist() == [0, 1, 30, 30]
    assert "not the number of a window" in parse([1.5], calendar, time_unit="window")[0]


@pytest.mark.parametrize(
    "day",
    ["2024-01-31", "2024/01/31", 20240131, "2024-01-31 00:00:00", date(2024, 1, 31), datetime(2024, 1, 31)],
)
@pytest.mark.parametrize("clock", ["09:30", "9:30:00", time(9, 30), timedelta(hours=9.5)])
def test_a_date_and_a_time_of_day_are_joined(day, clock):
    joined = join_time_columns([pa.array([day, day]), pa.array([clock, None])])
    assert parse(joined.to_pylist()) == [np.datetime64("2024-01-31T08:30"), "the time is missing"]


def test_instants():
    for value in ("2024-01-31", date(2024, 1, 31), 1706655600, datetime(2024, 1, 30, 23, tzinfo=UTC)):
        assert parse_instant(value, BERLIN) == 1706655600 * 10**6
    for value in ("2024-01-31", "31/01/2024"):
        assert parse_instant(value, BERLIN, EventColumns(time_format="%d/%m/%Y")) == 1706655600 * 10**6
    for value in ("2024", "20240131", "yesterday"):
        with pytest.raises(CoterieError, match="2024-01-31"):
            parse_instant(value, BERLIN)


def test_the_inspection_ends_at_words_unless_they_may_be_rejected():
    batches = [pa.array(["ann"] * 3), pa.array(["20240131"])]
    inspect_times(unread := iter(batches), EventColumns(), BERLIN, "log", max_rejected=2)
    assert list(unread) == batches[1:]
    assert inspect_times(batches, EventColumns(), BERLIN, "log", max_rejected=3).has_compact_dates
