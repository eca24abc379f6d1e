"""`coterie local`: find who belongs with a node, in an edge list or in a run's output."""

import argparse
import json
import sys
from typing import TYPE_CHECKING

from coterie.errors import CoterieError
from pipeline.storage import accept_storage_options, configure_storage

if TYPE_CHECKING:
    import pyarrow as pa


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="SOURCE", help="an edge list, or the output of `coterie run`")
    parser.add_argument("--seed", required=True, action="append", metavar="NODE", help="repeatable")
    parser.add_argument("--sigma", type=float, help="0 to 2; higher stops growth sooner (default: chosen)")
    parser.add_argument("--method", choices=["emc", "pgdc"], default="emc", help="default: emc")
    parser.add_argument("--max-nodes", type=int, default=1_000, metavar="N", help="default: 1000")
    parser.add_argument("--format", choices=["table", "json"], default="table", help="default: table")
    output = parser.add_argument_group("in an output")
    output.add_argument("--window", metavar="TIME", help="a time in the window (default: the latest window)")
    output.add_argument("--graph", metavar="NAME", help="needed if there are several")
    edges = parser.add_argument_group("in an edge list", "A column is a header name, or a position from 1.")
    edges.add_argument("--source-column", metavar="COLUMN", help="default: `source`, or else the first")
    edges.add_argument("--target-column", metavar="COLUMN", help="default: `target`, or else the second")
    edges.add_argument("--weight-column", metavar="COLUMN", help="default: `weight`, or else no weights")
    edges.add_argument("--delimiter", help="one character, `tab` or `space` (default: found out)")
    edges.add_argument("--header", action=argparse.BooleanOptionalAction, help="default: found out")
    edges.add_argument("--encoding", default="utf-8", help="default: utf-8")
    accept_storage_options(parser)


def run(args: argparse.Namespace) -> None:
    from coterie.local.community import local_community
    from coterie.local.edge_list import build_adjacency, find_node_indices

    configure_storage(args, args.source)
    edges, others, location = _read_source(args)
    adjacency, names = build_adjacency(edges, others)
    found = local_community(
        adjacency,
        find_node_indices(args.seed, names, location),
        sigma=args.sigma,
        method=args.method,
        max_nodes=args.max_nodes,
    )
    members = names.take(found.nodes).to_pylist()
    if len(members) == args.max_nodes < len(names):
        print(f"coterie: growth stopped at --max-nodes {args.max_nodes}", file=sys.stderr)
    if args.format == "json":
        print(json.dumps({"seeds": args.seed, **found._asdict(), "nodes": members}))
    else:
        print(f"conductance  {found.conductance:.4f}")
        print(f"sigma        {found.sigma:g}")
        print(f"members      {len(members)}\n")
        print("\n".join(name if name.isprintable() else repr(name) for name in members))


def _read_source(args: argparse.Namespace) -> tuple[pa.Table, pa.ChunkedArray | None, str]:
    """The edges, the nodes that need have none, and what to call them in a message."""
    from coterie.readers.edges import read_edges
    from transforms.io.directory import open_directory
    from transforms.io.window_graph import read_window_graph

    if open_directory(args.source).list("windows"):
        return read_window_graph(args.source, args.graph, args.window)
    if args.window is not None or args.graph is not None:
        raise CoterieError(f"--window and --graph need an output of `coterie run`; {args.source} is none")
    columns = args.source_column, args.target_column, args.weight_column
    return read_edges(args.source, *columns, args.encoding, args.delimiter, args.header), None, args.source
