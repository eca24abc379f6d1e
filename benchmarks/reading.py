"""From a file of events to weekly snapshots, beside DuckDB's group-by on the same file.

python -m benchmarks.reading [--events 10000000]
"""

import argparse
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from benchmarks.harness import print_table, timed
from coterie.events.aggregate import build_snapshots
from coterie.readers.events import plan_splits, read_split
from coterie.readers.files import match_files
from coterie.readers.options import ReadOptions

WEEK = 7 * 86_400
MONDAY = 1_704_067_200


def make_events(events: int, weeks: int = 26) -> pa.Table:
    """A thousand events a node and 25 a pair, in order of time."""
    random = np.random.default_rng(0)
    nodes = max(events // 1000, 100)
    one = random.integers(nodes, size=events // 25)
    other = (one + random.integers(1, 100, size=len(one))) % nodes
    pair = random.integers(len(one), size=events)
    times = np.sort(random.integers(MONDAY, MONDAY + weeks * WEEK, size=events))
    return pa.table({"time": times, "source": one[pair], "target": other[pair]})


def write_logs(events: int, directory: Path) -> Iterator[tuple[str, str, Path]]:
    table = make_events(events)
    for ids in ("integer", "text"):
        if ids == "text":
            for index in (1, 2):
                names = pc.binary_join_element_wise("user", table.column(index).cast(pa.string()), "-")
                table = table.set_column(index, table.column_names[index], names)
        pyarrow.csv.write_csv(table, directory / f"{ids}.csv", pyarrow.csv.WriteOptions(quoting_style="none"))
        yield "CSV", ids, directory / f"{ids}.csv"
        pq.write_table(table, directory / f"{ids}.parquet")
        yield "Parquet", ids, directory / f"{ids}.parquet"


def count_with_coterie(path: Path) -> int:
    options = ReadOptions()
    splits = [split for file in match_files([path]) for split in plan_splits(file, options)]
    batches = (batch for split in splits for batch, _, _ in read_split(split, options))
    return sum(len(snapshot.count) for snapshot in build_snapshots(batches, options.calendar)[""])


def count_with_duckdb(path: Path) -> int:
    query = f"""
        SELECT (time - {MONDAY}) // {WEEK}, least(source, target), greatest(source, target), count(*)
        FROM '{path}' WHERE source <> target GROUP BY ALL
    """
    with duckdb.connect() as connection:
        return connection.sql(query).to_arrow_table().num_rows


def measure(file_format: str, ids: str, path: Path) -> list[object]:
    ours, rows = timed(partial(count_with_coterie, path), repeats=3)
    theirs, their_rows = timed(partial(count_with_duckdb, path), repeats=3)
    if rows != their_rows:
        raise AssertionError(f"{rows} rows against DuckDB's {their_rows}")
    return [file_format, ids, f"{rows:,}", ours, theirs, ours / theirs]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=10_000_000)
    events = parser.parse_args().events
    with tempfile.TemporaryDirectory() as directory:
        header = ["Format", "Ids", "Pair-weeks", "Coterie (s)", "DuckDB (s)", "Coterie / DuckDB"]
        print_table(header, (measure(*log) for log in write_logs(events, Path(directory))))


if __name__ == "__main__":
    main()
