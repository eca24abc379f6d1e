"""With the default history, real changes are reported within two windows, and nothing else is."""

import itertools

import numpy as np
import pandas as pd
import pytest

import coterie
from coterie.changepoints import groups, nodes
from coterie.closing import options
from tests.model.logs import MONDAY, WEEK
from tests.model.teams import assert_partition, generate_events, get_memberships, make_teams, to_weeks

TEAMS = make_teams(4, 20)
NODES = list(TEAMS)
ONSET, WEEK_COUNT = 7, 12


def reorganize(new_teams, seed, **keywords):
    events = generate_events([TEAMS] * ONSET + [new_teams] * (WEEK_COUNT - ONSET), seed=seed)
    found = coterie.cluster(events, **keywords)
    assert_partition(found, range(2, ONSET), TEAMS)
    assert_partition(found, range(ONSET + 2, WEEK_COUNT), new_teams)
    assert set(to_weeks(found.changes.window_start)) <= {ONSET, ONSET + 1, ONSET + 2}
    assert found.changes.probability.between(0.5, 1).all()
    return found


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("change", "new_teams"),
    [("split", TEAMS | dict.fromkeys(NODES[:10], 4)), ("merge", TEAMS | dict.fromkeys(NODES[:20], 1))],
)
def test_a_split_or_a_merge_is_reported_once_with_its_onset(change, new_teams, seed):
    rows = reorganize(new_teams, seed).changes.query("change != 'move'")
    assert (rows.change.tolist(), to_weeks(rows.onset_start)) == ([change], [ONSET])


@pytest.mark.parametrize("model", ["markov", "independent"])
@pytest.mark.parametrize("mover_count", [1, 4])
def test_moves_are_reported_and_restart_the_memberships(mover_count, model):
    movers = NODES[:mover_count]
    found = reorganize(TEAMS | dict.fromkeys(movers, 2), 1, model=model)
    assert found.changes.node.tolist() == movers
    assert to_weeks(found.changes.onset_start) == [ONSET] * mover_count
    last = get_memberships(found, WEEK_COUNT - 1)
    assert to_weeks(last.member_since) == [ONSET] * mover_count + [0] * (len(NODES) - mover_count)
    assert found.windows.history_windows.tolist() == list(range(1, WEEK_COUNT + 1))


def test_the_shortcuts_for_large_graphs_still_find_moves_and_a_split(monkeypatch):
    for module in (groups, nodes):
        monkeypatch.setattr(module, "LARGE_PAIR_COUNT", 0)
    changes = reorganize(TEAMS | dict.fromkeys(NODES[:10], 4) | {NODES[-1]: 2}, 0).changes
    assert changes.query("change != 'move'").change.tolist() == ["split"]
    assert NODES[-1] in changes.node.tolist()


def test_new_groups_for_everybody_restart_the_history():
    found = reorganize({node: index % 4 for index, node in enumerate(NODES)}, 2)
    assert found.windows.history_windows.iloc[-1] == WEEK_COUNT - ONSET


def test_a_fifth_of_the_nodes_moving_in_every_window_is_followed():
    random, weeks = np.random.default_rng(0), [TEAMS]
    for _ in range(7):
        movers = random.choice(NODES, 16, replace=False).tolist()
        weeks.append(
            weeks[-1] | dict(zip(movers, [weeks[-1][node] for node in np.roll(movers, 1)], strict=True))
        )
    found = coterie.cluster(generate_events(weeks, inside_rate=2))
    for week, teams in enumerate(weeks):
        assert_partition(found, [week], teams)


def test_a_log_in_which_people_often_visit_other_teams_learns_to_ignore_visits():
    random = np.random.default_rng(0)
    weeks = [
        TEAMS | {node: (TEAMS[node] + 1) % 4 for node in NODES[week::16]} for week in random.permutation(16)
    ]
    found = coterie.cluster(generate_events([TEAMS] * 2 + weeks))
    assert_partition(found, range(8, 18), TEAMS)
    assert max(to_weeks(found.changes.window_start), default=0) < 8


