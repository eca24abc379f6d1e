import random
from itertools import batched

import numpy as np
import pytest

import coterie
from coterie.events.aggregate import build_snapshots
from coterie.model.pair_transitions import count_transitions, label_pairs, merge_transitions
from tests.model.logs import build_history, frame, random_weeks, transitions_by_hand

KINDS = tuple("abcde")


def count_windows(weeks):
    batches = coterie.partials_from_frame(frame(weeks), coterie.EventColumns(label="kind"))
    return build_snapshots(batches, coterie.Calendar())[""]


def assert_equal_histories(actual, expected):
    assert (actual.nodes, actual.window_labels) == (expected.nodes, expected.window_labels)
    for one, other in zip(
        [actual.windows, actual.presence, *actual.rows],
        [expected.windows, expected.presence, *expected.rows],
        strict=True,
    ):
        np.testing.assert_array_equal(one, other, strict=True)


@pytest.mark.parametrize("seed", range(4))
def test_each_shard_counts_its_pairs_as_by_hand(seed):
    weeks = random_weeks(seed, KINDS)
    met = {pair for week in weeks for pair in week}
    expected = sorted((*key, count) for key, count in transitions_by_hand(weeks).items() if key[:2] in met)
    windows = [label_pairs(counts).split_pairs(3) for counts in count_windows(weeks)]
    tables = [merge_transitions(shard).to_table() for shard in zip(*windows, strict=True)]
    assert all(tables)
    assert sorted(tuple(row.values())[1:] for table in tables for row in table.to_pylist()) == expected


@pytest.mark.parametrize("shard_count", [1, 2, 40])
@pytest.mark.parametrize("seed", range(4))
def test_shards_and_spans_merge_in_any_order_and_slice_exactly(seed, shard_count):
    snapshots = count_windows(random_weeks(seed, KINDS))
    spans = map(count_transitions, batched(snapshots, 3, strict=False))
    parts = [part for span in spans for part in span.split_pairs(shard_count)]
    random.Random(seed).shuffle(parts)
    history = merge_transitions(parts).history
    for start, stop in [(0, len(snapshots)), (0, 1), (2, 3), (1, 5)]:
        selected = snapshots[start:stop]
        windows = range(selected[0].window, selected[-1].window + 1)
        expected = build_history(counts.snapshot() for counts in selected)
        assert_equal_histories(history.select_windows(windows), expected)
