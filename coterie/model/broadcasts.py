"""Nodes that reach far more others than people do: bots, broadcast accounts and placeholders."""

import numpy as np

from coterie.arrays import Bools, Floats, Ints
from coterie.model.pairs import sum_per_node

MIN_PARTNERS = 12
# A broadcaster has this many times the partners of the upper quartile and reaches this share of all nodes,
MIN_RATIO, MIN_REACH = 3, 0.25
MIN_RATIO_ALONE = 6  # or else it has this many times, and more where activity has a heavy tail


def discount_broadcasts(source: Ints, target: Ints, event_count: Floats, node_count: int) -> Floats:
    """Scale the contacts of each broadcaster in one window to the worth of one message to many.

    The centre of a star is none: most of a broadcaster's partners also have contacts with ordinary nodes.

    Args:
        source: (pairs,) uint32, like `target`.
        event_count: (pairs,) float32.
        node_count: The nodes of the window.
    """
    evidence = np.minimum(event_count, 1, dtype=float)
    partner_counts = sum_per_node(source, target, evidence, node_count)
    if not (is_broadcaster := find_outliers(partner_counts)).any():
        return event_count
    is_ordinary = ~(is_broadcaster[source] | is_broadcaster[target])
    has_others = sum_per_node(source, target, is_ordinary.astype(float), node_count) > 0
    evidence *= has_others[source] | has_others[target]
    is_broadcaster &= 2 * sum_per_node(source, target, evidence, node_count) > partner_counts
    scale = np.ones(node_count, np.float32)
    scale[is_broadcaster] = (
        2 / sum_per_node(source, target, event_count.astype(float), node_count)[is_broadcaster]
    )
    return event_count * np.minimum(scale[source], scale[target])


def find_outliers(partner_counts: Floats) -> Bools:
    """The nodes with as many partners as a broadcaster has."""
    if partner_counts.max(initial=0) <= MIN_PARTNERS:
        return np.zeros(len(partner_counts), bool)
    median, usual, high = np.quantile(partner_counts[partner_counts > 0], [0.5, 0.75, 0.9])
    tail_ratio = (high / median) ** 2  # one node in 2,000 exceeds it, if activity is log-normal
    limit = np.clip(
        MIN_REACH * len(partner_counts), MIN_RATIO * usual, max(MIN_RATIO_ALONE, tail_ratio) * usual
    )
    return partner_counts > max(limit, MIN_PARTNERS)
