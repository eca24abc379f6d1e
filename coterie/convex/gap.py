"""Compare an upper bound with the objective of a partition."""

import numpy as np

from coterie.arrays import Ints
from coterie.convex.search import compute_objective
from coterie.convex.weights import PairWeights

# Relative to the sum of the absolute terms of the objective, which scales the rounding error of both values.
ROUNDING_TOLERANCE = 1e-9


def validate_bound(weights: PairWeights, labels: Ints, value: float, bound: float) -> float:
    """Check that an upper bound is not below a partition's objective, except by rounding.

    Args:
        weights: The (n, n) pair weights.
        labels: (n,) group of each node.
        value: The objective of `labels`.
        bound: The claimed upper bound on the objective of every partition.

    Returns:
        `bound`, or `value` if `bound` is lower by at most `ROUNDING_TOLERANCE`.

    Raises:
        RuntimeError: `bound` is NaN or lower than that, which is a defect in the solver.
    """
    if bound >= value:
        return float(bound)
    tolerance = ROUNDING_TOLERANCE * _sum_absolute_terms(weights, labels)
    if bound >= value - tolerance:
        return value
    raise RuntimeError(
        f"internal error: upper_bound={float(bound)!r} is invalid for a partition of {weights.size} nodes "
        f"with objective={value!r} (rounding tolerance {tolerance:.3g})"
    )


def compute_gap(value: float, bound: float) -> float:
    """Return the relative distance from the objective `value` to a validated `bound`."""
    return 0.0 if bound == value else (bound - value) / max(bound, abs(value))


def _sum_absolute_terms(weights: PairWeights, labels: Ints) -> float:
    absolute = PairWeights(abs(weights.sparse), np.abs(weights.factor), np.abs(weights.scale))
    # `compute_objective` adds the diagonal of the low-rank term and subtracts it again, which also rounds.
    diagonal = (absolute.factor**2 @ absolute.scale).sum()
    return compute_objective(absolute, labels) + float(diagonal)
