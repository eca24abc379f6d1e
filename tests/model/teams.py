"""Logs of teams whose pairs meet at Poisson rates, and checks of what was found in them."""

import numpy as np
import pandas as pd

from tests.model.logs import MONDAY, WEEK


def make_teams(team_count, team_size):
    return {f"n{index:03}": index // team_size for index in range(team_count * team_size)}


def generate_events(weeks, *, seed=0, inside_rate=0.5, across_rate=0.015):
    """Sample a log from one mapping of node to team for each week. A node that is missing is absent."""
    random, frames = np.random.default_rng(seed), []
    for week, teams in enumerate(weeks):
        nodes, team = np.array(list(teams), str), np.array(list(teams.values()))
        low, high = np.triu_indices(len(nodes), 1)
        counts = random.poisson(np.where(team[low] == team[high], inside_rate, across_rate))
        if counts.any():
            ends = {"source": nodes[low.repeat(counts)], "target": nodes[high.repeat(counts)]}
            frames.append(pd.DataFrame({"time": MONDAY + week * WEEK, **ends}))
    return pd.concat(frames, ignore_index=True)


def get_memberships(found, week):
    rows = found.memberships
    return rows[rows.window_start == MONDAY + week * WEEK].set_index("node")


def assert_partition(found, weeks, expected, column="cluster"):
    for week in weeks:
        ids = get_memberships(found, week)[column].reindex(list(expected))
        assert ids.notna().all(), f"week {week}"
        cells = set(zip(ids, expected.values(), strict=True))
        assert len(cells) == ids.nunique() == len(set(expected.values())), f"week {week}"


def to_weeks(times):
    return ((times - MONDAY) // WEEK).tolist()
