"""Dual bounds on the relaxation: Y positive semidefinite, with unit diagonal and no negative entry.

For any `M >= W` and any y, `<W, Y> <= sum(y) - <Diag(y) - M, Y>`. The last term is bounded by elimination,
so the result is valid whatever M and y are, and tight when they are nearly optimal.
"""

import numpy as np
from scipy.linalg import lapack

from coterie.arrays import Floats, Ints
from coterie.convex.kernels import kernel
from coterie.convex.moves import sum_by_group

# Elimination stops at this pivot, relative to a node's strength: small pivots amplify infeasibility.
MIN_PIVOT = 0.5
LEVELLING_PASSES = 4


def compute_dual_bound(dual: Floats, diagonal: Floats, strength: Floats) -> float:
    """Compute an upper bound on `<M, Y>` over the relaxation.

    A pivoted Cholesky factorisation splits `Diag(y) - M` into a positive semidefinite part, which can only
    lower the objective, and a small Schur complement, whose negative part is bounded with `0 <= Y <= 1`.
    Unlike a shift by the least eigenvalue, this penalises only the infeasible directions.

    Args:
        dual: (n, n) M.
        diagonal: (n,) estimate of y.
        strength: (n,) positive scale of each row.

    Returns:
        The bound, including a margin for rounding error.
    """
    sqrt_strength = np.sqrt(strength)
    slack = dual * (-1 / sqrt_strength)
    slack *= 1 / sqrt_strength[:, None]
    np.fill_diagonal(slack, diagonal / strength)
    factor, order, rank, _ = lapack.dpstrf(slack.T, tol=MIN_PIVOT, lower=1, overwrite_a=1)
    remaining = order[rank:] - 1
    eliminated = factor[rank:, :rank] * sqrt_strength[remaining, None]
    schur = -dual[np.ix_(remaining, remaining)]
    np.fill_diagonal(schur, diagonal[remaining])
    values, vectors = np.linalg.eigh(schur - eliminated @ eliminated.T)
    negative = vectors[:, values < 0] * np.sqrt(-values[values < 0])
    penalty = (negative @ negative.T).clip(min=0).sum()
    rounding_error = 4 * len(sqrt_strength) * np.finfo(float).eps * (np.abs(diagonal).sum() + strength.sum())
    return float(diagonal.sum() + penalty + rounding_error)


def sum_rows_by_group(matrix: Floats, labels: Ints) -> Floats:
    """Return the (n, groups) sums of each row of a symmetric `matrix` over the groups of `labels`."""
    return sum_by_group(matrix, labels.view(np.uint32), int(labels.max()) + 1).T


def build_closed_form_dual(weights: Floats, labels: Ints) -> Floats | None:
    """Build the M that certifies a well-separated partition.

    With `F = W H` and `u = -F` outside a node's group, M raises a pair across groups by
    `u[i, z_j] u[j, z_i] / t[z_i, z_j]`, where t is the sum of u from one of the two groups to the other.

    Args:
        weights: (n, n) W.
        labels: (n,) groups z, from 0.

    Returns:
        The (n, n) M, or None if a node has positive total weight to another group.
    """
    negated_sums = np.ascontiguousarray(-sum_rows_by_group(weights, labels))
    negated_sums[np.arange(len(labels)), labels] = 0.0
    if negated_sums.min() < 0:
        return None
    totals = sum_rows_by_group(negated_sums, labels)
    negated_sums /= np.sqrt(np.where(totals > 0, totals, 1.0))[labels]
    pair_factor = negated_sums[:, labels]
    return weights + pair_factor * pair_factor.T


def build_levelled_dual(weights: Floats, labels: Ints, strength: Floats) -> Floats:
    """Approximate the M of least norm in which each node's row sums to 0 over each other group.

    Weights across groups are clipped below at the level `a[i, z_j] s_j + a[j, z_i] s_i`. That removes most of
    their noise, which the closed form keeps, so it is a better initial value for the relaxation.

    Args:
        weights: (n, n) W.
        labels: (n,) groups z, from 0.
        strength: (n,) positive scale s of each row.

    Returns:
        The (n, n) M.
    """
    group_strength = np.bincount(labels, strength)
    levels, dual = np.zeros((len(group_strength), len(labels))), np.empty_like(weights)
    for _ in range(LEVELLING_PASSES):
        sums, clipped_strength = _clip_to_levels(weights, labels.view(np.uint32), strength, levels, dual)
        # A damped Newton step: both ends of a pair move at once.
        levels -= 0.62 * sums / np.maximum(clipped_strength, 0.3 * group_strength[:, None])
    return dual


@kernel
def _clip_to_levels(
    weights: Floats, labels: Ints, strength: Floats, levels: Floats, dual: Floats
) -> tuple[Floats, Floats]:
    """Write `dual`. Return its (groups, n) sums, and the (groups, n) strength of its clipped entries."""
    group_count, n = levels.shape
    sums, clipped_strength = np.zeros((group_count, n)), np.zeros((group_count, n))
    row_levels = np.empty(n)
    for row in range(n):
        group, own_strength = labels[row], strength[row]
        for column in range(n):
            row_levels[column] = levels[labels[column], row] if labels[column] != group else -1e200
        for column in range(n):
            level = row_levels[column] * strength[column] + levels[group, column] * own_strength
            dual[row, column] = max(level, weights[row, column])
        for column in range(n):
            sums[group, column] += dual[row, column]
            clipped_strength[group, column] += own_strength * (dual[row, column] > weights[row, column])
    return sums, clipped_strength


def sum_within_groups(weights: Floats, labels: Ints) -> Floats:
    """Return each node's summed weight to its own group: the (n,) y of any certificate of `labels`."""
    return sum_rows_by_group(weights, labels)[np.arange(len(labels)), labels]


def fit_dual_to_partition(weights: Floats, dual: Floats, labels: Ints) -> Floats:
    """Return the (n, n) `dual`, rescaled to sum to 0 between any two groups, as a certificate requires."""
    increase = dual - weights
    required, current = (
        sum_rows_by_group(np.ascontiguousarray(sum_rows_by_group(matrix, labels)), labels)
        for matrix in (-weights, increase)
    )
    ratio = np.divide(required.clip(min=0), current, out=np.zeros_like(current), where=current > 0)
    np.fill_diagonal(ratio, 0.0)
    increase *= ratio[np.ix_(labels, labels)]
    return weights + increase
