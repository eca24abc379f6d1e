"""A pair's exposure: its opportunity to have met at all, as a matrix of low rank."""

import numpy as np

from coterie.arrays import Bools, Floats, Ints
from coterie.convex.kernels import kernel

MAX_RANK = 16  # the cost of a search grows with the rank, so older windows share a column


def build_exposure_factor(presence: Bools, observed_windows: Ints, heterogeneity: float) -> Floats:
    """(nodes, rank) rows whose product is about `log(1 + heterogeneity * shared windows)`.

    The product is exact for two nodes with the same presence, in up to `MAX_RANK` windows.
    `observed_windows` are the columns of `presence` with any node, in order.
    """
    count = len(observed_windows)
    rank = min(count, MAX_RANK)
    # The newest windows, in which memberships start, keep a column each.
    edges = np.arange(rank) + (count - rank) * np.arange(rank) ** 2 // max(rank**2, 1)
    columns = edges.searchsorted(np.arange(count), side="right") - 1
    exposures = np.log1p(heterogeneity * np.arange(count + 1))
    increments, window_weights = (
        np.sqrt(exposures[1:] - exposures[:-1]),
        np.bincount(columns)[columns] ** -0.5,
    )
    factor = np.zeros((len(presence), rank))
    _add_increments(presence, observed_windows[::-1].copy(), columns, increments, window_weights, factor)
    return factor


@kernel
def _add_increments(
    presence: Bools, windows: Ints, columns: Ints, increments: Floats, window_weights: Floats, factor: Floats
) -> None:
    for node in range(len(presence)):
        seen_count = 0
        for index in range(len(windows)):
            is_present = presence[node, windows[index]]
            factor[node, columns[index]] += is_present * increments[seen_count] * window_weights[index]
            seen_count += is_present


@kernel
def sum_exposures(factor: Floats, activity: Floats, levels: Ints) -> Floats:
    """(relations, nodes): each node's exposure to the others, weighted by both activities.

    `levels` are nested partitions, finest first. A pair's relation is the number of them that separate it.
    """
    node_count, rank = factor.shape
    exposures = np.zeros((len(levels) + 1, node_count))
    closer = np.zeros(node_count)
    for node in range(node_count):
        for column in range(rank):
            closer[node] += activity[node] * factor[node, column] ** 2
    for level in range(len(levels) + 1):
        groups = levels[level] if level < len(levels) else np.zeros(node_count, np.int32)
        group_count = 0
        for group in groups:  # `max` of an array is slow to compile
            group_count = max(group_count, group + 1)
        sums = np.zeros((group_count, rank))
        for node in range(node_count):
            for column in range(rank):
                sums[groups[node], column] += activity[node] * factor[node, column]
        for node in range(node_count):
            joined = 0.0
            for column in range(rank):
                joined += factor[node, column] * sums[groups[node], column]
            exposures[level, node] = max(joined - closer[node], 0.0) * activity[node]
            closer[node] = joined
    return exposures
