"""The tables of one closed window."""

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from coterie.arrays import Bools, Floats, Ints
from coterie.changepoints.cells import number_groups
from coterie.changepoints.memberships import Memberships
from coterie.closing.grouping import Grouping
from coterie.closing.options import ClusterOptions
from coterie.closing.reliability import CONTACTS_FOR_ABSENCE, assess_window
from coterie.convex.search import compute_margins, compute_objective, normalise_labels
from coterie.convex.solve import Solution
from coterie.convex.weights import PairWeights
from coterie.events.calendar import Calendar
from coterie.events.snapshot import WindowSummary
from coterie.labels import count_distinct
from coterie.model.broadcasts import find_outliers
from coterie.model.confidence import MEMBERSHIP_TEMPERATURE, compute_group_probabilities
from coterie.model.diagnostics import Diagnostics, diagnose
from coterie.model.distributions import APART, FIRST, smooth_shares
from coterie.model.history import History
from coterie.model.observations import Observations
from coterie.model.saved import SavedModel
from coterie.model.transition_table import build_transition_table, count_transitions
from coterie.threads import run_together
from coterie.tracking.attributes import NodeAttributes
from coterie.tracking.links import compute_bridging, compute_degrees, compute_drift, summarize_links
from coterie.tracking.matrix import summarise_weights
from coterie.tracking.names import name_groups
from coterie.tracking.overlap import NO_GROUP
from coterie.tracking.summary import summarise_clusters
from coterie.tracking.tracker import LEVELS

_EPONYM_WINDOWS = 8  # in which a node must have been active to give its group a name
_TIME = pa.timestamp("us", "UTC")
_WINDOW_ROW = pa.struct(
    {
        "window_end": _TIME,
        **dict.fromkeys(("events", "self_events", "nodes", "active_nodes", "clusters"), pa.int64()),
        "structure": pa.bool_(),
        "estimated_from": pa.string(),
        **dict.fromkeys(("objective", "upper_bound", "gap"), pa.float64()),
        "certified": pa.bool_(),
        **{each.name: pa.float64() for each in fields(Diagnostics)},
        "history_windows": pa.int64(),
        **dict.fromkeys(("reliability", "usual_events", "usual_active_nodes"), pa.float64()),
    }
)


