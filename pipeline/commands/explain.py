"""`coterie explain`: why a node is in its group, or why two nodes are together."""

import argparse
import json

from pipeline.flags import add_flags
from pipeline.storage import accept_storage_options, configure_storage

_OPTIONS = ("labels", "load_model", "exclude", "encoding")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "The window's fit is repeated, so give the files of labels, model and exclusions that its run had."
    )
    parser.add_argument("output", metavar="DIR", help="the output of `coterie run`")
    parser.add_argument("node", metavar="NODE", help="an id, or a display name from --nodes")
    parser.add_argument("other", metavar="NODE", nargs="?", help="explain the pair of the two")
    parser.add_argument("--at", metavar="TIME", help="a time in the window (default: the latest)")
    parser.add_argument("--graph", metavar="NAME", help="needed if the node is in several graphs")
    parser.add_argument("--format", choices=["text", "json"], default="text", help="default: text")
    add_flags(parser, _OPTIONS)
    accept_storage_options(parser)


def run(args: argparse.Namespace) -> None:
    from coterie.answers.explanation import explain
    from pipeline.settings import ListPath, load_model
    from transforms.io.loading import open_tables

    configure_storage(args, args.output)
    given = {name: ListPath(path) for name in ("labels", "exclude") if (path := getattr(args, name))}
    model = load_model(args.load_model) if args.load_model else None
    tables = open_tables(args.output, model, encoding=args.encoding or "utf-8", **given)
    found = explain(tables, args.node, args.other, args.at, args.graph)
    if args.format == "json":
        frames = {"parts": found.parts, "windows": found.windows}
        rows = {
            name: json.loads(frame.to_json(orient="records", date_format="iso", double_precision=15))
            for name, frame in frames.items()
        }
        print(json.dumps({"sentences": found.sentences, "weight": found.weight, **rows}))
    else:
        print(found)
