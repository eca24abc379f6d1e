"""`coterie erase`: remove nodes from an output, its report and its databases, and keep them out."""

import argparse

from coterie.errors import CoterieError
from coterie.options import LIST_OPTIONS
from pipeline.flags import add_flags, format_flag
from pipeline.log import configure_logging

_FILE_OPTIONS = (*LIST_OPTIONS, "load_model")  # the store has only their fingerprints
_DATABASE_OPTIONS = ("postgres", "postgres_schema", "postgres_password_file", "bigquery")
_OPTIONS = (*_FILE_OPTIONS, "encoding", *_DATABASE_OPTIONS, "quiet", "verbose")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s DIR --node ID... [options] [Beam options]"
    parser.epilog = (
        "The nodes' windows are closed again, so give the files of groups that the output's runs are given. "
        "The databases are those that its runs were last given, unless you name others."
    )
    parser.add_argument("output", metavar="DIR", help="the output of `coterie run`")
    parser.add_argument(
        "--node", required=True, action="extend", nargs="+", metavar="ID", help="as in the log; repeatable"
    )
    add_flags(parser, _OPTIONS)
    parser.set_defaults(extra=[])


def run(args: argparse.Namespace) -> None:
    configure_logging(args.verbose, args.quiet)
    from coterie.events.ids import id_text
    from pipeline.job import run_job
    from pipeline.options import parse_options
    from pipeline.summary import format_erasure
    from schemas.layout import REPORT
    from transforms.io.directory import open_directory
    from transforms.io.loading import get_stored_options
    from transforms.io.output import require_manifest

    parse_options(args.extra, output=args.output)  # configures the file systems
    manifest = require_manifest(directory := open_directory(args.output))
    nodes = sorted({id_text(node, manifest.id_format) for node in args.node})
    if not all(nodes):
        raise CoterieError("`node` cannot be empty")
    given = {name: value for name in _OPTIONS if (value := getattr(args, name)) is not None}
    for name in _FILE_OPTIONS:
        if manifest.closing_options.get(format_flag(name)) and name not in given:
            raise CoterieError(f"this output's windows are closed with `{name}`; give the same file")
    values = {"pairs": manifest.pairs, **manifest.sinks, **get_stored_options(manifest), **given}
    values["no_report"] = not directory.exists(REPORT)
    run_job(parse_options(args.extra, output=args.output, **values), nodes)
    if not args.quiet:
        print(format_erasure(args.output, nodes))
