import numpy as np
import pyarrow as pa

from coterie.tracking.links import compute_degrees
from coterie.tracking.summary import summarise_clusters


def summarise_pairs(ids, active, pairs):
    nodes = pa.array(list("abcdefghij"[: len(ids)]), pa.string())
    source, target, activity = np.array(pairs, np.int32).reshape(-1, 3).T
    ids = np.array(ids, np.int64)
    table = summarise_clusters(
        nodes, ids, np.array(active, bool), compute_degrees(ids, source, target, activity)
    )
    return [tuple(row.values()) for row in table.to_pylist()]


def test_a_small_window_has_the_expected_statistics():
    pairs = [(0, 1, 1), (1, 2, 3), (2, 3, 2), (3, 4, 5), (4, 5, 1)]
    assert summarise_pairs([7, 7, 7, 2, 2, -1, 9], [1, 0, 1, 1, 1, 1, 0], pairs) == [
        (2, 2, 2, 5, 3, 3 / 13, ["d", "e"]),
        (7, 3, 2, 4, 2, 2 / 10, ["b", "c", "a"]),
        (9, 1, 0, 0, 0, None, ["g"]),
    ]


def test_only_five_members_are_named():
    star = [(node, 7, node + 1) for node in range(7)]
    assert summarise_pairs([0] * 8, [1] * 8, star)[0][-1] == ["h", "g", "f", "e", "d"]


def test_no_groups_give_no_rows():
    assert summarise_pairs([-1, -1], [1, 1], [(0, 1, 1)]) == summarise_pairs([], [], []) == []
