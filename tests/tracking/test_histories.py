"""From planted events to ids and changes, through the whole model."""

from itertools import combinations

import pandas as pd

import coterie


def cluster_weeks(*weeks):
    """Each week is a list of teams, each of which is a clique."""
    rows = [
        (pd.Timestamp("2024-01-01", tz="UTC") + pd.Timedelta(weeks=week), f"n{source:02}", f"n{target:02}")
        for week, teams in enumerate(weeks)
        for team in teams
        for source, target in combinations(team, 2)
    ]
    return coterie.cluster(pd.DataFrame(rows, columns=["time", "source", "target"]))


A, B, C, D = range(12), range(12, 22), range(22, 30), range(30, 36)


def test_a_steady_log_keeps_its_ids_and_has_no_changes():
    result = cluster_weeks(*[[A, B, C]] * 5)
    assert result.changes.empty
    assert result.memberships["cluster"].tolist() == ([0] * 12 + [1] * 10 + [2] * 8) * 5


def test_a_birth_a_merge_and_a_split_are_each_reported_once_and_inactivity_is_not():
    phases = [[A, B, C], [A, B, C, D], [A, [*B, *C], D], [A, B, C, D], [A, B, C]]
    changes = cluster_weeks(*(teams for teams in phases for _ in range(4))).changes
    group_changes = changes.query("change != 'move'").fillna({"from_cluster": -1, "to_cluster": -1})
    assert group_changes[["change", "from_cluster", "to_cluster", "size"]].to_numpy().tolist() == [
        ["birth", -1, 3, 6],
        ["merge", 2, 1, 8],
        ["split", 1, 4, 8],
    ]
    assert changes["node"].dropna().tolist() == [f"n{node}" for node in C] * 2
