"""The public entry point of the local search, and validation of its arguments."""

import math
import operator
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from coterie.arrays import Ints
from coterie.errors import CoterieError
from coterie.local.neighbourhood import InvalidRowError, get_scratch_arrays
from coterie.local.search import search_community

METHODS = ("emc", "pgdc")
MAX_NODES = 1_000
_MAX_GRADIENT_STEPS = 10_000


class LocalCommunity(NamedTuple):
    """The result of `local_community`."""

    nodes: Ints  # sorted row indices, including the seeds
    conductance: float  # fraction of the members' edge weight that leaves the community
    sigma: float  # given or chosen; the community is a local optimum at this value


def local_community(
    adjacency: Any,
    seeds: int | Iterable[int],
    *,
    sigma: float | None = None,
    method: str = "emc",
    max_nodes: int = MAX_NODES,
) -> LocalCommunity:
    """Find a local optimum of sigma-conductance that contains the seeds.

    Args:
        adjacency: (n, n) symmetric sparse array of non-negative weights; the diagonal is ignored. If it is
            CSR, only rows near the seeds are read and validated.
        seeds: One or more row indices.
        sigma: If given, the descent starts from the seeds alone, and a higher value stops it sooner. If None,
            it starts from the seeds and their neighbours, and tries several values.
        method: "emc" (kernel 1-means) or "pgdc" (projected gradient descent).
        max_nodes: Maximum size of the community.

    Returns:
        The members, their conductance and the sigma used.

    Raises:
        CoterieError: An argument is out of range, or a row read is negative, not finite or asymmetric.
    """
    if getattr(adjacency, "format", None) != "csr":
        adjacency = sparse.csr_array(adjacency)
    shape = adjacency.shape
    if len(shape) != 2 or shape[0] != shape[1] or adjacency.data.dtype.kind not in "biuf":
        raise CoterieError(f"adjacency must be square and real; got shape {shape} of {adjacency.dtype}")
    if method not in METHODS:
        raise CoterieError(f"method must be one of {', '.join(METHODS)}; got {method!r}")
    if sigma is not None and not 0 <= sigma < math.inf:
        raise CoterieError(f"sigma must be a finite number, 0 or more; got {sigma}")
    rows = _validate_seeds(seeds, shape[0])
    if len(rows) > max_nodes:
        raise CoterieError(f"max_nodes={max_nodes} is less than the {len(rows)} seeds")
    try:
        nodes, conductance, sigma = search_community(
            adjacency.indptr,
            adjacency.indices,
            adjacency.data,
            *get_scratch_arrays(shape[0]),
            rows,
            math.nan if sigma is None else float(sigma),
            _MAX_GRADIENT_STEPS if method == "pgdc" else None,
            int(max_nodes),
        )
    except InvalidRowError as error:
        raise CoterieError("row {} of adjacency {}".format(*error.args)) from None
    nodes.sort()
    return LocalCommunity(nodes, max(conductance, 0.0), sigma)


def _validate_seeds(seeds: Any, node_count: int) -> Ints:
    try:
        rows = sorted(set(map(operator.index, seeds if hasattr(seeds, "__iter__") else [seeds])))
    except TypeError:
        raise CoterieError(f"seeds must be row indices of adjacency; got {seeds!r}") from None
    if not rows:
        raise CoterieError("seeds must contain at least one row index")
    if rows[0] < 0 or rows[-1] >= node_count:
        invalid = rows[0] if rows[0] < 0 else rows[-1]
        raise CoterieError(f"seed {invalid} is out of range: adjacency has rows 0 to {node_count - 1}")
    return np.array(rows, np.int64)
