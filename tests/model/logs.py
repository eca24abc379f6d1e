"""Small random logs, and their transitions counted the slow way."""

import itertools
from collections import Counter

import numpy as np
import pandas as pd

from coterie.events.calendar import Calendar
from coterie.events.columns import EventColumns
from coterie.events.frames import snapshots_from_frame
from coterie.model.history import History
from coterie.model.observations import Observations
from coterie.model.view import HistoryView

MONDAY = pd.Timestamp("2024-01-01", tz="UTC")
WEEK = pd.Timedelta(weeks=1)


def snapshots(events, **columns):
    return snapshots_from_frame(events, EventColumns(**columns), Calendar())[""]


def build_history(windows, length=None):
    history = History()
    for window in windows:
        history = history.merge(History.from_snapshot(window), window.window - length + 1 if length else None)
        history.check_labels()
    return history


def observe_history(history, model="markov", heterogeneity=0.3):
    return Observations.from_view(HistoryView.from_history(history), model, heterogeneity)


def frame(weeks):
    """From one {(node, node): kind} a week."""
    rows = [(MONDAY + WEEK * at, *pair, kind) for at, week in enumerate(weeks) for pair, kind in week.items()]
    return pd.DataFrame(rows, columns=["time", "source", "target", "kind"])


def random_weeks(seed, kinds=("contact",), nodes=9, weeks=10):
    """Nodes and kinds come and go, and a week in the middle may be empty."""
    random = np.random.default_rng(seed)
    log = []
    for week in range(weeks):
        present = [f"n{node}" for node in range(nodes) if random.random() < 0.65]
        offered = random.choice(kinds, 3).tolist()
        pairs = [pair for pair in itertools.combinations(present, 2) if random.random() < 0.4]
        if week in (0, weeks - 1):
            pairs = pairs or [("n0", "n1")]
        elif random.random() < 0.15:
            pairs = []
        log.append({pair: offered[random.integers(3)] for pair in pairs})
    return log


def transitions_by_hand(weeks):
    """{(node, node, from, to): count} over all pairs, whenever both nodes had an event."""
    present = [set(itertools.chain(*week)) for week in weeks]
    counts = Counter()
    for pair in itertools.combinations(sorted(set().union(*present)), 2):
        before = "first"
        for week, there in zip(weeks, present, strict=True):
            if not set(pair) <= there:
                before = "first"
                continue
            counts[(*pair, before, week.get(pair, "none"))] += 1
            before = week.get(pair, "none")
    return counts
