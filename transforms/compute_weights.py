"""Stage: weigh each pair by the log-likelihood ratio of its labels."""

from collections.abc import Mapping

import apache_beam as beam

from coterie.errors import CoterieError
from coterie.model.pair_transitions import PairTransitions
from coterie.model.saved import SavedModel
from coterie.model.supervised import GraphWeights, compute_weights
from transforms.count_transitions import JoinTransitions


@beam.typehints.with_input_types(PairTransitions)
@beam.typehints.with_output_types(GraphWeights)
class ComputeWeights(beam.PTransform):
    """`PairTransitions` -> each graph's `GraphWeights`.

    Its twin is `coterie.model.supervised.compute_weights`.

    Args:
        models: One model for all graphs, or the output of `EstimateDistributions`.
    """

    def __init__(self, models: SavedModel | beam.PCollection) -> None:
        super().__init__()
        self.models = models

    def expand(self, transitions: beam.PCollection) -> beam.PCollection:
        graphs = transitions | JoinTransitions()
        if isinstance(self.models, SavedModel):
            return graphs | beam.Map(compute_weights, self.models)
        return graphs | beam.Map(_compute_with_own_model, beam.pvalue.AsDict(self.models))


def _compute_with_own_model(transitions: PairTransitions, models: Mapping[str, SavedModel]) -> GraphWeights:
    if transitions.graph not in models:
        raise CoterieError(f"`models` has no model for graph {transitions.graph!r}")
    return compute_weights(transitions, models[transitions.graph])
