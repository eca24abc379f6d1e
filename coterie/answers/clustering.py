"""The result of `coterie.cluster` and of `coterie.load`."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from coterie.answers.comparison import Comparison, compare_groups
from coterie.answers.explanation import Explanation, explain
from coterie.answers.exports import build_network, join_members, plot_sizes
from coterie.answers.overview import Answer, summarize_window
from coterie.answers.tables import Tables
from coterie.errors import CoterieError
from coterie.events.times import Instant
from coterie.model.saved import SavedModel


@dataclass(frozen=True, repr=False)
class Clustering:
    """The tables that `coterie run` writes. `clustering["windows"]` is `clustering.windows`.

    In the methods, `window` or `at` is any time in a window, by default the latest. `graph` is needed only in
    a log of several.
    """

    memberships: pd.DataFrame
    windows: pd.DataFrame
    transitions: pd.DataFrame
    clusters: pd.DataFrame
    cluster_links: pd.DataFrame
    changes: pd.DataFrame
    pairs: pd.DataFrame
    weight_matrix: pd.DataFrame
    nodes: pd.DataFrame
    models: dict[str, SavedModel]  # each graph's latest
    _tables: Tables = field(compare=False)
    local_communities: pd.DataFrame | None = None

    def __getitem__(self, table: str) -> pd.DataFrame:
        return vars(self)[table]

    def __repr__(self) -> str:
        return f"Clustering({len(self.windows)} windows, {self.memberships['node'].nunique()} nodes)"

    def _repr_html_(self) -> str:
        graphs = self._tables.list_graphs()
        return f"<p><code>{self!r}</code></p>" + (self.summarize()._repr_html_() if len(graphs) == 1 else "")

    @property
    def model(self) -> SavedModel:
        """The latest fitted model of a log with one graph."""
        if len(self.models) != 1:
            raise CoterieError(f"{len(self.models)} graphs have a fitted model; see `models`")
        return next(iter(self.models.values()))

    def summarize(self, window: Instant | None = None, *, graph: str | None = None) -> Answer:
        """What changed, whether to trust it, the largest groups, their links, the bridges and who drifts."""
        return summarize_window(self._tables.select_window(window, graph))

    def compare(
        self, attribute: str, window: Instant | None = None, *, graph: str | None = None
    ) -> Comparison:
        """Where the groups differ from an `attribute` of `nodes`, and who sits outside theirs."""
        selected = self._tables.select_window(window, graph)
        return compare_groups(
            selected.read("memberships"), selected.group_names, self._tables.attributes, attribute
        )

    def explain(
        self, node: object, other: object = None, *, at: Instant | None = None, graph: str | None = None
    ) -> Explanation:
        """Why `node` is in its group and not in its runner-up, or why it is with or apart from `other`."""
        return explain(self._tables, node, other, at, graph)

    def join(
        self,
        frame: pd.DataFrame,
        on: str = "node",
        window: Instant | None = None,
        *,
        graph: str | None = None,
    ) -> pd.DataFrame:
        """`frame`, with the membership of the id in `on`. Integers, UUIDs and mailboxes need no cast."""
        return join_members(self._tables.select_window(window, graph), frame, on)

    def to_networkx(self, window: Instant | None = None, *, graph: str | None = None) -> Any:
        """A `networkx.Graph` of the nodes with their groups, and of the pairs that met with their weights."""
        return build_network(self._tables.select_window(window, graph))

    def plot(self, *, graph: str | None = None) -> Any:
        """A Plotly figure of the groups' sizes over time."""
        return plot_sizes(self._tables, self._tables.select_window(None, graph).graph)
