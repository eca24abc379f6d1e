"""`python -m benchmarks.speed`: whole commands, the Python API and single closes, beside the peers."""

import tempfile
import warnings
from collections import deque
from functools import partial
from itertools import count
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import pandas as pd

import coterie
from benchmarks import peers
from benchmarks.accuracy import read_real_logs
from benchmarks.harness import DATA, PAIR_COUNT, check_real_data, command, compare_paired, print_table
from benchmarks.labelled_logs import START
from benchmarks.real_logs import REAL_LOGS, WEEK
from coterie.closing.close import State, close_window
from coterie.closing.options import ClusterOptions
from coterie.events.columns import EventColumns
from coterie.events.frames import snapshots_from_frame

SEED = 7


def convert_to_seconds(events):
    if pd.api.types.is_integer_dtype(events.time):
        return events
    return events.assign(time=pd.to_datetime(events.time, utc=True).dt.as_unit("s").astype("int64"))


def generate_logs():
    events, truth = coterie.simulate("large", numeric_ids=True, seed=SEED)
    yield "10 million events, 10,000 nodes, 26 closes", events, truth, "duckdb-leiden"
    if not check_real_data("the real logs"):
        return
    events, truth = REAL_LOGS["email-Eu"].read(DATA)
    yield "email-Eu, the first 75 weeks", events[events.time < 74 * WEEK], truth, "pandas-infomap"
    events, truth = REAL_LOGS["Reality Mining, autumn"].read(DATA)
    autumn = events[events.time.between("2004-09-12", "2004-12-18")]
    yield "Reality Mining, autumn", autumn, truth, "pandas-infomap"


def score_last_window(path, truth):
    memberships = pd.read_parquet(path).astype({"node": str})
    last = memberships[memberships.window_start == memberships.window_start.max()]
    return coterie.evaluate(last, truth).adjusted_rand.iloc[-1]


def measure_commands(directory):
    for number, (name, events, truth, pipeline) in enumerate(generate_logs()):
        log, theirs = directory / "events.csv", directory / "theirs.parquet"
        convert_to_seconds(events).to_csv(log, index=False)
        outputs = (directory / f"{number}-{attempt}" for attempt in count())
        comparison = compare_paired(
            lambda: command("pipeline", "run", log, "--output", next(outputs), "--quiet"),  # noqa: B023
            partial(command, "benchmarks.hand_built", pipeline, log, theirs),
        )
        results = directory / f"{number}-0" / "memberships", theirs
        scores = (f"{score_last_window(path, truth):.2f}" for path in results)
        yield name, pipeline, *comparison.format_cells(), *scores


def measure_api():
    ratios = []
    for name, log in read_real_logs().items():
        events = log.events.assign(time=START + pd.to_timedelta(7 * log.events.window, "D"))
        if not ratios:
            coterie.cluster(events)  # loads the kernels
        comparison = compare_paired(partial(coterie.cluster, events), partial(log.run_peer, "Infomap", 14))
        ratios.append(np.median(comparison.ratios))
        yield name, *comparison.format_cells()
    if ratios:
        yield "**Geometric mean**", "", "", f"{geometric_mean(ratios):.2f}"


def measure_warm_close(nodes):
    """The last `PAIR_COUNT` closes of 17, tables included, each followed by Leiden on the same history."""
    shape = {"nodes": nodes, "groups": nodes // 100, "windows": 17, "events": 0}
    options, state, result = ClusterOptions(), State(), None
    events = coterie.simulate("large", **shape, numeric_ids=True, seed=SEED).events
    snapshots = deque(snapshots_from_frame(events, EventColumns(), options.calendar)[""])

    def close_next_window():
        nonlocal state, result
        state, result = close_window(state, snapshots.popleft(), options)
        return result.tables

    def run_leiden():
        pairs = result.observed.pairs
        peers.run_leiden(result.observed.node_count, np.c_[pairs.source, pairs.target], pairs.contact_count)

    while len(snapshots) > PAIR_COUNT:
        close_next_window()
    comparison = compare_paired(close_next_window, run_leiden)
    return f"{nodes:,}", f"{result.observed.pair_count:,}", *comparison.format_cells()


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as scratch:
        header = ["Log", "Peer", "Coterie (s)", "Peer (s)", "Speed-up", "Coterie's index", "Peer's index"]
        print_table(header, measure_commands(Path(scratch)))
    print()
    print_table(["Log", "coterie.cluster (s)", "Infomap (s)", "Speed-up"], measure_api())
    print()
    header = ["Nodes", "Pairs", "One warm close (s)", "Leiden from cold (s)", "Speed-up"]
    print_table(header, map(measure_warm_close, (1_000, 10_000, 100_000)))
