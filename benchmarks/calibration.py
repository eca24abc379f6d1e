"""`python -m benchmarks.calibration`: how often a membership or a change is right, by its probability."""

import numpy as np
import pandas as pd

from benchmarks.accuracy import read_real_logs
from benchmarks.harness import print_table
from benchmarks.labelled_logs import NONE, LabelledLog

BINS = [0, 0.5, 0.7, 0.85, 0.95, 1]
MAX_LAG = 5  # windows from a true move to its report


def collect_claims(log):
    """Rows of table, probability and is_right."""
    memberships, changes = log.cluster()
    is_scored, is_placed = log.is_scored, log.find_placed(log.to_labels(memberships))
    memberships = memberships[is_scored[memberships.window, memberships.node]]
    moves = changes[(changes.change == "move") & is_scored.any(axis=0)[changes.node]]

    def has_moved(window, node):
        earlier = log.truth[max(window - MAX_LAG, 0) : window, node]
        return bool(np.any((earlier != log.truth[window, node]) & (earlier != NONE)))

    yield from (
        ("memberships", *row)
        for row in zip(memberships.probability, is_placed[memberships.window, memberships.node], strict=True)
    )
    yield from (("moves", row.probability, has_moved(row.window, row.node)) for row in moves.itertuples())


def summarize_claims(name, logs):
    claims = pd.DataFrame(
        [row for log in logs for row in collect_claims(log)], columns=["table", "probability", "is_right"]
    )
    for table, rows in claims.groupby("table"):
        bins = rows.groupby(pd.cut(rows.probability, BINS), observed=False).is_right.agg(["mean", "size"])
        yield (
            name,
            table,
            *(f"{share:.2f} of {int(size):,}" if size else "" for share, size in bins.to_numpy()),
        )


def list_rows():
    settings = {
        "nodes": 400,
        "groups": 5,
        "windows": 12,
        "split_at": (),
        "merge_at": (),
        "shuffle_at": (5, 9),
        "shuffle_share": 0.2,
    }
    simulated = [LabelledLog.simulate("lifelike", ties=ties, seed=ties, **settings) for ties in (14, 20, 30)]
    yield from summarize_claims("Simulated", simulated)
    if real := read_real_logs():
        yield from summarize_claims("Real", real.values())
        planted = [log.reorganize(1) for log in real.values() if log.has_fixed_groups]
        yield from summarize_claims("Real, reorganized", planted)


if __name__ == "__main__":
    print_table(
        ["Logs", "Claims", *(f"{low} to {high}" for low, high in np.c_[BINS[:-1], BINS[1:]])], list_rows()
    )
