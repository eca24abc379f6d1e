"""Small logs, and the comparison of a stream's output with a batch run's."""

import json
import time
from collections import Counter

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from pipeline.cli import main
from schemas.layout import parse_message_stem
from schemas.tables import TABLES

CLOSED_TABLES = ("windows", "memberships", "transitions", "clusters", "cluster_links", "changes", "pairs")


def generate_events(start, length, windows, per_window=40, seed=0, **fixed):
    """Events of twelve people who meet mostly within their half. Times are whole seconds, in order."""
    random = np.random.default_rng(seed)
    events = []
    for window in windows:
        for second in np.sort(random.integers(length, size=per_window)).tolist():
            source, step = random.integers(12).item(), 2 * random.integers(1, 6).item()
            target = (source + step + (random.random() < 0.05)) % 12
            time = start + window * length + second
            events.append({"time": time, "source": f"p{source}", "target": f"p{target}", **fixed})
    return events


def encode_payloads(events):
    return [json.dumps(event).encode() for event in events]


def run_batch(events, file, output, *options):
    pd.DataFrame(events).to_csv(file, index=False)
    assert main(["run", str(file), "--output", str(output), "--quiet", "--no-report", *options]) == 0


def read_sorted_table(output, name):
    rows = pd.read_parquet(output / name)
    scalars = [field.name for field in TABLES[name].schema if not pa.types.is_list(field.type)]
    return rows.sort_values(scalars, ignore_index=True)


def assert_same_tables(streamed, batch, names=CLOSED_TABLES):
    """Up to the batch run's last window: a stream goes on closing quiet ones."""
    last = read_sorted_table(batch, "windows")["window_start"].max()
    assert len(read_sorted_table(batch, "memberships"))
    for name in names:
        rows = read_sorted_table(streamed, name)
        rows = rows[rows["window_start"] <= last].reset_index(drop=True)
        pd.testing.assert_frame_equal(rows, read_sorted_table(batch, name), check_exact=True, obj=name)


def count_open_events(output):
    """How many events wait in open windows. A running job may be replacing a file by a longer one."""
    row_counts = Counter()
    try:
        for file in output.glob("_coterie/inbox/open/*/*.parquet"):
            with file.open("rb") as content:
                row_counts |= {parse_message_stem(str(file)): pq.read_metadata(content).num_rows}
    except FileNotFoundError:
        return count_open_events(output)
    return row_counts.total()


def wait_until(condition, job, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        assert job.poll() is None, "the job has ended"
        assert time.monotonic() < deadline, "the job did not get there"
        time.sleep(0.5)
