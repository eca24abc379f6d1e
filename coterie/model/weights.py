"""The pair weights that follow from the distributions."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from coterie.arrays import Floats
from coterie.convex.weights import PairWeights
from coterie.model.distributions import Distributions
from coterie.model.likelihood import Parameters, compute_log_odds
from coterie.model.observations import Observations


def compute_intensity_per_rate(observed: Observations, heterogeneity: Floats) -> Floats:
    """For each relation, the factor from its rate to its expected acquaintances per unit of exposure."""
    count = observed.typical_shared_count
    return np.log1p(heterogeneity * count) / (heterogeneity * math.log1p(observed.heterogeneity * count))


def compute_sparse_terms(
    observed: Observations, distributions: Distributions, activity: Floats
) -> list[Floats]:
    """Each pair's log-likelihood ratio for how much it met, in which order, and with which labels if any."""
    pairs, heterogeneity = observed.pairs, distributions.heterogeneity
    intensity = distributions.rate * compute_intensity_per_rate(observed, heterogeneity)
    parameters = Parameters(activity, intensity, heterogeneity, observed.presence.shape[1])
    relation = np.zeros(observed.pair_count, np.uint8)
    amount = compute_log_odds(pairs, observed.exposure, relation, parameters)
    amount -= compute_log_odds(pairs, observed.exposure, relation + 1, parameters)
    inside, across = distributions.persistence.tolist()
    slope = (inside - across) / observed.continuation_dispersion
    terms = [
        amount,
        slope * (pairs.excess_continuations - pairs.continuation_variance * ((inside + across) / 2)),
    ]
    if observed.label_count > 1:
        terms.append(observed.sum_per_pair(distributions.compute_label_log_ratios()) * observed.label_weight)
    return terms


@dataclass(frozen=True)
class LogRatios:
    """Each pair's log-likelihood ratio of two relations, averaged over the snapshots.

    For a pair that never met it is `scale * a_i * a_j * exposure`, with a the activities. That part has low
    rank, and a pair that met adds its own term to it.
    """

    observed: Observations
    activity: Floats
    sparse_term: Floats  # of each pair that met
    scale: float

    @classmethod
    def compute(cls, observed: Observations, distributions: Distributions, activity: Floats) -> LogRatios:
        """The ratios of relation 0 of `distributions` to relation 1."""
        term, *others = compute_sparse_terms(observed, distributions, activity)
        for other in others:
            term += other
        intensity = distributions.rate * compute_intensity_per_rate(observed, distributions.heterogeneity)
        term /= observed.snapshot_count
        return cls(observed, activity, term, float(intensity[1] - intensity[0]) / observed.snapshot_count)

    @cached_property
    def weights(self) -> PairWeights:
        factor = self.observed.exposure_factor * self.activity[:, None]
        sparse = self.observed.build_matrix(self.sparse_term)
        return PairWeights(sparse, factor, np.full(factor.shape[1], self.scale))

    def compute_pair_weights(self) -> Floats:
        """The whole weight of each pair that met."""
        pairs, activity = self.observed.pairs, self.activity
        return (
            self.sparse_term
            + self.scale * activity[pairs.source] * activity[pairs.target] * self.observed.exposure
        )
