"""Floors under the accuracy of the defaults, on simulated and real logs."""

import itertools

import numpy as np
import pandas as pd
import pytest

import coterie
from benchmarks.labelled_logs import LabelledLog
from benchmarks.real_logs import REAL_LOGS
from tests.model.logs import frame

FLOORS = dict(zip(REAL_LOGS, (0.95, 0.87, 0.92, 0.92, 0.6), strict=True))


def scores(events, truth, **options):
    return coterie.evaluate(coterie.cluster(events, **options).memberships, truth)


@pytest.mark.integration  # a minute, most of it for the bounds on email-Eu
def test_real_logs(data):
    found = {}
    for name, log in REAL_LOGS.items():
        found[name] = scores(*log.read(data), history="all", **log.options).adjusted_rand.iloc[-1]
    assert {name: score for name, score in found.items() if score < FLOORS[name]} == {}
    assert np.mean(list(found.values())) >= 0.88


@pytest.mark.parametrize(
    ("name", "seed", "floor"),
    [
        ("english-football", None, 0.98),
        ("ncaa-football", None, 0.98),
        ("workplace-2015", None, 0.85),
        ("workplace-2015", 5, 0.75),
    ],
)
def test_real_logs_over_all_windows(data, name, seed, floor):
    log = LabelledLog.read(data / "logs" / name)
    log = log if seed is None else log.reorganize(seed)
    memberships, _ = log.cluster()
    index, delay, _ = log.score(log.to_labels(memberships))
    assert index >= floor
    assert log.has_fixed_groups or delay <= 1


def test_reality_mining_with_two_groups_or_a_few_labelled_pairs(data):
    log = REAL_LOGS["Reality Mining, autumn"]
    events, truth = log.read(data)
    options = {"history": "all", **log.options}
    assert scores(events, truth, clusters=2, **options).pair_accuracy.iloc[-1] >= 0.97
    labelled = [log.label_pairs(truth, 0.025, seed) for seed in range(4)]
    assert (
        np.mean([scores(events, truth, labels=each, **options).pair_accuracy.iloc[-1] for each in labelled])
        >= 0.95
    )


@pytest.mark.parametrize("name", ["High school 2012", "Workplace 2015"])
def test_a_handful_of_known_nodes_does_no_harm(data, name):
    log = REAL_LOGS[name]
    events, truth = log.read(data)
    draws = [truth.sample(6, random_state=seed).set_index("node").group for seed in range(4)]
    without, *others = (
        scores(events, truth, labels=each, **log.options).adjusted_rand.iloc[-1] for each in [None, *draws]
    )
    assert min(others) >= without - 0.02


@pytest.mark.parametrize(
    ("shape", "settings", "floor"),
    [
        ("steady", {"windows": 10}, 0.97),
        ("durations", {"windows": 8}, 0.95),
        ("tiny-groups", {"nodes": 300, "groups": 60, "windows": 10}, 0.9),
    ],
)
def test_simulated_logs(shape, settings, floor):
    assert scores(*coterie.simulate(shape, seed=3, **settings)).adjusted_rand.iloc[-1] >= floor


def test_only_the_markov_model_sees_how_long_contacts_last():
    events, _ = coterie.simulate("durations", windows=3, seed=3)
    assert coterie.cluster(events).windows.structure.iloc[-1]
    assert not coterie.cluster(events, model="independent").windows.structure.any()


@pytest.mark.parametrize("column", ["label_column", "weight_column"])
def test_groups_that_differ_only_in_the_kind_or_length_of_contact(column):
    events, _ = coterie.simulate("structureless", nodes=60, windows=3, numeric_ids=True, unevenness=0)
    inside = events.source % 3 == events.target % 3
    events = events.drop_duplicates(["source", "target"]).assign(length=inside * 99 + 1)
    truth = pd.DataFrame({"node": np.arange(60).astype(str), "group": np.arange(60) % 3})
    assert scores(events, truth, **{column: "length"}).adjusted_rand.iloc[-1] >= 0.95


def test_the_default_history_follows_a_change_of_all_groups_within_two_windows():
    found = scores(
        *coterie.simulate("change", nodes=150, groups=4, windows=25, shuffle_at=(15,))
    ).adjusted_rand
    assert found[14] >= 0.95
    assert found[17:].min() >= 0.9


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"ties": 3},
        {"unevenness": 1.5},
        {"nodes": 100, "ties": 64, "contact": 0.55, "persistence_across": 0.65, "unevenness": 0},
        {"nodes": 20, "ties": 6},
        {"nodes": 40, "ties": 39, "absence": 0.4},
    ],
)
def test_a_log_without_groups_is_reported_as_such(settings):
    found = coterie.cluster(coterie.simulate("structureless", windows=6, **settings).events)
    assert not found.windows.structure.any()
    assert not found.windows.clusters.any()
    assert found.memberships.cluster.isna().all()


def test_faint_groups_of_people_with_a_few_lasting_ties_are_found():
    random = np.random.default_rng(0)
    group = np.arange(200) // 20
    ties = np.triu(random.random((200, 200)) < np.where(group[:, None] == group, 0.21, 0.012), 1)
    week, source, target = np.nonzero(
        random.random((12, 200, 200)) < ties * random.lognormal(-2, 1.2, ties.shape)
    )
    events = pd.DataFrame({"time": week * 7 * 86400, "source": source, "target": target})
    truth = pd.DataFrame({"node": np.arange(200), "group": group})
    assert scores(events, truth).adjusted_rand.iloc[-3:].min() >= 0.5


@pytest.mark.parametrize("groups", [0, 3])
def test_the_two_sides_of_a_market_are_not_its_groups(groups):
    random = np.random.default_rng(0)
    group = np.arange(120) % max(groups, 1)
    chance = np.where(group[:60, None] == group[60:], 0.7, 0.3)
    week, buyer, seller = np.nonzero(random.random((4, 60, 60)) < chance)
    events = pd.DataFrame({"time": week * 7 * 86400, "source": buyer, "target": 60 + seller})
    found = coterie.cluster(events)
    assert found.windows.clusters.iloc[-1] == groups
    if groups:
        truth = pd.DataFrame({"node": np.arange(120), "group": group})
        assert coterie.evaluate(found.memberships, truth).adjusted_rand.iloc[-1] >= 0.95


def test_nested_groups_are_published_at_both_levels():
    random = np.random.default_rng(0)
    nodes = np.arange(160)
    pairs = list(itertools.combinations(nodes, 2))
    chance = np.array(
        [0.35 if a // 20 == b // 20 else 0.05 if a // 80 == b // 80 else 0.004 for a, b in pairs]
    )
    weeks = [
        dict.fromkeys(itertools.compress(pairs, random.random(len(pairs)) < chance), "") for _ in range(4)
    ]
    members = coterie.cluster(frame(weeks)).memberships.tail(len(nodes))
    number = members.node.astype(int)
    for level, size in (("cluster", 20), ("coarse_cluster", 80)):
        assert (
            members[level].nunique() == members.groupby([level, number // size]).ngroups == len(nodes) // size
        )
    assert members.fine_cluster.isna().all()
