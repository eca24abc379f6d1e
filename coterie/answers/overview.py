"""One window at a glance: its sentences, groups, links, bridges and the nodes that drift away."""

from dataclasses import dataclass
from html import escape

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from coterie.answers.comparison import compare_groups
from coterie.answers.news import describe_window, escape_controls
from coterie.answers.tables import Window

MAX_ROWS = 10


@dataclass(frozen=True, repr=False)
class Answer:
    """Sentences and titled tables, which a terminal shows as text and a notebook as HTML."""

    sentences: list[str]
    tables: dict[str, pd.DataFrame]

    def __repr__(self) -> str:
        blocks = ["\n".join(map(escape_controls, self.sentences))]
        for title, rows in self.tables.items():
            blocks.append(f"{escape_controls(title)}:\n{rows.map(_format_cell).to_string(index=False)}")
        return "\n\n".join(blocks)

    def _repr_html_(self) -> str:
        return "".join(f"<p>{escape(sentence)}</p>" for sentence in self.sentences) + "".join(
            f"<h4>{escape(title)}</h4>{rows.map(_format_cell).to_html(index=False)}"
            for title, rows in self.tables.items()
        )


def _format_cell(cell: object) -> str:
    if isinstance(cell, pd.Timestamp):
        return f"{cell:%Y-%m-%d %H:%M}".removesuffix(" 00:00")
    if isinstance(cell, float):
        return f"{cell:,.0f}" if abs(cell) >= 100 else f"{cell:.3g}"
    return escape_controls(str(cell))


def summarize_window(window: Window, attribute: str | None = None) -> Answer:
    """The first `MAX_ROWS` of each list; with `attribute`, the whole comparison with it instead."""
    names, attributes, memberships = window.group_names, window.tables.attributes, window.read("memberships")

    def list_nodes(column: str) -> pd.DataFrame:
        rows = select_top_nodes(memberships, column, MAX_ROWS).to_pydict()
        groups, others = ([names[each] for each in rows[key]] for key in ("cluster", "runner_up_cluster"))
        return pd.DataFrame(
            {
                "name": attributes.get_labels(rows["node"]),
                "group": groups,
                "runner-up": others,
                column: rows[column],
            }
        )

    if attribute is not None:
        comparison = compare_groups(memberships, names, attributes, attribute)
        tables = {
            f"Groups by {attribute}": comparison.groups,
            f"Outside their {attribute}": comparison.outsiders,
        }
    else:
        clusters = window.read("clusters").sort_by([("size", "descending")])[:MAX_ROWS].to_pydict()
        links = (
            window.read("cluster_links").sort_by([("observed_activity", "descending")])[:MAX_ROWS].to_pandas()
        )
        tables = {
            "Largest groups": pd.DataFrame(
                {
                    "group": [names[each] for each in clusters["cluster"]],
                    "size": clusters["size"],
                    "central members": [
                        ", ".join(attributes.get_labels(each[:3])) for each in clusters["central_members"]
                    ],
                }
            ),
            "Busiest links": pd.DataFrame(
                {
                    "group": links["source_cluster"].map(names),
                    "other group": links["target_cluster"].map(names),
                    "observed": links["observed_activity"],
                    "expected": links["expected_activity"],
                }
            ),
            "Bridges": list_nodes("bridging"),
            "Drifting away": list_nodes("drift"),
        }
    return Answer(describe_window(window), {title: rows for title, rows in tables.items() if len(rows)})


def select_top_nodes(memberships: pa.Table, column: str, count: int) -> pa.Table:
    """The active nodes with the largest positive `bridging` or `drift`, but for broadcasters."""
    rows = memberships.filter((pc.field(column) > 0) & pc.field("active") & ~pc.field("broadcaster"))
    order = [(column, "descending"), ("node", "ascending")]
    return rows.take(pc.select_k_unstable(rows, count, order)) if len(rows) else rows
