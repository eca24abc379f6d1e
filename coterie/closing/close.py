"""The steps of one window's close, which batch runs, streams and the Python API share."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from coterie.arrays import Ints
from coterie.changepoints.cells import number_groups
from coterie.changepoints.memberships import ChangeEvidence
from coterie.changepoints.posterior import RECENT_WINDOWS
from coterie.closing.checkpoint import Checkpoint
from coterie.closing.fit import FitResult, fit_window, observe_history
from coterie.closing.grouping import Grouping, build_alternation
from coterie.closing.options import ClusterOptions
from coterie.closing.reliability import append_volume
from coterie.closing.result import Result
from coterie.closing.state import FitState
from coterie.convex.constraints import LinkConstraints, solve_constrained
from coterie.convex.search import normalise_labels
from coterie.convex.solve import Solution, solve_from_candidate
from coterie.events.snapshot import Snapshot, WindowSummary
from coterie.model.constraints import Constraints
from coterie.model.estimate import estimate_distributions
from coterie.model.history import History
from coterie.model.nodes import find_indices, merge_nodes
from coterie.model.view import HistoryView
from coterie.tracking.changes import NO_CHANGES, describe_changes
from coterie.tracking.overlap import NO_GROUP
from coterie.tracking.tracker import LEVELS


@dataclass(frozen=True)
class State:
    history: History = field(default_factory=History)
    checkpoint: Checkpoint = field(default_factory=Checkpoint)

    @classmethod
    def resume(cls, history: History, arrays: Mapping[str, pa.Array]) -> State:
        """Restore the state after a close.

        Args:
            history: That of the close, from `Checkpoint.first_window` on.
            arrays: Its `Checkpoint.to_arrays()`.
        """
        return cls(history, Checkpoint.from_arrays(arrays, history))


@dataclass(frozen=True)
class UpdatedHistory:
    summary: WindowSummary  # of the new window
    view: HistoryView  # of the whole history
    previous_nodes: pa.Array
    previous_index: Ints  # of each node in `previous_nodes`, or -1
    is_repeat: bool = False  # this window and the previous one are empty, and have the same history


def close_window(state: State, snapshot: Snapshot, options: ClusterOptions) -> tuple[State, Result]:
    """Add a window to the history and find its groups. Call it for every window in order, empty ones too.

    No step needs a later step of the last close, so `cluster_windows` can overlap them.
    """
    updated = update_history(state.history, snapshot.summarize(), History.from_snapshot(snapshot), options)
    fitted = fit_history(state.checkpoint.fit, updated, options)
    return build_result(state.checkpoint, updated, fitted, solve_partition(fitted, options), options)


def update_history(
    before: History, summary: WindowSummary, added: History, options: ClusterOptions
) -> UpdatedHistory:
    """Append `added`, the history of the window in `summary`, and drop the windows that are out of reach."""
    windows = before.windows.tolist() + added.windows.tolist()
    history = before.merge(added, options.get_first_window(windows, summary.window))
    history.check_labels()
    union, (previous_ranks, ranks) = merge_nodes([before.nodes, history.nodes])
    previous_index = np.full(len(union), -1)
    previous_index[previous_ranks] = np.arange(len(previous_ranks))
    return UpdatedHistory(summary, HistoryView.from_history(history), before.nodes, previous_index[ranks])


def fit_history(before: FitState, updated: UpdatedHistory, options: ClusterOptions) -> FitResult:
    """A window without events has no grouping of its own: silence changes nothing."""
    state = before.reindex(updated.view.history, updated.previous_index)
    if updated.summary.events:
        return fit_window(updated.view, state, options)
    evidence = ChangeEvidence.create(len(updated.previous_index), updated.summary.window)
    return FitResult(observe_history(updated.view, state, options), None, evidence, state)


def solve_partition(fitted: FitResult, options: ClusterOptions) -> Solution | None:
    """The convex step, if there are groups to solve for."""
    if (grouping := fitted.grouping) is None:
        return None
    fit = grouping.fit
    if options.constraints:
        constraints = _index_constraints(options.constraints, fit.observed.view.history.nodes)
        return solve_constrained(fit.weights, constraints, grouping.groups, grouping.clusters)
    return solve_from_candidate(fit.weights, fit.candidate, fit.groups, grouping.clusters)


def build_result(
    before: Checkpoint,
    updated: UpdatedHistory,
    fitted: FitResult,
    solution: Solution | None,
    options: ClusterOptions,
) -> tuple[State, Result]:
    """Give the groups their ids, and list the changes."""
    history, grouping, evidence = updated.view.history, fitted.grouping, fitted.evidence
    is_active = history.presence[:, -1] if updated.summary.events else np.zeros(len(history.nodes), bool)
    tracker = before.tracker.reindex(updated.previous_nodes, history.nodes, updated.previous_index, is_active)
    ids, changes = before.ids[:, updated.previous_index[updated.previous_index >= 0]], NO_CHANGES
    if updated.summary.events:
        levels: list[Ints | None] = [None] * len(LEVELS)
        if grouping and solution:
            levels = grouping.nest_levels(solution.labels, grouping.find_grouped(solution.labels))
        previous_ids, first_new_id = tracker.ids[0], tracker.next_ids[0]
        tracker, ids = tracker.track_groups(levels, is_active)
        if first_new_id or evidence.probability.all():  # the first groups of a log are the baseline
            was_grouped = np.append(before.ids[0], NO_GROUP)[updated.previous_index] != NO_GROUP
            previous_ids = np.where(was_grouped, previous_ids, NO_GROUP)
            changes = _list_changes(history, previous_ids, ids[0], first_new_id, evidence)
    elif fitted.observed.pair_count and ids[0].max() != NO_GROUP:
        alternation = build_alternation(fitted.observed, options)
        labels = normalise_labels(number_groups(ids[0]), len(is_active))
        fit = estimate_distributions(
            fitted.observed, [labels], fitted.state.activity, fixed=alternation.fixed
        )
        grouping = Grouping(fit, fitted.state.has_structure, "model" if alternation.fixed else "groups")
    known = np.where(before.ids[0] == NO_GROUP, before.tracker.ids[0], before.ids[0])
    result = Result(
        updated.summary,
        options,
        fitted.observed,
        grouping,
        solution,
        ids,
        is_active,
        fitted.state.memberships,
        changes,
        np.append(known, NO_GROUP)[updated.previous_index],
        before.eponyms.take(pa.array(updated.previous_index, mask=updated.previous_index < 0)),
        before.volumes,
    )
    checkpoint = Checkpoint(
        fitted.state,
        tracker,
        ids,
        int(history.windows.min(initial=updated.summary.window + 1)),
        history.nodes,
        result.naming[1],
        append_volume(before.volumes, updated.summary),
        result.model.to_json() if result.model else before.model,
    )
    return State(history, checkpoint), result


def _list_changes(
    history: History, before: Ints, after: Ints, first_new_id: int, evidence: ChangeEvidence
) -> pa.Table:
    # A newcomer has no group to change from, but can found one: that it is new is certain.
    first_seen = history.presence.argmax(axis=1)
    is_founder = (before == NO_GROUP) & (first_seen >= max(1, len(history.windows) - RECENT_WINDOWS))
    probability = np.where(is_founder, 1.0, evidence.probability)
    onset = np.where(is_founder, history.windows[first_seen], evidence.onset)
    return describe_changes(history.nodes, before, after, first_new_id, probability, onset)


def _index_constraints(constraints: Constraints, nodes: pa.Array) -> LinkConstraints:
    """A constraint holds among the nodes of the history, also where it runs through an absent one."""
    named = constraints.blocks
    index, blocks = (
        find_indices(pa.array(list(named), pa.string()), nodes),
        len(named) + np.arange(len(nodes)),
    )
    blocks[index[index >= 0]] = np.array(list(named.values()))[index >= 0]
    numbers, blocks = np.unique(blocks, return_inverse=True)
    separated = np.array(
        [(named[one], named[other]) for one, other, same in constraints.pairs if not same], int
    ).reshape(-1, 2)
    return LinkConstraints(
        blocks, np.searchsorted(numbers, separated[np.isin(separated, numbers).all(axis=1)])
    )