@dataclass(frozen=True)
class Result:
    """Tables are made when first asked for, so a caller can do that beside the next close."""

    snapshot: WindowSummary
    options: ClusterOptions
    observed: Observations
    grouping: Grouping | None  # None in a history without groups
    solution: Solution | None  # None also in a window without events
    ids: Ints  # (levels, nodes)
    is_active: Bools
    memberships: Memberships
    changes: pa.Table
    previous_ids: Ints  # these two as `name_groups` takes them
    eponyms: pa.Array
    volumes: Ints  # of the earlier windows

    @cached_property
    def tables(self) -> dict[str, pa.Table]:
        memberships, of_groups = run_together(
            self._build_memberships, self._build_group_tables, self.observed.needs_threads
        )
        changes, onsets = (
            self.changes.drop_columns("onset"),
            self._get_starts(self.changes["onset"].to_numpy()),
        )
        tables = {
            "memberships": memberships,
            "windows": self._build_window(memberships["probability"]),
            "changes": changes.add_column(changes.num_columns - 1, "onset_start", onsets),
            **of_groups,
        }
        if self.options.watch:
            tables["local_communities"] = self._build_local_communities()
        return {name: self._add_window_columns(rows) for name, rows in tables.items()}

    def build_pairs(self) -> pa.Table:
        pairs, steps = self._chain.pairs, self._chain.steps
        counts = {
            "windows_observed": pairs.shared_count,
            "windows_in_contact": pairs.contact_count,
            **steps._asdict(),
        }
        columns = {
            "source": self._history.nodes.take(pairs.source),
            "target": self._history.nodes.take(pairs.target),
            "weight": self._pair_weights,
            "same_cluster": self._groups[pairs.source] == self._groups[pairs.target],
            **{name: values.astype(np.int64) for name, values in counts.items()},
        }
        return self._add_window_columns(pa.table(columns))

    @cached_property
    def naming(self) -> tuple[pa.Array, pa.Array]:
        """The result of `name_groups`."""
        history, attributes = self._history, self.options.attributes or NodeAttributes()
        is_recent = history.presence[:, -_EPONYM_WINDOWS:].any(axis=1)
        return name_groups(
            history.nodes,
            self.ids[0],
            self.previous_ids,
            self.eponyms,
            self._degrees[0],
            is_recent,
            attributes,
        )

    @cached_property
    def model(self) -> SavedModel | None:
        if self.grouping is None:
            return None
        return SavedModel.from_distributions(
            self.options.model, self._history.labels, self.grouping.fit.contrast
        )

    @property
    def _history(self) -> History:
        return self.observed.view.history

    @cached_property
    def _chain(self) -> Observations:
        """The history window by window, whichever model was fitted."""
        if self.options.model == "markov":
            return self.observed
        return Observations.from_view(self.observed.view, "markov", self.observed.heterogeneity)

    @cached_property
    def _degrees(self) -> Floats:
        pairs = self._chain.pairs
        return compute_degrees(self.ids[0], pairs.source, pairs.target, pairs.contact_evidence)

    @cached_property
    def _groups(self) -> Ints:
        """As published, with a group of its own for each node in none."""
        return normalise_labels(number_groups(self.ids[0]), self.observed.node_count).view(np.int32)

    @cached_property
    def _ranked_ids(self) -> tuple[Ints, Ints]:
        """The distinct ids from NO_GROUP up, and the index in them of each node's id and then of NO_GROUP."""
        return count_distinct(np.append(self.ids[0], NO_GROUP))[:2]

    @cached_property
    def _window_scalars(self) -> tuple[pa.Scalar, pa.Scalar]:
        start = self.options.calendar.start(self.snapshot.window)
        return pa.scalar(self.snapshot.graph, pa.string()), pa.scalar(start, _TIME)

    @property
    def _weights(self) -> PairWeights:
        """Without groups, inside and across are one distribution, and every weight is 0."""
        if self.grouping:
            return self.grouping.fit.weights
        size = self.observed.node_count
        return PairWeights(sp.csr_array((size, size)), np.zeros((size, 0)), np.zeros(0))

    @cached_property
    def _transitions(self) -> Floats:
        return count_transitions(self.observed, self._groups)

    @cached_property
    def _pair_weights(self) -> Floats:
        return (
            self.grouping.fit.ratios.compute_pair_weights()
            if self.grouping
            else np.zeros(self.observed.pair_count)
        )

    def _build_group_tables(self) -> dict[str, pa.Table]:
        history, ids, pairs = self._history, self.ids[0], self._chain.pairs
        activity = self.grouping.fit.activity if self.grouping else np.ones(len(ids))
        exposure = self.observed.view.is_observed * activity[:, None]
        clusters = summarise_clusters(history.nodes, ids, self.is_active, self._degrees)
        return {
            "transitions": build_transition_table(self._transitions, history.labels),
            "clusters": clusters.append_column("name", self.naming[0]),
            "cluster_links": summarize_links(
                ids, pairs.source, pairs.target, pairs.contact_evidence, exposure
            ),
            "weight_matrix": summarise_weights(history.nodes, ids, self._weights),
        }

    def _build_memberships(self) -> pa.Table:
        cluster, node_count = self.ids[0], self.observed.node_count
        group_ids, groups = self._ranked_ids
        margin: Floats = np.zeros(node_count)
        probability: Floats = np.zeros(node_count)
        runner_up: Ints = np.full(node_count, NO_GROUP)
        if self.grouping:
            margin = compute_margins(self._weights, self._groups) * self.observed.snapshot_count
            probability, runner_up = compute_group_probabilities(
                self._weights, groups[:-1] - 1, self.observed.snapshot_count / MEMBERSHIP_TEMPERATURE
            )
        columns = {
            "node": self._history.nodes,
            "cluster": _mask_ids(cluster),
            "active": self.is_active,
            "margin": margin,
            **{level: _mask_ids(ids) for level, ids in zip(LEVELS[1:], self.ids[1:], strict=True)},
            "probability": pa.array(probability * self.memberships.certainty, mask=cluster == NO_GROUP),
            "runner_up_cluster": _mask_ids(group_ids[runner_up + 1]),
            "member_since": self._get_starts(self.memberships.since, cluster == NO_GROUP),
            "broadcaster": self._find_broadcasters(),
            "bridging": pa.array(compute_bridging(self._degrees), mask=cluster == NO_GROUP),
            "drift": pa.array(compute_drift(self._chain, cluster, self._degrees), mask=cluster == NO_GROUP),
        }
        return pa.table(columns)

    def _find_broadcasters(self) -> Bools:
        """Those with outlying many partners in an average window, most of which count only a share."""
        observed, pairs = self._chain, self._chain.pairs
        if np.array_equal(pairs.contact_count, pairs.contact_evidence):
            return np.zeros(observed.node_count, bool)
        contacts, evidence = map(observed.sum_per_node, (pairs.contact_count, pairs.contact_evidence))
        window_counts = observed.view.is_observed.sum(axis=1).clip(min=1)
        return find_outliers(contacts / window_counts) & (2 * evidence < contacts)

    def _build_window(self, probability: pa.ChunkedArray) -> pa.Table:
        snapshot, grouping, diagnostics = self.snapshot, self.grouping, self._compute_diagnostics()
        has_structure = bool(grouping and grouping.is_supported)
        solution = self.solution if has_structure else None
        row = {
            "window_end": self.options.calendar.end(snapshot.window),
            "events": snapshot.events,
            "self_events": snapshot.self_events,
            "nodes": self.observed.node_count,
            "active_nodes": snapshot.node_count,
            "clusters": len(self._ranked_ids[0]) - 1,
            "structure": has_structure,
            "estimated_from": grouping and grouping.estimated_from,
            "objective": self.solution.objective
            if self.solution
            else compute_objective(self._weights, self._groups),
            "upper_bound": solution and solution.upper_bound,
            "gap": solution and solution.gap,
            "certified": bool(solution and solution.certified),
            **(vars(diagnostics) if diagnostics else {}),
            "history_windows": self._count_history_windows(),
            **assess_window(snapshot, self.volumes, self._measure_evidence(probability)),
        }
        return pa.Table.from_struct_array(pa.array([row], _WINDOW_ROW))

    def _measure_evidence(self, probability: pa.ChunkedArray) -> float:
        """The mean probability of the active nodes' groups; without groups, how many contacts say so."""
        if not self.is_active.any():
            return 0.0
        if self.grouping:
            return float(probability.fill_null(0).to_numpy()[self.is_active].mean())
        return min(float(self._degrees.sum(axis=0).mean()) / CONTACTS_FOR_ABSENCE, 1.0)

    def _count_history_windows(self) -> int:
        """The non-empty windows from the first in which the median node is observed."""
        is_observed = self.observed.view.is_observed
        firsts = (
            is_observed.argmax(axis=1)[self.observed.view.observed_bits.any(axis=1)]
            if is_observed.size
            else ()
        )
        return is_observed.shape[1] - int(np.median(firsts)) if len(firsts) else 0

    def _compute_diagnostics(self) -> Diagnostics | None:
        sizes = np.bincount(self._groups)
        if not self.grouping or sizes.max() < 2:
            return None
        shares = smooth_shares(self._transitions)
        inside, across = shares[:, APART:] if self._transitions[:, APART:].any() else shares[:, FIRST]
        return diagnose(
            inside,
            across,
            nodes=self.observed.node_count,
            smallest_cluster=int(sizes[sizes > 1].min()),
            snapshots=self.observed.snapshot_count,
        )

    def _build_local_communities(self) -> pa.Table:
        from coterie.local.watch import find_watched_communities

        adjacency = self.observed.build_matrix(self._pair_weights.clip(min=0)).copy()
        adjacency.eliminate_zeros()
        return find_watched_communities(adjacency, self._history.nodes, self.options.watch)

    def _get_starts(self, windows: Ints, is_null: Bools | None = None) -> pa.Array:
        distinct, index, _ = count_distinct(windows)
        starts = np.array([self.options.calendar.start(window) for window in distinct.tolist()], np.int64)
        return pa.array(starts[index], _TIME, mask=is_null)

    def _add_window_columns(self, rows: pa.Table) -> pa.Table:
        graph, start = self._window_scalars
        rows = rows.add_column(0, "window_start", pa.repeat(start, len(rows)))
        return rows.add_column(0, "graph", pa.repeat(graph, len(rows)))


def redate_tables(tables: dict[str, pa.Table], calendar: Calendar, window: int) -> dict[str, pa.Table]:
    """The tables of an empty window, as those of the calendar index `window`."""

    def set_time(rows: pa.Table, column: str, time: pa.Scalar) -> pa.Table:
        return rows.set_column(rows.schema.get_field_index(column), column, pa.repeat(time, len(rows)))

    start, end = pa.scalar(calendar.start(window), _TIME), pa.scalar(calendar.end(window), _TIME)
    tables = tables | {"windows": set_time(tables["windows"], "window_end", end)}
    return {name: set_time(rows, "window_start", start) for name, rows in tables.items()}


def _mask_ids(ids: Ints) -> pa.Array:
    return pa.array(ids, pa.int64(), mask=ids == NO_GROUP)
