import math

import numpy as np
import pytest
from scipy.stats import entropy

from coterie import CoterieError, diagnose


def test_independent_snapshots_match_the_formulas():
    mu, nu = [0.5, 0.5], [0.9, 0.1]
    diagnostics = diagnose(mu, nu, nodes=100, smallest_cluster=25, snapshots=2)
    assert (diagnostics.kl_inside_across, diagnostics.kl_across_inside) == pytest.approx(
        (entropy(mu, nu), entropy(nu, mu))
    )
    assert diagnostics.triangle_discrimination == pytest.approx(0.16 / 1.4 + 0.16 / 0.6)
    assert (diagnostics.weight_bound, diagnostics.mixing_factor) == pytest.approx((math.log(5), 1))
    zeta = entropy(nu, mu) / entropy(mu, nu)
    right_side = (math.log(5) + 2) * (zeta + 1) * 100 * math.log(100) / (2 * 25**2)
    assert diagnostics.recovery_indicator == pytest.approx(entropy(mu, nu) / right_side)


def test_chains_with_one_stationary_distribution_differ_only_in_their_steps():
    mu, nu = np.array([[0.95, 0.05], [0.2, 0.8]]), np.array([[0.8, 0.2], [0.8, 0.2]])
    diagnostics = diagnose(mu, nu, nodes=100, smallest_cluster=50, snapshots=10)
    step = 0.8 * entropy(mu[0], nu[0]) + 0.2 * entropy(mu[1], nu[1])
    assert diagnostics.kl_inside_across == pytest.approx(0.9 * step)
    assert diagnostics.mixing_factor == pytest.approx(1 / ((1 - 0.75) * 0.2))
    assert diagnostics.weight_bound == pytest.approx(math.log(4))


@pytest.mark.parametrize("across", [[1.0, 0.0], [0.5, 0.6], [0.2, 0.3, 0.5]])
def test_invalid_distributions_are_rejected(across):
    with pytest.raises(CoterieError, match="inside and across must"):
        diagnose([0.5, 0.5], across, nodes=10, smallest_cluster=2)
