import itertools

import numpy as np
import pytest
from scipy.stats import norm

import coterie
from coterie import paper

NAN = np.nan
MU = np.array([[0.9, 0.1], [0.1, 0.9]])
NU = np.array([[0.6, 0.4], [0.8, 0.2]])


def build_pair_sequence(*labels):
    """The sequence of one pair."""
    return np.array([[[0, label], [label, 0]] for label in labels], float)


def symmetrise(array):
    upper = np.triu(array, 1)
    return upper + upper.swapaxes(-1, -2)


def plant_clusters(n, clusters):
    groups = np.arange(n) % clusters
    return groups, groups[:, None] == groups


def test_independent_snapshots_average_their_log_ratios():
    weights = paper.independent_weights(build_pair_sequence(0, 2, NAN, 2), [0.2, 0.2, 0.6], [0.8, 0.1, 0.1])
    expected = (np.log(1 / 4) + 2 * np.log(6)) / 4
    assert weights == pytest.approx(np.array([[0, expected], [expected, 0]]))


@pytest.mark.parametrize("labels", [(1, 1, 0), (NAN, NAN, 1, 0), (0, NAN, NAN, 1, NAN), (NAN, NAN)])
@pytest.mark.parametrize("first", [None, ([0.3, 0.7], [0.9, 0.1])])
def test_markov_weight_is_the_likelihood_summed_over_unobserved_labels(labels, first):
    def compute_likelihood(step, start):
        paths = itertools.product(*([0, 1] if np.isnan(label) else [label] for label in labels))
        return sum(
            start[path[0]] * np.prod([step[move] for move in itertools.pairwise(path)]) for path in paths
        )

    first_mu, first_nu = first or ([1 / 2, 1 / 2], [2 / 3, 1 / 3])
    options = {"first_mu": first_mu, "first_nu": first_nu} if first else {}
    expected = np.log(compute_likelihood(MU, first_mu) / compute_likelihood(NU, first_nu)) / len(labels)
    assert paper.markov_weights(build_pair_sequence(*labels), MU, NU, **options)[0, 1] == pytest.approx(
        expected
    )


@pytest.mark.parametrize(
    ("rule", "edge", "no_edge"),
    [
        (paper.log_ratio, np.log(3), np.log(1 / 2)),
        (paper.conservative, np.log(0.5 / 0.3), np.log(0.5 / 0.7)),
        (paper.linear, 1 / 2, -1 / 3),
        (paper.uniform, 1, -1),
    ],
)
def test_rules_on_a_partially_observed_graph(rule, edge, no_edge):
    edges = [[0, 1, 0], [1, 0, NAN], [0, NAN, 0]]
    expected = np.array([[0, edge, no_edge], [edge, 0, 0], [no_edge, 0, 0]])
    assert paper.edge_weights(edges, 0.6, 0.2, rule=rule) == pytest.approx(expected)
    assert paper.independent_weights(edges, [0.4, 0.6], [0.8, 0.2], rule=rule) == pytest.approx(expected)


def test_imputation_scales_the_probabilities():
    weights = paper.imputed_weights([[0, 1, 0], [1, 0, NAN], [0, NAN, 0]], 0.6, 0.3)
    assert weights[0, 1] == pytest.approx(np.log(2))
    assert weights[0, 2] == weights[1, 2] == pytest.approx(np.log(0.6 / 0.8))


def test_gaussian_weight_is_the_log_ratio_of_densities():
    weights = paper.gaussian_weights([[0, 0.7, NAN], [0.7, 0, 0], [NAN, 0, 0]], 3, 1, variance=4)
    assert weights[0, 1] == pytest.approx(norm.logpdf(0.7, 3, 2) - norm.logpdf(0.7, 1, 2))
    assert weights[0, 2] == 0


def test_any_weight_function():
    assert paper.custom_weights(build_pair_sequence(9, NAN, 1), lambda label: np.sqrt(label) - 0.5)[
        0, 1
    ] == pytest.approx(1)


def test_gaussian_clusters_are_recovered_with_missing_entries():
    rng = np.random.default_rng(0)
    groups, inside = plant_clusters(120, 3)
    values = symmetrise(np.where(rng.random(inside.shape) < 0.6, rng.normal(2.0 * inside), NAN))
    solution = coterie.solve(paper.gaussian_weights(values, 2, 0))
    assert solution.certified
    assert (solution.labels == groups).all()


def test_pair_specific_probabilities_recover_what_their_mean_cannot():
    rng = np.random.default_rng(0)
    groups, inside = plant_clusters(90, 3)
    p = symmetrise(rng.choice([0.1, 0.9], inside.shape))
    edges = symmetrise(rng.random(inside.shape) < np.where(inside, p, 1 - p))
    assert abs(edges[inside].mean() - edges[~inside].mean()) < 0.05
    assert (coterie.solve(paper.edge_weights(edges, p, 1 - p)).labels == groups).all()


def test_markov_weights_recover_groups_that_differ_only_in_persistence():
    rng = np.random.default_rng(0)
    groups, inside = plant_clusters(60, 3)
    flips = rng.random((10, 60, 60)) < np.where(inside, 0.1, 0.5)
    flips[0] = rng.random((60, 60)) < 0.5
    labels = symmetrise(flips.cumsum(axis=0) % 2)
    assert (coterie.solve(paper.markov_weights(labels, MU, np.full((2, 2), 0.5))).labels == groups).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: paper.edge_weights([[0, 1], [0, 0]], 0.5, 0.1), r"symmetric; found 1 at \[0, 1\]"),
        (lambda: paper.edge_weights([[0, 2], [2, 0]], 0.5, 0.1), "from 0 to 1, or NaN; found 2"),
        (lambda: paper.edge_weights([[0, 1], [1, 0]], 1.5, 0.1), "p must be from 0 to 1; found 1.5"),
        (
            lambda: paper.edge_weights([[0, 1], [1, 0]], [0.5, 0.5], 0.1),
            "p and q must be numbers or of shape",
        ),
        (lambda: paper.edge_weights([[0, 1], [1, 0]], 0.5, 0), "probability 0"),
        (lambda: paper.edge_weights([[0, 1]], 0.5, 0.1), "must have shape"),
        (lambda: paper.edge_weights([["a"]], 0.5, 0.1), "array of numbers"),
        (
            lambda: paper.independent_weights(build_pair_sequence(1), [0.5, 0.4], [0.5, 0.5]),
            "sum of mu must be 1; found 0.9",
        ),
        (
            lambda: paper.independent_weights(build_pair_sequence(1), [0.5, 0.5], [1]),
            r"nu must have shape \(2,\)",
        ),
        (lambda: paper.markov_weights(build_pair_sequence(1), np.eye(2), NU), "give first_mu"),
        (lambda: paper.gaussian_weights(build_pair_sequence(1), 1, 0, variance=0), "variance"),
        (lambda: paper.gaussian_weights(build_pair_sequence(np.inf), 1, 0), "finite"),
        (lambda: paper.custom_weights(build_pair_sequence(1), lambda label: 1.0), "returned shape"),
    ],
)
def test_invalid_input_is_rejected(call, message):
    with pytest.raises(coterie.CoterieError, match=message):
        call()
