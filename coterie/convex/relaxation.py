"""The relaxation, solved by a splitting method that holds Y in low rank.

Douglas-Rachford splitting alternates between the positive semidefinite cone and the set with unit diagonal
and no negative entry. Its one matrix is `X = Y - Z`, with Z the dual slack. Only the few positive eigenpairs
of X matter and they change slowly, so one Rayleigh-Ritz step an iteration updates them.
"""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import eigh, lapack

from coterie.arrays import Floats, Ints
from coterie.convex.kernels import kernel

BALANCE = 2.5  # norm of Y over that of Z, after scaling
BALANCE_GROUP_SIZE = 80  # BALANCE grows with groups above this size, where y converges slowly
OVER_RELAXATION = 1.6
DAMPING = 0.6  # of the eigenvector update, in units of Z's norm; at 0.5 it starts to overshoot
OVERSAMPLING_FRACTION, MIN_OVERSAMPLING = 0.12, 6  # basis vectors beyond the rank of Y, so that it can grow
WARMUP_STEPS = 4
BLOCK_ROWS = 256


class Relaxation:
    """The splitting iteration, in single precision: `compute_dual_bound` is valid for inexact results.

    Args:
        weights: (n, n) W.
        strength: (n,) positive scale of each row, with mean 1.
        labels: (n,) partition that gives the initial Y.
        dual: (n, n) initial M.
        diagonal: (n,) initial y.
    """

    def __init__(
        self, weights: Floats, strength: Floats, labels: Ints, dual: Floats, diagonal: Floats
    ) -> None:
        n, group_count = len(labels), int(labels.max()) + 1
        # Scale the rows so that convergence depends on neither node strength nor group size.
        mass = strength / np.bincount(labels, strength)[labels] ** (1 / 3)
        balance = BALANCE * max(1.0, np.bincount(labels)[labels].mean() / BALANCE_GROUP_SIZE)
        mass *= np.sqrt(balance * n / (np.bincount(labels, mass) ** 2).sum())
        self.weights = weights
        self.row_scale = np.sqrt(mass)
        self.mass = mass.astype(np.float32)
        self.min_slack = (strength / mass).astype(np.float32)
        self.damping = DAMPING
        self.rng = np.random.default_rng(0)
        self.probe = self.rng.standard_normal(n, np.float32)

        self.vectors: Floats = np.zeros((n, group_count), np.float32)
        self.vectors[np.arange(n), labels] = self.row_scale
        self.scaled, self.state = np.empty((2, n, n), np.float32)
        _scale_matrix(weights, 1 / self.row_scale, self.scaled)
        _scale_matrix(dual, 1 / self.row_scale, self.state)
        np.fill_diagonal(self.state, -diagonal / mass)
        for rows, primal in self._generate_primal_blocks():
            self.state[rows] += primal
        self.basis = self.vectors / np.linalg.norm(self.vectors, axis=0)
        self._extend_basis(group_count + MIN_OVERSAMPLING + n // 11)
        for _ in range(WARMUP_STEPS):
            self._estimate_slack()
        for _ in range(WARMUP_STEPS):
            self._update_eigenpairs()
        self._project_onto_cone(can_shrink_basis=False)
        self.step_count = 0

    def run_steps(self, steps: int) -> None:
        for _ in range(steps):
            if self.step_count % 2:
                self._estimate_slack()
            for rows, primal in self._generate_primal_blocks():
                _update_state(self.state[rows], primal, self.scaled[rows], self.mass, rows.start)
            self.step_count += 1
            self._project_onto_cone(can_shrink_basis=self.step_count > 2 * WARMUP_STEPS)

    def increase_damping(self) -> None:
        """Damp the eigenvector update further, for use when the bound has not improved."""
        self.damping = min(1.3 * self.damping, 2 * DAMPING)

    def get_unit_vectors(self) -> Floats:
        """Return (n, rank) unit rows whose inner products are the current Y."""
        return self.vectors / np.linalg.norm(self.vectors, axis=1, keepdims=True).clip(min=1e-20)

    def compute_dual(self) -> tuple[Floats, Floats, float]:
        """Return the current (n, n) M and (n,) y, and an estimate of the optimum that is biased low.

        The estimate is `<W, Y>` minus the dual penalty, `M - W`, on Y's remaining negative entries.
        """
        dual, diagonal, estimate = np.empty_like(self.weights), np.empty(len(self.mass)), 0.0
        inverse_norm = 1 / np.sqrt(self._compute_primal_diagonal().astype(float).clip(min=1e-30))
        for rows, primal in self._generate_primal_blocks():
            estimate += _write_dual(
                self.state, primal, self.weights, self.row_scale, inverse_norm, rows.start, dual, diagonal
            )
        return dual, diagonal, estimate

    def _generate_primal_blocks(self) -> Iterator[tuple[slice, Floats]]:
        """Yield Y by blocks of rows, which stay in the cache while they are used."""
        transposed = self.vectors.T.copy()  # numpy mirrors a product with its own transpose, which is slower
        for start in range(0, len(self.vectors), BLOCK_ROWS):
            rows = slice(start, start + BLOCK_ROWS)
            yield rows, self.vectors[rows] @ transposed

    def _compute_primal_diagonal(self) -> Floats:
        return np.vecdot(self.vectors, self.vectors)

    def _project_onto_cone(self, *, can_shrink_basis: bool) -> None:
        values = self._update_eigenpairs()
        first = min(int(np.searchsorted(values, 0, side="right")), len(values) - 1)
        self.vectors = self.basis[:, first:] * np.sqrt(values[first:].clip(min=0))
        rank = len(values) - first
        oversampling = int(OVERSAMPLING_FRACTION * rank) + MIN_OVERSAMPLING
        if 2 * first < oversampling:
            self._extend_basis(rank + oversampling)
        elif can_shrink_basis:
            self.basis = self.basis[:, -(rank + oversampling) :]

    def _update_eigenpairs(self) -> Floats:
        """Move the basis towards the top eigenvectors of X, and return their values in increasing order."""
        if self.basis.shape[1] < len(self.state):
            image = self.state @ self.basis
            values, rotation, failed = lapack.ssygvd(self.basis.T @ image, self.basis.T @ self.basis)
            if not failed:
                self.basis = self.basis @ rotation
                _correct_ritz_vectors(self.basis, image @ rotation, values, self.slack)
                return values
        values, self.basis = eigh(self.state, driver="evd")
        return values

    def _estimate_slack(self) -> None:
        """Set `slack`, which approximates Z: its diagonal, times a norm found by power iteration."""
        diagonal = np.maximum(self._compute_primal_diagonal() - self.state.diagonal(), self.min_slack)
        sqrt_diagonal = np.sqrt(diagonal)
        probe = self.probe / (sqrt_diagonal * np.linalg.norm(self.probe).clip(min=1e-20))
        self.probe = (self.vectors @ (probe @ self.vectors) - self.state @ probe) / sqrt_diagonal
        self.slack = diagonal * np.float32(self.damping * max(float(np.linalg.norm(self.probe)), 1.0))

    def _extend_basis(self, width: int) -> None:
        n, current_width = self.basis.shape
        if 2 * width > n:
            # Random columns would be nearly dependent, and the full basis costs little more.
            self.basis = np.eye(n, dtype=np.float32)
        else:
            new_columns = self.rng.standard_normal((n, width - current_width), np.float32) / np.float32(
                np.sqrt(n)
            )
            self.basis = np.hstack([new_columns, self.basis])


@kernel
def _scale_matrix(matrix: Floats, scale: Floats, result: Floats) -> None:
    for row in range(len(scale)):
        for column in range(len(scale)):
            result[row, column] = matrix[row, column] * scale[row] * scale[column]


@kernel
def _update_state(state: Floats, primal: Floats, scaled: Floats, mass: Floats, first_row: int) -> None:
    """`X += a (P(2Y - X + W) - Y)` on a block of rows, where P clips at 0 and sets the diagonal."""
    rate = np.float32(OVER_RELAXATION)
    for row in range(len(state)):
        node = first_row + row
        diagonal = state[row, node] + rate * (mass[node] - primal[row, node])
        for column in range(len(mass)):
            x, y = state[row, column], primal[row, column]
            state[row, column] = x + rate * max(y - x + scaled[row, column], -y)
        state[row, node] = diagonal


@kernel
def _correct_ritz_vectors(basis: Floats, image: Floats, values: Floats, slack: Floats) -> None:
    """Add to each Ritz vector its residual, over an estimate of its distance to the rest of the spectrum."""
    for row in range(len(basis)):
        for column in range(len(values)):
            residual = image[row, column] - values[column] * basis[row, column]
            basis[row, column] += residual / (max(values[column], np.float32(0)) + slack[row])


@kernel
def _write_dual(
    state: Floats,
    primal: Floats,
    weights: Floats,
    row_scale: Floats,
    inverse_norm: Floats,
    first_row: int,
    dual: Floats,
    diagonal: Floats,
) -> float:
    """Write `dual` and `diagonal` for the block of rows in `primal`. Return its part of the estimate."""
    estimate = 0.0
    for offset in range(len(primal)):
        row, total = np.uint64(first_row + offset), 0.0
        own_scale, own_inverse = row_scale[row], inverse_norm[row]
        for column in range(np.uint64(len(state))):
            weight, y = weights[row, column], primal[offset, column]
            entry = (state[row, column] - 2.0 * y) * (own_scale * row_scale[column])
            entry = max(entry, weight) * (row != column)
            cosine = y * own_inverse * inverse_norm[column]
            dual[row, column] = entry
            total += entry * cosine
            estimate += weight * cosine + (entry - weight) * min(cosine, 0.0)
        diagonal[row] = total
    return estimate
