"""Distributions and weights without alternation, from known groups or a saved model, as in the paper."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from coterie.arrays import Bools
from coterie.convex.weights import PairWeights
from coterie.errors import CoterieError
from coterie.model.distributions import DEFAULT_HETEROGENEITY
from coterie.model.estimate import estimate_distributions
from coterie.model.known import KnownGroups
from coterie.model.nodes import find_indices
from coterie.model.observations import Observations
from coterie.model.pair_transitions import PairTransitions
from coterie.model.saved import SavedModel
from coterie.model.view import HistoryView
from coterie.model.weights import LogRatios


@dataclass(frozen=True)
class GraphWeights:
    """The mean log-likelihood ratios of one graph's pairs.

    Attributes:
        graph: The graph's name.
        nodes: The sorted node ids, which number the rows of `weights`.
        weights: (nodes, nodes), for `coterie.solve`; it includes the pairs that never met.
        pairs: `source`, `target` and `weight` of each pair that met.
    """

    graph: str
    nodes: pa.Array
    weights: PairWeights
    pairs: pa.Table


def estimate_model(transitions: PairTransitions, known: KnownGroups, model: str = "markov") -> SavedModel:
    """The Beam-free twin of `EstimateDistributions`: maximum likelihood on the pairs of labelled nodes.

    Args:
        transitions: All pairs and windows of one graph.
        known: The groups of some nodes; its `pairs` are not used.
        model: `markov`, `independent` or `aggregate`.

    Raises:
        CoterieError: If the graph has no labelled pair inside a group that met, or only one group.
    """
    history = transitions.history
    index = find_indices(history.nodes, pa.array(list(known.groups), pa.string()))
    groups = np.append(np.unique(list(known.groups.values()), return_inverse=True)[1], 0)[index]
    observed = _observe_pairs(transitions, model, index >= 0)
    is_inside = groups[observed.pairs.source] == groups[observed.pairs.target]
    if not is_inside.any() or len(np.unique(groups[index >= 0])) < 2:
        raise CoterieError(
            f"graph {transitions.graph!r} needs a labelled pair that met inside a group, and a second group"
        )
    fit = estimate_distributions(observed, [groups])
    return SavedModel.from_distributions(model, history.labels, fit.distributions)


def compute_weights(transitions: PairTransitions, model: SavedModel) -> GraphWeights:
    """The Beam-free twin of `ComputeWeights`.

    Args:
        transitions: All pairs and windows of one graph.
        model: The distributions inside and across groups, whose rates are applied as they are.

    Raises:
        CoterieError: If the graph has no contacts, or `model` knows none of its labels.
    """
    history = transitions.history
    fit = estimate_distributions(_observe_pairs(transitions, model.model), [])  # for the activities
    ratios = LogRatios.compute(fit.observed, model.select_labels(history.labels), fit.activity)
    pairs = {
        "source": history.nodes.take(fit.observed.pairs.source),
        "target": history.nodes.take(fit.observed.pairs.target),
        "weight": ratios.compute_pair_weights(),
    }
    return GraphWeights(transitions.graph, history.nodes, ratios.weights, pa.table(pairs))


def _observe_pairs(
    transitions: PairTransitions, model: str, is_included: Bools | None = None
) -> Observations:
    """The statistics of the pairs among the included nodes, by default all."""
    if not len(transitions.history.nodes):
        raise CoterieError(f"graph {transitions.graph!r} has no event between two different nodes")
    transitions.history.check_labels()
    view = HistoryView.from_history(transitions.history)
    if is_included is not None:
        view = view.restrict(is_included[:, None])
    return Observations.from_view(view, model, DEFAULT_HETEROGENEITY)
