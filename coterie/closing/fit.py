"""The fit of one close: first where each membership begins, then the groups and their distributions."""

from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from coterie.arrays import Bools, Ints
from coterie.changepoints.cells import number_groups
from coterie.changepoints.groups import change_groups, compute_recent_ratios
from coterie.changepoints.memberships import ChangeEvidence, Memberships
from coterie.changepoints.nodes import move_nodes
from coterie.changepoints.posterior import ExcursionCounts
from coterie.changepoints.revisions import classify_revisions
from coterie.changepoints.windows import check_newest_window, has_usual_modularity
from coterie.closing.grouping import Grouping, build_alternation, find_groups
from coterie.closing.options import ClusterOptions
from coterie.closing.state import FitState
from coterie.model.alternation import Alternation
from coterie.model.estimate import Estimate
from coterie.model.observations import Observations
from coterie.model.view import HistoryView
from coterie.threads import run_together
from coterie.tracking.overlap import NO_GROUP

# New starts are tried once a share of the history's contacts has arrived since they last were, so that a
# poor early fit cannot stick. The share grows with the cost of a search, within these limits.
PAIRS_PER_TURNOVER, MIN_TURNOVER, MAX_TURNOVER = 40_000, 0.1, 0.8
MAX_SKIPPED_WINDOWS = 4  # in a row; after that many that ignore the groups, the groups have ended
RESET_PROBABILITY = (
    0.99  # of a change of all nodes, which has passed both the criterion and a five-sigma test
)


@dataclass(frozen=True)
class FitResult:
    observed: Observations
    grouping: Grouping | None
    evidence: ChangeEvidence
    state: FitState


def fit_window(view: HistoryView, state: FitState, options: ClusterOptions) -> FitResult:
    """Fit a history whose newest window has events.

    Args:
        view: The whole history.
        state: That of the last close, reindexed to the history's nodes.
        options: With `history="auto"`, each node is observed only since its membership began.
    """
    windows = view.history.windows
    evidence = ChangeEvidence.create(len(view.history.nodes), int(windows[-1]))
    new_contact_count = int(np.count_nonzero(view.history.rows.window == len(windows) - 1))
    state = replace(state, contacts_since_restart=state.contacts_since_restart + new_contact_count)
    turnover = np.clip(len(view.history.rows.source) / PAIRS_PER_TURNOVER, MIN_TURNOVER, MAX_TURNOVER)
    needs_restart = bool(state.contacts_since_restart >= turnover * len(view.history.rows.window))

    follows_changes = options.infers_history and len(windows) > 1
    if follows_changes:
        state = _skip_or_reset(view, state, options, evidence, needs_restart)
    observed = observe_history(view, state, options)
    if not observed.pair_count:
        return FitResult(observed, None, evidence, replace(state, has_structure=False))
    start = _estimate_start(observed, options, state.groups, state)
    if (
        follows_changes
        and start
        and state.memberships.groups.max() != NO_GROUP
        and windows[-1] not in state.skipped_windows
    ):
        state, observed, start = _follow_changes(view, state, options, start, evidence)

    grouping, state = find_groups(observed, options, state, start, needs_restart)
    if grouping is None:
        groups = np.full(observed.node_count, NO_GROUP)
        return FitResult(
            observed, None, evidence, replace(state, memberships=state.memberships.relabel(groups))
        )
    groups = np.where(grouping.find_grouped(grouping.groups), grouping.groups, NO_GROUP).astype(np.int64)
    excursion_rate = state.excursions.estimate_rate(observed.node_count)
    is_sliding = not options.infers_history and bool(state.memberships.since.min() < windows[0])
    memberships = classify_revisions(
        grouping.fit, state.memberships, groups, excursion_rate, evidence, is_sliding=is_sliding
    )
    return FitResult(observed, grouping, evidence, replace(state, memberships=memberships))


def observe_history(view: HistoryView, state: FitState, options: ClusterOptions) -> Observations:
    if options.infers_history:
        view = _hide_skipped(view, state).restrict_to_memberships(state.memberships.since)
    return Observations.from_view(view, options.model, float(state.heterogeneity[0]))


def _hide_skipped(view: HistoryView, state: FitState) -> HistoryView:
    return view.restrict((view.history.windows[:, None] != state.skipped_windows).all(axis=1))


