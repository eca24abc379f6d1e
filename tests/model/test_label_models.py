"""One contract for the three label models, against the formulas written out pair by pair."""

import itertools
import math
from collections import Counter

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.stats import nbinom

from coterie.closing.options import MODELS
from coterie.model.estimate import estimate_distributions
from coterie.model.observations import Observations
from coterie.model.transition_table import build_transition_table, count_transitions
from coterie.model.view import HistoryView
from coterie.model.weights import LogRatios, compute_intensity_per_rate
from tests.model.logs import (
    build_history,
    frame,
    observe_history,
    random_weeks,
    snapshots,
    transitions_by_hand,
)

pytestmark = pytest.mark.parametrize("model", MODELS)
KINDS = ("call", "mail")


def seen_by(model, weeks):
    """The transitions by hand, as each model sees them."""
    counts = transitions_by_hand(weeks)
    if model == "markov":
        return counts
    forgetful = Counter()
    for (one, other, _, to), count in counts.items():
        forgetful[one, other, "first", to] += count
    if model == "independent":
        return forgetful
    union = Counter()
    nodes = sorted({node for week in weeks for pair in week for node in pair})
    for pair in itertools.combinations(nodes, 2):
        kind = max(KINDS, key=lambda kind: forgetful[(*pair, "first", kind)])
        union[(*pair, "first", kind if forgetful[(*pair, "first", kind)] else "none")] = 1
    return union


def fit_log(model, seed):
    """A fit with alternate nodes in one group, and the transitions by hand of each pair."""
    weeks = random_weeks(seed, KINDS)
    history = build_history(snapshots(frame(weeks), label="kind"))
    by_pair = {pair: Counter() for pair in itertools.combinations(history.nodes.to_pylist(), 2)}
    for (one, other, *step), count in (+seen_by(model, weeks)).items():
        by_pair[one, other][tuple(step)] = count
    pairs = dict(zip(itertools.combinations(range(len(history.nodes)), 2), by_pair.values(), strict=True))
    return estimate_distributions(observe_history(history, model), [np.arange(len(history.nodes)) % 2]), pairs


def compute_strength_likelihood(fit, steps, pair, rate, heterogeneity):
    """SciPy's negative binomial. Every contact of these logs is one event."""
    observed, window_count = fit.observed, sum(steps.values())
    exposure = fit.activity[list(pair)].prod() * np.dot(*observed.exposure_factor[list(pair)])
    if not window_count:
        return -rate * compute_intensity_per_rate(observed, heterogeneity) * exposure
    shape = (
        rate
        * compute_intensity_per_rate(observed, heterogeneity)
        * exposure
        / math.log1p(heterogeneity * window_count)
    )
    contact_count = sum(count for (_, to), count in steps.items() if to in KINDS)
    return nbinom.logpmf(contact_count, shape, 1 / (1 + heterogeneity * window_count))


def compute_pair_likelihood(fit, steps, pair, relation):
    known, window_count = fit.distributions, sum(steps.values())
    total = compute_strength_likelihood(fit, steps, pair, known.rate[relation], known.heterogeneity[relation])
    contacts = {step: count for step, count in steps.items() if step[1] in KINDS}
    contact_count = sum(contacts.values())
    for (before, to), count in contacts.items():
        share = known.label_shares[
            relation, 1 + KINDS.index(before) if before in KINDS else 0, KINDS.index(to)
        ]
        total += count * math.log(share) / (1 + 0.1 * (contact_count - 1))
    if window_count > 1:
        # The continuations over all orders of the contacts, scaled to the steps that were observed.
        orders = [
            np.sum(np.diff(order) == 1)
            for order in itertools.combinations(range(window_count), contact_count)
        ]
        step_share = sum(count for (before, _), count in steps.items() if before != "first") / (
            window_count - 1
        )
        excess = sum(
            count for (before, _), count in contacts.items() if before in KINDS
        ) - step_share * np.mean(orders)
        persistence = known.persistence[relation]
        order_term = persistence * (excess - persistence * step_share * np.var(orders) / 2)
        total += order_term / fit.observed.continuation_dispersion
    return total


@pytest.mark.parametrize("seed", range(3))
def test_weights_are_mean_log_likelihood_ratios(model, seed):
    fit, pairs = fit_log(model, seed)
    ratios = LogRatios.compute(fit.observed, fit.distributions, fit.activity)
    weights = ratios.weights.toarray()
    window_count = 1 if model == "aggregate" else sum(map(bool, random_weeks(seed, KINDS)))
    for pair, steps in pairs.items():
        ratio = compute_pair_likelihood(fit, steps, pair, 0) - compute_pair_likelihood(fit, steps, pair, 1)
        assert weights[pair] == pytest.approx(ratio / window_count, abs=1e-4)
    assert ratios.compute_pair_weights() == pytest.approx(
        weights[fit.observed.pairs.source, fit.observed.pairs.target]
    )


@pytest.mark.parametrize("seed", range(3))
def test_rates_and_heterogeneities_maximize_the_likelihood(model, seed):
    fit, pairs = fit_log(model, seed)

    def compute_loss(logs):
        rate, heterogeneity = np.exp(logs[:2]), np.exp(logs[2:] if model == "markov" else logs[[2, 2]])
        total = sum(
            compute_strength_likelihood(fit, steps, pair, rate[sum(pair) % 2], heterogeneity[sum(pair) % 2])
            for pair, steps in pairs.items()
        )
        intensity = rate * compute_intensity_per_rate(fit.observed, heterogeneity)
        return -total - np.log(intensity).sum() / 2 + np.sum(np.log(heterogeneity / 0.1) ** 2) / 8

    found = np.log([*fit.distributions.rate, *fit.distributions.heterogeneity])
    assert compute_loss(found) <= minimize(compute_loss, found + 0.5, tol=1e-2).fun + 0.02


@pytest.mark.parametrize("seed", range(3))
def test_published_transitions_count_every_observed_pair(model, seed):
    fit, pairs = fit_log(model, seed)
    expected = Counter()
    for pair, steps in pairs.items():
        expected.update(
            {(("inside", "across")[sum(pair) % 2], *step): count for step, count in steps.items()}
        )
    table = build_transition_table(count_transitions(fit.observed, fit.groups), KINDS).to_pandas()
    counts = table.set_index(["relation", "from_label", "to_label"])["count"]
    assert counts[counts != 0].to_dict() == expected
    assert table.groupby(["relation", "from_label"]).probability.sum().to_numpy() == pytest.approx(1)


@pytest.mark.parametrize("span", [3, 70, 150])
def test_unlabelled_transitions_are_counted_in_histories_of_several_words(model, span):
    weeks = random_weeks(0, KINDS[:1], weeks=150)
    history = build_history(snapshots(frame(weeks), label="kind"))
    view = HistoryView.from_history(history).restrict_to_last(span)
    nodes, expected = history.nodes.to_pylist(), Counter()
    first_week = history.windows[-span:][0] - history.windows[0]
    for (one, other, *step), count in seen_by(model, weeks[first_week:]).items():
        expected[("inside", "across")[(nodes.index(one) + nodes.index(other)) % 2], *step] += count
    transitions = count_transitions(Observations.from_view(view, model, 0.3), np.arange(len(nodes)) % 2)
    table = build_transition_table(transitions, KINDS[:1]).to_pandas()
    counts = table.set_index(["relation", "from_label", "to_label"])["count"]
    assert len(history.windows) > 64
    assert counts[counts != 0].to_dict() == +expected
