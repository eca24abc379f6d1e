"""The convex step: the best partition found, with an upper bound on the optimum."""

from dataclasses import dataclass

import numpy as np

from coterie.arrays import Ints
from coterie.convex.admm import solve_nuclear_program
from coterie.convex.components import bound_partitions
from coterie.convex.dense import CERTIFIED_GAP
from coterie.convex.gap import compute_gap, validate_bound
from coterie.convex.inputs import Weights, validate_weights
from coterie.convex.rounding import generate_roundings
from coterie.convex.search import check_clusters, compute_objective, improve_partition, normalise_labels
from coterie.convex.threads import limit_blas_threads
from coterie.convex.weights import PairWeights
from coterie.errors import CoterieError

METHODS = ("low-rank", "admm")
MAX_ADMM_NODES = 5000
TOLERANCE, DENSE_LIMIT = 0.003, 2000
# The effort of a window's close, which solves once for each window of a log.
CLOSE_TOLERANCE, CLOSE_ROUNDING_COUNT, CLOSE_FACTORED_LIMIT = 0.02, 4, 1000


@dataclass(frozen=True)
class Solution:
    """A partition, and a bound on its distance from the optimum."""

    labels: Ints  # (n,) groups from 0, in order of appearance
    objective: float  # <W, Y>: both triangles, without the diagonal
    upper_bound: float  # no partition has a higher objective
    gap: float  # (upper_bound - objective) / max(upper_bound, |objective|)
    certified: bool  # the gap is at most 1e-6: the partition is optimal


def solve(
    weights: Weights,
    *,
    start: Ints | None = None,
    clusters: int | None = None,
    method: str = "low-rank",
    tolerance: float = TOLERANCE,
    dense_limit: int = DENSE_LIMIT,
) -> Solution:
    """Find the partition with the most weight inside its groups, and bound the optimum.

    Args:
        weights: (n, n) symmetric array, dense or sparse, or `PairWeights`. The diagonal is ignored.
        start: (n,) initial labels, negative for a singleton.
        clusters: Exact group count. The bound still covers all partitions.
        method: "low-rank", or "admm" for the slow reference: program (2) of Lim, Chen and Xu (2014), rounded.
        tolerance: Relative distance that the bound may stay above the optimum of the relaxation (Y positive
            semidefinite, unit diagonal, no negative entry).
        dense_limit: Maximum node count for which the relaxation is solved. Above it, the bound has a fixed
            operation budget and may miss `tolerance`.

    Returns:
        The partition, its objective and the upper bound.

    Raises:
        CoterieError: `weights` is not square, finite and symmetric, or another argument is out of range.
        RuntimeError: The bound is below the objective, which is a defect in the solver.
    """
    if method not in METHODS:
        raise CoterieError(f"method must be one of {', '.join(METHODS)}; got {method!r}")
    if not tolerance > 0:
        raise CoterieError(f"tolerance must be above 0; got {tolerance}")
    weights = validate_weights(weights)
    n = weights.size
    check_clusters(clusters, n)
    if method == "admm" and n > MAX_ADMM_NODES:
        raise CoterieError(
            f"method 'admm' takes at most {MAX_ADMM_NODES} nodes; got {n}. Use the default method"
        )
    if n == 0:
        return Solution(np.empty(0, np.int32), 0.0, 0.0, 0.0, True)

    with limit_blas_threads():
        if method == "admm":
            matrix, bound = solve_nuclear_program(weights.toarray())
            labels = improve_partition(weights, next(generate_roundings(matrix, count=1)))
            return _build_solution(weights, labels, bound, start, clusters)
        labels, bound = bound_partitions(weights, improve_partition(weights, start), tolerance, dense_limit)
        return _build_solution(weights, labels, bound, start, clusters)


def solve_from_candidate(
    weights: PairWeights, candidate: Ints, start: Ints | None = None, clusters: int | None = None
) -> Solution:
    """Run `solve` at a close's effort, unvalidated, from the (n,) `candidate` of `improve_partition`."""
    with limit_blas_threads():
        labels, bound = bound_partitions(
            weights, candidate, CLOSE_TOLERANCE, DENSE_LIMIT, CLOSE_ROUNDING_COUNT, CLOSE_FACTORED_LIMIT
        )
        return _build_solution(weights, labels, bound, start, clusters)


def _build_solution(
    weights: PairWeights, labels: Ints, bound: float, start: Ints | None, clusters: int | None
) -> Solution:
    labels = normalise_labels(labels, weights.size).view(np.int32)
    value = compute_objective(weights, labels)
    # Before `clusters` lowers the objective, which could hide an invalid bound.
    bound = validate_bound(weights, labels, value, bound)
    if clusters is not None and labels.max() + 1 != clusters:
        starts = [labels] if start is None else [labels, start]
        results = [improve_partition(weights, partition, clusters=clusters) for partition in starts]
        labels = max(results, key=lambda partition: compute_objective(weights, partition))
        value = compute_objective(weights, labels)
        bound = validate_bound(weights, labels, value, bound)
    gap = compute_gap(value, bound)
    return Solution(labels, value, bound, gap, gap <= CERTIFIED_GAP)
