"""Small logs, runs of the command in this process, and comparisons with the result in memory."""

import base64
import hashlib
import re
import zlib
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

import coterie
from pipeline.cli import parse
from pipeline.commands.run import run as run_subcommand
from transforms.io.directory import open_directory
from transforms.io.output import read_table
from transforms.io.store.manifest import load_manifest

KEYS = {
    "memberships": ["node"],
    "windows": [],
    "transitions": None,
    "clusters": ["cluster"],
    "cluster_links": ["source_cluster", "target_cluster"],
    "changes": None,
    "pairs": ["source", "target"],
}
ID_COLUMNS = {
    "cluster": [
        "cluster",
        "runner_up_cluster",
        "from_cluster",
        "to_cluster",
        "source_cluster",
        "target_cluster",
    ],
    "coarse_cluster": ["coarse_cluster"],
    "fine_cluster": ["fine_cluster"],
}
MONDAY = pd.Timestamp("2024-01-01", tz="UTC")
WEEK = pd.Timedelta(weeks=1)


@cache
def simulate_log(windows=5, graphs=1, seed=0):
    return coterie.simulate("steady", nodes=40, groups=2, windows=windows, graphs=graphs, seed=seed).events


def select_weeks(events, first, stop=None):
    """The events of one week, or of a range of them, counted from the log's start."""
    week = (events["time"] - MONDAY) // WEEK
    return events[(week >= first) & (week < (first + 1 if stop is None else stop))]


def write_csv(path, events):
    path.parent.mkdir(parents=True, exist_ok=True)
    events.to_csv(path, index=False)
    return path


def build_arguments(inputs, output, *options):
    inputs = inputs if isinstance(inputs, list) else [inputs]
    return ["run", *map(str, inputs), "--output", str(output), *map(str, options)]


def run_command(inputs, output, *options):
    """Returns the run's summary, and raises its error."""
    run_subcommand(parse(build_arguments(inputs, output, "--quiet", "--no-report", *options)))
    return load_manifest(open_directory(output)).last_run


def read_tables(output):
    if "://" in str(output):
        return {name: sort_rows(read_table(output, name).to_pandas(), name) for name in KEYS}
    return {name: sort_rows(pd.read_parquet(Path(output, name)), name) for name in KEYS}


def sort_rows(rows, name):
    keys = list(rows.columns) if KEYS[name] is None else ["graph", "window_start", *KEYS[name]]
    return rows.sort_values(keys, ignore_index=True)


def renumber_groups(tables):
    """Number each graph's groups at each level by their first appearance in `memberships`."""
    renumbered, members = dict(tables), sort_rows(tables["memberships"], "memberships")
    for level, columns in ID_COLUMNS.items():
        ids = members[["graph", level]].dropna().drop_duplicates()
        numbers = {key: number for number, key in enumerate(ids.itertuples(index=False, name=None))}
        for name, rows in renumbered.items():
            for column in {*columns} & {*rows.columns}:
                values = [numbers.get(key, np.nan) for key in zip(rows["graph"], rows[column], strict=True)]
                renumbered[name] = renumbered[name].assign(**{column: np.array(values, float)})
    links, ends = renumbered["cluster_links"], ["source_cluster", "target_cluster"]
    links[ends] = np.sort(links[ends].to_numpy(), axis=1)
    return renumbered


def assert_tables_are_of(output, events, any_ids=False, **options):
    """The published tables are exactly those of one call in memory; with `any_ids`, but for the group ids."""
    clustering, actual = coterie.cluster(events, **options), read_tables(output)
    expected = {name: clustering[name] for name in KEYS}
    if any_ids:
        expected, actual = renumber_groups(expected), renumber_groups(actual)
    for name, found in actual.items():
        expected_rows = sort_rows(expected[name], name)
        found = sort_rows(found[expected_rows.columns], name)
        pd.testing.assert_frame_equal(found, expected_rows, check_exact=True, check_dtype=False, obj=name)


def assert_event_counts(output, events):
    """The table `windows` has the weeks from the first event to the last, each with its number of events."""
    weeks = (events["time"] - MONDAY) // WEEK
    expected = [(week, (weeks == week).sum()) for week in range(weeks.min(), weeks.max() + 1)]
    windows = read_table(output, "windows").to_pandas().groupby("window_start")["events"].sum()
    assert list(zip((windows.index - MONDAY) // WEEK, windows, strict=True)) == expected


def find_text(output, text):
    """The files of an output that hold `text`, once decoded."""

    def iterate_contents(content):
        yield content
        if content.startswith(b"PAR1"):
            yield repr(pq.read_table(pa.BufferReader(content)).to_pydict()).encode()
        elif content.startswith(b"ARROW1"):
            yield from pa.ipc.open_file(content).read_all()["table"].to_pylist()
        for encoded in re.findall(rb'"about": "(.*?)"', content):
            yield zlib.decompress(base64.b64decode(encoded))

    directory = open_directory(output)
    return sorted(
        name
        for name in directory.list()
        if any(text.encode() in each for each in iterate_contents(directory.read(name)))
    )


def digest_files(directory):
    """A digest of every file, by its name in the directory."""
    files = (path for path in Path(directory).rglob("*") if path.is_file())
    return {str(path.relative_to(directory)): hashlib.sha256(path.read_bytes()).hexdigest() for path in files}


def digest_published(directory):
    return {
        name: digest for name, digest in digest_files(directory).items() if not name.startswith("_coterie")
    }


def assert_no_garbage(output):
    """The directory holds what its manifest names, and nothing else."""
    directory = open_directory(output)
    manifest = load_manifest(directory)
    expected = {*manifest.published, *manifest.data_files, "_coterie/manifest.json"}
    assert set(directory.list()) - {"report.html"} == expected
