"""`coterie simulate`: write a simulated log with its true groups."""

import argparse
import sys
from contextlib import ExitStack
from dataclasses import fields
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from coterie.errors import CoterieError
from coterie.simulation.scenario import SHAPES, Scenario, build_scenario


def parse_local_directory(text: str) -> Path:
    if "://" in text:
        raise argparse.ArgumentTypeError(f"must be a local directory; got {text}")
    return Path(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--output", required=True, type=parse_local_directory, metavar="DIR", help="gets `events` and `truth`"
    )
    parser.add_argument("--format", choices=["csv", "parquet"], default="csv", help="default: csv")
    parser.add_argument(
        "--shape", choices=SHAPES, default="lifelike", metavar="NAME", help=f"one of {', '.join(SHAPES)}"
    )
    settings = parser.add_argument_group(
        "settings", "Each replaces the shape's; in brackets, that of lifelike."
    )
    for setting in fields(Scenario):
        kinds: dict[type, dict[str, Any]] = {
            bool: {"action": "store_true"},
            int: {"type": int, "metavar": "N"},
            float: {"type": float, "metavar": "X"},
            str: {"metavar": "LENGTH"},
            tuple: {"type": int, "nargs": "*", "metavar": "N"},
        }
        shown = (
            ", ".join(map(str, setting.default)) if isinstance(setting.default, tuple) else setting.default
        )
        settings.add_argument(
            "--" + setting.name.replace("_", "-"),
            default=argparse.SUPPRESS,
            help=f"{setting.metadata['help']} [{shown}]",
            **kinds[type(setting.default)],
        )


def run(args: argparse.Namespace) -> None:
    given = {
        setting.name: getattr(args, setting.name) for setting in fields(Scenario) if setting.name in args
    }
    for path, rows in write_simulation(build_scenario(args.shape, **given), args.output, args.format).items():
        print(f"{path}: {rows:,} rows")


def write_simulation(scenario: Scenario, directory: Path, suffix: str) -> dict[Path, int]:
    """Write the events and the truth, and count their rows. A file gets its name only once it is whole."""
    from coterie.simulation.log import simulate_batches

    paths = {name: directory / f"{name}.{suffix}" for name in ("events", "truth")}
    for path in paths.values():
        if path.exists():
            raise CoterieError(f"{path} exists already; remove it, or choose another --output")
    directory.mkdir(parents=True, exist_ok=True)
    rows = dict.fromkeys(paths.values(), 0)
    with TemporaryDirectory(prefix=".draft-", dir=directory) as temporary_directory:
        with ExitStack() as open_files:
            writers = {}
            for name, table in simulate_batches(scenario):
                table = _format_times(table) if suffix == "csv" else table
                if name not in writers:
                    writers[name] = open_files.enter_context(
                        _open_writer(Path(temporary_directory, name), table.schema, suffix)
                    )
                writers[name].write_table(table)
                rows[paths[name]] += len(table)
                if sys.stderr.isatty():
                    print(f"{rows[paths['events']]:,} events", end="\r", file=sys.stderr)
        for name, path in paths.items():
            Path(temporary_directory, name).rename(path)
    return rows


def _open_writer(path: Path, schema: Any, suffix: str) -> Any:
    from pyarrow import csv, parquet

    if suffix == "parquet":
        return parquet.ParquetWriter(path, schema)
    return csv.CSVWriter(path, schema, write_options=csv.WriteOptions(quoting_style="none"))


def _format_times(table: Any) -> Any:
    """ISO 8601 in UTC. Arrow formats times without a zone many times faster."""
    import pyarrow as pa
    import pyarrow.compute as pc

    text = pc.binary_replace_slice(table[0].cast(pa.timestamp("s")).cast(pa.string()), 10, 11, "T")
    return table.set_column(0, table.column_names[0], pc.binary_join_element_wise(text, "Z", ""))
