"""One window of an output as a graph: the pairs whose weight is positive."""

import pyarrow as pa
import pyarrow.compute as pc

from coterie.errors import CoterieError
from transforms.io.loading import open_tables


def read_window_graph(
    output: str, graph: str | None, time: str | None
) -> tuple[pa.Table, pa.ChunkedArray, str]:
    """The edges and nodes of the window that holds `time`, or of the latest, and what to call that window."""
    window = open_tables(output).select_window(time, graph)
    pairs, nodes = window.read("pairs", ["source", "target", "weight"]), window.read("memberships", ["node"])
    location = f"{output}, in the window from {window.start.isoformat()},"
    if len(nodes) and not len(pairs):
        raise CoterieError(f"{location} has no pairs; a run with `pairs` all keeps them for every window")
    return pairs.filter(pc.field("weight") > 0), nodes["node"], location
