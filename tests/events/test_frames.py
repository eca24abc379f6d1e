import math
from collections import Counter, defaultdict
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

from coterie.errors import CoterieError
from coterie.events import frames
from coterie.events.aggregate import count_pairs
from coterie.events.calendar import Calendar
from coterie.events.columns import EventColumns
from coterie.events.frames import snapshots_from_frame
from tests.events.answers import list_contents, list_pairs

ALL = EventColumns(weight="weight", label="label", graph="graph")


def generate_log(seed, size=3000):
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "time": random.integers(-500, 500, size),
            "source": random.zipf(1.5, size) % 300,
            "target": (random.zipf(1.5, size) % 300).astype(str),
            "weight": random.random(size) * 10.0 ** random.integers(-3, 12, size),
            "label": pd.Categorical(random.choice(["call", "mail", "visit"], size)),
            "graph": random.choice(["north", "south"], size),
        }
    )


def build_contents(rows, columns=None, calendar=None, **bounds):
    frame = pd.DataFrame(rows, columns=["time", "source", "target", "weight"][: len(rows[0])])
    return snapshots_from_frame(frame, columns or EventColumns(), calendar or Calendar(), **bounds)[""]


@pytest.mark.parametrize("seconds", [1, 100])
def test_against_a_loop_over_the_rows(seconds):
    log = generate_log(seconds)
    expected = defaultdict(lambda: defaultdict(list))
    for time, source, target, weight, label, graph in log.itertuples(index=False):
        if str(source) != target:
            expected[graph, time // seconds][(*sorted([str(source), target]), label)].append(weight)
    graphs = snapshots_from_frame(log, ALL, Calendar(f"{seconds}s"))
    found = {slot: rows for slot, rows in list_contents(graphs).items() if rows}
    assert found.keys() == expected.keys()
    for slot, rows in expected.items():
        assert found[slot] == {
            key: (len(weights), pytest.approx(math.fsum(weights), rel=1e-15)) for key, weights in rows.items()
        }
    self_events = sum(snapshot.self_events for windows in graphs.values() for snapshot in windows)
    assert self_events == (log.source.astype(str) == log.target).sum()


def test_order_and_batches_change_no_bit(monkeypatch):
    log = generate_log(0)
    whole = list_contents(snapshots_from_frame(log, ALL, Calendar("5m")))
    monkeypatch.setattr(frames, "BATCH_ROWS", 171)
    assert (
        list_contents(snapshots_from_frame(log.sample(frac=1, random_state=0), ALL, Calendar("5m"))) == whole
    )


def test_windows_are_consecutive_and_a_boundary_belongs_to_the_later():
    found = build_contents(
        [(100, "a", "b"), (100.999, "b", "a"), (101, "a", "a"), (103, "a", "c")], calendar=Calendar("1s")
    )
    assert [(each.window, each.events, each.self_events) for each in found] == [
        (100, 2, 0),
        (101, 0, 1),
        (102, 0, 0),
        (103, 1, 0),
    ]


def test_since_is_inclusive_and_until_is_not():
    rows = [(second, "a", "b") for second in range(10)]
    assert [
        each.window
        for each in build_contents(rows, calendar=Calendar("1s"), since=3, until="1970-01-01T00:00:05")
    ] == [3, 4]


def test_ids_of_any_type_are_text():
    rows = [(0, 7, 8.0), (0, "7", 8.0), (0, "007", 8.0), (0, 10**20, 8.5), (0, "NA", 8.0)]
    assert list_pairs(build_contents(rows)[0]) == {
        ("7", "8"): 2,
        ("007", "8"): 1,
        (str(10**20), "8.5"): 1,
        ("8", "NA"): 1,
    }


def test_durations_weigh_their_seconds():
    (found,) = build_contents([(0, "a", "b", timedelta(minutes=1.5))], EventColumns(weight="weight"))
    assert list_pairs(found) == {("a", "b"): (1, 90.0)}


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ((0, None, "b", 1), "the source is missing"),
        ((0, 1, " ", 1), "the target is missing"),
        ((0, 1e17, "b", 1), "lost digits"),
        ((0, 1, "b" * 2000, 1), "longer than 1024 bytes"),
        ((0, 1, "b", -1), "the weight -1 is negative"),
        ((0, 1, "b", None), "the weight is missing"),
        ((0, 1, "b", math.inf), "above the limit"),
        ((0, 1, "b", "1,500"), "not a plain number"),
    ],
)
def test_a_faulty_row_is_named(row, cause):
    with pytest.raises(CoterieError, match=f"row 1: .*{cause}"):
        build_contents([(0, 1, "b", 1), row], EventColumns(weight="weight"))


@pytest.mark.parametrize("stray", ["1900-01-01", "1970-01-01", "2099-12-31", "9999-12-31", "0001-01-01"])
def test_a_stray_date_is_named_and_can_be_left_out(stray):
    rows = [("2024-01-01", "a", "b"), (stray, "a", "b"), ("2024-01-10", "a", "c")]
    with pytest.raises(CoterieError, match=r"row 1: .*`since` and `until`"):
        build_contents(rows)
    assert len(build_contents(rows, since="2024-01-01", until="2025-01-01")) == 2


def test_a_long_silence_passes_if_it_is_short_of_five_years_or_asked_for():
    rows = [("2010-01-04", "a", "b"), ("2024-01-01", "a", "b"), ("2024-01-01", "a", "c")]
    assert len(build_contents(rows, since="2010-01-01")) == 731
    assert len(build_contents([("2020-01-06", "a", "b"), *rows[1:]])) == 209


@pytest.mark.parametrize("times", [range(0, 300_000, 1000), [0, 86_400 * 30]])
def test_too_many_windows_are_refused(times):
    with pytest.raises(CoterieError, match="`window`"):
        build_contents([(time, "a", "b") for time in times], calendar=Calendar("1s"))


def test_too_many_labels_are_refused():
    with pytest.raises(CoterieError, match="more than 250 distinct"):
        snapshots_from_frame(generate_log(0), EventColumns(label="weight"), Calendar())


def test_a_missing_column_lists_the_others():
    with pytest.raises(CoterieError, match=r"no column 'when'.*'time', 'source'.*`time_column`"):
        snapshots_from_frame(generate_log(0), EventColumns(time="when"), Calendar())


def test_no_events_give_no_graphs():
    assert snapshots_from_frame(generate_log(0)[:0], ALL, Calendar()) == {}


@pytest.mark.parametrize("id_type", [int, float, str])
def test_a_log_with_few_repeats(id_type):
    ids = np.random.default_rng(0).integers(200_000, size=(2, 40_000))
    log = pd.DataFrame({"time": 0, "source": ids[0].astype(id_type), "target": ids[1].astype(id_type)})
    expected = Counter(tuple(sorted(map(str, pair))) for pair in ids.T.tolist() if pair[0] != pair[1])
    assert list_contents(snapshots_from_frame(log, EventColumns(), Calendar())) == {("", 0): expected}


def test_partials_carry_the_name_of_their_frame():
    frame = pd.DataFrame({"time": [0], "source": ["a"], "target": ["b"]})
    (partial,) = count_pairs(*frames.partials_from_frame(frame, name="calls"), Calendar())
    assert (partial.file, partial.example, partial.events) == ("calls", "calls, row 0", 1)
