"""`coterie run`: from files or a stream to published tables."""

import argparse
import gc
import os

from coterie.options import DECLARATIONS
from pipeline.allocator import configure_allocator
from pipeline.flags import add_flags
from pipeline.log import configure_logging


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s INPUT... --output DIR [options] [Beam options]"
    parser.epilog = (
        "A stream is projects/PROJECT/subscriptions/NAME or kafka://HOST:PORT/TOPIC. "
        "Any of Beam's options may follow, such as --runner, --project or --direct_num_workers."
    )
    add_flags(parser)
    parser.set_defaults(extra=[])


def run(args: argparse.Namespace) -> None:
    configure_logging(args.verbose, args.quiet)
    configure_allocator()
    os.environ.setdefault(
        "OPENBLAS_NUM_THREADS", "1"
    )  # the closes have their own threads, and idle ones spin
    gc.disable()  # the imports create many objects that never become garbage
    try:
        from pipeline.job import run_job
        from pipeline.options import parse_options
    finally:
        gc.freeze()
        gc.enable()
    run_job(parse_options(args.extra, **{name: getattr(args, name) for name in DECLARATIONS}))
