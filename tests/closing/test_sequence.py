import threading
from itertools import batched

import pandas as pd
import pytest

import coterie
from coterie.closing import sequence
from coterie.closing.close import State, close_window
from coterie.closing.options import ClusterOptions
from coterie.closing.sequence import ClosingRange, cluster_windows
from coterie.events.aggregate import build_snapshots
from coterie.events.snapshot import Snapshot
from coterie.model.pair_transitions import count_transitions

OPTIONS = ClusterOptions()


@pytest.fixture(params=[30, 80, 130], ids=["no threads", "all threads", "beyond the dense limit"])
def snapshots(request, monkeypatch):
    monkeypatch.setattr(sequence, "MIN_THREADED_NODES", 50)
    monkeypatch.setattr(sequence, "DENSE_LIMIT", 100)
    events = coterie.simulate(nodes=request.param, groups=3, windows=5, split_at=(2,), merge_at=()).events
    return build_snapshots(coterie.partials_from_frame(events), OPTIONS.calendar)[""]


def close_from(snapshots, index, checkpoint=None):
    spans = map(count_transitions, batched(snapshots, 2, strict=False))
    windows = range(snapshots[index].window, snapshots[-1].window + 1)
    return list(cluster_windows(spans, ClosingRange("", windows, checkpoint), OPTIONS, "none"))


def test_overlapped_and_resumed_closes_equal_single_ones(snapshots):
    state, results = State(), close_from(snapshots, 0)
    for counts, result in zip(snapshots, results, strict=True):
        state, single = close_window(state, counts.snapshot(), OPTIONS)
        assert result.checkpoint == state.checkpoint.to_arrays()
        assert result.tables == single.tables
    for index in (2, 3):  # at the start of a span, and inside one
        assert close_from(snapshots, index, results[index - 1].checkpoint) == results[index:]


@pytest.mark.parametrize("history", ["auto", "all", 5, 7])
@pytest.mark.parametrize("shape", ["lifelike", "structureless"])
def test_consecutive_empty_windows_equal_single_closes(history, shape):
    events = coterie.simulate(shape, nodes=40, groups=3, windows=6, split_at=(), merge_at=()).events
    week = (events.time - events.time.min().floor("D")).dt.days // 7
    events["time"] += pd.to_timedelta(week.map({0: 0, 1: 0, 2: 3, 3: 3, 4: 12, 5: 17}) * 7, "D")
    loop = events[:1].assign(
        target=events.source[0], time=events.time[week == 3].min() + pd.Timedelta(weeks=3)
    )
    options = ClusterOptions(history=history, watch=(events.source[0],))
    snapshots = build_snapshots(coterie.partials_from_frame(pd.concat([events, loop])), options.calendar)[""]
    by_window = {counts.window: counts.snapshot() for counts in snapshots}
    windows = range(snapshots[0].window, snapshots[-1].window + 4)
    spans = map(count_transitions, batched(snapshots, 2, strict=False))

    state = State()
    results = cluster_windows(spans, ClosingRange("", windows), options, "all")
    for window, result in zip(windows, results, strict=True):
        state, single = close_window(state, by_window.get(window) or Snapshot.empty("", window), options)
        assert result.checkpoint == state.checkpoint.to_arrays()
        assert result.tables == single.tables | {"pairs": single.build_pairs()}


def test_an_error_reaches_the_caller_and_leaves_no_thread(snapshots):
    def iterate_spans():
        yield count_transitions(snapshots[:3])
        raise OSError("unreadable")

    before = set(threading.enumerate())
    closing_range = ClosingRange("", range(snapshots[0].window, snapshots[-1].window + 1))
    with pytest.raises(OSError, match="unreadable"):
        list(cluster_windows(iterate_spans(), closing_range, OPTIONS, "none"))
    assert set(threading.enumerate()) <= before


def test_threads_inside_a_close_do_not_change_it(monkeypatch):
    events = coterie.simulate("steady", nodes=600, groups=10, windows=5, split_at=(3,)).events
    snapshots = build_snapshots(coterie.partials_from_frame(events), OPTIONS.calendar)[""]
    monkeypatch.setattr("coterie.model.observations.MIN_THREADED_PAIRS", 0)
    monkeypatch.setattr("coterie.convex.blocks.MIN_THREADED_ENTRIES", 0)
    results = []
    for thread_count in (1, 2):
        monkeypatch.setattr("coterie.threads.THREADS", thread_count)
        results.append(close_from(snapshots, 0))
    assert results[0] == results[1]
