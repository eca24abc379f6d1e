"""`coterie report`: draw an output as one HTML page."""

import argparse

from pipeline.storage import accept_storage_options, configure_storage


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("output", metavar="DIR", help="the output of `coterie run`; gets a report.html")
    parser.add_argument(
        "--graph", action="append", metavar="NAME", help="show this graph; repeatable (default: the busiest)"
    )
    accept_storage_options(parser)


def run(args: argparse.Namespace) -> None:
    from pipeline.report.page import write_report

    configure_storage(args, args.output)
    print(write_report(args.output, args.graph))
