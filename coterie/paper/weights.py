"""Weights for each model of the paper. An unobserved pair, marked NaN, has weight 0."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from coterie.arrays import Bools, Floats
from coterie.errors import CoterieError
from coterie.model.diagnostics import compute_stationary
from coterie.paper import checks
from coterie.paper.rules import Rule, log_ratio


def independent_weights(labels: ArrayLike, mu: ArrayLike, nu: ArrayLike, *, rule: Rule = log_ratio) -> Floats:
    """Compute the mean over snapshots of `rule(mu[label], nu[label])` (sections 3.1 and 4.3).

    Args:
        labels: (n, n) or (T, n, n) symmetric integers from 0 to k - 1, or NaN.
        mu: (k,) probability of each label inside a cluster.
        nu: (k,) the same across clusters.
        rule: Maps the probabilities inside and across to a weight.

    Returns:
        (n, n) weights.

    Raises:
        CoterieError: An argument has an invalid shape or value, or a weight is not finite.
    """
    label_count = checks.parse_floats(mu, "mu").size
    inside, across = (
        checks.parse_distributions(mu, "mu", (label_count,)),
        checks.parse_distributions(nu, "nu", (label_count,)),
    )
    codes = checks.encode_labels(
        checks.parse_pair_array(labels, "labels", sequence=True), label_count, "labels"
    )
    total = sum(_apply_rule(rule, inside[code], across[code], code != checks.UNOBSERVED) for code in codes)
    return np.asarray(total) / len(codes)


def markov_weights(
    labels: ArrayLike,
    mu: ArrayLike,
    nu: ArrayLike,
    *,
    first_mu: ArrayLike | None = None,
    first_nu: ArrayLike | None = None,
    rule: Rule = log_ratio,
) -> Floats:
    """Compute the log-likelihood ratio of each pair's labels under two Markov chains, over T (section 4.4).

    Args:
        labels: (T, n, n) symmetric integers from 0 to k - 1. NaN entries are marginalised exactly.
        mu: (k, k), where `mu[l, m]` is the probability inside a cluster that label m follows l.
        nu: (k, k) the same across clusters.
        first_mu: (k,) distribution of the first label inside a cluster; by default the stationary one.
        first_nu: (k,) the same across clusters.
        rule: Maps the probabilities inside and across to a weight.

    Returns:
        (n, n) weights.

    Raises:
        CoterieError: An argument has an invalid shape or value, a default stationary distribution is not
            unique, or a weight is not finite.
    """
    label_count = len(np.atleast_1d(checks.parse_floats(mu, "mu")))
    codes = checks.encode_labels(
        checks.parse_pair_array(labels, "labels", sequence=True), label_count, "labels"
    )
    inside = _build_transition_powers(mu, first_mu, "mu", label_count, len(codes))
    across = _build_transition_powers(nu, first_nu, "nu", label_count, len(codes))
    total = np.zeros(codes.shape[1:])
    last_label, gap_length = np.full(total.shape, label_count), np.zeros(total.shape, int)
    for code in codes:
        is_observed = code != checks.UNOBSERVED
        total += _apply_rule(
            rule, inside[gap_length, last_label, code], across[gap_length, last_label, code], is_observed
        )
        last_label = np.where(is_observed, code, last_label)
        gap_length = np.where(is_observed, 0, gap_length + 1)
    return total / len(codes)


def edge_weights(edges: ArrayLike, p: ArrayLike, q: ArrayLike, *, rule: Rule = log_ratio) -> Floats:
    """Compute the weights of a partially observed graph (section 4.2).

    Args:
        edges: (n, n) symmetric 0, 1 or NaN.
        p: Edge probability inside a cluster, scalar or (n, n).
        q: The same across clusters.
        rule: Maps the probabilities inside and across to a weight.

    Returns:
        (n, n) weights.

    Raises:
        CoterieError: An argument has an invalid shape or value, or a weight is not finite.
    """
    codes = checks.encode_labels(checks.parse_pair_array(edges, "edges"), 2, "edges")
    inside, across = checks.parse_probabilities(p, "p"), checks.parse_probabilities(q, "q")
    if not {inside.shape, across.shape} <= {(), codes.shape}:
        raise CoterieError(
            f"p and q must be numbers or of shape {codes.shape}; got {inside.shape}, {across.shape}"
        )
    mu, nu = (np.where(codes == 1, probability, 1 - probability) for probability in (inside, across))
    return _apply_rule(rule, mu, nu, codes != checks.UNOBSERVED)


def imputed_weights(edges: ArrayLike, p: ArrayLike, q: ArrayLike) -> Floats:
    """Compute `edge_weights` with every unobserved pair imputed as 0 (section 5).

    `p` and `q` are multiplied by the fraction of observed pairs. Shapes and errors are as in `edge_weights`.
    """
    array = checks.parse_pair_array(edges, "edges")
    observed_fraction = np.count_nonzero(~np.isnan(array)) / max(array.size - len(array), 1)
    scaled = (
        observed_fraction * checks.parse_probabilities(probability, name)
        for probability, name in ((p, "p"), (q, "q"))
    )
    return edge_weights(np.where(np.isnan(array), 0, array), *scaled)


def gaussian_weights(values: ArrayLike, inside: float, across: float, *, variance: float = 1.0) -> Floats:
    """Compute the log-likelihood ratio of Gaussian entries (section 4.1).

    Args:
        values: (n, n) or (T, n, n) symmetric numbers, or NaN.
        inside: Mean inside a cluster.
        across: Mean across clusters.
        variance: Variance of both distributions.

    Returns:
        (n, n) weights.

    Raises:
        CoterieError: `values` is not square and symmetric, `variance` is not positive, or a weight is not
            finite.
    """
    if not variance > 0:
        raise CoterieError(f"variance must be above 0; got {variance}")
    return custom_weights(
        values, lambda value: (value - (inside + across) / 2) * (inside - across) / variance
    )


def custom_weights(labels: ArrayLike, weight: Callable[[Floats], ArrayLike]) -> Floats:
    """Compute the mean over snapshots of any weight function (section 2).

    Args:
        labels: (n, n) or (T, n, n) symmetric numbers, or NaN.
        weight: Maps a flat array of the observed labels to their weights.

    Returns:
        (n, n) weights.

    Raises:
        CoterieError: `labels` is not square and symmetric, or `weight` returns a wrong shape, NaN or inf.
    """
    array = checks.parse_pair_array(labels, "labels", sequence=True)
    is_observed = ~np.isnan(array)
    results = checks.parse_floats(weight(array[is_observed]), "the result of weight")
    if results.shape != (np.count_nonzero(is_observed),):
        raise CoterieError(
            f"weight was called with {is_observed.sum()} labels, but returned shape {results.shape}"
        )
    weights = np.zeros(array.shape)
    weights[is_observed] = results
    checks.reject_entries(~np.isfinite(weights), weights, "weights", "must be finite")
    return weights.mean(axis=0)


def _apply_rule(rule: Rule, mu: Floats, nu: Floats, is_observed: Bools) -> Floats:
    with np.errstate(divide="ignore", invalid="ignore"):
        weights = np.where(is_observed, rule(mu, nu), 0.0)
    checks.reject_entries(
        ~np.isfinite(weights),
        weights,
        "weights",
        "must be finite, so no observed label can have probability 0",
    )
    return weights


def _build_transition_powers(
    step: ArrayLike, first: ArrayLike | None, name: str, label_count: int, length: int
) -> Floats:
    """Return P[w, l, m] of label m after l and w unobserved snapshots. The last l means no earlier label."""
    matrix = checks.parse_distributions(step, name, (label_count, label_count))
    start = (
        compute_stationary(matrix, name)
        if first is None
        else checks.parse_distributions(first, f"first_{name}", (label_count,))
    )
    tables = [np.vstack([matrix, start])]
    for _ in range(length - 1):
        tables.append(tables[-1] @ matrix)
    return np.array(tables)
