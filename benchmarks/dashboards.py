"""Time the report and the sinks on real outputs, small and large: `python -m benchmarks.dashboards`.

PostgreSQL is a real server on loopback, and the peer is pandas' `to_sql`, through psycopg and SQLAlchemy.
BigQuery is left out: its time would be the service's, which a mock does not have.
Needs the `dev` and `benchmarks` extras, and .ci/install/dashboards.sh.
"""

import argparse
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
import sqlalchemy

import coterie
from benchmarks.harness import print_table, timed
from pipeline.cli import main
from pipeline.report.page import write_report
from tests.report.browser import chromium, open_report, search, settle
from tests.report.planted import generate_drifting_labels, plant_output
from tests.sinks.postgres_server import PASSWORD, serve_postgres
from transforms.io.sinks import postgres
from transforms.io.sinks.sync import MIRRORED, sync


def run(directory: Path, shape: str, last_week: bool) -> Path:
    """The output of a simulated log, at first without its last week."""
    if not last_week:
        events, _ = coterie.simulate(shape)
        late = events["time"] >= events["time"].max().normalize() - pd.offsets.Week(weekday=0)
        events[~late].to_parquet(directory / f"{shape}-0.parquet")
        events[late].to_parquet(directory / f"{shape}-1.parquet")
    output = directory / shape
    pattern = f"{shape}-*.parquet" if last_week else f"{shape}-0.parquet"
    if main(["run", str(directory / pattern), "--output", str(output), "--quiet"]):
        raise SystemExit(1)
    return output


def measure_sinks(directory: Path, shapes: list[str]) -> Iterator[list[object]]:
    os.environ["PGPASSWORD"] = PASSWORD
    with serve_postgres() as url:
        engine = sqlalchemy.create_engine(url.replace("postgresql", "postgresql+psycopg"))

        def mirror(output: Path) -> float:
            with postgres.connect(url, output.name, None) as sink:
                return timed(lambda: sync(output, sink))[0]

        def to_sql(output: Path) -> int:
            frames = {
                table.name: pd.read_parquet(output / table.name)
                for table in MIRRORED
                if (output / table.name).exists()
            }
            frames["clusters"]["central_members"] = frames["clusters"]["central_members"].map(list)
            for name, frame in frames.items():
                frame.to_sql(f"{output.name}_{name}", engine, index=False)
            return sum(map(len, frames.values()))

        for shape in shapes:
            output = run(directory, shape, last_week=False)
            peer, rows = timed(lambda output=output: to_sql(output))
            first, unchanged = mirror(output), mirror(output)
            yield [shape, rows, peer, first, unchanged, mirror(run(directory, shape, last_week=True))]


def measure_reports(outputs: list[Path]) -> Iterator[list[object]]:
    written = [timed(lambda output=output: write_report(output), 3) for output in outputs]
    with chromium() as browser:
        for output, (seconds, path) in zip(outputs, written, strict=True):
            with open_report(browser, Path(path)) as page:
                opening = page.evaluate("performance.now()") / 1000
                stepping, _ = timed(lambda page=page: (page.click("#earlier"), settle(page)), 3)
                searching, _ = timed(lambda page=page: search(page, "1"))
            yield [output.name, seconds, Path(path).stat().st_size / 1e6, opening, stepping, searching]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", action="store_true", help="leave out the large logs")
    small = parser.parse_args().small
    shapes = ["lifelike"] if small else ["lifelike", "large"]
    with tempfile.TemporaryDirectory() as scratch:
        directory = Path(scratch)
        header = [
            "Log",
            "Rows",
            "pandas to_sql (s)",
            "First sync (s)",
            "Nothing new (s)",
            "One more week (s)",
        ]
        print_table(header, measure_sinks(directory, shapes))
        outputs = [directory / shape for shape in shapes]
        for nodes in [] if small else [100_000, 1_000_000]:
            names, labels = (
                [f"n{node:07}" for node in range(nodes)],
                generate_drifting_labels(nodes, nodes // 100, 14),
            )
            outputs.append(plant_output(directory / f"{nodes:,} nodes, planted", names, labels))
        print()
        print_table(
            ["Output", "Write (s)", "MB", "Open (s)", "Change window (s)", "Search (s)"],
            measure_reports(outputs),
        )
