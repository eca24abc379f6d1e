import numpy as np
import pandas as pd
import pytest

from coterie import CoterieError, simulate
from coterie.simulation import log
from coterie.simulation.scenario import SHAPES, build_scenario

WEEK = pd.Timedelta(weeks=1)


def list_contacts(simulation):
    """One row per week and pair in contact, with whether it is inside a group and recurs next week."""
    events, truth = simulation
    start = truth["window_start"].min()
    groups = truth.set_index([(truth["window_start"] - start) // WEEK, "node"])["group"]
    low, high = np.sort(events[["source", "target"]].to_numpy()).T
    contacts = pd.DataFrame(
        {"week": (events["time"] - start) // WEEK, "low": low, "high": high}
    ).drop_duplicates()
    one, other = (
        groups.reindex(pd.MultiIndex.from_frame(contacts[["week", end]])) for end in ("low", "high")
    )
    persists = pd.MultiIndex.from_frame(contacts.assign(week=contacts["week"] + 1)).isin(
        pd.MultiIndex.from_frame(contacts)
    )
    return contacts.assign(inside=one.to_numpy() == other.to_numpy(), persists=persists)


def test_the_seed_determines_the_log():
    first, repeated, other = (simulate(windows=3, seed=seed).events for seed in (1, 1, 2))
    assert first.equals(repeated)
    assert not first.equals(other)


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_gives_ordered_past_events_among_its_nodes(shape):
    events, truth = simulate(shape, nodes=60, groups=min(SHAPES[shape].groups, 3), events=5_003, graphs=1)
    assert len(events) == 5_003
    assert events["time"].is_monotonic_increasing
    assert events["time"].max() < pd.Timestamp("2025-01-01", tz="UTC")
    assert (events["source"] != events["target"]).all()
    assert {*events["source"], *events["target"]} <= set(truth["node"])
    assert len(truth) == 60 * SHAPES[shape].windows


def test_the_default_has_uneven_activity_absences_a_split_and_a_merge():
    simulation = simulate()
    groups = simulation.truth.groupby("window_start")["group"].nunique()
    assert groups.tolist() == [6] * 8 + [7] * 6 + [6] * 12
    ends = list_contacts(simulation).melt("week", ["low", "high"])
    assert ends["value"].value_counts().quantile(0.9) > 2 * ends["value"].value_counts().quantile(0.1)
    assert 0.85 < ends.groupby("week")["value"].nunique().mean() / 300 < 0.92


def test_groups_can_differ_only_in_how_long_contacts_last():
    contacts = list_contacts(simulate("durations")).query("week < 25").groupby("inside")
    pairs_inside = 4 * 30 * 29 / 2
    pairs = np.array([120 * 119 / 2 - pairs_inside, pairs_inside])
    assert contacts.size().to_numpy() / pairs / 25 == pytest.approx([0.2, 0.2], abs=0.015)
    assert contacts["persists"].mean().tolist() == pytest.approx([0.2, 0.8], abs=0.015)


def test_contacts_follow_a_planted_change_at_once():
    simulation = simulate("change", windows=6, shuffle_at=(3,))
    groups = simulation.truth.pivot(index="window_start", columns="node", values="group").to_numpy()
    assert (groups[1:] != groups[:-1]).any(axis=1).tolist() == [False, False, True, False, False]
    assert list_contacts(simulation).groupby("week")["inside"].mean().min() > 0.65


def test_a_large_window_is_split_into_bounded_batches_that_cover_every_contact(monkeypatch):
    unbatched = list_contacts(simulate(windows=1))
    monkeypatch.setattr(log, "MAX_BATCH_EVENTS", 500)
    sizes = [len(table) for name, table in log.simulate_batches(build_scenario("lifelike", windows=1))]
    assert len(sizes) > 5
    assert max(sizes) <= 500
    assert len(list_contacts(simulate(windows=1))) == len(unbatched)


def test_graphs_differ():
    events, truth = simulate("many-graphs", graphs=2, numeric_ids=True)
    one, other = (rows["source"].tolist() for _, rows in events.groupby("graph"))
    assert one != other
    assert set(truth["graph"]) == {"g0", "g1"}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"shape": "round"}, "shape must be one of lifelike"),
        ({"nodes": 10}, "groups=6 requires nodes of at least 12"),
        ({"mixing": 2}, "mixing must be at most 1"),
        ({"ties": float("nan")}, "ties must be at least 0"),
        ({"contact": 0.8}, "at least 0.75"),
        ({"windows": 5_000}, "do not fit"),
    ],
)
def test_invalid_settings_are_rejected(settings, message):
    with pytest.raises(CoterieError, match=message):
        simulate(**settings)
