"""The published results on sigma-conductance, as properties of the kernels, against dense formulas."""

from itertools import product

import numpy as np
import pytest
from scipy import optimize, sparse

from coterie.local.descent import compute_gradients, compute_phi, run_emc, run_pgdc
from coterie.local.neighbourhood import Neighbourhood, apply_memberships, get_scratch_arrays, start_search

NODES = 8
DESCENTS = {
    "emc": run_emc,
    "pgdc": lambda neighbourhood, sigma, max_nodes: run_pgdc(neighbourhood, sigma, max_nodes, 10_000),
}
SETS = np.array([(1.0, *rest) for rest in product((0.0, 1.0), repeat=NODES - 1)])  # all that contain node 0


@pytest.fixture(params=range(8))
def rng(request):
    return np.random.default_rng(request.param)


@pytest.fixture
def weights(rng):
    """A weighted graph, which a path keeps connected."""
    linked = (rng.random((NODES, NODES)) < 0.3) | np.eye(NODES, k=1, dtype=bool)
    upper = np.triu(linked * rng.lognormal(size=linked.shape), 1)
    return upper + upper.T


def compute_dense_phi(memberships, weights, sigma):
    degrees = weights.sum(axis=1)
    return 1 - (memberships @ weights @ memberships + sigma * degrees @ memberships**2) / (
        degrees @ memberships
    )


def estimate_gradient(memberships, weights, sigma):
    offsets = 1e-6 * np.eye(len(memberships))
    return (
        np.array(
            [
                compute_dense_phi(memberships + h, weights, sigma)
                - compute_dense_phi(memberships - h, weights, sigma)
                for h in offsets
            ]
        )
        / 2e-6
    )


def build_neighbourhood(memberships, weights):
    """A search from node 0 that has visited every node, in order, and has these memberships."""
    graph = sparse.csr_array(weights)
    neighbourhood = Neighbourhood(
        graph.indptr, graph.indices, graph.data, *get_scratch_arrays(len(memberships))
    )
    start_search(neighbourhood, np.arange(len(memberships)))
    records = neighbourhood.records[: len(memberships)]
    records["is_seed"][1:], records["next_membership"] = False, memberships
    apply_memberships(neighbourhood)
    return neighbourhood, records


@pytest.mark.parametrize("sigma", [0.0, 0.3, 2.0])
def test_the_gradient_matches_finite_differences(weights, rng, sigma):
    memberships = rng.uniform(0.1, 0.9, NODES)
    _, records = build_neighbourhood(memberships, weights)
    assert compute_gradients(records, sigma, NODES)[0] == pytest.approx(
        compute_dense_phi(memberships, weights, sigma)
    )
    assert records["gradient"][1:] == pytest.approx(
        estimate_gradient(memberships, weights, sigma)[1:], abs=1e-7
    )


@pytest.mark.parametrize("sigma", [0.0, 0.3])
def test_strict_local_minima_are_discrete(weights, rng, sigma):
    """phi has no interior minimum along any coordinate, so another optimiser also ends on a set."""
    memberships = np.append(1, rng.random(NODES - 1))
    for node in range(1, NODES):
        line = [
            np.where(np.arange(NODES) == node, membership, memberships)
            for membership in np.linspace(0, 1, 11)
        ]
        values = np.array([compute_phi(build_neighbourhood(point, weights)[1], sigma)[0] for point in line])
        assert (values[1:-1] >= np.minimum(values[:-2], values[2:])).all()
    bounds = [(1, 1)] + [(0, 1)] * (NODES - 1)
    found = optimize.minimize(compute_dense_phi, memberships, (weights, sigma), bounds=bounds, tol=1e-12).x
    assert found == pytest.approx(found.round(), abs=1e-6)


@pytest.mark.parametrize("sigma", [2.0, 5.0])
def test_with_sigma_of_two_or_more_every_set_is_a_local_optimum(weights, sigma):
    for members in SETS:
        assert (estimate_gradient(members, weights, sigma) * (1 - 2 * members) > -1e-7).all()
        assert not compute_gradients(build_neighbourhood(members, weights)[1], sigma, NODES)[1]


def test_a_higher_sigma_only_adds_local_optima(weights):
    optima = np.array(
        [
            [not compute_gradients(build_neighbourhood(c, weights)[1], sigma, NODES)[1] for c in SETS]
            for sigma in (0.0, 0.3, 1.0)
        ]
    )
    assert (optima[1:] >= optima[:-1]).all()
    assert optima[0].sum() < optima[1].sum() < optima[2].sum()


def test_the_one_means_objective_equals_conductance(weights):
    """Embed the nodes by the kernel, and sum each one's distance to the mean, or to the origin if outside."""
    sigma, degrees = 1.5, weights.sum(axis=1)
    points = np.linalg.cholesky(weights / np.outer(degrees, degrees) + np.diag(sigma / degrees))
    for members in SETS.astype(bool):
        mean = np.average(points[members], axis=0, weights=degrees[members])
        cost = degrees @ ((points - np.outer(members, mean)) ** 2).sum(axis=1)
        conductance = weights[members][:, ~members].sum() / degrees[members].sum()
        assert cost - (sigma * NODES - 1 - sigma) == pytest.approx(conductance, abs=1e-9)
        assert compute_phi(build_neighbourhood(members, weights)[1], sigma)[0] + sigma == pytest.approx(
            conductance
        )


@pytest.mark.parametrize("descent", DESCENTS)
@pytest.mark.parametrize("sigma", [0.0, 0.2])
def test_from_any_set_a_descent_ends_on_a_local_optimum_that_is_no_worse(weights, descent, sigma):
    for start in SETS[::3]:
        neighbourhood, records = build_neighbourhood(start, weights)
        DESCENTS[descent](neighbourhood, sigma, NODES)
        end = records["membership"]
        assert end[0] == 1
        assert set(end) <= {0, 1}
        assert compute_dense_phi(end, weights, sigma) <= compute_dense_phi(start, weights, sigma) + 1e-12
        assert (estimate_gradient(end, weights, sigma) * (1 - 2 * end) > -1e-7)[1:].all()


def test_emc_ends_where_the_unguarded_rule_cycles():
    weights = np.zeros((4, 4))
    weights[[0, 2], [1, 3]] = weights[[1, 3], [0, 2]] = 1

    def apply_unguarded_step(members):
        return np.append(1.0, estimate_gradient(members, weights, 0.0)[1:] < 0)

    start = np.array([1.0, 1, 1, 0])  # nodes 2 and 3 swap at every step
    assert apply_unguarded_step(start).tolist() == [1, 1, 0, 1]
    assert apply_unguarded_step(apply_unguarded_step(start)).tolist() == start.tolist()
    neighbourhood, records = build_neighbourhood(start, weights)
    run_emc(neighbourhood, 0.0, 4)
    assert compute_dense_phi(records["membership"], weights, 0.0) == 0
