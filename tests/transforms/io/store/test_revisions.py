"""Late events, stray dates and a wrong clock change no more of the tables than they must."""

import pandas as pd
import pytest

import coterie
from coterie import CoterieError
from tests.pipeline.runs import (
    MONDAY,
    WEEK,
    assert_event_counts,
    assert_tables_are_of,
    digest_published,
    read_tables,
    run_command,
    select_weeks,
    simulate_log,
    write_csv,
)
from tests.transforms.io.store.steps import run_batch
from transforms.io.store.run import Run

EVENTS = simulate_log()


def read_ids(output):
    return read_tables(output)["memberships"].set_index(["window_start", "node"])["cluster"]


@pytest.mark.parametrize("week", [0, -1])
def test_late_events_keep_the_published_ids_and_later_groups_get_unused_ones(logs, out, week):
    events, truth = coterie.simulate("steady", nodes=60, groups=3, windows=6, mixing=0.01)
    groups = truth.drop_duplicates("node").set_index("node")["group"]
    run_batch(write_csv(logs / "a.csv", select_weeks(events, 0, 4)), out)
    before = read_ids(out)
    # The group with the last id becomes the largest, which one run would number first.
    members = groups.index[groups == groups[before.idxmax()[1]]]
    guests = [(MONDAY + week * WEEK, f"guest{g}", node) for g in range(9) for node in members[g::3]]
    late = pd.DataFrame(guests, columns=events.columns)
    if week < 0:
        late = pd.concat([late, select_weeks(events, 0).assign(time=lambda rows: rows["time"] - WEEK)])
    write_csv(logs / "late.csv", late)
    run_command(logs, out)
    delivered = pd.concat([late, select_weeks(events, 0, 4)])
    fresh = coterie.cluster(delivered).memberships.set_index(["window_start", "node"])["cluster"]
    last_week = before.index[before.index.get_level_values(0) == MONDAY + 3 * WEEK]
    assert not fresh[last_week].equals(before[last_week])
    assert read_ids(out)[last_week].tolist() == before[last_week].tolist()

    newcomers = select_weeks(events, 4, 6).assign(
        source=lambda r: "x" + r["source"], target=lambda r: "x" + r["target"]
    )
    rest = pd.concat([select_weeks(events, 4, 6), newcomers])
    run_batch(write_csv(logs / "b.csv", rest), out)
    assert_tables_are_of(out, pd.concat([delivered, rest]), any_ids=True)


def test_revisions_in_any_order_keep_the_ids_of_groups_that_were_born_at_different_times(logs, out):
    def build_teams(names, weeks):
        pairs = [(f"{name}{a}", f"{name}{b}") for name in names for a in range(8) for b in range(a)]
        rows = [(MONDAY + week * WEEK, *pair) for week in weeks for pair in pairs]
        return pd.DataFrame(rows, columns=EVENTS.columns)

    deliveries = [
        pd.concat([build_teams("abc", range(6)), build_teams("d", range(4, 6))]),
        build_teams("e", range(1, 6)),  # born before d, which has the lower id
        pd.DataFrame([(MONDAY + 2.5 * WEEK, "a1", "a2")], columns=EVENTS.columns),
        build_teams("abcdef", [6, 7, 8]),
    ]
    for number, events in enumerate(deliveries):
        run_batch(write_csv(logs / f"{number}.csv", events), out)
    ids = read_ids(out).dropna().reset_index()
    teams = ids.groupby(ids["node"].str[0])["cluster"].agg(set).to_dict()
    assert teams == {name: {number} for number, name in enumerate("abcdef")}
    assert_tables_are_of(out, pd.concat(deliveries), any_ids=True)


@pytest.mark.parametrize("year", [1970, 2023, 2025, 2072])
def test_a_mistyped_year_is_named_and_set_aside_until_it_is_corrected(logs, out, year):
    events = select_weeks(EVENTS, 0, 3)
    mistyped = events.copy()
    mistyped.loc[100, "time"] = events.loc[100, "time"].replace(year=year)
    [note] = run_batch(write_csv(logs / "a.csv", mistyped), out).notes
    assert "a.csv, line 102: " in note
    write_csv(logs / "b.csv", select_weeks(EVENTS, 3, 5))
    run_batch(logs, out)
    assert_tables_are_of(out, EVENTS.drop(100))
    write_csv(logs / "a.csv", events)
    assert run_batch(logs, out).notes == []
    assert_event_counts(out, EVENTS)


def test_the_first_events_after_a_long_silence_count_once_more_follow(logs, out):
    resumed = select_weeks(EVENTS, 0).assign(time=lambda rows: rows["time"] + 20 * WEEK)
    run_batch(write_csv(logs / "a.csv", pd.concat([EVENTS, resumed[:2]])), out)
    assert_event_counts(out, EVENTS)
    run_batch(write_csv(logs / "b.csv", resumed[2:]), out)
    assert_event_counts(out, pd.concat([EVENTS, resumed]))


@pytest.mark.parametrize("weeks_off", [-10, 14])
def test_the_advised_option_counts_a_stray_event_for_good(logs, out, weeks_off):
    events = pd.concat([EVENTS, EVENTS[:1].assign(time=MONDAY + weeks_off * WEEK)])
    [note] = run_batch(write_csv(logs / "a.csv", events), out).notes
    name, bound = note.partition("give ")[2].split()[:2]
    run_command(logs, out, f"--{name.strip('`')}={bound}")
    assert run_batch(logs, out).notes == []
    assert_event_counts(out, events)


def test_the_bound_advised_for_many_outlying_events_leaves_out_only_them():
    outliers = EVENTS[:500].assign(time=pd.Timestamp("2072-01-10", tz="UTC"))
    with pytest.raises(CoterieError, match="`until` 2072-01-04T00:00:00Z leaves it out"):
        coterie.cluster(pd.concat([EVENTS, outliers]))


def test_published_windows_stay_when_the_clock_is_set_back(logs, out, monkeypatch):
    run_batch(write_csv(logs / "a.csv", select_weeks(EVENTS, 0, 4)[1:]), out)
    before = digest_published(out)
    monkeypatch.setattr(Run, "read_clock", lambda _: 0)
    run_batch(logs, out)
    assert digest_published(out) == before
    write_csv(logs / "b.csv", pd.concat([EVENTS[:1], select_weeks(EVENTS, 4)]))
    assert run_batch(logs, out).held_events == len(select_weeks(EVENTS, 4))
    assert_event_counts(out, select_weeks(EVENTS, 0, 4))
