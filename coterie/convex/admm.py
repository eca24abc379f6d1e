"""The reference solver: program (2) of Lim, Chen and Xu (2014), by ADMM on dense matrices."""

import numpy as np
import scipy.linalg

from coterie.arrays import Floats

TOLERANCE = 1e-4  # on the primal and dual residuals, relative
MAX_STEPS = 1000


def solve_nuclear_program(weights: Floats) -> tuple[Floats, float]:
    """Maximise `<W, Y>` subject to nuclear norm at most n and `0 <= Y <= 1`.

    Args:
        weights: (n, n) symmetric W.

    Returns:
        The (n, n) Y, and the upper bound `sum(max(W - L, 0)) + n |L|` in the spectral norm, which holds for
        any multiplier L.
    """
    n = len(weights)
    clipped, dual = np.zeros((n, n)), np.zeros((n, n))
    if not (weights > 0).any():
        return clipped, 0.0
    scale = float(np.abs(weights).max())
    weights = weights / scale  # avoids overflow and underflow in the norms
    penalty = float(np.linalg.norm(weights)) / n
    for step in range(MAX_STEPS):
        values, vectors = scipy.linalg.eigh(clipped + dual, driver="evd")
        values = _project_onto_l1_ball(values, n)
        active_vectors = vectors[:, values != 0]
        low_rank = (active_vectors * values[values != 0]) @ active_vectors.T
        previous, clipped = clipped, (low_rank - dual + weights / penalty).clip(0, 1)
        multiplier = penalty * (previous + dual - low_rank)
        dual += clipped - low_rank
        primal_residual = np.linalg.norm(clipped - low_rank) / max(float(np.linalg.norm(clipped)), 1)
        dual_residual = penalty * np.linalg.norm(clipped - previous) / np.linalg.norm(weights)
        if max(primal_residual, dual_residual) < TOLERANCE:
            break
        if step % 10 == 9 and not 0.2 * dual_residual < primal_residual < 5 * dual_residual:
            penalty_factor = 2.0 if primal_residual > dual_residual else 0.5
            penalty *= penalty_factor
            dual /= penalty_factor
    norm = np.abs(np.linalg.eigvalsh(multiplier)).max()
    return clipped, scale * float((weights - multiplier).clip(min=0).sum() + n * norm)


def _project_onto_l1_ball(values: Floats, radius: float) -> Floats:
    magnitudes = np.abs(values)
    descending = np.sort(magnitudes)[::-1]
    threshold = ((np.cumsum(descending) - radius) / np.arange(1, len(values) + 1)).max()
    return np.sign(values) * (magnitudes - max(threshold, 0)).clip(min=0)
