import numpy as np
import pyarrow as pa
import pytest
import scipy.sparse as sp

from coterie.convex.weights import PairWeights
from coterie.tracking.matrix import RESOLUTION, summarise_weights


def summarise_random_weights(ids):
    rng, size = np.random.default_rng(0), len(ids)
    upper = np.triu(rng.normal(size=(size, size)) * (rng.random((size, size)) < 0.2), 1)
    weights = PairWeights(sp.csr_array(upper + upper.T), rng.random((size, 3)), np.array([-1, -0.5, 0.2]))
    nodes = pa.array([f"{node:04}" for node in range(size)], pa.string())
    return weights.toarray(), summarise_weights(nodes, np.array(ids, np.int64), weights).to_pydict()


def test_a_small_matrix_is_kept_whole_with_the_largest_group_first():
    dense, bands = summarise_random_weights([5, -1, 8, 8, 5, 8, -1, 3])
    order = [2, 3, 5, 0, 4, 7, 1, 6]
    assert bands["cluster"] == [8, 8, 8, 5, 5, 3, None, None]
    assert [int(node) for node in bands["first_node"]] == order
    np.testing.assert_allclose(bands["weights"], dense[np.ix_(order, order)], atol=1e-6)


@pytest.mark.parametrize("groups", [1, 7, 250])
def test_a_large_matrix_is_averaged_over_bands(groups):
    ids = np.random.default_rng(1).integers(-1, groups, 700)
    dense, bands = summarise_random_weights(ids)
    unassigned = {group: list(np.flatnonzero(ids == group)) for group in set(ids)}
    members = []
    for first, size in zip(bands["first_node"][:-1], bands["size"], strict=False):
        members.append([unassigned[ids[int(first)]].pop(0) for _ in range(size)])
    members.append([node for rest in unassigned.values() for node in rest])

    assert RESOLUTION / 2 < len(members) <= 2 * RESOLUTION + 1
    assert len(members[-1]) == bands["size"][-1]
    for row in (0, 1, len(members) - 1):
        own = members[row]
        pairs = [len(own) * (len(other) - (other is own)) for other in members]
        sums = [dense[np.ix_(own, other)].sum() for other in members]
        np.testing.assert_allclose(bands["weights"][row], np.divide(sums, np.maximum(pairs, 1)), atol=1e-5)


def test_no_nodes_give_no_bands():
    assert summarise_random_weights([])[1]["band"] == []
