import itertools

import numpy as np
import pandas as pd
import pytest

import coterie
from coterie.closing import options as cluster_options
from coterie.closing.close import State, close_window
from coterie.closing.options import MODELS, ClusterOptions
from schemas.tables import TABLES
from tests.model.logs import MONDAY, WEEK, build_history, frame, random_weeks, snapshots
from tests.model.teams import generate_events, make_teams


def cliques(*groups):
    return {pair: "" for group in groups for pair in itertools.combinations(group, 2)}


@pytest.mark.parametrize("history", [3, "all", "auto"])
def test_a_resumed_state_closes_to_the_same_bits(history, monkeypatch):
    monkeypatch.setattr(cluster_options, "MAX_AUTO_WINDOWS", 6)
    teams = make_teams(3, 20)
    split = teams | {f"n{node:03}": 3 for node in range(10)}
    absent = {node: team for node, team in split.items() if team != 1}
    weeks = [teams] * 3 + [{}] + [split] * 2 + [make_teams(1, 60)] + [absent] * 7 + [split]
    windows = snapshots(generate_events(weeks, inside_rate=0.6))
    options, state = ClusterOptions(history=history), State()
    for index, window in enumerate(windows):
        first = state.checkpoint.first_window
        resumed = State.resume(
            build_history(each for each in windows[:index] if each.window >= first),
            state.checkpoint.to_arrays(),
        )
        state, result = close_window(state, window, options)
        assert close_window(resumed, window, options)[1].tables == result.tables


def test_no_close_sees_a_later_event():
    teams = make_teams(3, 15)
    events = generate_events([teams] * 4 + [teams | {"n000": 1, "n001": 2}] * 3)
    whole, start = coterie.cluster(events), coterie.cluster(events[events.time < MONDAY + 5 * WEEK])
    for table in ("memberships", "windows", "changes"):
        pd.testing.assert_frame_equal(whole[table][: len(start[table])], start[table])


@pytest.mark.parametrize("history", [2, "auto"])
@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("clusters", [None, 3])
@pytest.mark.parametrize("seed", range(4))
def test_tables_agree_with_each_other_on_awkward_logs(model, clusters, seed, history):
    windows = snapshots(frame(random_weeks(seed, ("call", "none"), nodes=2 + 3 * seed)), label="kind")
    options, state = ClusterOptions(history=history, model=model, clusters=clusters, watch=("n0",)), State()
    for window in windows:
        state, result = close_window(state, window, options)
        tables = {**result.tables, "pairs": result.build_pairs()}
        assert all(rows.column_names == TABLES[name].schema.names for name, rows in tables.items())
        [row], members = tables["windows"].to_pylist(), tables["memberships"].to_pandas()
        assert (row["nodes"], row["active_nodes"]) == (len(members), members.active.sum())
        assert row["clusters"] == members.cluster.nunique() == len(tables["clusters"])
        assert (row["upper_bound"] is not None) == (row["structure"] and row["events"] > 0)
        if clusters and row["events"]:
            assert row["clusters"] == min(clusters, len(members))


def test_two_cliques_are_found_certified_and_kept_through_a_quiet_week():
    week = cliques("abcde", "vwxyz")
    found = coterie.cluster(frame([week | {("e", "v"): ""}, week, {}, week]))
    assert found.windows.events.tolist() == [21, 20, 0, 20]
    assert found.windows.certified.tolist() == [True, True, False, True]
    assert found.memberships.groupby("cluster").node.agg(
        lambda nodes: "".join(sorted(set(nodes)))
    ).tolist() == ["abcde", "vwxyz"]
    assert found.memberships.groupby("window_start").active.sum().tolist() == [10, 10, 0, 10]
    assert (found.memberships.margin > 0).all()
    assert found.changes.empty
    inside = found.pairs[found.pairs.same_cluster]
    assert found.windows.objective.iloc[-1] == pytest.approx(2 * inside.weight.sum())
    assert found.windows.upper_bound.iloc[-1] == pytest.approx(2 * inside.weight.sum(), rel=1e-5)


def test_row_order_and_direction_do_not_matter():
    events = coterie.simulate(nodes=60, groups=3, windows=4, split_at=(), merge_at=()).events
    turned = events.sample(frac=1, random_state=0).rename(columns={"source": "target", "target": "source"})
    for table in ("memberships", "windows", "transitions", "pairs"):
        pd.testing.assert_frame_equal(
            coterie.cluster(events)[table], coterie.cluster(turned)[table], check_exact=True
        )


def test_a_node_between_two_groups_has_the_smallest_margin():
    week = cliques("abcdef", "uvwxyz") | {(node, "m"): "" for node in "abcduvw"}
    members = coterie.cluster(frame([week] * 3)).memberships.tail(13)
    assert members.node.iloc[np.argmin(members.margin)] == "m"


@pytest.mark.parametrize(
    "wrong",
    [
        {"history": 0},
        {"history": "14"},
        {"model": "gauss"},
        {"level": "top"},
        {"clusters": 0},
        {"clusters": 2.5},
        {"pairs": "some"},
    ],
)
def test_a_wrong_option_is_named(wrong):
    with pytest.raises(coterie.CoterieError, match=f"^`{next(iter(wrong))}` must"):
        coterie.cluster(frame([cliques("abc")]), **wrong)