def _estimate_start(
    observed: Observations, options: ClusterOptions, groups: Ints, state: FitState
) -> Estimate | None:
    if groups.max() == NO_GROUP:
        return None
    return build_alternation(observed, options).estimate(
        number_groups(groups), state.activity, state.heterogeneity
    )


def _follow_changes(
    view: HistoryView, state: FitState, options: ClusterOptions, start: Estimate, evidence: ChangeEvidence
) -> tuple[FitState, Observations, Estimate | None]:
    """Apply the changes of groups and then of nodes, at the published level. Returns the new start too."""
    before, fit = state.memberships, start
    if options.level != "auto":
        fit = Alternation(start.observed).estimate(number_groups(before.groups), state.activity)
    excursion_rate = state.excursions.estimate_rate(len(before.groups))
    view = _hide_skipped(view, state)

    def try_moves(is_movable: Bools) -> tuple[Memberships, ExcursionCounts, ChangeEvidence]:
        trial = deepcopy(evidence)
        return *move_nodes(view, fit, before, is_movable, state.excursions, trial), trial

    # Single moves come first, since many of them would pass for a merge or a split. But during a merge,
    # members seem to move either way, so a second pass leaves out those of merging groups.
    first_trial, recent_ratios = run_together(
        partial(try_moves, np.ones(len(before.groups), bool)),
        partial(compute_recent_ratios, fit),
        fit.observed.needs_threads,
    )
    moved, excursions, trial = first_trial
    after, is_merging = change_groups("merge", view, fit, recent_ratios, moved, excursion_rate, trial)
    if not np.array_equal(moved.groups[is_merging], before.groups[is_merging]):
        moved, excursions, trial = try_moves(~is_merging)
        after, _ = change_groups("merge", view, fit, recent_ratios, moved, excursion_rate, trial)
    evidence.record(np.arange(len(is_merging)), trial.probability, trial.onset)
    after, _ = change_groups("split", view, fit, recent_ratios, after, excursion_rate, evidence)
    state = replace(state, memberships=after, excursions=excursions)
    has_moved = after.groups != before.groups
    if not has_moved.any():
        return state, start.observed, start
    # At the other levels, a node that has moved is placed like a newcomer.
    parts = after.groups if options.level == "fine" else np.where(has_moved, NO_GROUP, state.parts)
    groups = after.groups if options.level == "auto" else np.where(has_moved, NO_GROUP, state.groups)
    state = replace(state, groups=groups, parts=parts, activity=fit.activity)
    observed = observe_history(view, state, options)
    return (
        (state, observed, _estimate_start(observed, options, groups, state))
        if observed.pair_count
        else (state, start.observed, start)
    )


def _skip_or_reset(
    view: HistoryView, state: FitState, options: ClusterOptions, evidence: ChangeEvidence, needs_restart: bool
) -> FitState:
    """Skip a window that ignores the groups, or restart all memberships if other groups replace them."""
    windows, memberships = view.history.windows, state.memberships
    usual = 0.0
    if state.has_structure and memberships.groups.max() != NO_GROUP:
        current = _hide_skipped(view, state).restrict_to_memberships(memberships.since)
        if (lost_modularity := check_newest_window(current, memberships.groups)) is None:
            return state
        usual = lost_modularity
        state = replace(state, skipped_windows=np.append(state.skipped_windows, windows[-1]))
        span = int(np.isin(windows, state.skipped_windows)[::-1].cumprod().sum())
    elif needs_restart and np.median(memberships.since) < windows[-min(MAX_SKIPPED_WINDOWS, len(windows))]:
        span = MAX_SKIPPED_WINDOWS  # a long past without groups would hide new ones
    else:
        return state

    unknown = np.full(len(state.groups), NO_GROUP)
    reset = replace(state, groups=unknown, parts=unknown, unions=unknown, has_structure=False)
    recent = Observations.from_view(view.restrict_to_last(span), options.model, float(state.heterogeneity[0]))
    grouping, reset = find_groups(recent, options, reset, None, needs_restart=True)
    has_new_groups = (
        grouping and grouping.is_supported and has_usual_modularity(recent.view, grouping.groups, usual)
    )
    if not (has_new_groups or (state.has_structure and span >= MAX_SKIPPED_WINDOWS)):
        return state
    onset = int(windows[-span])
    evidence.record(np.arange(len(unknown)), RESET_PROBABILITY, onset)
    return replace(
        reset,
        memberships=Memberships.create(unknown, np.maximum(memberships.since, onset)),
        skipped_windows=state.skipped_windows[state.skipped_windows < onset],
    )
