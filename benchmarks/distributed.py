"""`python -m benchmarks.distributed`: each stage of a batch job on Flink, with one worker and with two.

A worker is one Python process and one core, which it shares with Flink. Needs what .ci/install/deploy.sh
fetches, and runs itself in a loopback-only namespace.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import coterie
from benchmarks.harness import PAIR_COUNT, format_ratios, print_table
from benchmarks.scheduled import write_csv
from benchmarks.speed import convert_to_seconds
from schemas.layout import DATA
from tests import servers
from tests.loopback import build_isolated_command, is_isolated

GRAPH_COUNT, FILE_COUNT = 8, 8
# The events are those of all graphs.
SHAPE = {"nodes": 2500, "groups": 25, "events": 16_000_000, "windows": 13}
# Each stage but the first and the last ends with the last write to its segments.
SEGMENTS = {
    "Read and store events": "events",
    "Add up snapshots": "snapshots",
    "Count and close": "checkpoints",
}
STAGES = ["Start", *SEGMENTS, "Write tables and report", "Whole job"]


def write_logs(directory):
    events = coterie.simulate("large", **SHAPE, graphs=GRAPH_COUNT, numeric_ids=True, seed=7).events
    events = convert_to_seconds(events).sort_values("time")
    for index, rows in enumerate(np.array_split(np.arange(len(events)), FILE_COUNT)):
        write_csv(events.iloc[rows], directory / f"{index}.csv")
    return len(events)


def measure_stages(logs, cores):
    """The seconds of each of `STAGES`."""
    os.sched_setaffinity(0, cores)  # the servers and the command inherit it
    port = servers.find_free_port()
    pool = [sys.executable, "-m", "apache_beam.runners.worker.worker_pool_main", f"--service_port={port}"]
    with (
        tempfile.TemporaryDirectory() as name,
        servers.serve(pool, port, Path(name) / "workers.log"),
        servers.flink(Path(name)) as options,
    ):
        output = Path(name) / "output"
        options += [
            f"--parallelism={len(cores)}",
            f"--sdk_worker_parallelism={len(cores)}",
            "--pair-shards=1",
        ]
        options += ["--environment_type=EXTERNAL", f"--environment_config=localhost:{port}"]
        command = [sys.executable, "-m", "pipeline", "run", logs, "--output", output, "--graph-column=graph"]
        times = [time.time()]
        with subprocess.Popen([*command, "--quiet", *options]) as job:
            while job.poll() is None and not any((output / DATA).glob("events-*")):
                time.sleep(0.05)
            times.append(time.time())
        assert job.returncode == 0
        for kind in SEGMENTS.values():
            times.append(max(file.stat().st_mtime for file in (output / DATA).glob(f"{kind}-*")))
        times.append(time.time())
    return [*np.diff(times), times[-1] - times[0]]


if __name__ == "__main__":
    if not is_isolated():
        os.execvp("unshare", build_isolated_command([sys.executable, "-m", __spec__.name]))
    cores = sorted(os.sched_getaffinity(0))
    with tempfile.TemporaryDirectory() as scratch:
        logs = Path(scratch) / "logs"
        print(f"{write_logs(logs):,} events\n")
        seconds = np.array(
            [[measure_stages(logs, cores[:count]) for count in (1, 2)] for _ in range(PAIR_COUNT)]
        )
    rows = (
        (stage, float(np.median(two)), float(np.median(one)), format_ratios(one / two))
        for stage, (one, two) in zip(STAGES, seconds.T, strict=True)
    )
    print_table(["Stage", "Two workers (s)", "One worker (s)", "Speed-up"], rows)
