"""Divergences between two label distributions, as used in Lim, Chen and Xu's theorems."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from coterie.arrays import Floats
from coterie.errors import CoterieError

MIXING_STEPS = 32  # a power of 2
SUM_TOLERANCE = 1e-5


@dataclass(frozen=True)
class Diagnostics:
    """The result of `diagnose`."""

    kl_inside_across: float  # nats
    kl_across_inside: float  # nats
    triangle_discrimination: float
    weight_bound: float  # b: the maximum of |log(mu / nu)|
    mixing_factor: float
    recovery_indicator: float


def diagnose(
    inside: ArrayLike, across: ArrayLike, *, nodes: int, smallest_cluster: int, snapshots: int = 1
) -> Diagnostics:
    """Compute the quantities in the paper's recovery conditions.

    For matrices, a divergence is the left side of Corollary 5: that of the stationary distributions
    with weight 1/T, and the expected one of a step with weight 1 - 1/T. The triangle discrimination
    is then that of two consecutive labels. `recovery_indicator` is the smaller ratio of left to right
    side in Corollary 4 or 5, with the unknown constant taken as 1: it ranks problems and proves nothing.

    Args:
        inside: mu, as (labels,) probabilities or a (labels, labels) transition matrix.
        across: nu, of the same shape.
        nodes: Node count n.
        smallest_cluster: Size of the smallest cluster, in nodes.
        snapshots: Snapshot count T.

    Returns:
        The divergences and the derived quantities.

    Raises:
        CoterieError: The shapes differ, a row is not a positive distribution, or a count is out of range.
    """
    mu, nu = np.asarray(inside, np.float64), np.asarray(across, np.float64)
    if mu.shape != nu.shape or mu.ndim not in (1, 2) or len(mu) != mu.shape[-1]:
        raise CoterieError(
            f"inside and across must be vectors or square matrices of one size; got {mu.shape}, {nu.shape}"
        )
    if not all((rows > 0).all() and (abs(rows.sum(axis=-1) - 1) <= SUM_TOLERANCE).all() for rows in (mu, nu)):
        raise CoterieError("inside and across must contain positive probabilities, each row summing to 1")
    if not 1 <= smallest_cluster <= nodes or nodes < 2 or snapshots < 1:
        raise CoterieError(
            "nodes must be at least 2, smallest_cluster from 1 to nodes, and snapshots at least 1; "
            f"got {nodes=}, {smallest_cluster=}, {snapshots=}"
        )

    # (weight in the divergence, mu, nu, how often each row is used under mu and under nu)
    terms: list[tuple[float, Floats, Floats, Floats, Floats]] = [(1.0, mu, nu, np.ones(1), np.ones(1))]
    mixing = 1.0
    if mu.ndim == 2:
        mu_bar = compute_stationary(mu, "inside").clip(min=1e-14)
        nu_bar = compute_stationary(nu, "across").clip(min=1e-14)
        first_weight = 1 / snapshots
        terms = [
            (first_weight, mu_bar, nu_bar, np.ones(1), np.ones(1)),
            (1 - first_weight, mu, nu, mu_bar, nu_bar),
        ]
        mixing = _compute_mixing_factor([(mu, mu_bar), (nu, nu_bar)])

    term_weights = np.array([term[0] for term in terms])
    forward = np.array([_compute_divergence(p, q, p_rows) for _, p, q, p_rows, _ in terms])
    backward = np.array([_compute_divergence(q, p, q_rows) for _, p, q, _, q_rows in terms])
    bound = max(float(np.abs(np.log(p / q)).max()) for _, p, q, _, _ in terms)
    _, p, q, p_rows, q_rows = terms[-1]
    p, q = p_rows[:, None] * p, q_rows[:, None] * q

    zeta = float(np.max(backward / np.maximum(forward, 1e-300)))
    per_cluster = (bound + 2) * math.log(nodes) / smallest_cluster
    size_factor = max(1.0, (zeta + 1) * mixing * nodes / (snapshots * smallest_cluster))
    kl_forward, kl_backward = float(term_weights @ forward), float(term_weights @ backward)
    indicator = min(kl_backward, kl_forward / size_factor) / per_cluster
    return Diagnostics(
        kl_forward, kl_backward, float(np.sum((p - q) ** 2 / (p + q))), bound, mixing, indicator
    )


def _compute_divergence(p: Floats, q: Floats, rows: Floats) -> float:
    return max(0.0, float((rows * (p * np.log(p / q)).sum(axis=-1)).sum()))


def compute_stationary(matrix: Floats, name: str) -> Floats:
    """Return the (k,) stationary distribution of a (k, k) transition `matrix`.

    Raises:
        CoterieError: It is not unique. The message refers to the matrix as `name`.
    """
    state_count = len(matrix)
    equations = np.vstack([matrix.T - np.eye(state_count), np.ones(state_count)])
    solution, _, rank, _ = np.linalg.lstsq(equations, np.eye(state_count + 1)[-1])
    if rank < state_count:
        raise CoterieError(f"{name} has more than one stationary distribution; give first_{name}")
    return np.where(solution > 1e-14, solution, 0.0)


def _compute_mixing_factor(chains: list[tuple[Floats, Floats]]) -> float:
    """Return `kappa / ((1 - gamma) min stationary)`, where the chains mix at the rate `kappa gamma^t`."""
    deviations = np.array([chain - limit for chain, limit in chains])
    gamma = float(np.abs(np.linalg.eigvals(deviations)).max())
    kappa = 1.0
    if gamma > 1e-9:
        powers = deviations[None] / gamma
        while len(powers) < MIXING_STEPS:
            powers = np.concatenate([powers, powers @ powers[-1]])
        kappa = max(kappa, float(np.abs(powers).max()))
    return kappa / (max(1 - gamma, 1e-12) * min(float(limit.min()) for _, limit in chains))
