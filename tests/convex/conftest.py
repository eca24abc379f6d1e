"""Problem generators and a brute-force reference solver."""

from functools import cache

import numpy as np
import pytest
import scipy.sparse as sp

from coterie.convex.weights import PairWeights


class ProblemFactory:
    @staticmethod
    def generate_random(rng, n, kind):
        """Small unstructured weights. `kind` is the sign of the low-rank term."""
        upper = np.triu(
            rng.normal(0.6 if kind == "negative" else 0, 1, (n, n)) * (rng.random((n, n)) < 0.6), 1
        )
        rank = 0 if kind == "absent" else 3
        factor = rng.normal(size=(n, rank)) if kind == "mixed" else rng.random((n, rank))
        low, high = {"negative": (-0.7, 0), "positive": (0, 0.5)}.get(kind, (-0.5, 0.5))
        return PairWeights(sp.csr_array(upper + upper.T), factor, rng.uniform(low, high, rank))

    @staticmethod
    def generate_gaussian(n, clusters, signal, seed=0, unevenness=0.0):
        """Gaussian weights around planted groups, with rows of uneven scale."""
        rng = np.random.default_rng(seed)
        groups = np.arange(n) % clusters
        scale = rng.lognormal(0, unevenness, n)
        mean = np.where(groups[:, None] == groups, signal, -signal)
        upper = np.triu(rng.normal(mean) * np.outer(scale, scale), 1)
        return upper + upper.T, groups

    @staticmethod
    def generate_contacts(n, clusters, degree, across=0.15, seed=0):
        """Weights like a log's: positive for pairs in contact, plus a negative low-rank activity term."""
        rng = np.random.default_rng(seed)
        groups, size = np.arange(n) % clusters, n // clusters
        source = np.repeat(np.arange(n), degree // 2)
        inside = groups[source] + clusters * rng.integers(size, size=len(source))
        target = np.where(rng.random(len(source)) < across, rng.integers(n, size=len(source)), inside)
        is_off_diagonal = source != target
        one_way = sp.csr_array(
            (np.ones(is_off_diagonal.sum()), (source[is_off_diagonal], target[is_off_diagonal])), shape=(n, n)
        )
        factor = rng.uniform(0.7, 1.3, (n, 2))
        return PairWeights(one_way + one_way.T, factor, np.full(2, -0.1 * degree / size)), groups

    @staticmethod
    @cache
    def list_partitions(n):
        rows = [(0,)]
        for _ in range(n - 1):
            rows = [(*row, label) for row in rows for label in range(max(row) + 2)]
        return np.array(rows)

    @staticmethod
    def compute_optimum(matrix, clusters=None):
        """The maximum objective, by enumerating every partition."""
        labels = ProblemFactory.list_partitions(len(matrix))
        if clusters:
            labels = labels[labels.max(axis=1) == clusters - 1]
        return np.einsum("pij,ij->p", labels[:, :, None] == labels[:, None], matrix).max()


@pytest.fixture
def problems():
    return ProblemFactory


@pytest.fixture(params=["absent", "negative", "positive", "mixed"])
def kind(request):
    return request.param
