"""Move single nodes to another group, or take a recent move back."""

from dataclasses import replace

import numpy as np

from coterie.arrays import Bools, Ints
from coterie.changepoints.memberships import ChangeEvidence, Memberships
from coterie.changepoints.node_ratios import Contacts, Population, Predictive, compute_node_ratios
from coterie.changepoints.posterior import RECENT_WINDOWS, TEMPERATURE, ExcursionCounts, compute_posterior
from coterie.changepoints.suspects import find_suspects
from coterie.convex.moves import sum_by_group
from coterie.model.alternation import LARGE_PAIR_COUNT
from coterie.model.estimate import Estimate
from coterie.model.pairs import build_adjacency
from coterie.model.view import HistoryView
from coterie.tracking.overlap import NO_GROUP

MAX_ROUNDS = 3  # each takes the moves of the one before as known
MAX_REVERTED_PROBABILITY = 0.3  # below the 0.5 that makes a move, so that a near tie does not flip back
_SAMPLE_NODES = 16


def move_nodes(
    view: HistoryView,
    fit: Estimate,
    before: Memberships,
    is_movable: Bools,
    past: ExcursionCounts,
    evidence: ChangeEvidence,
) -> tuple[Memberships, ExcursionCounts]:
    """Apply every move that is more likely than not, and record it in `evidence`.

    Args:
        view: The history, not restricted to the memberships.
        fit: The distributions and activities.
        before: The memberships before this close.
        is_movable: The nodes to consider.
        past: The excursions before the recent windows.
        evidence: Updated in place.

    Returns:
        The memberships, and the excursions before the next close's recent windows.
    """
    history, windows = view.history, view.history.windows
    recent_count = min(RECENT_WINDOWS, len(windows) - 1)
    first_recent, rows = len(windows) - recent_count, history.rows
    start, groups = np.searchsorted(windows, before.since), before.groups.astype(np.int64)
    is_active, onsets = view.is_observed[:, first_recent:], np.arange(first_recent, len(windows))
    is_movable = is_movable & (groups != NO_GROUP)
    is_recent = is_movable & (start >= first_recent) & (before.previous_groups != NO_GROUP)
    is_recent[is_recent] = np.isin(before.previous_groups[is_recent], groups)
    # In a large sparse graph nearly every node has a window with one stray partner, which proves little.
    min_partner_count = 2 if len(rows.source) > LARGE_PAIR_COUNT else 1
    is_suspect = is_movable & find_suspects(view, groups, recent_count, min_partner_count)
    contacts = _index_contacts(view, is_recent | is_suspect, first_recent)
    recent, suspects = np.flatnonzero(is_recent), np.flatnonzero(is_suspect)
    predictive = _build_predictive(fit, len(windows))
    # A node that moved recently is compared both with its previous membership and with its present one.
    nodes, split = np.concatenate([recent, suspects]), len(recent)
    starts = np.concatenate([np.searchsorted(windows, before.previous_since[recent]), start[suspects]])
    homes = np.concatenate([before.previous_groups[recent], before.groups[suspects]]).astype(np.int64)
    is_counted = (onsets > start[nodes, None]) | (np.arange(len(nodes)) < split)[:, None]
    is_counted[:split] = onsets <= start[recent, None]
    node_counts = is_active[before.groups != NO_GROUP].sum(axis=0).astype(float)

    after = before
    for _ in range(MAX_ROUNDS):
        population = _build_population(view, fit, after, before, first_recent)
        moved, renewed, destinations = compute_node_ratios(
            contacts, population, predictive, nodes, starts, homes
        )
        posterior = compute_posterior(moved, renewed, is_active[nodes], is_counted, node_counts, past)
        has_left = np.ones(len(start))
        has_left[recent] = posterior.has_left[:split]
        probability, onset = posterior.move[split:].sum(axis=1), posterior.move[split:].argmax(axis=1)
        destination = destinations[split:][np.arange(len(suspects)), onset]
        is_return = (destination == before.previous_groups[suspects]) & (has_left[suspects] < 0.5)
        is_moving = (probability > 0.5) & ~is_return
        movers, since = suspects[is_moving], windows[first_recent + onset[is_moving]]
        reverted = np.setdiff1d(recent[has_left[recent] < MAX_REVERTED_PROBABILITY], movers)
        previous, after = after, before.revert(reverted).move(movers, destination[is_moving], since)
        if np.array_equal(previous.groups, after.groups):
            break

    evidence.record(movers, probability[is_moving], since)
    evidence.record(reverted, 1 - has_left[reverted], windows[-1])
    certainty = has_left.copy()
    certainty[suspects] *= 1 - probability
    certainty[movers], certainty[reverted] = probability[is_moving], 1 - has_left[reverted]
    after = replace(after, certainty=np.where(is_movable, certainty, before.certainty))
    return after, past + posterior.oldest_counts


def _index_contacts(view: HistoryView, is_indexed: Bools, first_recent: int) -> Contacts:
    rows = view.history.rows
    selected = np.flatnonzero(is_indexed.take(rows.source) | is_indexed.take(rows.target)).astype(np.uint32)
    starts, neighbors, pairs = build_adjacency(rows.source[selected], rows.target[selected], len(is_indexed))
    presence_bits = view.observed_bits[:, 0].copy()
    return Contacts(rows, view.strength, starts, neighbors, selected[pairs], presence_bits, first_recent)


def _build_predictive(fit: Estimate, window_count: int) -> Predictive:
    known = fit.contrast
    heterogeneity, counts = np.full((2, 1), fit.mean_heterogeneity), np.arange(window_count + 1)
    return Predictive(
        known.rate / fit.mean_heterogeneity,
        np.log(heterogeneity / (1 + heterogeneity * (counts + 1))),
        np.log1p(heterogeneity / (1 + heterogeneity * counts)),
        np.log(known.label_shares[0, 0] / known.label_shares[1, 0]),
        TEMPERATURE,
    )


def _build_population(
    view: HistoryView, fit: Estimate, memberships: Memberships, before: Memberships, first_recent: int
) -> Population:
    view = view.restrict_to_memberships(memberships.since)
    observed_bits, groups = view.observed_bits[:, 0].copy(), memberships.groups.astype(np.int64)
    group_count = int(before.groups.max()) + 1
    recent_activity = view.is_observed[:, first_recent:] * fit.activity[:, None]
    classes: Ints = (groups % (group_count + 1)).astype(np.uint32)
    group_activity = sum_by_group(recent_activity, classes, group_count + 1)
    group_activity[-1] = group_activity.sum(axis=0)
    quantiles = (np.arange(_SAMPLE_NODES) + 0.5) / _SAMPLE_NODES
    samples = [
        np.searchsorted(column, quantiles * column[-1]) for column in np.cumsum(recent_activity, axis=0).T
    ]
    sizes = np.bincount(classes, minlength=group_count + 1)[:-1] + 1
    return Population(
        observed_bits,
        groups,
        fit.activity,
        group_activity,
        observed_bits[np.array(samples)],
        np.log(sizes / sizes.sum()),
    )
