"""Object storage for the commands that run no pipeline. It imports Beam only if a path needs it."""

import argparse

from pipeline.log import configure_logging


def accept_storage_options(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "For a path in object storage, Beam's options may follow, such as --s3_endpoint_url."
    parser.set_defaults(extra=[], parser=parser)


def configure_storage(args: argparse.Namespace, *paths: str) -> None:
    """Hand the options that the command does not know to Beam's file systems; that of S3 requires some.

    Raises:
        CoterieError: If one is unknown to Beam too.
    """
    if any("://" in path for path in paths):
        configure_logging(verbose=False, quiet=False)
        from pipeline.options import parse_options

        parse_options(args.extra, output=paths[0])
    elif args.extra:
        args.parser.error(f"unknown arguments: {' '.join(args.extra)}")