def test_a_move_that_proves_to_be_a_visit_is_taken_back():
    found = coterie.cluster(
        generate_events([TEAMS] * 8 + [TEAMS | dict.fromkeys(NODES[:6], 1)] + [TEAMS] * 3)
    )
    assert_partition(found, range(10, 12), TEAMS)
    assert found.changes.groupby("node").size().to_dict() == dict.fromkeys(NODES[:6], 2)


def test_groups_that_end_die_and_later_ones_are_born():
    mixed = generate_events([TEAMS] * 10, inside_rate=0.13, across_rate=0.13, seed=1)
    others = {node: index % 4 for index, node in enumerate(NODES)}
    events = generate_events([TEAMS] * 4 + [{}] * 10 + [others] * 5)
    found = coterie.cluster(pd.concat([events, mixed.assign(time=mixed.time + 4 * WEEK)]))
    assert found.windows.clusters[[3, 9, 13, 18]].tolist() == [4, 0, 0, 4]
    assert to_weeks(found.changes.query("change == 'death'").onset_start) == [4] * 4
    assert_partition(found, [18], others)


def test_a_fixed_history_reports_a_move_late_but_with_its_onset():
    events = generate_events([TEAMS] * 8 + [TEAMS | {"n000": 1}] * 8, inside_rate=1.5)
    changes = coterie.cluster(events, history=8).changes
    assert (changes.node.tolist(), to_weeks(changes.onset_start)) == (["n000"], [8])
    assert to_weeks(changes.window_start)[0] > 9


@pytest.mark.parametrize("history", [1, 3, 8])
@pytest.mark.parametrize(
    ("change", "new_teams"),
    [("split", TEAMS | dict.fromkeys(NODES[:10], 4)), ("merge", TEAMS | dict.fromkeys(NODES[:20], 1))],
)
def test_a_fixed_history_reports_a_change_whose_past_it_has_dropped(change, new_teams, history):
    found = coterie.cluster(generate_events([TEAMS] * 9 + [new_teams] * 9, inside_rate=1.5), history=history)
    assert found.changes.query("change != 'move'").change.tolist() == [change]


@pytest.mark.parametrize("history", ["auto", 4])
@pytest.mark.parametrize("silent_teams", [(1,), (0, 1, 2, 3)])
def test_silence_longer_than_the_history_changes_nothing(history, silent_teams, monkeypatch):
    monkeypatch.setattr(options, "MAX_AUTO_WINDOWS", 5)
    others = {node: team for node, team in TEAMS.items() if team not in silent_teams}
    found = coterie.cluster(generate_events([TEAMS] * 4 + [others] * 8 + [TEAMS] * 3), history=history)
    assert found.changes.empty
    assert get_memberships(found, 14).cluster.equals(get_memberships(found, 3).cluster)


@pytest.mark.parametrize("inside_rate", [0.15, 0.5])
def test_an_all_hands_week_changes_nothing(inside_rate):
    meeting = pd.DataFrame(itertools.combinations(NODES, 2), columns=["source", "target"])
    events = generate_events([TEAMS] * 12, inside_rate=inside_rate, across_rate=0.005)
    found = coterie.cluster(pd.concat([events, meeting.assign(time=MONDAY + 7 * WEEK)]))
    assert found.changes.empty
    assert_partition(found, range(6, 12), TEAMS)


def test_one_off_visitors_are_no_change_and_no_group():
    visits = [
        (MONDAY + week * WEEK, f"v{week}-{one}", f"v{week}-{other}")
        for week in range(2, 8)
        for one, other in itertools.combinations(range(4), 2)
    ]
    visits += [(MONDAY + week * WEEK, f"w{week}", NODES[7 * week]) for week in range(2, 8)]
    found = coterie.cluster(
        pd.concat([generate_events([TEAMS] * 8), pd.DataFrame(visits, columns=["time", "source", "target"])])
    )
    assert found.changes.empty
    assert set(found.windows.clusters) == {4}
