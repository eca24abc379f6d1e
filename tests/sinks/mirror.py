"""What every sink must do, whatever the database, and the runs that show it."""

import re
import shutil
from pathlib import Path

import pandas as pd
import pytest

import coterie
from coterie.errors import CoterieError
from pipeline.cli import main
from transforms.io.output import read_table
from transforms.io.sinks.sync import MIRRORED, sync

PANELS = re.findall(
    r"```sql\n(.*?)```", (Path(__file__).parents[2] / "docs" / "dashboards.md").read_text(), re.DOTALL
)
CLEAR = {"mixing": 0.05, "contact": 0.6, "unevenness": 0.0, "absence": 0.0}
ODD_NAMES = [
    'say "hi"',
    "back\\slash",
    "two\nlines",
    "\\.",
    "NULL",
    "{Müller, Zoë}",
    "x'); DROP TABLE pairs; --",
]


class Log:
    """Two sites, one with odd names, in a directory that grows by a file at a time."""

    def __init__(self, directory):
        self.directory, self.output = directory, directory / "out"
        events, _ = coterie.simulate("steady", nodes=36, groups=2, windows=8, split_at=(4,), **CLEAR)
        events = events.astype({"source": str, "target": str})
        events[["source", "target"]] = events[["source", "target"]].map(lambda name: f"n{int(name[1:]):03}")
        odd = events.replace({f"n{at:03}": name for at, name in enumerate(ODD_NAMES)})
        self.events = pd.concat([events.assign(site="plain"), odd.assign(site='it\'s "odd"')])
        self.weeks = (self.events["time"] - pd.Timestamp("2024-01-01", tz="UTC")).dt.days // 7
        (directory / "watch.csv").write_text("node\nn010\n")
        self.write_people("Sales")

    def write_people(self, department):
        people = pd.DataFrame(
            {"id": ["n010", ODD_NAMES[0]], "name": ODD_NAMES[-2:], 'Cost centre %s"': department, "部門": "x"}
        )
        people.to_csv(self.directory / "people.csv", index=False)

    def write(self, name, weeks):
        self.events[self.weeks.isin(weeks)].to_parquet(self.directory / f"{name}.parquet", index=False)

    def run(self, *options):
        inputs = [
            str(self.directory / "*.parquet"),
            "--graph-column=site",
            f"--nodes={self.directory / 'people.csv'}",
            f"--watch={self.directory / 'watch.csv'}",
        ]
        return main(["run", *inputs, "--output", str(self.output), "--quiet", *options])


def assert_mirrored(output, query):
    for table in MIRRORED:
        columns = ", ".join(f'"{name}"' for name in table.schema.names)
        published = [tuple(row.values()) for row in table.conform(read_table(output, table.name)).to_pylist()]
        assert published, table.name
        assert _sort_rows(query(f'SELECT {columns} FROM coterie."{table.name}"')) == _sort_rows(published), (
            table.name
        )


def _sort_rows(rows):
    plain = [[cell.timestamp() if hasattr(cell, "timestamp") else cell for cell in row] for row in rows]
    return sorted(plain, key=repr)


def check_runs(log, options, query, connect):
    """New, repeated, revised and withdrawn windows, then a moved output and a foreign one."""
    log.write("first", range(6))
    assert log.run(*options) == 0
    assert_mirrored(log.output, query)
    with connect() as sink:
        assert sync(log.output, sink) == 0

    log.write("second", [6, 7])
    assert log.run() == 0
    with connect() as sink:
        assert (
            sync(log.output, sink) == 2 * 3
        )  # at each site two new windows, and the one that lost its pairs
    assert_mirrored(log.output, query)

    log.write("first", [0, 1, 3, 4, 5])
    log.write("second", [6])
    log.write_people("Legal")
    assert log.run(*options) == 0
    people = query("SELECT name, cost_centre_s, attribute_2_ FROM coterie.nodes ORDER BY node")
    assert people == [(name, "Legal", "x") for name in ODD_NAMES[-2:]]
    assert_mirrored(log.output, query)
    bounds = query('SELECT "upper_bound", "gap", "certified" FROM coterie."windows" WHERE "events" = 0')
    assert bounds == [(None, None, False)] * 2  # week 2 at each site

    moved = shutil.move(log.output, log.directory / "moved")
    with connect() as sink:
        assert sync(moved, sink) == 0
    other = Log(log.directory)
    other.output = log.directory / "other"
    assert other.run("--model=independent") == 0
    with pytest.raises(CoterieError, match="mirrors another output"), connect() as sink:
        sync(other.output, sink)
    assert_mirrored(moved, query)


def check_panels(output, query):
    """The documented queries, for the graph `plain`, against the same figures from pandas."""
    sizes, members, changed, history, health = (query(panel.replace("''", "'plain'")) for panel in PANELS)
    clusters, memberships, changes, windows = (
        pd.read_parquet(output / name).query("graph == 'plain'").sort_values("window_start", kind="stable")
        for name in ("clusters", "memberships", "changes", "windows")
    )
    moves = changes.query("change == 'move'")
    assert [row[2] for row in sizes] == clusters["size"].tolist()
    latest = memberships[memberships["window_start"] == windows["window_start"].max()]
    assert {row[1]: row[0] for row in members} == dict(zip(latest["node"], latest["cluster"], strict=True))
    assert len(changed) == len(changes) - len(moves) > 0
    assert len(history) == (memberships["node"] == "n007").sum() > 0
    assert [row[1] for row in health] == windows["events"].tolist()
    assert sum(row[-1] for row in health) == len(moves) > 0
