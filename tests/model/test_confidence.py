import numpy as np
import pytest
import scipy.sparse as sp
from scipy.special import softmax

import coterie
from coterie.model.confidence import compute_group_probabilities


@pytest.mark.parametrize("seed", range(3))
def test_probabilities_equal_a_softmax_over_all_groups(seed):
    random = np.random.default_rng(seed)
    upper = np.triu(random.normal(size=(20, 20)), 1)
    weights = coterie.PairWeights(
        sp.csr_array(upper + upper.T), random.random((20, 2)), np.array([-0.3, -0.1])
    )
    groups = np.arange(20) % 5 - 1
    members = groups[:, None] == np.arange(4)
    expected = softmax(0.7 * weights.toarray() @ members + np.log(members.sum(axis=0)), axis=1)
    probability, runner_up = compute_group_probabilities(weights, groups, 0.7)
    assert probability == pytest.approx((expected * members).sum(axis=1))
    assert runner_up.tolist() == (expected * ~members).argmax(axis=1).tolist()


def test_memberships_are_right_at_least_as_often_as_they_claim():
    events, truth = coterie.simulate("steady", nodes=600, groups=5, windows=4, ties=14, seed=2)
    rows = coterie.cluster(events).memberships.dropna(subset="cluster").merge(truth)
    is_right = rows.group == rows.groupby(["window_start", "cluster"]).group.transform(
        lambda each: each.mode()[0]
    )
    for low, high, least, most in [(0, 0.5, 0.4, 0.85), (0.85, 0.95, 0.85, 1), (0.95, 1, 0.97, 1)]:
        claims = rows.probability.between(low, high)
        assert claims.sum() > 50
        assert least <= is_right[claims].mean() <= most
