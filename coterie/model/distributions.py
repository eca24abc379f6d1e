"""The parameters of each relation's Markov chain."""

from dataclasses import dataclass

import numpy as np

from coterie.arrays import Floats

FIRST, APART = 0, 1  # the rows of a transition table that leave no contact; label l leaves from row 2 + l
SMOOTHING = 0.5  # Jeffreys' prior: added to every count, so that no weight is infinite
DEFAULT_HETEROGENEITY = 0.1  # the centre of its prior, which spans 0.002 to 5


def smooth_shares(counts: Floats) -> Floats:
    """Probabilities along the last axis."""
    return (counts + SMOOTHING) / (counts + SMOOTHING).sum(axis=-1, keepdims=True)


def select_label_counts(transitions: Floats) -> Floats:
    """From (relations, from, to) counts, those of each contact's label: after no contact, then after each."""
    starts = transitions[:, : APART + 1, 1:].sum(axis=1, keepdims=True)
    return np.concatenate([starts, transitions[:, APART + 1 :, 1:]], axis=1)


@dataclass(frozen=True)
class Distributions:
    """One row per relation, closest first: inside and across, or more where groups nest."""

    rate: Floats  # mean strength of a pair in a window, at average activity
    heterogeneity: Floats  # variance over mean of that strength among pairs
    persistence: Floats  # log odds ratio of contact after contact, given the pair's own frequency
    label_shares: Floats  # (relations, 1 + labels, labels), laid out as `select_label_counts`

    def select(self, relations: list[int]) -> Distributions:
        return Distributions(*(values.take(relations, axis=0) for values in vars(self).values()))

    def compute_label_log_ratios(self) -> Floats:
        """(from, to): what one transition says for relation 0 against relation 1, given the contacts."""
        ratios = np.log(self.label_shares[0] / self.label_shares[1])
        return np.pad(np.concatenate([ratios[:1], ratios]), ((0, 0), (1, 0)))
