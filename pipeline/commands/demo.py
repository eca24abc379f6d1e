"""`coterie demo`: simulate a log, find its groups and show how well that went."""

import argparse
import shlex
from itertools import count
from pathlib import Path

from coterie.simulation.scenario import Scenario
from pipeline.cli import parse
from pipeline.commands.evaluate import score_output
from pipeline.commands.simulate import parse_local_directory, write_simulation

_DEPARTMENTS = ("Sales", "Support", "Engineering", "Finance", "Legal", "Design", "Research", "Logistics")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--output",
        type=parse_local_directory,
        default="coterie-demo",
        metavar="DIR",
        help="default: coterie-demo; if it holds anything, DIR-2 is used, and so on",
    )
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="another seed gives another log")


def run(args: argparse.Namespace) -> None:
    from pipeline.commands.run import run as run_pipeline

    scenario, directory = Scenario(windows=30, seed=args.seed), find_unused_directory(args.output)
    (events, event_count), (truth, _) = write_simulation(scenario, directory, "csv").items()
    print(
        f"Simulated {event_count:,} events among {scenario.nodes} people over {scenario.windows} weeks. "
        f"A group splits in week {scenario.split_at[0] + 1}; two merge in week {scenario.merge_at[0] + 1}."
    )
    output = directory / "out"
    command = ["run", str(events), "--output", str(output), "--nodes", str(_write_departments(truth))]
    print(f"Running: coterie {shlex.join(command)}", flush=True)
    run_pipeline(parse([*command, "--quiet"]))
    _print_summary(output, truth)


def find_unused_directory(requested: Path) -> Path:
    numbered = (
        Path(f"{requested if requested.name else requested / 'coterie-demo'}-{number}") for number in count(2)
    )
    directory = requested
    while directory.exists() and (directory.is_file() or any(directory.iterdir())):
        directory = next(numbered)
    return directory


def _write_departments(truth: Path) -> Path:
    """The official departments are the groups of the first week."""
    import pandas as pd

    first = pd.read_csv(truth).drop_duplicates("node")
    path = truth.with_name("nodes.csv")
    first[["node"]].assign(department=first["group"].map(dict(enumerate(_DEPARTMENTS)))).to_csv(
        path, index=False
    )
    return path


def _print_summary(output: Path, truth: Path) -> None:
    from transforms.io.output import read_table

    windows = read_table(output, "windows").to_pandas().sort_values("window_start")
    changes = read_table(output, "changes").to_pandas()
    changes["week"] = windows["window_start"].searchsorted(changes["window_start"]) + 1
    seen = [f"{row.change} in week {row.week}" for row in changes.itertuples() if row.change != "move"]
    accuracy = score_output(str(output), str(truth))["adjusted_rand"]
    gaps = windows["gap"].dropna()
    largest_gap = f"; the largest gap is {gaps.max():.2%}" if len(gaps) else ""
    print(
        f"\nGroups:   {windows['clusters'].iloc[-1]} in the last week\n"
        f"Changes:  {'; '.join(seen) or 'no split or merge'}\n"
        f"Accuracy: adjusted Rand index {accuracy.iloc[-1]:.2f} in the last week, "
        f"{accuracy.mean():.2f} on average (1 is perfect)\n"
        f"Optimal:  proved in {windows['certified'].sum()} of {len(windows)} weeks{largest_gap}\n"
        f"Tables:   {output}\n"
        f"Report:   {output / 'report.html'}"
    )
