from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from coterie import CoterieError
from coterie.model.contacts import label_contacts
from coterie.model.strength import compute_strengths
from tests.model.logs import (
    MONDAY,
    build_history,
    frame,
    observe_history,
    random_weeks,
    snapshots,
    transitions_by_hand,
)
from tests.model.teams import generate_events, make_teams


def list_transitions(history):
    nodes, before, after = (
        history.nodes.to_pylist(),
        ["first", "none", *history.labels],
        ["none", *history.labels],
    )
    observed = observe_history(history)
    row_starts, cells = observed.transitions
    pairs = np.repeat(np.arange(observed.pair_count), np.diff(row_starts))
    return Counter(
        (
            nodes[observed.pairs.source[pair]],
            nodes[observed.pairs.target[pair]],
            before[cell // len(after)],
            after[cell % len(after)],
        )
        for pair, cell in zip(pairs, cells, strict=True)
    )


@pytest.mark.parametrize("length", [1, 2, 4, None])
@pytest.mark.parametrize("kinds", [("contact",), ("call", "mail"), tuple("abcdefgh")])
@pytest.mark.parametrize("seed", range(4))
def test_sliding_counts_equal_counts_by_hand(seed, kinds, length):
    weeks = random_weeks(seed, kinds)
    windows = snapshots(frame(weeks), label="kind" if len(kinds) > 1 else None)
    for end in range(1, len(windows) + 1):
        history = build_history(windows[:end], length)
        begin = max(0, end - (length or end))
        expected = {
            key: count
            for key, count in transitions_by_hand(weeks[begin:end]).items()
            if key[2:] not in (("first", "none"), ("none", "none"))
        }
        assert list_transitions(history) == expected
        assert history.nodes.to_pylist() == sorted({node for key in expected for node in key[:2]})

        rebuilt = build_history(windows[begin:end], length)
        assert rebuilt.labels == history.labels
        assert all(map(np.array_equal, rebuilt.rows, history.rows, strict=True))


@pytest.mark.parametrize(("repeats", "exponent"), [(1, 1.0), (20, 0.25)])
def test_independent_events_count_in_full_and_bursts_do_not(repeats, exponent):
    events = generate_events([make_teams(2, 15)] * 6, inside_rate=0.8)
    history = build_history(snapshots(events.loc[events.index.repeat(repeats)]))
    assert compute_strengths(history) == pytest.approx(history.rows.event_count**exponent)


def labels_of(rows, **columns):
    events = pd.DataFrame(rows, columns=["source", "target", "kind", "seconds"]).assign(time=MONDAY)
    contacts = label_contacts(snapshots(events, **columns)[0])
    return [contacts.names[label] for label in contacts.label]


def test_levels_are_thirds_by_rank_in_any_unit():
    for unit in (1, 0.001):
        rows = [
            ("a", other, "x", seconds * unit)
            for other, seconds in zip("bcdefg", (1, 2, 30, 40, 500, 6000), strict=True)
        ]
        assert labels_of(rows, weight="seconds") == ["low", "low", "medium", "medium", "high", "high"]


def test_a_rare_kind_is_not_drowned_by_a_common_one():
    rows = [("a", "b", "mail", 1)] * 3 + [("a", "b", "call", 1)] + [("a", "c", "mail", 9)] * 3
    assert labels_of(rows, label="kind") == ["call", "mail"]
    assert labels_of(rows, label="kind", weight="seconds") == ["call:low", "mail:high"]


def test_too_many_kinds_over_a_history_are_refused():
    weeks = [{("a", f"n{kind}"): f"{week}-{kind}" for kind in range(200)} for week in range(2)]
    first, second = (snapshots(frame([week]), label="kind")[0] for week in weeks)
    second = replace(second, window=first.window + 1)
    with pytest.raises(CoterieError, match="more than 250 distinct values"):
        build_history([first, second])
