"""Weight rules: elementwise functions of a label's probability inside clusters, mu, and across, nu."""

from collections.abc import Callable

import numpy as np

from coterie.arrays import Floats

Rule = Callable[[Floats, Floats], Floats]


def log_ratio(mu: Floats, nu: Floats) -> Floats:
    """`log(mu / nu)`: the maximum-likelihood weight (section 3.1)."""
    return np.log(mu) - np.log(nu)


def conservative(mu: Floats, nu: Floats) -> Floats:
    """The log ratio after moving each probability a quarter of the way to the other (section 4.2)."""
    return log_ratio(3 * mu + nu, mu + 3 * nu)


def linear(mu: Floats, nu: Floats) -> Floats:
    """`(mu - nu) / (mu + nu)`: half of the log ratio, to first order."""
    return (mu - nu) / (mu + nu)


def uniform(mu: Floats, nu: Floats) -> Floats:
    """1 for a label that is likelier inside, -1 for one that is likelier across."""
    return np.sign(mu - nu)
