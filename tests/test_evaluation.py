import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from coterie.errors import CoterieError
from coterie.evaluation import agreement, evaluate

MONDAYS = pd.to_datetime(["2024-01-01", "2024-01-08"], utc=True)


def score_with_sklearn(truth, found):
    scores = metrics.adjusted_rand_score, metrics.adjusted_mutual_info_score, metrics.rand_score
    return pytest.approx([score(truth, found) for score in scores], abs=1e-8)


@pytest.mark.parametrize("seed", range(30))
def test_scores_equal_those_of_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    nodes = rng.integers(2, 300)
    truth = rng.geometric(rng.uniform(0.05, 0.9), nodes)
    found = np.where(rng.random(nodes) < rng.random(), truth, rng.integers(9, size=nodes))
    assert list(agreement(truth, found)) == score_with_sklearn(truth, found)


@pytest.mark.parametrize("truth", [[0, 0, 0, 0], [0, 1, 2, 3], [0, 0, 1, 1]])
@pytest.mark.parametrize("found", [[0, 0, 0, 0], [0, 1, 2, 3], [1, 1, 0, 0]])
def test_degenerate_partitions(truth, found):
    assert list(agreement(truth, found)) == score_with_sklearn(truth, found)


def test_nodes_in_no_group_are_not_together():
    assert agreement(list("aabc"), [5, 5, None, None]) == (1, 1, 1)
    assert agreement(list("aabb"), [5, 5, None, None]).pair_accuracy == pytest.approx(5 / 6)


@pytest.fixture
def memberships():
    return pd.DataFrame(
        {
            "graph": "",
            "window_start": MONDAYS.repeat(4),
            "node": list("1234") * 2,
            "cluster": [0, 0, 1, 1] * 2,
        }
    )


def test_static_truth_scores_only_the_nodes_that_it_lists(memberships):
    scores = evaluate(
        memberships, pd.DataFrame({"node": [1, 2, 3, 4, 9, None], "group": [*"xxy", None, *"yy"]})
    )
    assert scores["nodes"].tolist() == [3, 3]
    assert scores["adjusted_rand"].tolist() == [1, 1]


def test_truth_by_window(memberships):
    truth = memberships[["window_start", "node"]].assign(group=list("xxyyxyxy"))
    scores = evaluate(memberships, truth)
    assert scores["window_start"].tolist() == list(MONDAYS)
    assert scores["pair_accuracy"].tolist() == pytest.approx([1, 2 / 6])


@pytest.mark.parametrize(
    ("truth", "message"),
    [
        ({"node": ["1", "1"], "group": ["x", "y"]}, "node '1' in more than one group"),
        ({"node": ["a"], "group": ["x"]}, "no row of truth has the same node"),
        ({"node": ["1"], "team": ["x"]}, "no column 'group'; it has node, team"),
    ],
)
def test_invalid_truth_is_rejected(memberships, truth, message):
    with pytest.raises(CoterieError, match=message):
        evaluate(memberships, pd.DataFrame(truth))
