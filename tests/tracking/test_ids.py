import numpy as np
import pyarrow as pa
import pytest

from coterie.model.nodes import find_indices
from coterie.tracking.changes import NO_CHANGES, describe_changes
from coterie.tracking.tracker import Tracker


def track_windows(*windows, probability=1.0):
    """Track windows such as "abc def .g": a letter is a node, a word a group, and a dot marks those in none.

    Returns, for each window, the id of each node and the changes as tuples.
    """
    nodes, tracker, results = pa.array([], pa.string()), Tracker(), []
    for window in windows:
        groups = {
            node: -1 if "." in word else index for index, word in enumerate(window.split()) for node in word
        }
        names = sorted(groups.keys() - {"."})
        previous_nodes, nodes, is_active = nodes, pa.array(names, pa.string()), np.ones(len(names), bool)
        before = tracker.reindex(previous_nodes, nodes, find_indices(nodes, previous_nodes), is_active)
        tracker, ids = before.track_groups(
            [np.array([groups[name] for name in names], int), None, None], is_active
        )
        evidence = np.full(len(names), probability), np.zeros(len(names), int)
        changes = (
            describe_changes(nodes, before.ids[0], ids[0], before.next_ids[0], *evidence)
            if results
            else NO_CHANGES
        )
        rows = [tuple(row.values())[:5] for row in changes.to_pylist()]
        results.append((dict(zip(names, ids[0].tolist(), strict=True)), rows))
    return results


def list_moves(nodes, old, new):
    return [("move", node, old, new, 1) for node in nodes]


def test_a_steady_log_has_no_changes_whatever_the_labels():
    results = track_windows("abcd efg", "efg abcd", "abcd efg")
    assert results == [(dict(zip("abcdefg", [0, 0, 0, 0, 1, 1, 1], strict=True)), [])] * 3


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ("abcd efg", "abc defg", list_moves("d", 0, 1)),
        ("abcd efg", "abcx fgy", []),
        ("abcd efg", "abcd efg xyz", [("birth", None, None, 2, 3)]),
        ("abcd efg", "abcd", []),
        ("abcd efg", "abcdefg", [("merge", None, 1, 0, 3), *list_moves("efg", 1, 0)]),
        ("abcdefg", "abc defg", [*list_moves("abc", 0, 1), ("split", None, 0, 1, 3)]),
        ("abcd efg", "abc efg .d", []),
        ("abcd", "abc d", [("birth", None, None, 1, 1), *list_moves("d", 0, 1)]),
        (
            "abcd efgh ij",
            "abcdi efghj",
            [("death", None, 2, None, 2), *list_moves("i", 2, 0), *list_moves("j", 2, 1)],
        ),
        ("abcd", "abc dxyz", [("birth", None, None, 1, 4), *list_moves("d", 0, 1)]),
        ("abcd efg", ".abcdefg", [("death", None, 0, None, 4), ("death", None, 1, None, 3)]),
        ("abcd", "", []),
    ],
)
def test_planted_changes(before, after, expected):
    assert track_windows(before, after)[1][1] == expected


def test_an_improbable_difference_is_not_listed():
    ids, changes = track_windows("abcd efg", "abcdefg", probability=0.4)[1]
    assert (ids["e"], changes) == (0, [])


@pytest.mark.parametrize("gap_window", ["abcd", "", "abcd .efg"])
def test_a_group_that_returns_has_its_id(gap_window):
    first, *_, last = track_windows("abcd efg", gap_window, gap_window, "efg abcd")
    assert last == first


def test_a_retired_id_is_not_reused():
    ids, changes = track_windows("abcd efg", "abcdefg", "abcd efg")[2]
    assert ids["e"] == 2
    assert ("split", None, 0, 2, 3) in changes


def test_a_single_node_does_not_transfer_its_id_to_a_group_that_splits_off():
    ids, changes = track_windows("abcdefghi z", "abcde fghiz")[1]
    assert ids["f"] == 2
    assert ("split", None, 0, 2, 4) in changes


def test_a_group_that_absorbs_a_larger_part_of_another_keeps_its_id():
    ids, _ = track_windows("abcdefghi xyz", "abcde fghixyz")[1]
    assert (ids["a"], ids["x"]) == (0, 1)


@pytest.mark.parametrize("seed", range(20))
def test_changes_account_for_every_id_and_move(seed):
    rng = np.random.default_rng(seed)
    groups = rng.integers(0, 5, 26)
    windows = []
    for _ in range(8):
        groups = np.where(rng.random(26) < rng.random(), rng.integers(0, 7, 26), groups)
        names = np.array(list("abcdefghijklmnopqrstuvwxyz"))
        windows.append(" ".join("".join(names[groups == g]) for g in range(7)))
    results = track_windows(*windows)
    assert results == track_windows(*(" ".join(reversed(window.split())) for window in windows))

    used = set(results[0][0].values())
    for window, (before, _), (after, changes) in zip(windows[1:], results, results[1:], strict=False):
        assert [len({after[node] for node in word}) for word in window.split()] == [1] * len(window.split())
        old, new = set(before.values()), set(after.values())
        assert len(new) == len(window.split())
        assert not (new - old) & used
        used |= new
        assert sorted(row[3] for row in changes if row[0] in ("birth", "split")) == sorted(new - old)
        assert sorted(row[2] for row in changes if row[0] in ("death", "merge")) == sorted(old - new)
        moved = [(n, before[n], after[n]) for n in after if before.get(n, after[n]) != after[n]]
        assert [row[1:4] for row in changes if row[0] == "move"] == moved
