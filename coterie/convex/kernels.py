"""The solver's numba decorators, and the array form in which kernels take pair weights."""

from typing import Any, NamedTuple, Self

import numpy as np
import scipy.sparse as sp
from numba.extending import register_jitable
from numpy.typing import NDArray

from coterie.arrays import Bools, Floats, Ints
from coterie.compilation import compile_kernel
from coterie.convex.weights import PairWeights

# Reassociation lets sums vectorise. `ninf` is left out because the kernels compare infinities.
_OPTIONS: dict[str, Any] = {"fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy"}
kernel = compile_kernel(**_OPTIONS)
# A kernel that another calls must be inlined or exact. The caller's cache holds a copy that was optimised
# again, and a reassociated sum in it would round differently in the process that compiles than in later ones.
inline_kernel = compile_kernel(**_OPTIONS, forceinline=True)
exact_kernel = compile_kernel(error_model="numpy")
# For functions that only kernels call, which need no Python wrapper to be compiled.
helper_kernel = register_jitable(**_OPTIONS, forceinline=True)
exact_helper = register_jitable(error_model="numpy", forceinline=True)


def to_kernel_array(array: NDArray[Any], dtype: type) -> NDArray[Any]:
    """Return `array` as contiguous, writable `dtype`, since numba recompiles for any other array type."""
    array = np.ascontiguousarray(array, dtype)
    return array if array.flags.writeable else array.copy()


class Graph(NamedTuple):
    """`PairWeights` as CSR and low-rank arrays of fixed dtypes, so that each kernel compiles once."""

    indptr: Ints
    indices: Ints
    values: Floats
    factor: Floats
    scale: Floats

    @classmethod
    def from_weights(cls, weights: PairWeights) -> Self:
        sparse = weights.sparse
        return cls(
            to_kernel_array(sparse.indptr, np.int64),
            to_kernel_array(sparse.indices, np.int32).view(np.uint32),
            to_kernel_array(sparse.data, np.float64),
            to_kernel_array(weights.factor, np.float64),
            to_kernel_array(weights.scale, np.float64),
        )

    @property
    def size(self) -> int:
        return len(self.factor)

    def find_nonpositive_columns(self) -> Bools:
        """Return a (rank,) mask of the columns of `factor` whose term has no positive entry."""
        if self.factor.min(initial=0) >= 0:
            return self.scale <= 0
        return (self.scale <= 0) & (self.factor.min(axis=0) >= 0)

    def extract_subgraph(self, nodes: Ints) -> Graph:
        """Return the weights among `nodes`, which must be in increasing order."""
        if len(nodes) == self.size:
            return self
        return Graph.from_weights(
            PairWeights(self.to_weights().sparse[nodes][:, nodes], self.factor[nodes], self.scale)
        )

    def to_weights(self) -> PairWeights:
        indptr = self.indptr.astype(np.int32) if len(self.values) < 2**31 else self.indptr
        sparse = sp.csr_array((self.values, self.indices.view(np.int32), indptr), shape=(self.size,) * 2)
        return PairWeights(sparse, self.factor, self.scale)
