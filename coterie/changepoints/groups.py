"""Split and merge whole groups, which pools the evidence of all their members."""

from dataclasses import replace
from typing import Literal

import numpy as np
from scipy.special import expit

from coterie.arrays import Bools, Floats, Ints
from coterie.changepoints.cells import (
    Cells,
    compute_log_binomial,
    find_change_points,
    number_groups,
)
from coterie.changepoints.memberships import ChangeEvidence, Memberships
from coterie.changepoints.posterior import MOVE_RATE, RECENT_WINDOWS, TEMPERATURE, compute_permanence
from coterie.changepoints.windows import predict_strengths
from coterie.convex.search import improve_partition, merge_groups
from coterie.model.alternation import LARGE_PAIR_COUNT, get_start_rounds
from coterie.model.estimate import Estimate
from coterie.model.observations import Observations
from coterie.model.view import HistoryView
from coterie.model.weights import LogRatios
from coterie.tracking.overlap import NO_GROUP

SPANS = (1, 2, 4)  # the last windows, alone, suggest the changes
LARGE_SPANS = (2,)  # each costs a search
MIN_CELL_SIZE = 3  # nodes


def compute_recent_ratios(fit: Estimate) -> list[LogRatios]:
    """The log-likelihood ratios of the last windows alone, for each of `SPANS`."""
    observed, ratios = fit.observed, []
    spans = LARGE_SPANS if observed.pair_count > LARGE_PAIR_COUNT else SPANS
    for span in (span for span in spans if span < len(observed.view.history.windows)):
        recent = Observations.from_view(
            observed.view.restrict_to_last(span), observed.model, observed.heterogeneity
        )
        expected = float(predict_strengths(recent.presence[:, -span:], fit, fit.groups).sum())
        pace = float(recent.pairs.strength.sum(dtype=float)) / max(expected, 1e-9)
        distributions = replace(fit.contrast, rate=fit.contrast.rate * max(pace, 1e-9))
        ratios.append(LogRatios.compute(recent, distributions, fit.activity))
        _ = ratios[-1].weights  # cached here, since this may run beside another step
    return ratios


def change_groups(
    kind: Literal["merge", "split"],
    view: HistoryView,
    fit: Estimate,
    recent_ratios: list[LogRatios],
    before: Memberships,
    excursion_rate: float,
    evidence: ChangeEvidence,
) -> tuple[Memberships, Bools]:
    """Apply the changes of one kind that are more likely than not, and record them in `evidence`.

    Args:
        kind: Which changes to consider.
        view: The history, not restricted to the memberships.
        fit: The distributions and activities.
        recent_ratios: From `compute_recent_ratios`.
        before: The memberships so far.
        excursion_rate: The log's own, for each node and window.
        evidence: Updated in place.

    Returns:
        The memberships, and which nodes' groups have changed or may be changing.
    """
    windows, old_groups = view.history.windows, number_groups(before.groups)
    is_changed, is_pending = np.zeros((2, len(old_groups)), bool)
    after = before
    for ratios in recent_ratios:
        is_seen = ratios.observed.view.observed_bits.any(axis=1) & (before.groups != NO_GROUP)
        proposal = _propose_groups(kind, ratios, old_groups)
        cells = Cells.intersect(old_groups, number_groups(np.where(is_seen, proposal, NO_GROUP)))
        if not len(candidates := cells.find_moved(MIN_CELL_SIZE)):
            continue
        is_new = cells.continued[cells.new] == NO_GROUP
        candidates = candidates[is_new[candidates] == (kind == "split")]
        if not len(candidates):
            continue
        # The nats that it takes to say that a change happened, where, and who took part.
        sizes, group_sizes = cells.size[candidates], np.bincount(old_groups, is_seen)[cells.old[candidates]]
        cost = np.log((before.groups.max() + 1) / MOVE_RATE) + compute_log_binomial(group_sizes, sizes)
        gain = _compute_gain(ratios, cells, candidates) / TEMPERATURE - cost
        if gain.max() <= 0:
            continue
        log_odds, onsets = find_change_points(
            view.restrict_to_memberships(before.since), fit, cells, candidates, len(windows) - RECENT_WINDOWS
        )
        log_odds = np.minimum(gain, log_odds)
        permanence = compute_permanence(sizes / is_seen.sum(), len(windows) - onsets, excursion_rate)
        was_changed, first_unused = is_changed.copy(), after.groups.max() + 1
        for index in np.flatnonzero(log_odds > 0):
            cell, probability, onset = (
                candidates[index],
                expit(log_odds[index]) * permanence[index],
                windows[onsets[index]],
            )
            destination = first_unused + cells.new[cell] if is_new[cell] else cells.continued[cells.new[cell]]
            is_involved = (before.groups == cells.old[cell]) | (before.groups == destination)
            is_pending |= is_involved
            if probability > 0.5 and not was_changed[is_involved].any():
                is_changed |= is_involved
                movers = np.flatnonzero(cells.cell == cell if is_new[cell] else old_groups == cells.old[cell])
                after = after.move(movers, destination, onset)
                after.certainty[movers] = probability
                # Either side of a split or a merge may be the one that keeps the published id.
                evidence.record(np.flatnonzero(is_involved), probability, onset)
    return after, is_pending


def _propose_groups(kind: str, ratios: LogRatios, groups: Ints) -> Ints:
    if kind == "split":
        return improve_partition(ratios.weights, groups, rounds=get_start_rounds(ratios.observed))
    weights = replace(ratios.weights, scale=ratios.weights.scale * np.log(2))  # as in `Cells.sum_products`
    return merge_groups(weights, groups)[groups]


def _compute_gain(ratios: LogRatios, cells: Cells, selected: Ints) -> Floats:
    """The log-likelihood that each selected cell gains in its new group."""
    observed = ratios.observed
    signed = ratios.sparse_term * cells.compute_signs(observed.pairs.source, observed.pairs.target)
    joined, left = cells.sum_products(observed.exposure_factor * ratios.activity[:, None], selected)
    sparse = np.bincount(cells.cell, observed.sum_per_node(signed))[selected]
    return (sparse + ratios.scale * (joined - left).sum(axis=1)) * observed.snapshot_count
