"""`coterie summary`: one window of an output in a few sentences and lists."""

import argparse

from pipeline.storage import accept_storage_options, configure_storage


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("output", metavar="DIR", help="the output of `coterie run`")
    parser.add_argument("--at", metavar="TIME", help="a time in the window (default: the latest)")
    parser.add_argument("--graph", metavar="NAME", help="needed in an output of several graphs")
    parser.add_argument(
        "--compare", metavar="ATTRIBUTE", help="list where the groups differ from a column of --nodes"
    )
    accept_storage_options(parser)


def run(args: argparse.Namespace) -> None:
    from coterie.answers.overview import summarize_window
    from transforms.io.loading import open_tables

    configure_storage(args, args.output)
    print(summarize_window(open_tables(args.output).select_window(args.at, args.graph), args.compare))
