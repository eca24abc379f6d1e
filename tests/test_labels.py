import numpy as np
import pytest

from coterie.labels import count_distinct, find_first_indices, sort_by_label


@pytest.mark.parametrize(
    ("low", "high", "size"), [(-1, 5, 40), (-9000, -8000, 50), (0, 70_000, 500), (0, 1, 0)]
)
def test_results_equal_those_of_sorting(low, high, size):
    values = np.random.default_rng(0).integers(low, high, size)
    distinct, first, inverse, counts = np.unique(
        values, return_index=True, return_inverse=True, return_counts=True
    )
    for actual, expected in zip(count_distinct(values), (distinct, inverse, counts), strict=True):
        np.testing.assert_array_equal(actual, expected)
    np.testing.assert_array_equal(find_first_indices(inverse, len(distinct)), first)
    np.testing.assert_array_equal(sort_by_label(values - low), np.argsort(values, kind="stable"))
