"""Pair weights as a sparse matrix plus a term of low rank."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from coterie.arrays import Floats


@dataclass(frozen=True)
class PairWeights:
    """The symmetric matrix `W = sparse + factor @ diag(scale) @ factor.T`, with its diagonal ignored."""

    sparse: sp.csr_array  # (n, n) float64, both triangles, sorted indices, no diagonal
    factor: Floats  # (n, rank), C order
    scale: Floats  # (rank,)

    @property
    def size(self) -> int:
        """The node count n."""
        return int(self.sparse.shape[0])

    def toarray(self) -> Floats:
        """Return W as an (n, n) array with a zero diagonal."""
        dense = (self.factor * self.scale) @ self.factor.T
        dense += self.sparse.toarray()
        np.fill_diagonal(dense, 0.0)
        return dense
