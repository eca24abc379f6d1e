"""Round a fractional cluster matrix to partitions."""

from collections.abc import Iterator

import numpy as np

from coterie.arrays import Floats, Ints
from coterie.convex.kernels import kernel


def generate_roundings(matrix: Floats, count: int) -> Iterator[Ints]:
    """Yield `count` (n,) labellings of the (n, n) Y: one at threshold 0.5, then randomised ones."""
    matrix = np.ascontiguousarray(matrix, np.float32)
    yield _cluster_by_pivot(matrix, np.argsort(-np.vecdot(matrix, matrix), kind="stable"), 0.5)
    rng = np.random.default_rng(0)
    for _ in range(count - 1):
        yield _cluster_by_pivot(matrix, rng.permutation(len(matrix)), rng.uniform(0.2, 0.8))


@kernel
def _cluster_by_pivot(matrix: Floats, order: Ints, threshold: float) -> Ints:
    """Group each unassigned node in `order` with the unassigned nodes whose entry exceeds `threshold`."""
    labels, is_assigned = np.empty(len(order), np.int32), np.zeros(len(order), np.bool_)
    for pivot in order:
        if not is_assigned[pivot]:
            for node in range(len(order)):
                if not is_assigned[node] and (node == pivot or matrix[pivot, node] > threshold):
                    labels[node], is_assigned[node] = pivot, True
    return labels
