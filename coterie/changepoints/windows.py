"""Measure whole windows: their volume, and whether they ignore the groups, as an all-hands meeting does."""

import numpy as np

from coterie.arrays import Bools, Floats, Ints
from coterie.convex.kernels import kernel
from coterie.convex.moves import sum_by_group
from coterie.model.estimate import Estimate
from coterie.model.pairs import find_recent_entry
from coterie.model.rows import ContactRows
from coterie.model.view import HistoryView

MIN_MODULARITY = 0.05  # groups with less differ in the order or kind of contact, which this cannot judge
MIN_KEPT_SHARE = 0.25  # of the usual modularity; a reorganization of half of the nodes keeps this much
MIN_STANDARD_ERRORS = 5.0
USUAL_WINDOWS = 8  # the newest and those that it is compared with


def check_newest_window(view: HistoryView, groups: Ints) -> float | None:
    """The usual modularity of `groups` if the newest window has clearly lost most of it, or else None.

    Nodes without a group, at -1, are left out.
    """
    excess, totals, _ = _measure_windows(view, groups, 1)
    if excess[-1] >= MIN_KEPT_SHARE * totals[-1]:  # no modularity is above 1
        return None
    excess, totals, squares = _measure_windows(view, groups, USUAL_WINDOWS)
    usual = float(excess[:-1].sum() / max(float(totals[:-1].sum()), 1e-9))
    is_significant = usual * totals[-1] - excess[-1] > MIN_STANDARD_ERRORS * np.sqrt(squares[-1]) / 2
    is_lost = usual > MIN_MODULARITY and excess[-1] < MIN_KEPT_SHARE * usual * totals[-1]
    return usual if is_lost and is_significant else None


def has_usual_modularity(view: HistoryView, groups: Ints, usual: float) -> bool:
    excess, totals, _ = _measure_windows(view, groups, view.span)
    return not usual or bool(excess.sum() >= MIN_KEPT_SHARE * usual * totals.sum())


def compute_pace(view: HistoryView, fit: Estimate, groups: Ints) -> Floats:
    """Each window's strength over what `fit` expects of its observed nodes in `groups`, numbered from 0."""
    strengths = _measure_windows(view, groups, len(view.history.windows))[1]
    return strengths / np.maximum(predict_strengths(view.is_observed, fit, groups), 1e-9)


def predict_strengths(is_observed: Bools, fit: Estimate, groups: Ints) -> Floats:
    """The total strength that `fit` expects in each column of `is_observed`, (nodes, windows)."""
    activity, (inside, across) = is_observed * fit.activity[:, None], fit.contrast.rate
    sums = sum_by_group(activity, groups.astype(np.uint32), int(groups.max()) + 1)
    squares = np.einsum("ij,ij->j", activity, activity)
    return (
        (inside - across) * ((sums**2).sum(axis=0) - squares) + across * (sums.sum(axis=0) ** 2 - squares)
    ) / 2


def _measure_windows(view: HistoryView, groups: Ints, span: int) -> tuple[Floats, Floats, Floats]:
    """For the last `span` windows: the strength inside groups beyond chance, the total, and its squares."""
    span = min(span, len(view.history.windows))
    volumes, (inside, squares) = np.zeros((groups.max() + 1, span)), np.zeros((2, span))
    _add_volumes(
        view.history.rows, view.strength, view.is_observed, groups.astype(np.int64), volumes, inside, squares
    )
    totals = volumes.sum(axis=0) / 2
    return inside - np.square(volumes).sum(axis=0) / np.maximum(4 * totals, 1e-9), totals, squares


@kernel
def _add_volumes(
    rows: ContactRows,
    strength: Floats,
    is_observed: Bools,
    groups: Ints,
    volumes: Floats,
    inside: Floats,
    squares: Floats,
) -> None:
    span = len(inside)
    first_window = is_observed.shape[1] - span
    for row in range(len(rows.source)):
        source, target = rows.source[row], rows.target[row]
        if min(groups[source], groups[target]) < 0:
            continue
        one, other = np.uint64(groups[source]), np.uint64(groups[target])
        for entry in range(
            find_recent_entry(rows.row_starts, row, span), np.uint64(rows.row_starts[row + 1])
        ):
            window = rows.window[entry]
            is_counted = is_observed[source, window] & is_observed[target, window] & (window >= first_window)
            value, index = strength[entry] * is_counted, np.uint64(max(window - first_window, 0))
            volumes[one, index] += value
            volumes[other, index] += value
            inside[index] += value * (one == other)
            squares[index] += value * value
