"""Tell moves from excursions, with the rate of each learned from the log."""

from dataclasses import dataclass

import numpy as np

from coterie.arrays import Bools, Floats, Ints

RECENT_WINDOWS = 5  # a change can begin, and be taken back, this far in the past
# Prior rates, for each node and window. Those of moves and excursions count for one window of data.
MOVE_RATE = 0.002
EXCURSION_RATE = 0.01
RENEWAL_RATE = 0.02  # of new partners without a new group
EXCURSION_CONTINUES = 0.3  # the chance that an excursion lasts another window
EXCURSION_MARGIN = 2.0  # some windows have this many times the usual excursions
# Divides the log-likelihood ratio of a change. Real contacts come in cliques and bursts, which the model
# takes for independent.
TEMPERATURE = 1.5
_PRIOR_NODE_COUNT = 10  # nodes that did not move, so that one mover of a tiny graph is no reorganization
_ITERATIONS = 8


@dataclass(frozen=True)
class ExcursionCounts:
    """Excursions that have ended, and the node-windows in which one could have."""

    count: float = 0.0
    opportunities: float = 0.0

    def __add__(self, other: ExcursionCounts) -> ExcursionCounts:
        return ExcursionCounts(self.count + other.count, self.opportunities + other.opportunities)

    def estimate_rate(self, node_count: float) -> float:
        return (self.count + EXCURSION_RATE * node_count) / (self.opportunities + node_count)


@dataclass(frozen=True)
class Posterior:
    move: Floats  # (hypotheses, onsets): the node moved at the onset, and is still there
    has_left: Floats  # (hypotheses,): it moved, whether or not it then moved again
    oldest_counts: ExcursionCounts  # of the onset that leaves the recent windows next


def compute_posterior(
    moved: Floats,
    renewed: Floats,
    is_active: Bools,
    is_counted: Bools,
    node_counts: Floats,
    past: ExcursionCounts,
) -> Posterior:
    """Weigh each node's hypotheses, estimating the rates by expectation maximization.

    Each onset has a rate of moves of its own, so that a reorganization, in which many nodes change at once,
    is believed at once. A single node must outlast the log's usual excursions.

    Args:
        moved: (nodes, onsets, ends) log ratios, from `compute_node_ratios`.
        renewed: (nodes, onsets, 2), likewise.
        is_active: (nodes, recent windows).
        is_counted: (nodes, onsets): which hypotheses enter the rates; a node may be listed twice.
        node_counts: (onsets,) the nodes that could have changed, listed or not.
        past: The excursions before the recent windows.
    """
    recent_count = len(node_counts)
    seen = np.cumsum(is_active, axis=1)
    has_ended = is_active & (seen < seen[:, -1:])
    shift = np.maximum(np.maximum(moved.max(axis=(1, 2)), renewed.max(axis=(1, 2))), 0)
    ratios = np.exp(moved - shift[:, None, None])
    survival = EXCURSION_CONTINUES ** (seen[:, None, :] - seen[:, :, None]).clip(min=0)
    current, ended = ratios[:, :, -1], ratios * has_ended[:, None, :]
    spread, refreshed = np.exp(renewed - shift[:, None, None]).transpose(2, 0, 1)
    ongoing = EXCURSION_MARGIN * (current + spread) * survival[:, :, -1]
    returned = (1 - EXCURSION_CONTINUES) * (ended * survival).sum(axis=2)
    stayed = np.exp(-shift) + RENEWAL_RATE * refreshed.sum(axis=1)
    opportunities = node_counts * (1 - EXCURSION_CONTINUES ** np.arange(recent_count)[::-1])

    typical_count = max(float(node_counts.max()), 1.0)
    move_rates, excursion_rate = np.full(recent_count, 0.05), past.estimate_rate(typical_count)
    for _ in range(_ITERATIONS):
        move, moved_again = move_rates * current, move_rates * (ended[:, :, :-1] @ move_rates[1:])
        total = stayed[:, None] + (move + moved_again + excursion_rate * (ongoing + returned)).sum(
            axis=1, keepdims=True
        )
        share = is_counted / total
        excursions = excursion_rate * (returned * share).sum(axis=0)
        move_rates = MOVE_RATE + ((move + moved_again) * share).sum(axis=0) / (
            node_counts + _PRIOR_NODE_COUNT
        )
        excursion_rate = (past + ExcursionCounts(excursions.sum(), float(opportunities.sum()))).estimate_rate(
            typical_count
        )
    oldest = (
        ExcursionCounts(excursions[0], opportunities[0])
        if recent_count == RECENT_WINDOWS
        else ExcursionCounts()
    )
    return Posterior(move / total, ((move + moved_again) / total).sum(axis=1), oldest)


def compute_permanence(share: Floats, window_count: Ints, excursion_rate: float) -> Floats:
    """The chance that a change of `share` of the nodes, seen in `window_count` windows, is no excursion."""
    excursion = EXCURSION_MARGIN * excursion_rate * EXCURSION_CONTINUES ** (window_count - 1)
    return 1 - excursion / (excursion + MOVE_RATE + np.maximum(share - excursion, 0))
