"""Meetings, mail to many and bots: what they count for, and that they leave the groups as they are."""

from collections import Counter
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import coterie
from coterie.events.calendar import Calendar
from coterie.events.columns import EventColumns
from coterie.events.frames import snapshots_from_frame
from coterie.model.attendance import MAX_PARTNERS
from coterie.model.contacts import label_contacts

WEEK = 604_800
NODE_COUNT, GROUP_COUNT, WINDOW_COUNT = 120, 6, 8
NODES = np.arange(NODE_COUNT)
TRUTH = pd.DataFrame({"node": NODES, "group": NODES % GROUP_COUNT})


def list_contacts(meetings, window=0):
    rows = [(window * WEEK, person, item) for item, people in enumerate(meetings) for person in people]
    frame = pd.DataFrame(rows, columns=["time", "source", "item"])
    [snapshot] = snapshots_from_frame(frame, EventColumns(item="item", time_unit="s"), Calendar())[""]
    contacts = label_contacts(snapshot)
    nodes = np.array(contacts.nodes.to_pylist(), int)
    pairs = np.sort([nodes[contacts.source], nodes[contacts.target]], axis=0).T.tolist()
    return dict(zip(map(tuple, pairs), contacts.event_count.tolist(), strict=True))


def generate_events(purity=0.8, mean_size=3, seed=0):
    """One row for each event, with a list of `people`, of which most are from one group."""
    generator, rows = np.random.default_rng(seed), []
    for window in range(WINDOW_COUNT):
        for _ in range(3 * NODE_COUNT // mean_size):
            chances = (
                (generator.integers(GROUP_COUNT) == NODES % GROUP_COUNT) * purity * GROUP_COUNT + 1 - purity
            )
            people = generator.choice(
                NODES, 2 + generator.poisson(mean_size - 2), False, chances / chances.sum()
            )
            rows.append((window * WEEK, people.tolist()))
    return rows


def cluster_meetings(rows):
    return coterie.cluster(pd.DataFrame(rows, columns=["time", "source"]).reset_index(), item_column="index")


def build_mails(rows):
    return pd.DataFrame(
        [(time, people[0], people[1:]) for time, people in rows], columns=["time", "source", "target"]
    )


def assert_true_and_steady(result):
    """A node that the first two windows misplace can pass for one that moves, in logs of pairs too."""
    assert coterie.evaluate(result.memberships, TRUTH)["adjusted_rand"].iloc[-1] == 1
    assert (result.changes["window_start"] < pd.Timestamp(2 * WEEK, unit="s", tz="UTC")).all()
    assert len(result.changes) <= 0.05 * NODE_COUNT


def test_small_items_give_every_pair_its_share():
    generator, expected = np.random.default_rng(0), Counter()
    meetings = [generator.choice(40, size, replace=False) for size in generator.integers(1, 20, 30)]
    for people in meetings:
        expected.update(dict.fromkeys(combinations(sorted(people.tolist()), 2), 2 / len(people)))
    assert list_contacts(meetings) == pytest.approx(expected, rel=1e-6)


def test_the_sample_of_a_large_item_is_unbiased():
    totals, draw_count = Counter(), 60
    for window in range(draw_count):
        totals.update(list_contacts([range(40), *([person] for person in range(40, 400))], window))
    assert set(totals) == set(combinations(range(40), 2))
    shares = np.array(list(totals.values())) / draw_count / (2 / 40 * (400 - 40) / 398)
    assert shares.mean() == pytest.approx(1)
    assert shares.std() < 0.2


def test_a_meeting_of_3000_costs_pairs_in_proportion():
    assert len(list_contacts([range(3000), range(3000, 6000)])) <= 6000 * MAX_PARTNERS / 2
    assert list_contacts([range(3000), (1, 2)]) == {(1, 2): 1}


@pytest.mark.parametrize("mean_size", [3, 10])
def test_meetings_show_their_groups_and_no_change(mean_size):
    result = cluster_meetings(generate_events(mean_size=mean_size))
    assert_true_and_steady(result)


@pytest.mark.parametrize("mean_size", [3, 10, 40])
def test_random_meetings_show_no_groups(mean_size):
    assert not cluster_meetings(generate_events(purity=0, mean_size=mean_size)).windows["structure"].any()


@pytest.mark.parametrize("attendance", [1, 0.8, 0.5])
def test_all_hands_meetings_change_nothing(attendance):
    generator = np.random.default_rng(0)
    # The first and the last window have nothing else.
    added = [
        (window * WEEK, NODES[generator.random(NODE_COUNT) < attendance])
        for window in [*range(-1, WINDOW_COUNT + 1), *range(WINDOW_COUNT)]
    ]
    result = cluster_meetings(generate_events() + added)
    assert_true_and_steady(result)
    assert result.windows["active_nodes"].iloc[[0, -1]].tolist() == [
        len(added[0][1]),
        len(added[WINDOW_COUNT + 1][1]),
    ]


@pytest.mark.parametrize("has_row_per_recipient", [False, True])
def test_all_staff_mail_changes_nothing(has_row_per_recipient):
    added = [
        (window * WEEK, np.roll(NODES, -sender).tolist())
        for window in range(WINDOW_COUNT)
        for sender in NODES[window::7]
    ]
    mails, broadcasts = build_mails(generate_events()), build_mails(added)
    result = coterie.cluster(
        pd.concat([mails, broadcasts.explode("target") if has_row_per_recipient else broadcasts])
    )
    assert_true_and_steady(result)


def test_bots_join_no_groups_and_are_marked():
    """One writes to everybody, and one to two whole groups."""
    reach = {"alerts": NODES, "builds": NODES[NODES % GROUP_COUNT < 2]}
    added = [
        (window * WEEK, [bot, node])
        for window in range(WINDOW_COUNT)
        for bot, nodes in reach.items()
        for node in nodes
    ] * 5
    mails = build_mails(generate_events())
    result = coterie.cluster(events := pd.concat([mails, build_mails(added)]))
    assert_true_and_steady(result)
    assert set(result.memberships.query("broadcaster")["node"]) == set(reach)
    pd.testing.assert_frame_equal(
        coterie.cluster(events, exclude=reach).memberships, coterie.cluster(mails).memberships
    )


def test_the_centre_of_a_star_is_no_broadcaster():
    rows = [
        (window * WEEK, [f"teacher {node % 3}", node]) for window in range(WINDOW_COUNT) for node in NODES
    ]
    result = coterie.cluster(build_mails(rows))
    assert not result.memberships["broadcaster"].any()
    assert result.clusters["size"].tail(3).tolist() == [41] * 3
