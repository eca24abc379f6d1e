from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.linalg import block_diag
from threadpoolctl import threadpool_info, threadpool_limits

import coterie
from coterie.convex import dense
from coterie.convex.admm import solve_nuclear_program
from coterie.convex.certificate import build_closed_form_dual, compute_dual_bound, sum_within_groups
from coterie.convex.components import bound_partitions
from coterie.convex.solve import DENSE_LIMIT, TOLERANCE


@pytest.fixture(params=["low-rank", "admm"])
def method(request):
    return request.param


def solve_with_cvxpy(matrix, nuclear=False):
    import cvxpy

    n = len(matrix)
    y = cvxpy.Variable((n, n), symmetric=True)
    constraints = [cvxpy.normNuc(y) <= n, y <= 1] if nuclear else [y >> 0, cvxpy.diag(y) == 1]
    problem = cvxpy.Problem(cvxpy.Maximize(cvxpy.sum(cvxpy.multiply(matrix, y))), [*constraints, y >= 0])
    return problem.solve("SCS", eps=1e-6)


def compute_closed_form_gap(matrix, groups):
    labels = groups.astype(np.uint32)
    diagonal = sum_within_groups(matrix, labels)
    return (
        compute_dual_bound(build_closed_form_dual(matrix, labels), diagonal, np.ones(len(diagonal)))
        / diagonal.sum()
        - 1
    )


def compute_raw_bound(weights, method):
    if method == "admm":
        return solve_nuclear_program(weights.toarray())[1]
    singletons = np.arange(weights.size, dtype=np.int32)
    return bound_partitions(weights, singletons, TOLERANCE, DENSE_LIMIT)[1]


def test_against_brute_force(problems, kind, method):
    rng = np.random.default_rng(0)
    for _ in range(40 if method == "low-rank" else 5):
        weights = problems.generate_random(rng, rng.integers(2, 9), kind)
        matrix = weights.toarray()
        optimum, solution = problems.compute_optimum(matrix), coterie.solve(weights, method=method)
        assert solution.objective == pytest.approx(matrix[solution.labels[:, None] == solution.labels].sum())
        # `solve` guarantees upper_bound >= objective, so compare the bound before that check.
        assert compute_raw_bound(weights, method) >= optimum - 1e-9
        if solution.certified or method == "low-rank":
            assert solution.objective == pytest.approx(optimum)


@pytest.mark.parametrize(("signal", "unevenness"), [(0, 0), (0.4, 0), (0.6, 0.8), (0.2, 1.2)])
def test_bound_is_close_to_the_relaxation(problems, signal, unevenness):
    matrix, _ = problems.generate_gaussian(45, 4, signal, unevenness=unevenness)
    optimum, solution = solve_with_cvxpy(matrix), coterie.solve(matrix)
    assert not solution.certified
    assert solution.gap == pytest.approx(1 - solution.objective / solution.upper_bound)
    assert optimum * (1 - 1e-5) <= solution.upper_bound <= optimum * 1.003
    assert optimum * (1 - 1e-5) <= coterie.solve(matrix, tolerance=2e-4).upper_bound <= optimum * 1.00021


def test_components_are_bounded_separately(problems):
    components = [problems.generate_gaussian(20, 3, 0.3, seed)[0] for seed in range(3)]
    matrix = block_diag(*components)
    matrix[matrix == 0] = -0.1
    order = np.random.default_rng(0).permutation(60)
    solution = coterie.solve(matrix[order][:, order], dense_limit=20)
    optimum = sum(map(solve_with_cvxpy, components))
    assert optimum * (1 - 1e-5) <= solution.upper_bound <= optimum * 1.003
    assert solution.objective == pytest.approx(
        sum(coterie.solve(component).objective for component in components), rel=0.03
    )


def test_admm_solves_the_papers_program(problems):
    matrix, _ = problems.generate_gaussian(20, 3, 0.4)
    solution, bound = solve_nuclear_program(matrix)
    optimum = solve_with_cvxpy(matrix, nuclear=True)
    assert (matrix * solution).sum() == pytest.approx(optimum, rel=1e-3)
    assert optimum * (1 - 1e-5) <= bound <= optimum * 1.003


@pytest.mark.parametrize("scale", [1, 1e-200])
def test_separated_groups_are_recovered_and_certified(problems, method, scale):
    matrix, groups = problems.generate_gaussian(60, 3, 1.5)
    solution = coterie.solve(matrix * scale, method=method)
    assert (solution.labels == groups).all()
    assert solution.certified


def test_the_closed_form_skips_the_relaxation(problems, monkeypatch):
    monkeypatch.delattr(dense, "Relaxation")
    assert coterie.solve(problems.generate_gaussian(120, 4, 1.2)[0]).certified


def test_a_tight_relaxation_is_certified_where_the_closed_form_fails(problems):
    matrix, groups = problems.generate_gaussian(120, 4, 0.68)
    solution = coterie.solve(matrix)
    assert solution.certified
    assert (solution.labels == groups).all()
    assert compute_closed_form_gap(matrix, groups) > 1e-3


