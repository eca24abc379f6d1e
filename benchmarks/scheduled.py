"""What a scheduled run costs beside the full run, and a small log beside an empty Beam pipeline.

Every row is a whole command in a new process, with the kernels already compiled. Each ratio is of
alternating runs.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

import coterie
from benchmarks.harness import PAIR_COUNT, compare_paired, format_ratios, print_table, timed

EMPTY_PIPELINE = (
    "import apache_beam as beam, pandas\nwith beam.Pipeline('FnApiRunner') as p: p | beam.Impulse()"
)


def time_python(*arguments: object) -> float:
    return timed(lambda: subprocess.run([sys.executable, *map(str, arguments)], check=True))[0]


def time_run(logs: Path, output: Path, *options: str) -> float:
    return time_python("-m", "pipeline", "run", logs, "--output", output, "--quiet", *options)


def write_csv(events: pd.DataFrame, path: Path) -> Path:
    path.parent.mkdir(exist_ok=True)
    pyarrow.csv.write_csv(pa.Table.from_pandas(events, preserve_index=False), path)
    return path


def compare_with_empty_pipeline(name: str, log: Path, *options: str) -> tuple[str, float, str]:
    outputs = (log.with_name(f"{log.stem}-{attempt}") for attempt in count())
    comparison = compare_paired(
        lambda: time_python("-c", EMPTY_PIPELINE), lambda: time_run(log, next(outputs), *options)
    )
    ratio = format_ratios(comparison.ratios)
    return name, comparison.peer_seconds, f"{ratio} of the empty pipeline's {comparison.seconds:.2f} s"


def measure_small_log(directory: Path) -> Iterator[tuple[str, float, str]]:
    log = write_csv(coterie.simulate("steady", nodes=60, groups=3, windows=6).events, directory / "small.csv")
    time_run(log, directory / "warm-up")
    yield compare_with_empty_pipeline("60 nodes, 6 weeks", log)


def measure_sparse_graphs(directory: Path) -> Iterator[tuple[str, float, str]]:
    rng = np.random.default_rng(7)
    events = pd.DataFrame(
        {
            "time": pd.Timestamp("2020-01-06") + pd.to_timedelta(rng.integers(4 * 365, size=400), "D"),
            "source": rng.integers(10, size=400),
            "target": rng.integers(10, 20, size=400),
            "graph": rng.integers(20, size=400),
        }
    )
    log = write_csv(events, directory / "sparse.csv")
    yield compare_with_empty_pipeline("400 rows in 20 graphs over 4 years", log, "--graph-column", "graph")


def measure_scheduled_runs(directory: Path, event_count: int) -> Iterator[tuple[str, float, str]]:
    nodes = max(event_count // 1000, 100)
    shape = {"events": event_count, "windows": 53, "nodes": nodes, "groups": nodes // 100 + 1}
    events = coterie.simulate("large", **shape).events
    week = (events["time"] - events["time"].min().floor("D")).dt.days // 7
    late = (week == 50) & (events.index % 100 == 0)
    logs, stored, output = directory / "logs", directory / "stored", directory / "scheduled"
    year = write_csv(events[(week < 52) & ~late], logs / "year.csv")
    time_run(logs, stored)
    write_csv(events[week == 52], logs / "week.csv")

    def time_round() -> list[float]:
        seconds = [time_run(logs, output)]
        shutil.rmtree(output)
        shutil.copytree(stored, output)
        seconds += [time_run(logs, output), time_run(logs, output)]
        renamed = year.rename(logs / "year.csv.1")
        seconds.append(time_run(logs, output))
        revision = write_csv(events[late], logs / "late.csv")
        seconds.append(time_run(logs, output))
        renamed.rename(year)
        revision.unlink()
        shutil.rmtree(output)
        return seconds

    full, added, idle, renamed, revised = np.transpose([time_round() for _ in range(PAIR_COUNT)])
    yield f"Full run: {event_count:,} events, {nodes:,} nodes, 53 weeks", float(np.median(full)), ""
    for name, seconds in {
        "Add the last week": added,
        "Nothing new": idle,
        "The week's own cost: the difference of those two": added - idle,
        "The year's file was renamed": renamed,
        "Late events revise the last three weeks": revised,
    }.items():
        yield name, float(np.median(seconds)), f"{format_ratios(seconds / full)} of the full run"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=10_000_000)
    event_count = parser.parse_args().events
    with tempfile.TemporaryDirectory() as scratch:
        directory = Path(scratch)
        parts = (
            measure_small_log(directory),
            measure_sparse_graphs(directory),
            measure_scheduled_runs(directory, event_count),
        )
        print_table(["Work", "Seconds", "Ratio"], (row for part in parts for row in part))


if __name__ == "__main__":
    main()
