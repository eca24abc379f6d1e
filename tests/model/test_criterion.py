"""The number of groups, their level and their existence."""

import math

import numpy as np
import pandas as pd
import pytest

import coterie
from coterie.model.criterion import compute_description_length
from tests.model.teams import assert_partition, generate_events, get_memberships, make_teams

TEAMS, DIVISIONS = make_teams(8, 15), make_teams(2, 60)


def test_the_description_length_counts_the_partitions_with_those_sizes():
    # Sizes 3 and 2 and two single nodes: 15 compositions of 7 into 3 classes, 210 assignments, 2 orders.
    assert compute_description_length(np.array([0, 0, 0, 1, 1, 2, 3])) == pytest.approx(
        math.log(15 * 210 / 2)
    )


@pytest.fixture(scope="module")
def nested_events():
    teams = generate_events([TEAMS] * 6, inside_rate=0.5, across_rate=0)
    return pd.concat([teams, generate_events([DIVISIONS] * 6, inside_rate=0.04, across_rate=0.006)])


@pytest.mark.parametrize(
    ("level", "teams", "divisions"),
    [
        ("auto", "cluster", "coarse_cluster"),
        ("fine", "cluster", "coarse_cluster"),
        ("coarse", "fine_cluster", "cluster"),
    ],
)
def test_level_picks_the_nested_groups_in_cluster(nested_events, level, teams, divisions):
    found = coterie.cluster(nested_events, level=level)
    assert_partition(found, range(3, 6), TEAMS, teams)
    assert_partition(found, range(3, 6), DIVISIONS, divisions)
    assert found.changes.empty


def test_level_fine_finds_faint_teams_inside_clear_divisions():
    teams = generate_events([TEAMS] * 8, inside_rate=0.5, across_rate=0)
    events = pd.concat([teams, generate_events([DIVISIONS] * 8, inside_rate=0.4, across_rate=0.005)])
    assert_partition(coterie.cluster(events), [7], DIVISIONS)
    found = coterie.cluster(events, level="fine")
    assert_partition(found, [7], TEAMS)
    assert_partition(found, [7], DIVISIONS, "coarse_cluster")


def test_a_level_that_the_log_lacks_is_not_invented():
    last = get_memberships(coterie.cluster(generate_events([make_teams(4, 20)] * 6), level="fine"), 5)
    assert last.cluster.nunique() == 4
    assert last[["coarse_cluster", "fine_cluster"]].isna().all(axis=None)


def test_teams_in_which_everybody_meets_everybody_are_found_by_their_event_counts():
    teams = make_teams(3, 12)
    assert_partition(
        coterie.cluster(generate_events([teams] * 4, inside_rate=60, across_rate=6)), range(4), teams
    )


def test_eight_people_who_meet_at_random_have_no_groups():
    logs = [generate_events([make_teams(1, 8)] * 8, inside_rate=0.15, seed=seed) for seed in range(8)]
    assert not any(coterie.cluster(events).windows.clusters.iloc[-1] for events in logs)
