"""A window without structure or without events has no bound."""

import itertools

import pytest

import coterie
from tests.model.logs import frame

ONE_CLIQUE = dict.fromkeys(itertools.combinations("abcdef", 2), "")
TWO_CLIQUES = dict.fromkeys([*itertools.combinations("abcde", 2), *itertools.combinations("vwxyz", 2)], "")


def assert_no_bound(windows):
    assert len(windows)
    assert not windows.certified.any()
    assert windows[["gap", "upper_bound"]].isna().all(axis=None)


@pytest.mark.parametrize("clusters", [None, 2])
def test_windows_without_structure_are_not_certified(clusters):
    windows = coterie.cluster(frame([ONE_CLIQUE] * 3), clusters=clusters).windows
    assert not windows.structure.any()
    assert_no_bound(windows)


@pytest.mark.parametrize(("history", "node_count"), [(1, 0), (14, 10)])
def test_a_window_without_events_is_not_certified(history, node_count):
    windows = coterie.cluster(frame([TWO_CLIQUES, TWO_CLIQUES, {}, TWO_CLIQUES]), history=history).windows
    assert windows.nodes[2] == node_count
    assert_no_bound(windows[windows.events == 0])
    assert windows[windows.events > 0].certified.tolist() == [True] * 3
