import numpy as np
import pytest
import scipy.sparse as sp
from scipy.linalg import block_diag
from sklearn.metrics import adjusted_rand_score

from coterie.convex.inputs import validate_weights
from coterie.convex.rounds import MIN_REORDERED_NODES
from coterie.convex.search import compute_margins, compute_objective, contract_weights, improve_partition
from coterie.convex.weights import PairWeights


def test_objective_margins_and_group_weights_match_the_array(problems, kind):
    rng = np.random.default_rng(0)
    weights = problems.generate_random(rng, 30, kind)
    labels = np.r_[np.arange(8), rng.integers(7, size=22)]
    indicator = np.eye(8)[labels]
    node_to_group = weights.toarray() @ indicator
    between = indicator.T @ node_to_group
    assert compute_objective(weights, labels) == pytest.approx(np.trace(between))
    assert contract_weights(weights, labels).toarray() == pytest.approx(between - np.diag(between.diagonal()))
    expected = (node_to_group * indicator).sum(axis=1) - (node_to_group * (1 - indicator)).max(axis=1)
    assert compute_margins(weights, labels) == pytest.approx(expected)


def test_no_move_or_merge_improves_the_result(problems, kind):
    rng = np.random.default_rng(1)
    for _ in range(20):
        weights, start = problems.generate_random(rng, 40, kind), rng.integers(-1, 5, 40)
        labels = improve_partition(weights, start)
        assert compute_objective(weights, labels) >= compute_objective(weights, start)
        assert compute_margins(weights, labels).min() > -1e-9
        assert contract_weights(weights, labels).toarray().max() < 1e-9


@pytest.mark.parametrize(
    "make_start",
    [lambda z: None, lambda z: z // 2, lambda z: 0 * z, lambda z: z + 100 * (np.arange(len(z)) < 300)],
    ids=["cold", "merged in pairs", "one group", "halved"],
)
def test_the_search_recovers_from_a_wrong_start(problems, make_start):
    weights, groups = problems.generate_contacts(600, 12, 30)
    assert (improve_partition(weights, make_start(groups)) == groups).all()


@pytest.mark.parametrize("n", [40, 6000])
def test_groups_defined_only_by_the_low_rank_term(n):
    groups = np.arange(n) % 4
    factor = np.column_stack([np.eye(4)[groups], np.ones(n)])
    weights = PairWeights(sp.csr_array((n, n)), factor, np.array([2.0, 2, 2, 2, -1]))
    assert (improve_partition(weights) == groups).all()
    assert (improve_partition(weights, groups // 2) == groups).all()


def test_one_round_gives_a_lower_objective(problems):
    weights, _ = problems.generate_contacts(600, 12, 6, across=0.5)
    one_round, full = improve_partition(weights, rounds=1), improve_partition(weights)
    assert (
        0.8 * compute_objective(weights, full)
        < compute_objective(weights, one_round)
        < compute_objective(weights, full)
    )


def test_unconnected_nodes_are_separated_on_a_tie():
    weights = validate_weights(block_diag(np.ones((3, 3)), np.ones((3, 3)), np.zeros((2, 2))))
    assert improve_partition(weights, np.zeros(8, int)).tolist() == [0, 0, 0, 1, 1, 1, 2, 3]


def test_every_cluster_count_is_met_exactly(problems, kind):
    rng = np.random.default_rng(2)
    optimal = []
    for _ in range(8):
        weights = problems.generate_random(rng, 8, kind)
        for clusters in range(1, 9):
            labels = improve_partition(weights, clusters=clusters)
            assert set(labels) == set(range(clusters))
            optimal.append(
                compute_objective(weights, labels)
                > problems.compute_optimum(weights.toarray(), clusters) - 1e-9
            )
    assert np.mean(optimal) > 0.9


@pytest.mark.parametrize("clusters", [2, 900, 1500])
def test_cluster_count_is_met_with_many_small_groups(problems, clusters):
    weights, _ = problems.generate_contacts(6000, 1200, 8, across=0.05)
    assert set(improve_partition(weights, clusters=clusters)) == set(range(clusters))


def test_a_graph_that_is_reordered_by_group_keeps_its_node_order(problems):
    n = MIN_REORDERED_NODES + 2000
    weights, groups = problems.generate_contacts(n, n // 50, 20)
    start = groups // 2  # only a move of whole parts separates these
    labels = improve_partition(weights, start)
    assert adjusted_rand_score(groups, labels) > 0.99
    assert compute_objective(weights, labels) >= compute_objective(weights, groups) * (1 - 1e-3)
