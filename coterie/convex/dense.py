"""Certificate, relaxation and rounding, for a problem small enough to hold as an array."""

import numpy as np

from coterie.arrays import Floats, Ints
from coterie.convex.certificate import (
    build_closed_form_dual,
    build_levelled_dual,
    compute_dual_bound,
    fit_dual_to_partition,
    sum_within_groups,
)
from coterie.convex.relaxation import Relaxation
from coterie.convex.rounding import generate_roundings
from coterie.convex.search import compute_objective, search_from_starts
from coterie.convex.weights import PairWeights

CERTIFIED_GAP = 1e-6  # a relative gap up to this is reported as optimal
TOLERANCE_FRACTION = 0.85  # of `tolerance` to aim for, because the optimum is only estimated
TIGHT_GAP = 1e-5  # if the estimated optimum is this close, keep iterating for a certificate
MAX_CERTIFICATE_STEPS = 150
MAX_STEPS = 2000
ROUNDING_COUNT = 16


def solve_dense(
    weights: PairWeights, labels: Ints, tolerance: float, rounding_count: int
) -> tuple[Ints, float]:
    """Bound the objective with the closed-form certificate or, failing that, the relaxation.

    Args:
        weights: The pair weights of n nodes, which are expanded to an (n, n) array.
        labels: (n,) candidate partition, from 0.
        tolerance: Relative distance of the bound from the relaxation's optimum at which to stop.
        rounding_count: Roundings of the relaxation's solution to search from.

    Returns:
        (n,) labels whose objective is at least that of `labels`, and the upper bound.
    """
    problem = _DenseProblem(weights, labels)
    if not problem.is_certified():
        problem.normalise_weights()
        problem.try_closed_form()
    if not problem.is_certified():
        relaxation = problem.solve_relaxation(tolerance)
        if not problem.is_certified():
            problem.round_relaxation(relaxation, rounding_count)
            problem.refine_certificate(relaxation)
    return problem.labels, problem.bound


class _DenseProblem:
    """The best partition and lowest bound so far, in the unit of `weights`. `matrix` is divided by `unit`."""

    def __init__(self, weights: PairWeights, labels: Ints) -> None:
        self.weights, self.labels = weights, labels
        self.matrix = weights.toarray()
        self.positive_sums = self.matrix.clip(min=0).sum(axis=1)
        self.value, self.bound = compute_objective(weights, labels), float(self.positive_sums.sum())

    def is_certified(self) -> bool:
        return self.bound <= max(self.value, 0) * (1 + CERTIFIED_GAP)

    def normalise_weights(self) -> None:
        """Scale `matrix` so that the mean y is near 1. A row's `strength` is its expected fraction of y."""
        self.unit = float(np.clip(self.value / 1.3, self.bound / 100, self.bound / 2)) / len(self.matrix)
        self.strength = self.positive_sums / self.positive_sums.mean() + 1e-3
        self.matrix /= self.unit
        # An optimal M has |M_ij| <= sqrt(y_i y_j), so lower weights would only cost precision.
        max_magnitude = np.sqrt(self.strength * self.positive_sums.mean() / self.unit)
        np.maximum(self.matrix, np.outer(-max_magnitude, max_magnitude), out=self.matrix)

    def compute_upper_bound(self, dual: Floats, diagonal: Floats) -> float:
        bound = self.unit * compute_dual_bound(dual, diagonal, self.strength)
        self.bound = min(self.bound, bound)
        return bound

    def try_closed_form(self) -> None:
        dual = build_closed_form_dual(self.matrix, self.labels)
        if dual is not None:
            self.compute_upper_bound(dual, sum_within_groups(self.matrix, self.labels))

    def solve_relaxation(self, tolerance: float) -> Relaxation:
        """Iterate until the bound is within `tolerance` of the partition or of the estimated optimum."""
        dual = build_levelled_dual(self.matrix, self.labels, self.strength)
        diagonal = sum_within_groups(self.matrix, self.labels)
        relaxation = Relaxation(self.matrix, self.strength, self.labels, dual, diagonal)
        previous_excess, target_excess = np.inf, TOLERANCE_FRACTION * tolerance
        # A bound costs several steps, so delay the first until it is likely to meet `tolerance`.
        base_steps = np.interp(len(self.matrix), (200, 700), (7, 10))
        steps = int(np.clip(base_steps * np.sqrt(0.02 / tolerance), 6, 60))
        while True:
            relaxation.run_steps(steps)
            dual, diagonal, estimate = self.last_dual = relaxation.compute_dual()
            optimum = max(self.value, self.unit * max(estimate, 1e-9))
            excess = self.compute_upper_bound(dual, diagonal) / optimum - 1
            if self.bound <= optimum * (1 + target_excess) or relaxation.step_count >= MAX_STEPS:
                return relaxation
            if excess >= previous_excess:
                relaxation.increase_damping()
            previous_excess = excess
            # The excess falls about as the square of the steps taken.
            remaining = relaxation.step_count * (np.sqrt(excess / target_excess) - 1)
            steps = int(max(3, min(remaining, 0.6 * relaxation.step_count)))

    def round_relaxation(self, relaxation: Relaxation, count: int) -> None:
        vectors = relaxation.get_unit_vectors()
        roundings = generate_roundings(vectors @ vectors.T.copy(), count)
        labels = search_from_starts(self.weights, roundings, self.labels)
        value = compute_objective(self.weights, labels)
        if value > self.value + 1e-12 * abs(self.value):
            self.labels, self.value = labels, value

    def refine_certificate(self, relaxation: Relaxation) -> None:
        """Iterate for up to `MAX_CERTIFICATE_STEPS` while the estimated optimum is within `TIGHT_GAP`."""
        last_step = relaxation.step_count + MAX_CERTIFICATE_STEPS
        while True:
            dual, diagonal, estimate = self.last_dual
            if self.unit * max(estimate, float(diagonal.sum())) > self.value * (1 + TIGHT_GAP):
                return
            diagonal = sum_within_groups(self.matrix, self.labels)
            self.compute_upper_bound(fit_dual_to_partition(self.matrix, dual, self.labels), diagonal)
            if self.is_certified() or relaxation.step_count >= last_step:
                return
            relaxation.run_steps(min(relaxation.step_count // 2, last_step - relaxation.step_count))
            self.last_dual = relaxation.compute_dual()
