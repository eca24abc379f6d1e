"""Put the data, the scripts and the chart library together in one file."""

import json
import re
from collections.abc import Sequence
from importlib.resources import files

from pipeline.report.content import encode_graph
from pipeline.report.selection import Limits, select_graphs
from schemas.layout import REPORT
from transforms.io.directory import open_directory
from transforms.io.loading import open_tables
from transforms.io.output import Location, read_row_counts

MAX_PAGE_BYTES = 9_500_000
SCRIPTS = (
    *("data", "state", "export", "elements", "alluvial", "network", "matrix", "transitions"),
    *("groups", "changes", "details", "search", "main"),
)


def write_report(output: Location, graphs: Sequence[str] | None = None) -> str:
    """Write the report into `output` and return its path."""
    directory = open_directory(output)
    directory.put(REPORT, render_report(output, graphs))
    return directory.get_path(REPORT)


def render_report(output: Location, graphs: Sequence[str] | None = None) -> bytes:
    """The page, for the named graphs or else the busiest. It shows less until it is small enough."""
    limits, tables = Limits(), open_tables(output)
    while True:
        chosen, total = select_graphs(output, graphs, limits)
        data = {
            "timezone": tables.calendar.timezone,
            "rows": read_row_counts(output),
            "totalGraphs": total,
            "graphs": [
                {"name": graph.name, **encode_graph(graph, tables.attributes, tables.calendar)}
                for graph in chosen
            ],
        }
        # With no "<" left, nothing in the data can end its script element.
        page = _fill_template(json.dumps(data).replace("<", "\\u003c").encode())
        if len(page) <= MAX_PAGE_BYTES:
            return page
        limits = limits.halve(max(len(graph.shown) for graph in chosen), len(chosen))


def _fill_template(data: bytes) -> bytes:
    assets = files("pipeline.report") / "assets"
    parts = {
        b"style": (assets / "style.css").read_bytes(),
        b"data": data,
        b"plotly": (files("plotly") / "package_data" / "plotly.min.js").read_bytes(),
        b"scripts": b"\n".join((assets / f"{name}.js").read_bytes() for name in SCRIPTS),
    }
    return re.sub(rb"\{\{(\w+)\}\}", lambda slot: parts[slot[1]], (assets / "page.html").read_bytes())