def test_a_large_operator_is_certified_without_an_array(problems, monkeypatch):
    monkeypatch.delattr(coterie.PairWeights, "toarray")
    weights, groups = problems.generate_contacts(20_000, 500, 40, across=0.05)
    solution = coterie.solve(weights)
    assert (solution.labels == groups).all()
    assert solution.certified


def test_beyond_the_dense_limit_the_gap_is_only_wider(problems):
    weights, _ = problems.generate_contacts(240, 6, 10, across=0.5)
    full, capped = coterie.solve(weights), coterie.solve(weights, dense_limit=100)
    assert (
        full.objective < full.upper_bound < capped.upper_bound <= weights.toarray().clip(0).sum() * (1 + 1e-9)
    )


@pytest.mark.parametrize("clusters", [1, 2, 5, 8])
def test_cluster_count_is_met(problems, method, clusters):
    matrix, _ = problems.generate_gaussian(8, 3, 1.0)
    solution = coterie.solve(matrix, clusters=clusters, method=method)
    assert set(solution.labels) == set(range(clusters))
    assert solution.objective == pytest.approx(problems.compute_optimum(matrix, clusters))
    assert solution.upper_bound >= problems.compute_optimum(matrix) - 1e-9


@pytest.mark.parametrize(
    ("matrix", "labels", "value"),
    [
        (np.zeros((0, 0)), [], 0),
        ([[7]], [0], 0),
        (np.zeros((3, 3)), [0, 1, 2], 0),
        (-np.ones((3, 3)), [0, 1, 2], 0),
        (np.ones((3, 3), bool), [0, 0, 0], 6),
        ([[np.nan, 2], [2, np.inf]], [0, 0], 4),
        (sp.coo_matrix([[5, 2], [2, 0]]), [0, 0], 4),
    ],
)
def test_degenerate_weights(method, matrix, labels, value):
    solution = coterie.solve(matrix, method=method)
    assert solution.labels.tolist() == labels
    assert solution.objective == value
    assert solution.certified


@pytest.mark.parametrize("unit", [1e-60, 1e60])
def test_the_unit_of_the_weights_is_irrelevant(problems, unit):
    matrix, _ = problems.generate_gaussian(40, 3, 0.4)
    unscaled, scaled = coterie.solve(matrix), coterie.solve(matrix * unit)
    assert (scaled.labels == unscaled.labels).all()
    assert scaled.gap == pytest.approx(unscaled.gap, abs=1e-3)


def test_a_huge_negative_weight_forbids_a_pair(problems):
    matrix, _ = problems.generate_gaussian(40, 4, 0.6)
    matrix[0, 4] = matrix[4, 0] = -1e3
    moderate = coterie.solve(matrix)
    matrix[0, 4] = matrix[4, 0] = -1e15
    solution = coterie.solve(matrix)
    assert solution.labels[0] != solution.labels[4]
    assert solution.upper_bound == pytest.approx(moderate.upper_bound, rel=0.003)


def test_the_result_is_independent_of_thread_count(problems):
    matrix, _ = problems.generate_gaussian(200, 4, 0.35)
    with threadpool_limits(1):
        single_threaded = coterie.solve(matrix)
    with threadpool_limits(2):
        solutions = [coterie.solve(matrix)]
    before = threadpool_info()
    with ThreadPoolExecutor(2) as pool:
        solutions += pool.map(coterie.solve, [matrix] * 3)
    assert threadpool_info() == before
    for solution in solutions:
        assert (solution.labels == single_threaded.labels).all()
        assert solution.upper_bound == single_threaded.upper_bound


@pytest.mark.parametrize(
    ("weights", "options", "message"),
    [
        ([[0, np.nan], [np.nan, 0]], {}, r"weights\[0, 1\] is nan"),
        (sp.csr_array([[0, -np.inf], [-np.inf, 0]]), {}, r"weights\[0, 1\] is -inf"),
        ([[0, 1], [2, 0]], {}, r"symmetric; weights\[0, 1\] is 1.0 but weights\[1, 0\] is 2.0"),
        ([[0, 0], [2, 0]], {}, "symmetric"),
        (np.ones((2, 3)), {}, r"square matrix; got shape \(2, 3\)"),
        ([[0, 1], [1]], {}, "square matrix"),
        (np.ones((2, 2), complex), {}, "real numbers"),
        (coterie.PairWeights(sp.csr_array((2, 2)), np.ones((3, 1)), np.ones(1)), {}, "factor of shape"),
        (coterie.PairWeights(sp.csr_array((2, 2)), np.ones((2, 1)), np.full(1, np.nan)), {}, "finite"),
        (np.ones((2, 2)), {"clusters": 3}, "from 1 to the 2 nodes; got 3"),
        (np.ones((2, 2)), {"start": [0]}, "2 integers"),
        (np.ones((2, 2)), {"method": "scs"}, "low-rank, admm"),
        (np.ones((2, 2)), {"tolerance": 0}, "above 0"),
        (sp.csr_array((6000, 6000)), {"method": "admm"}, "at most 5000 nodes"),
    ],
)
def test_invalid_input_is_rejected(weights, options, message):
    with pytest.raises(coterie.CoterieError, match=message):
        coterie.solve(weights, **options)
