"""Validation of the weights passed to the solver."""

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from coterie.arrays import Floats, Ints
from coterie.convex.kernels import kernel, to_kernel_array
from coterie.convex.weights import PairWeights
from coterie.errors import CoterieError

SYMMETRY_TOLERANCE = 1e-8  # a relative difference up to this is rounding, and the two entries are averaged
MAX_WEIGHT = 1e100  # beyond this, products of weights overflow

type Weights = PairWeights | sp.sparray | sp.spmatrix | ArrayLike


def validate_weights(weights: Weights) -> PairWeights:
    """Validate a symmetric matrix and convert it to `PairWeights`.

    Args:
        weights: (n, n) dense or sparse matrix, or `PairWeights`. The diagonal is ignored.

    Returns:
        Exactly symmetric weights with sorted indices and no diagonal.

    Raises:
        CoterieError: `weights` is not square, real, finite and symmetric, or exceeds `MAX_WEIGHT`.
    """
    if isinstance(weights, PairWeights):
        return _validate_pair_weights(weights)
    sparse = _convert_sparse(weights) if sp.issparse(weights) else _convert_dense(weights)
    return PairWeights(_canonicalise_matrix(sparse), np.empty((sparse.shape[0], 0)), np.empty(0))


def _validate_pair_weights(weights: PairWeights) -> PairWeights:
    factor, scale = np.asarray(weights.factor, float), np.asarray(weights.scale, float)
    if scale.ndim != 1 or factor.shape != (weights.size, len(scale)):
        raise CoterieError(
            f"weights on {weights.size} nodes need a factor of shape ({weights.size}, rank) and a scale of "
            f"shape (rank,); got {factor.shape} and {scale.shape}"
        )
    if not (np.isfinite(factor).all() and np.isfinite(scale).all()):
        raise CoterieError("weights.factor and weights.scale must be finite; found NaN or infinity")
    return PairWeights(_canonicalise_matrix(_convert_sparse(weights.sparse)), factor, scale)


def _check_square_real(shape: tuple[int, ...], dtype: np.dtype) -> None:
    if len(shape) != 2 or shape[0] != shape[1]:
        raise CoterieError(f"weights must be a square matrix; got shape {shape}")
    if dtype.kind not in "biuf":
        raise CoterieError(f"weights must be real numbers; got {dtype}")


def _convert_dense(weights: ArrayLike) -> sp.csr_array:
    try:
        matrix = np.asarray(weights)
    except ValueError as error:
        raise CoterieError("weights must be a square matrix; got rows of different lengths") from error
    _check_square_real(matrix.shape, matrix.dtype)
    is_stored = matrix != 0
    np.fill_diagonal(is_stored, False)
    n, flat_indices = len(matrix), np.flatnonzero(is_stored)
    indptr = np.searchsorted(flat_indices, np.arange(n + 1) * n)
    columns = flat_indices - np.repeat(np.arange(n) * n, np.diff(indptr))
    index_dtype = np.int32 if len(flat_indices) < 2**31 else np.int64
    values = matrix.ravel()[flat_indices].astype(float, copy=False)
    return sp.csr_array((values, columns.astype(index_dtype), indptr.astype(index_dtype)), shape=(n, n))


def _convert_sparse(weights: sp.sparray) -> sp.csr_array:
    _check_square_real(weights.shape, weights.dtype)
    return sp.csr_array(weights, dtype=float)


def _canonicalise_matrix(sparse: sp.csr_array) -> sp.csr_array:
    """Drop the diagonal, sort the indices and average the two triangles, copying only if necessary."""
    arrays = (
        to_kernel_array(sparse.indptr, np.int64),
        to_kernel_array(sparse.indices, np.int32).view(np.uint32),
    )
    if _is_canonical(*arrays, to_kernel_array(sparse.data, float)):
        return sparse
    entries = sparse.tocoo()
    is_pair = entries.row != entries.col
    rows, columns, values = entries.row[is_pair], entries.col[is_pair], entries.data[is_pair]
    for entry in np.flatnonzero(~(np.abs(values) <= MAX_WEIGHT))[:1]:
        raise CoterieError(
            f"weights[{rows[entry]}, {columns[entry]}] is {values[entry]}; weights must be finite and "
            f"at most {MAX_WEIGHT:g} in magnitude (use 0 for a pair that was not observed)"
        )
    sparse = sp.csr_array((values, (rows, columns)), shape=sparse.shape)
    asymmetry = abs(sparse - sparse.T).tocoo()
    if asymmetry.nnz and asymmetry.data.max() > SYMMETRY_TOLERANCE * np.abs(values).max():
        row, column = asymmetry.row[asymmetry.data.argmax()], asymmetry.col[asymmetry.data.argmax()]
        raise CoterieError(
            f"weights must be symmetric; weights[{row}, {column}] is {sparse[row, column]} "
            f"but weights[{column}, {row}] is {sparse[column, row]}"
        )
    return ((sparse + sparse.T) / 2).sorted_indices()


@kernel
def _is_canonical(indptr: Ints, indices: Ints, values: Floats) -> bool:
    """Return whether the rows are sorted, finite, off the diagonal and exactly symmetric, in one pass."""
    transpose_cursor = indptr[:-1].copy()  # by row, the first entry that no earlier row has matched
    for row in range(len(transpose_cursor)):
        previous = row
        for entry in range(transpose_cursor[row], indptr[row + 1]):
            column = int(indices[entry])
            if (
                column <= previous
                or transpose_cursor[column] == indptr[column + 1]
                or not abs(values[entry]) <= MAX_WEIGHT
            ):
                return False
            if indices[transpose_cursor[column]] != row or values[transpose_cursor[column]] != values[entry]:
                return False
            transpose_cursor[column] += 1
            previous = column
    return True
