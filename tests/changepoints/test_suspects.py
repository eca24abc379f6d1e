from collections import defaultdict

import numpy as np
import pytest

from coterie.changepoints.suspects import find_suspects
from coterie.model.view import HistoryView
from tests.model.logs import build_history, frame, random_weeks, snapshots


@pytest.mark.parametrize("min_partner_count", [1, 2, 4])
@pytest.mark.parametrize("span", [1, 3])
def test_suspects_equal_those_counted_week_by_week(span, min_partner_count):
    weeks = random_weeks(span, nodes=30)
    history = build_history(snapshots(frame(weeks)))
    groups = dict(zip(history.nodes.to_pylist(), np.arange(len(history.nodes)) % 7 - 1, strict=True))
    counts, partners = defaultdict(lambda: np.zeros(span)), defaultdict(set)
    for index, week in enumerate([week for week in weeks if week][-span:]):
        for pair in week:
            for node, other in (pair, pair[::-1]):
                counts[node, groups[other]][index] += 1
                partners[node, groups[other]].add(other)
    expected = [
        home >= 0
        and any(
            len(partners[node, rival]) >= min_partner_count
            and (counts[node, rival] > counts[node, home] / 2).any()
            for rival in set(range(6)) - {home}
        )
        for node, home in groups.items()
    ]
    view = HistoryView.from_history(history)
    assert find_suspects(view, np.array([*groups.values()]), span, min_partner_count).tolist() == expected
