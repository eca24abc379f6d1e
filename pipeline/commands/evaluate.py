"""`coterie evaluate`: score an output against the true groups."""

import argparse
from typing import TYPE_CHECKING

from pipeline.storage import accept_storage_options, configure_storage

if TYPE_CHECKING:
    import pandas as pd


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("output", metavar="DIR", help="the output of `coterie run`")
    parser.add_argument(
        "--truth",
        required=True,
        metavar="FILE",
        help="rows of node and group; with a header, it may also have window_start and graph",
    )
    parser.add_argument("--encoding", default="utf-8", help="of the truth file (default: utf-8)")
    parser.add_argument("--delimiter", help="one character, `tab` or `space` (default: found out)")
    parser.add_argument("--format", choices=["table", "json"], default="table", help="default: table")
    accept_storage_options(parser)


def run(args: argparse.Namespace) -> None:
    configure_storage(args, args.output, args.truth)
    scores = score_output(args.output, args.truth, args.encoding, args.delimiter)
    if args.format == "json":
        print(scores.to_json(orient="records", date_format="iso", date_unit="s"))
    else:
        shown = scores if scores["graph"].ne("").any() else scores.drop(columns="graph")
        print(shown.to_string(index=False, float_format="{:.3f}".format))


def score_output(
    output: str, truth: str, encoding: str = "utf-8", delimiter: str | None = None
) -> pd.DataFrame:
    from coterie.evaluation import evaluate
    from coterie.readers.lists import read_truth
    from transforms.io.directory import open_directory
    from transforms.io.output import read_table, read_timezone
    from transforms.io.store.manifest import load_manifest

    memberships = read_table(output, "memberships", columns=["graph", "window_start", "node", "cluster"])
    groups = read_truth(
        truth, encoding, delimiter, read_timezone(output), load_manifest(open_directory(output)).id_format
    )
    return evaluate(memberships.to_pandas(), groups.to_pandas())
