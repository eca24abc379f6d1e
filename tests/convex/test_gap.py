"""A bound below the objective is an internal error, unless the difference is rounding."""

import numpy as np
import pytest
import scipy.sparse as sp

import coterie
from coterie.convex.gap import validate_bound
from coterie.convex.inputs import validate_weights

TWO_PAIRS = np.kron(np.eye(2), np.full((2, 2), 2.0)) - 1  # the optimum is 4, for the labels 0, 0, 1, 1
LABELS = np.array([0, 0, 1, 1], np.int32)


def stub_bound(monkeypatch, bound):
    monkeypatch.setattr("coterie.convex.solve.bound_partitions", lambda *arguments: (LABELS, bound))


@pytest.mark.parametrize("unit", [1e-200, 1, 1e90])
def test_a_rounding_error_is_certified(monkeypatch, unit):
    stub_bound(monkeypatch, 4 * unit * (1 - 1e-10))
    solution = coterie.solve(TWO_PAIRS * unit)
    assert (solution.upper_bound, solution.gap, solution.certified) == (4 * unit, 0, True)


@pytest.mark.parametrize("unit", [1e-200, 1, 1e90])
@pytest.mark.parametrize("bound", [4 * (1 - 1e-8), 2, -4, np.nan])
def test_an_invalid_bound_is_an_internal_error(monkeypatch, unit, bound):
    stub_bound(monkeypatch, bound * unit)
    with pytest.raises(RuntimeError, match=r"internal error: upper_bound=.* 4 nodes with objective=4"):
        coterie.solve(TWO_PAIRS * unit)


def test_a_cluster_count_does_not_hide_an_invalid_bound(monkeypatch):
    stub_bound(monkeypatch, 2.0)  # above 0, the objective of four clusters
    with pytest.raises(RuntimeError, match="internal error"):
        coterie.solve(TWO_PAIRS, clusters=4)


def test_a_forbidden_pair_does_not_widen_the_tolerance():
    matrix = TWO_PAIRS.copy()
    matrix[0, 2] = matrix[2, 0] = -1e15
    with pytest.raises(RuntimeError, match="internal error"):
        validate_bound(validate_weights(matrix), LABELS, 4.0, 3.999)


def test_the_tolerance_covers_terms_that_cancel():
    weights = coterie.PairWeights(
        sp.csr_array([[0, 0.1 + 0.2], [0.1 + 0.2, 0]]), np.ones((2, 1)), np.r_[-0.3]
    )
    assert validate_bound(weights, np.zeros(2, np.int32), 1e-16, 0.0) == 1e-16
