import numpy as np
import pytest
from scipy.special import digamma, gammaln, polygamma

from coterie.model.gamma import compute_log_rising, differentiate_log_rising


@pytest.mark.parametrize("count", [1.0, 1.41, 7.0, 3000.5])
def test_the_series_agree_with_scipy(count):
    for shape in np.logspace(-9, 5, 29):
        first = shape * (digamma(shape + count) - digamma(shape))
        second = first + shape**2 * (polygamma(1, shape + count) - polygamma(1, shape))
        assert compute_log_rising(shape, count) == pytest.approx(
            gammaln(shape + count) - gammaln(shape), abs=1e-4
        )
        assert differentiate_log_rising(shape, count) == pytest.approx((first, second), abs=1e-3)
