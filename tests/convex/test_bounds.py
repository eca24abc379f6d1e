"""Each bound must hold for any partition and any multipliers, however poor."""

import numpy as np
import pytest

from coterie.convex import blocks
from coterie.convex.certificate import (
    build_closed_form_dual,
    build_levelled_dual,
    compute_dual_bound,
    fit_dual_to_partition,
    sum_within_groups,
)
from coterie.convex.inputs import validate_weights
from coterie.convex.kernels import Graph
from coterie.convex.search import compute_node_objectives, improve_partition, normalise_labels


@pytest.mark.parametrize("max_group_size", [2, 3000])
def test_group_bound_is_above_every_partition(problems, kind, max_group_size, monkeypatch):
    monkeypatch.setattr(blocks, "MAX_GROUP_SIZE", max_group_size)
    rng = np.random.default_rng(0)
    for trial in range(120):
        weights = problems.generate_random(rng, 7, kind)
        graph, optimum = Graph.from_weights(weights), problems.compute_optimum(weights.toarray())
        labels = normalise_labels(improve_partition(weights) if trial % 2 else rng.integers(3, size=7), 7)
        node_objectives = compute_node_objectives(graph, labels)
        gain_bound = blocks.bound_group_gains(
            graph, labels, node_objectives
        ).sum() + blocks.bound_low_rank_across(graph, labels)
        assert node_objectives.sum() + gain_bound >= optimum - 1e-9
        assert blocks.bound_positive_weight(graph) >= optimum - 1e-9


def test_group_bound_is_tight_for_one_mislabelled_node_in_separated_groups(problems):
    weights, groups = problems.generate_contacts(600, 12, 40)
    graph = Graph.from_weights(weights)
    optimum = compute_node_objectives(graph, normalise_labels(groups, 600)).sum()
    groups[0] = 1
    labels = normalise_labels(groups, 600)
    node_objectives = compute_node_objectives(graph, labels)
    assert (
        node_objectives.sum()
        < optimum
        <= node_objectives.sum() + blocks.bound_group_gains(graph, labels, node_objectives).sum()
        < 1.01 * optimum
    )


@pytest.mark.parametrize("across_mean", [-0.02, 0.3])
def test_group_bound_tells_whether_a_group_of_several_panels_should_split(across_mean):
    n = 3 * blocks.PANEL_ROWS + 7
    is_across = np.add.outer(np.arange(n), np.arange(n)) % 2 == 1
    noise = np.triu(np.random.default_rng(0).normal(size=(n, n)), 1)
    matrix = np.where(is_across, across_mean, 1.0) + 0.8 * (noise + noise.T)
    np.fill_diagonal(matrix, 0)
    graph, labels = Graph.from_weights(validate_weights(matrix)), np.zeros(n, np.uint32)
    [gain] = blocks.bound_group_gains(graph, labels, compute_node_objectives(graph, labels))
    has_semidefinite_laplacian = np.linalg.eigvalsh(np.diag(matrix.sum(axis=1)) - matrix)[0] > -1e-9
    assert (gain == 0) == has_semidefinite_laplacian == (across_mean > 0)
    assert gain >= -matrix[is_across].sum()


def test_dual_bound_is_above_every_partition(problems, kind):
    rng = np.random.default_rng(1)
    for trial in range(60):
        weights = problems.generate_random(rng, 7, kind)
        matrix = weights.toarray()
        labels = normalise_labels(improve_partition(weights) if trial % 2 else rng.integers(3, size=7), 7)
        strength = rng.uniform(0.1, 5, 7)
        levelled_dual = build_levelled_dual(matrix, labels, strength)
        duals = (
            matrix,
            levelled_dual,
            fit_dual_to_partition(matrix, levelled_dual, labels),
            build_closed_form_dual(matrix, labels),
        )
        for dual in (candidate for candidate in duals if candidate is not None):
            assert (dual >= matrix - 1e-12).all()
            for diagonal in (sum_within_groups(matrix, labels), rng.normal(2, 2, 7)):
                assert compute_dual_bound(dual, diagonal, strength) >= problems.compute_optimum(matrix) - 1e-9
