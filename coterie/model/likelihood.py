"""The likelihood of each pair's summed strength, compiled.

A pair has a lasting closeness, drawn from a gamma distribution, and its strength in a window is a Poisson
count of that. So its sum y over c windows is negative binomial, with

    shape = intensity * a_i * a_j * exposure / log(1 + heterogeneity * c)
    p = heterogeneity * c / (1 + heterogeneity * c)

and it has never met with probability `exp(-intensity * a_i * a_j * exposure)`, whose logarithm has low rank.
"""

import math
from typing import NamedTuple

import numpy as np

from coterie.arrays import Floats, Ints
from coterie.convex.kernels import helper_kernel, kernel
from coterie.model.gamma import compute_log_rising, differentiate_log_rising
from coterie.model.observations import PairStatistics

_BLOCK = 1024  # pairs; their intermediate values stay in the cache


@helper_kernel
def _tabulate_windows(heterogeneity: Floats, max_count: int) -> Floats:
    """(relations, c, 4): `1 / log(1 + heterogeneity * c)`, p, log p, and the product of the first two."""
    table = np.zeros((len(heterogeneity), max_count + 1, 4))
    for relation in range(len(heterogeneity)):
        for count in range(1, max_count + 1):
            scale = heterogeneity[relation] * count
            inverse_log, p = 1 / math.log1p(scale), scale / (1 + scale)
            for index, value in enumerate((inverse_log, p, math.log(p), inverse_log * p)):
                table[relation, count, index] = value
    return table


class Parameters(NamedTuple):
    activity: Floats  # of each node
    intensity: Floats  # of each relation
    heterogeneity: Floats
    max_count: int  # of the windows that a pair can share


@helper_kernel
def _compute_shapes(
    pairs: PairStatistics, exposure: Floats, relation: Ints, parameters: Parameters, table: Floats, start: int
) -> Floats:
    """Of the block of pairs from `start`."""
    shapes = np.empty(min(_BLOCK, len(relation) - start))
    for offset in range(len(shapes)):
        pair = np.uint64(start + offset)
        weight = (
            parameters.activity[pairs.source[pair]] * parameters.activity[pairs.target[pair]] * exposure[pair]
        )
        level = relation[pair]
        shapes[offset] = parameters.intensity[level] * weight * table[level, pairs.shared_count[pair], 0]
    return shapes


@kernel
def compute_log_odds(
    pairs: PairStatistics, exposure: Floats, relation: Ints, parameters: Parameters
) -> Floats:
    """Each pair's log-likelihood less that of never meeting, up to a term that no relation changes."""
    table = _tabulate_windows(parameters.heterogeneity, parameters.max_count)
    log_odds = np.empty(len(relation))
    for start in range(0, len(relation), _BLOCK):
        shapes = _compute_shapes(pairs, exposure, relation, parameters, table, start)
        strengths, block = pairs.strength[start : start + _BLOCK], log_odds[start : start + _BLOCK]
        for offset in range(len(shapes)):
            block[offset] = compute_log_rising(shapes[offset], np.float64(strengths[offset]))
        for pair in range(np.uint64(start), np.uint64(start + len(shapes))):
            log_odds[pair] += pairs.strength[pair] * table[relation[pair], pairs.shared_count[pair], 2]
    return log_odds


@kernel
def sum_derivatives(
    pairs: PairStatistics, exposure: Floats, relation: Ints, parameters: Parameters
) -> tuple[Floats, Floats]:
    """Derivatives of the summed log odds, with u the log intensity and w the log heterogeneity.

    Returns:
        (5, relations): by u, w, uu, uw and ww. (nodes, 2): the first and second by the log activity.
    """
    table = _tabulate_windows(parameters.heterogeneity, parameters.max_count)
    by_count, by_node = np.zeros((*table.shape[:2], 3)), np.zeros((len(parameters.activity), 2))
    firsts, seconds = np.empty(_BLOCK), np.empty(_BLOCK)
    for start in range(0, len(relation), _BLOCK):
        shapes = _compute_shapes(pairs, exposure, relation, parameters, table, start)
        strengths = pairs.strength[start : start + _BLOCK]
        for offset in range(len(shapes)):
            firsts[offset], seconds[offset] = differentiate_log_rising(
                shapes[offset], np.float64(strengths[offset])
            )
        for offset in range(len(shapes)):
            pair, first, second = np.uint64(start + offset), firsts[offset], seconds[offset]
            level, count, source, target = (
                relation[pair],
                pairs.shared_count[pair],
                pairs.source[pair],
                pairs.target[pair],
            )
            by_count[level, count, 0] += first
            by_count[level, count, 1] += second
            by_count[level, count, 2] += strengths[offset]
            by_node[source, 0] += first
            by_node[source, 1] += second
            by_node[target, 0] += first
            by_node[target, 1] += second
    by_relation = np.zeros((5, len(table)))
    for level in range(len(table)):
        for count in range(1, table.shape[1]):
            first, second, strength = by_count[level, count]
            p, slope = table[level, count, 1], table[level, count, 3]
            by_relation[0, level] += first
            by_relation[1, level] += strength * (1 - p) - slope * first
            by_relation[2, level] += second
            by_relation[3, level] -= slope * second
            by_relation[4, level] += slope * (slope * second - first * (1 - p - slope)) - strength * p * (
                1 - p
            )
    return by_relation, by_node
