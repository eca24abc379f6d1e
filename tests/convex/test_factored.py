"""The bound that forms no n-by-n array, against dense linear algebra and enumeration."""

import numpy as np
import pytest
from scipy.stats import chi

from coterie.convex import factored
from coterie.convex.dense import solve_dense
from coterie.convex.factored import FactoredDual, bound_factored, bound_negative_eigenvalue
from coterie.convex.kernels import Graph
from coterie.convex.search import compute_objective, improve_partition, normalise_labels
from coterie.convex.solve import solve, solve_from_candidate


def expand_dual(dual, n):
    return dual.multiply(np.eye(n, dtype=np.float32)).astype(float)


def test_dual_is_symmetric_and_nowhere_below_the_weights(problems, kind):
    rng = np.random.default_rng(0)
    for _ in range(20):
        weights, labels = (
            problems.generate_random(rng, 12, kind),
            normalise_labels(rng.integers(3, size=12), 12),
        )
        order = np.argsort(labels, kind="stable")
        matrix = weights.toarray()[np.ix_(order, order)]
        dual, tolerance = expand_dual(FactoredDual(Graph.from_weights(weights), labels, 1.0), 12), 1e-5
        scale = 1 + np.abs(matrix).max()
        np.testing.assert_allclose(dual, dual.T, atol=tolerance * scale)
        np.testing.assert_allclose(dual.diagonal(), 0, atol=tolerance * scale)
        assert (dual >= matrix - tolerance * scale).all()


def test_bound_is_finite_and_above_every_partition(problems, kind):
    rng, finite_count = np.random.default_rng(1), 0
    for trial in range(40):
        weights = problems.generate_random(rng, 7, kind)
        labels = normalise_labels(improve_partition(weights) if trial % 2 else rng.integers(3, size=7), 7)
        if (value := compute_objective(weights, labels)) > 0:
            bound = bound_factored(Graph.from_weights(weights), labels, value, 0.02, np.inf)
            assert bound >= problems.compute_optimum(weights.toarray())
            finite_count += np.isfinite(bound)
    assert finite_count >= 5


@pytest.mark.parametrize("deficit", [0, 0.003, 0.05, 0.3])
def test_eigenvalue_bound_finds_one_negative_direction(problems, deficit):
    weights, groups = problems.generate_contacts(300, 4, 20)
    dual = FactoredDual(Graph.from_weights(weights), normalise_labels(groups, 300), 1.0)
    matrix = expand_dual(dual, 300)
    scale = np.full((300, 1), 1.1 * np.ptp(np.linalg.eigvalsh(matrix)), np.float32)
    diagonal = np.float32(np.linalg.eigvalsh(matrix)[-1]) - np.float32(deficit) * scale
    assert deficit <= bound_negative_eigenvalue(dual, diagonal, scale, 1e-3) <= 1.3 * deficit + 2e-3


def test_failure_probability_is_as_stated():
    probability = chi(factored.WIDTH).cdf(factored.MIN_NORM)
    assert 0.9 * factored.FAILURE_PROBABILITY < probability <= factored.FAILURE_PROBABILITY


def test_bound_is_not_below_the_dense_relaxation(problems):
    weights, _ = problems.generate_contacts(400, 8, 6)
    exact = solve(weights, tolerance=1e-3)
    bound = bound_factored(
        Graph.from_weights(weights), exact.labels.view(np.uint32), exact.objective, 0.02, np.inf
    )
    assert exact.upper_bound / (1 + 1e-3) <= bound <= 1.2 * exact.upper_bound


def test_a_close_bounds_a_giant_group_within_two_percent(problems):
    weights, groups = problems.generate_contacts(8000, 2, 20)
    assert solve_from_candidate(weights, improve_partition(weights, groups)).gap <= 0.02


@pytest.mark.parametrize(("group_count", "uses_relaxation"), [(8, False), (280, True)])
def test_a_close_solves_the_relaxation_only_without_a_factored_bound(
    problems, monkeypatch, group_count, uses_relaxation
):
    weights, groups = problems.generate_contacts(1120, group_count, 8, across=0.4)
    sizes = []

    def record_size(component, *arguments):
        sizes.append(component.size)
        return solve_dense(component, *arguments)

    monkeypatch.setattr("coterie.convex.components.solve_dense", record_size)
    solution = solve_from_candidate(weights, normalise_labels(groups, 1120).view(np.int32))
    assert (max(sizes, default=0) > 1000) == uses_relaxation
    assert uses_relaxation or solution.gap > 0.02  # so the tolerance did not end it
