"""`python -m benchmarks.scale`: a million nodes, logs of other shapes, and the other commands."""

import argparse
import tempfile
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq

import coterie
from benchmarks.harness import command, print_table, timed

SHAPES = ("lifelike", "heavy-tailed", "giant", "tiny-groups", "structureless", "many-windows", "many-graphs")
OPTIONS = {"many-windows": ["--window", "1d"], "many-graphs": ["--graph-column", "graph"]}


def simulate_and_run(directory, shape, *settings):
    simulating = command(
        "pipeline",
        "simulate",
        "--output",
        directory,
        "--shape",
        shape,
        "--format",
        "parquet",
        "--seed",
        7,
        *settings,
    )
    log = directory / "events.parquet"
    return simulating, command(
        "pipeline", "run", log, "--output", directory / "out", "--quiet", *OPTIONS.get(shape, [])
    )


def describe_outcome(directory):
    """Nodes, the mean index and the widest gap, over the graphs' last windows."""
    windows = pd.read_parquet(directory / "out" / "windows")
    last = [("window_start", "=", windows.window_start.max())]
    members, truth = (
        pd.read_parquet(directory / name, filters=last) for name in ("out/memberships", "truth.parquet")
    )
    gap = windows.gap[windows.window_start == windows.window_start.max()].max()
    return (
        f"{len(members):,}",
        f"{coterie.evaluate(members, truth).adjusted_rand.mean():.2f}",
        "" if pd.isna(gap) else f"{gap:.1%}",
    )


def count_events(directory):
    return f"{pq.read_metadata(directory / 'events.parquet').num_rows:,}"


def measure_growth(scratch):
    for share in (10, 1):
        directory = scratch / f"huge-{share}"
        sizes = "--nodes", 10**6 // share, "--groups", 10**4 // share, "--events", 10**8 // share
        _, cost = simulate_and_run(directory, "huge", *sizes)
        pairs = sum(pq.read_metadata(part).num_rows for part in (directory / "out" / "pairs").iterdir())
        yield (
            count_events(directory),
            f"{pairs:,}",
            *describe_outcome(directory),
            *cost,
            round(cost.gigabytes * 1e9 / pairs),
        )


def measure_shapes(scratch):
    for shape in SHAPES:
        _, cost = simulate_and_run(scratch / shape, shape)
        yield shape, count_events(scratch / shape), *describe_outcome(scratch / shape), *cost


def measure_other_work(scratch):
    for shape in ("lifelike", "large"):
        directory = scratch / f"other-{shape}"
        simulating, running = simulate_and_run(directory, shape)
        events, output = pd.read_parquet(directory / "events.parquet"), directory / "out"
        others = [
            ("evaluate", output, "--truth", directory / "truth.parquet"),
            ("report", output),
            ("local", output, "--seed", events.source[0]),
        ]
        in_memory, _ = timed(lambda: coterie.cluster(events), repeats=2)  # noqa: B023
        seconds = [command("pipeline", *each).seconds for each in others]
        yield shape, simulating.seconds, running.seconds, in_memory, *seconds


if __name__ == "__main__":
    result = ["Nodes", "Adjusted Rand index", "Gap", "Seconds", "Peak GB"]
    parts = {
        "growth": (measure_growth, ["Events", "Pairs", *result, "Bytes a pair"]),
        "shapes": (measure_shapes, ["Shape", "Events", *result]),
        "other": (
            measure_other_work,
            ["Seconds", "simulate", "run", "coterie.cluster", "evaluate", "report", "local"],
        ),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    only = parser.parse_args().only
    for measure, header in [parts[only]] if only else parts.values():
        with tempfile.TemporaryDirectory() as scratch:
            print_table(header, measure(Path(scratch)))
        print()
