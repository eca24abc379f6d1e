"""Estimate the distributions and the activities, given the groups."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import gammaln

from coterie.arrays import Floats, Ints
from coterie.convex.search import improve_partition
from coterie.convex.weights import PairWeights
from coterie.model.distributions import (
    SMOOTHING,
    Distributions,
    select_label_counts,
    smooth_shares,
)
from coterie.model.exposure import sum_exposures
from coterie.model.likelihood import Parameters, compute_log_odds, sum_derivatives
from coterie.model.newton import ACTIVITY_PRIOR_SHAPE, EQUAL, FIXED, ORDERED, apply_newton_step
from coterie.model.observations import Observations
from coterie.model.pairs import sum_per_relation
from coterie.model.weights import LogRatios, compute_intensity_per_rate

MAX_ITERATIONS = 25
PRIOR_NATS_PER_NODE = 2 * np.log(2)  # what joining two equal groups saves in description, per member of one


@dataclass(frozen=True)
class Estimate:
    observed: Observations
    levels: Ints  # (levels, nodes): nested partitions, finest first; none for a model without groups
    relation: Ints  # of each pair that met
    distributions: Distributions
    activity: Floats
    total_exposure: Floats  # of each relation
    level: int = 0  # the one whose groups the weights describe

    @property
    def groups(self) -> Ints:
        return self.levels[self.level]

    @property
    def mean_heterogeneity(self) -> float:
        """Over the pairs that met."""
        return float(self.distributions.heterogeneity @ self.pair_counts / self.pair_counts.sum())

    @cached_property
    def pair_counts(self) -> Floats:
        """The pairs that met, by relation."""
        return sum_per_relation(self.relation, self.observed.acquaintance, len(self.total_exposure))

    @cached_property
    def contrast(self) -> Distributions:
        """The relation inside `groups`, and the next."""
        return self.distributions.select([self.level, self.level + 1])

    @cached_property
    def ratios(self) -> LogRatios:
        """With the prior odds of sharing a group, which offset part of the weight of never meeting.

        That weight adds up to about a node's number of partners in a group, so the prior matters in sparse
        logs only. It keeps their groups from breaking into friendships.
        """
        ratios = LogRatios.compute(self.observed, self.contrast, self.activity)
        partner_count = 2 * self.pair_counts[: self.level + 1].sum() / self.observed.node_count
        return replace(ratios, scale=ratios.scale * partner_count / (partner_count + PRIOR_NATS_PER_NODE))

    @property
    def weights(self) -> PairWeights:
        return self.ratios.weights

    @cached_property
    def candidate(self) -> Ints:
        """The groups that the weights prefer, searched from those that gave them."""
        return improve_partition(self.weights, self.groups)

    @cached_property
    def log_likelihood(self) -> float:
        """Less the nats that it takes to state the distributions and the activities."""
        observed, known, relation_count = self.observed, self.distributions, len(self.total_exposure)
        intensity = known.rate * compute_intensity_per_rate(observed, known.heterogeneity)
        parameters = Parameters(self.activity, intensity, known.heterogeneity, observed.presence.shape[1])
        total = compute_log_odds(observed.pairs, observed.exposure, self.relation, parameters).sum()
        total -= intensity @ self.total_exposure
        total += ACTIVITY_PRIOR_SHAPE * np.sum(np.log(self.activity) - self.activity + 1)
        # Half the log of the sample size for each rate and heterogeneity, as in Schwarz's criterion.
        total -= np.log1p(self.pair_counts).sum()

        excess, variance = _sum_continuations(observed, self.relation, relation_count)
        total += (
            known.persistence @ (excess - known.persistence * variance / 2) - np.log1p(variance).sum() / 2
        )
        if observed.label_count > 1:
            counts = _count_labels(observed, self.relation, relation_count) + SMOOTHING
            total += _compute_log_beta(counts) - _compute_log_beta(np.full_like(counts, SMOOTHING))
        return float(total)


def estimate_distributions(
    observed: Observations,
    levels: Sequence[Ints],
    activity: Floats | None = None,
    *,
    heterogeneity: Floats | None = None,
    fixed: Distributions | None = None,
) -> Estimate:
    """Maximize the likelihood by Newton's method.

    Args:
        observed: The pairs' statistics.
        levels: Nested partitions of the nodes, finest first.
        activity: A starting value for each node.
        heterogeneity: A starting value for each relation.
        fixed: Distributions that stay as they are, but for a common factor on their rates and one on their
            heterogeneities: both depend on the log's volume.
    """
    nested = np.array(levels, np.int32).reshape(len(levels), observed.node_count)
    relation, relation_count = observed.compute_relations(nested), len(levels) + 1
    activity = np.ones(observed.node_count) if activity is None else activity
    if fixed:
        heterogeneity = fixed.heterogeneity
    elif heterogeneity is None:
        heterogeneity = np.full(relation_count, observed.heterogeneity)
    exposures = sum_exposures(observed.exposure_factor, activity, nested)
    per_rate = compute_intensity_per_rate(observed, heterogeneity)
    intensity = per_rate * guess_rates(observed, relation, exposures.sum(axis=1) / 2, fixed)
    activity, heterogeneity = activity.copy(), heterogeneity.copy()
    parameters = Parameters(activity, intensity, heterogeneity, observed.presence.shape[1])
    constraint = FIXED if fixed else ORDERED if observed.model == "markov" else EQUAL
    for _ in range(MAX_ITERATIONS):
        derivatives, by_node = sum_derivatives(observed.pairs, observed.exposure, relation, parameters)
        has_converged = apply_newton_step(parameters, derivatives, by_node, exposures, constraint)
        exposures = sum_exposures(observed.exposure_factor, activity, nested)
        if has_converged:
            break
    rate = intensity / compute_intensity_per_rate(observed, heterogeneity)
    distributions = (
        replace(fixed, rate=rate, heterogeneity=heterogeneity)
        if fixed
        else complete_distributions(observed, relation, rate, heterogeneity)
    )
    return Estimate(observed, nested, relation, distributions, activity, exposures.sum(axis=1) / 2)


def guess_rates(
    observed: Observations, relation: Ints, total_exposure: Floats, fixed: Distributions | None = None
) -> Floats:
    """Each relation's rate by the method of moments, or those of `fixed` times a common factor."""
    typical_count = observed.typical_shared_count
    window_counts = total_exposure * typical_count / np.log1p(observed.heterogeneity * typical_count)
    strengths = sum_per_relation(relation, observed.pairs.strength, len(total_exposure))
    if fixed:
        return fixed.rate * (strengths.sum() + SMOOTHING) / (fixed.rate @ window_counts + SMOOTHING)
    return (strengths + SMOOTHING) / (window_counts + 1)


def complete_distributions(
    observed: Observations, relation: Ints, rate: Floats, heterogeneity: Floats
) -> Distributions:
    """Add the estimates that have a closed form: Peto's of the persistence, and the label shares."""
    excess, variance = _sum_continuations(observed, relation, len(rate))
    label_shares: Floats = np.ones((len(rate), 2, 1))
    if observed.label_count > 1:
        label_shares = smooth_shares(_count_labels(observed, relation, len(rate)))
    return Distributions(rate, heterogeneity, excess / (variance + 1), label_shares)


def _sum_continuations(observed: Observations, relation: Ints, relation_count: int) -> tuple[Floats, Floats]:
    excess, variance = (
        sum_per_relation(relation, values, relation_count) / observed.continuation_dispersion
        for values in (observed.pairs.excess_continuations, observed.pairs.continuation_variance)
    )
    return excess, variance


def _count_labels(observed: Observations, relation: Ints, relation_count: int) -> Floats:
    transitions = observed.sum_transitions(relation, relation_count + 1, observed.label_weight)
    return select_label_counts(transitions[:relation_count])


def _compute_log_beta(counts: Floats) -> float:
    return float(gammaln(counts).sum() - gammaln(counts.sum(axis=-1)).sum())
