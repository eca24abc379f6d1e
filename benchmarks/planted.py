"""Planted problems for the convex step."""

import numpy as np
import scipy.sparse as sp

from coterie import PairWeights


def generate_partial_graph(p, q, seed, nodes=1000, clusters=4, observed=0.5):
    """Return the paper's (nodes, nodes) graph of 0, 1 and NaN, and its (nodes,) clusters."""
    rng = np.random.default_rng(seed)
    groups = np.arange(nodes) % clusters
    edges = rng.random((nodes, nodes)) < np.where(groups[:, None] == groups, p, q)
    upper = np.triu(np.where(rng.random((nodes, nodes)) < observed, edges, np.nan), 1)
    return upper + upper.T, groups


def generate_contact_weights(nodes, size=100, degree=80, across=0.25, rank=14):
    """Return weights like a log's (positive contacts, a negative low-rank term), and the planted groups."""
    rng = np.random.default_rng(0)
    clusters = nodes // size
    groups = np.arange(nodes) % clusters
    source = np.repeat(np.arange(nodes, dtype=np.int32), degree // 2)
    inside = groups[source] + clusters * rng.integers(size, size=len(source))
    target = np.where(rng.random(len(source)) < across, rng.integers(nodes, size=len(source)), inside)
    source, target = source[source != target], target[source != target].astype(np.int32)
    values = rng.gamma(4, np.where(groups[source] == groups[target], 0.5, 0.2))
    one_way = sp.csr_array((values, (source, target)), shape=(nodes, nodes))
    factor = (rng.random((nodes, rank)) < 0.95) * rng.gamma(20, 0.05, (nodes, 1))
    return PairWeights(one_way + one_way.T, factor, np.full(rank, -0.4 / rank)), groups
