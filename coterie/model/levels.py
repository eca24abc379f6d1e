"""Groups inside groups: a third relation, between inside and across."""

from dataclasses import replace

import numpy as np

from coterie.arrays import Ints
from coterie.convex.search import improve_partition, merge_groups
from coterie.model.alternation import MAX_STEPS, get_start_rounds
from coterie.model.criterion import compute_score
from coterie.model.estimate import Estimate, estimate_distributions
from coterie.model.partitions import are_similar, intersect_partitions
from coterie.model.weights import LogRatios

# Before there is a third relation, pairs are sorted by whether they meet more or less than expected.
_PROBE_FACTORS = np.array([1.5, 1 / 1.5])


def find_coarser_level(fit: Estimate, *, is_incumbent: bool) -> Estimate | None:
    """The fit of unions of `fit.groups`, as its level 1, if they improve the criterion."""
    groups = fit.groups
    if groups.max() < 2:
        return None
    unions = merge_groups(_probe_relation(fit, 1).weights, groups)
    for _ in range(MAX_STEPS):
        if not 0 < unions.max() < groups.max():
            return None
        nested = replace(
            estimate_distributions(fit.observed, [groups, unions[groups]], fit.activity), level=1
        )
        if not _improves(nested, fit, is_incumbent):
            return None
        previous, unions = unions, merge_groups(nested.weights, groups, unions)
        if np.array_equal(previous, unions):
            break
    return nested


def find_finer_level(fit: Estimate, parts: Ints | None) -> Estimate | None:
    """The fit of parts of `fit.groups`, as its level 0, if they improve the criterion.

    `parts` are those of the last close, if it had any.
    """
    groups, is_incumbent = fit.groups, parts is not None
    if parts is None:
        parts = _split_groups(_probe_relation(fit, 0), fit, None)
    for _ in range(MAX_STEPS):
        previous = intersect_partitions(parts, groups)
        nested = estimate_distributions(fit.observed, [previous, groups], fit.activity)
        if previous.max() == groups.max() or not _improves(nested, fit, is_incumbent):
            return None
        parts = _split_groups(nested.ratios, fit, previous)
        if are_similar(parts, previous):
            break
    return nested


def _improves(nested: Estimate, fit: Estimate, is_incumbent: bool) -> bool:
    return compute_score(nested, is_incumbent=is_incumbent) > compute_score(fit, is_incumbent=is_incumbent)


def _probe_relation(fit: Estimate, relation: int) -> LogRatios:
    probe = fit.distributions.select([relation, relation])
    return LogRatios.compute(fit.observed, replace(probe, rate=probe.rate * _PROBE_FACTORS), fit.activity)


def _split_groups(ratios: LogRatios, fit: Estimate, start: Ints | None) -> Ints:
    weights = replace(ratios, sparse_term=ratios.sparse_term * (fit.relation == 0)).weights
    parts = improve_partition(weights, start, rounds=get_start_rounds(fit.observed))
    return intersect_partitions(parts, fit.groups)
