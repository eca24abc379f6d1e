"""A bound on the relaxation that never forms an n-by-n array.

The multipliers of `Y >= 0` are fixed in closed form, which keeps `M >= W` a sparse matrix plus terms of low
rank. What remains is `max <M, Y>` with unit diagonal. Gradient ascent on a factor of Y estimates its
multipliers y, and a randomised test finds how much more makes `Diag(y) - M` positive semidefinite.
"""

import math
from itertools import count, pairwise

import numpy as np

from coterie.arrays import Floats, Ints
from coterie.convex.kernels import Graph, kernel
from coterie.convex.moves import sum_by_group
from coterie.labels import sort_by_label

WIDTH = 16  # columns of Y's factor, and test vectors
MOMENTUM, SHIFT = 0.85, 0.5  # of the ascent, which diverges with a much smaller shift
CONVERGED_FRACTION = 0.003  # of `tolerance`: a smaller gain between two tests ends the ascent
CHECK_STEPS, MAX_STEPS = 8, 96  # of the ascent: between two convergence tests, and in all
FAILURE_PROBABILITY = 1e-18  # that the test misses an eigenvalue
MAX_DEGREE = 200  # of the test's polynomial; its rounding error grows with the square
ROUNDING_MARGIN = 1e-5  # of the summed absolute terms of M: about 100 times single precision's error
# The group count is limited so that the multipliers cost no more than the sparse entries, or than this.
BASE_WORK, WORK_PER_ENTRY, OVERHEAD_NODES = 1e6, 8, 8000
MAX_POOLED_FRACTION = 0.1  # of the nodes, in the smaller groups beyond that count
MAX_ENTRIES = 4_000_000  # beyond which the products miss the cache, and take longer than a close's fit
# `WIDTH` standard normal numbers have a norm below this with less than `FAILURE_PROBABILITY`.
MIN_NORM = math.sqrt(2 * (FAILURE_PROBABILITY * math.factorial(WIDTH // 2)) ** (2 / WIDTH))
_MAX_SQUARED_NORM = 1e24  # of the test vectors, which must not overflow


class FactoredDual:
    """`M = W + u[i, z_j] u[j, z_i]` with a zero diagonal, in single precision and with the nodes by group.

    The multipliers u are nonnegative, and bring each node's negative weight to another group to about 0.

    Args:
        graph: The weights of n nodes.
        labels: (n,) uint32 groups z, from 0.
        unit: Divides the weights.
    """

    def __init__(self, graph: Graph, labels: Ints, unit: float) -> None:
        order = sort_by_label(labels)
        self.group_starts = np.append(0, np.bincount(labels).cumsum())
        self.sparse = (graph.to_weights().sparse[order][:, order] / unit).astype(np.float32)
        self.signs = np.sign(graph.scale).astype(np.float32)
        factor = (graph.factor * np.sqrt(np.abs(graph.scale) / unit))[order]
        self.diagonal = (factor**2 @ self.signs).astype(np.float32)  # of the low-rank term
        multipliers = _build_multipliers(graph, labels)[order] / np.sqrt(unit)
        self.columns = np.hstack([factor, multipliers], dtype=np.float32)
        self.pattern = self.sparse.indptr.astype(np.uint32), self.sparse.indices.astype(np.uint32)

    def multiply(self, vectors: Floats) -> Floats:
        """Return `M @ vectors`, for float32 `vectors` in C order."""
        product = _multiply_low_rank(self.columns, self.signs, self.group_starts, vectors)
        _add_sparse_product(*self.pattern, self.sparse.data, self.diagonal, vectors, product)
        return product


def bound_factored(graph: Graph, labels: Ints, value: float, tolerance: float, limit: float) -> float:
    """Bound the objective of every partition, in time proportional to the entries plus n times the groups.

    Args:
        graph: The weights of n nodes.
        labels: (n,) uint32 candidate partition, from 0.
        value: Its objective, above 0.
        tolerance: The gap to aim for, as a fraction of `value`.
        limit: A bound above this is of no use.

    Returns:
        The bound; infinity if it would exceed `limit`, or if the graph has too many groups or entries.
    """
    n, unit, rng = graph.size, value / graph.size, np.random.default_rng(0)
    max_groups = int((BASE_WORK + WORK_PER_ENTRY * len(graph.values)) / (n + OVERHEAD_NODES))
    size_rank = np.argsort(np.argsort(-np.bincount(labels), kind="stable"))[labels]
    if len(graph.values) > MAX_ENTRIES or (size_rank >= max_groups).mean() > MAX_POOLED_FRACTION:
        return np.inf
    dual = FactoredDual(graph, size_rank.clip(max=max_groups).astype(np.uint32), unit)
    strength = abs(dual.sparse).sum(axis=1)[:, None] + np.float32(1e-3)
    vectors = rng.standard_normal((n, WIDTH), np.float32)
    for start, stop in pairwise(dual.group_starts):
        vectors[start:stop] += rng.standard_normal(WIDTH, np.float32)
    point, estimate = vectors, -np.inf
    for step in count(1):
        previous, vectors = vectors, dual.multiply(point) + SHIFT * strength * point
        vectors /= np.sqrt(np.vecdot(vectors, vectors))[:, None] + np.float32(1e-20)
        point = vectors + MOMENTUM * (step > 1) * (vectors - previous)
        if step % CHECK_STEPS == 0:
            product = dual.multiply(vectors)
            previous_estimate, estimate = estimate, float(np.vdot(product, vectors))
            if estimate * unit > limit:
                return np.inf
            if abs(estimate - previous_estimate) < tolerance * n * CONVERGED_FRACTION or step >= MAX_STEPS:
                break
    diagonal = np.linalg.norm(product, axis=1, keepdims=True)
    # `Diag(y) - M` is nearly always below `Diag(scale)`. If not, the bound is loose, but valid.
    scale, total = diagonal + strength, float(diagonal.sum(dtype=float))
    resolution = max(0.75 * tolerance * n - (total - n), tolerance * n / 2) / float(scale.sum())
    shift = bound_negative_eigenvalue(dual, diagonal, scale, resolution)
    magnitude = float(scale.sum() + 2 * (np.abs(graph.factor).sum(axis=0) ** 2 @ np.abs(graph.scale)) / unit)
    return unit * (total + shift * float(scale.sum(dtype=float)) + ROUNDING_MARGIN * magnitude)


def bound_negative_eigenvalue(
    dual: FactoredDual, diagonal: Floats, scale: Floats, resolution: float
) -> float:
    """Return an e such that `Diag(diagonal + e * scale) - M` is positive semidefinite.

    Let A be that matrix for e = 0, divided by `scale`. If A has an eigenvalue -e, the Chebyshev polynomial
    `T(1 - 2A)` stretches one direction by `T(1 + 2e)`, and random vectors have `MIN_NORM` along it.

    Args:
        dual: M.
        diagonal: (n, 1) y.
        scale: (n, 1), positive.
        resolution: The approximate result for an A with eigenvalues from 0 to 1. Time is its inverse root.
    """
    root, own, inverse = np.sqrt(scale), 2 - 4 * diagonal / scale, 4 / scale
    growth = math.acosh(math.sqrt(len(scale) * WIDTH) / MIN_NORM)
    max_degree = min(math.ceil(growth / 2 / math.sqrt(resolution)), MAX_DEGREE)
    previous = np.random.default_rng(1).standard_normal((len(scale), WIDTH), np.float32) / root
    current, degree = (own * previous + inverse * dual.multiply(previous)) / 2, 1
    while degree < max_degree and np.vdot(current, current) < _MAX_SQUARED_NORM:
        previous, current = current, own * current + inverse * dual.multiply(current) - previous
        degree += 1
    stretch = float(np.linalg.norm((current * root).astype(float))) / MIN_NORM
    return (math.cosh(math.acosh(max(stretch, 1.0)) / degree) - 1) / 2 if math.isfinite(stretch) else np.inf


def _build_multipliers(graph: Graph, labels: Ints) -> Floats:
    """Return the (n, groups) u."""
    n, group_count = graph.size, int(labels.max()) + 1
    sums = (graph.factor * -graph.scale) @ sum_by_group(graph.factor, labels, group_count).T
    cells = np.repeat(np.arange(n) * group_count, np.diff(graph.indptr)) + labels[graph.indices]
    sums -= np.bincount(cells, graph.values, sums.size).reshape(sums.shape)
    sums[np.arange(n), labels] = 0.0
    required = sum_by_group(sums, labels, group_count).clip(min=0)
    totals = sum_by_group(sums.clip(min=0, out=sums), labels, group_count)
    return sums * np.sqrt(required / (totals * totals.T).clip(min=1e-300))[labels]


@kernel
def _multiply_low_rank(columns: Floats, signs: Floats, group_starts: Ints, vectors: Floats) -> Floats:
    """`columns` holds the factor of W, whose terms have `signs`, and then the multipliers."""
    rank, group_count, width = len(signs), len(group_starts) - 1, vectors.shape[1]
    coefficients = np.zeros((group_count, rank + group_count, width), np.float32)
    for group in range(group_count):
        start, stop = group_starts[group], group_starts[group + 1]
        sums = np.dot(columns[start:stop].T, vectors[start:stop])
        for row in range(rank):
            for column in range(width):
                coefficients[0, row, column] += signs[row] * sums[row, column]
        for other in range(group_count):
            for column in range(width):
                coefficients[other, rank + group, column] = sums[rank + other, column]
    product = np.empty_like(vectors)
    for group in range(group_count):
        start, stop = group_starts[group], group_starts[group + 1]
        for row in range(rank):
            for column in range(width):
                coefficients[group, row, column] = coefficients[0, row, column]
        np.dot(columns[start:stop], coefficients[group], product[start:stop])
    return product


@kernel
def _add_sparse_product(
    indptr: Ints, indices: Ints, values: Floats, diagonal: Floats, vectors: Floats, product: Floats
) -> None:
    """Add the product with the CSR matrix less `Diag(diagonal)`."""
    for node in range(len(vectors)):
        for column in range(vectors.shape[1]):
            product[node, column] -= diagonal[node] * vectors[node, column]
        for entry in range(indptr[node], indptr[node + 1]):
            other, value = indices[entry], values[entry]
            for column in range(vectors.shape[1]):
                product[node, column] += value * vectors[other, column]
