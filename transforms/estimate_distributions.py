"""Stage: estimate the distributions inside and across groups that are known."""

from collections.abc import Mapping
from typing import Any

import apache_beam as beam

from coterie.errors import CoterieError
from coterie.model.known import KnownGroups
from coterie.model.pair_transitions import PairTransitions
from coterie.model.saved import SavedModel
from coterie.model.supervised import estimate_model
from coterie.options import MODELS
from transforms.count_transitions import JoinTransitions


@beam.typehints.with_input_types(PairTransitions)
@beam.typehints.with_output_types(tuple[str, SavedModel])
class EstimateDistributions(beam.PTransform):
    """`PairTransitions` -> (graph, `SavedModel`). Its twin is `coterie.model.supervised.estimate_model`.

    Without known groups, estimation alternates with clustering inside `CloseWindows`.

    Args:
        groups: The known group of some nodes.
        model: `markov`, `independent` or `aggregate`.

    Raises:
        CoterieError: If `model` is another, or `groups` has no pair inside a group or none across.
    """

    def __init__(self, groups: Mapping[Any, Any], *, model: str = "markov") -> None:
        super().__init__()
        if model not in MODELS:
            raise CoterieError(f"`model` must be one of {', '.join(MODELS)}; got {model!r}")
        self.known, self.model = KnownGroups(groups), model
        self.known.check_both_relations()

    def expand(self, transitions: beam.PCollection) -> beam.PCollection:
        return transitions | JoinTransitions() | beam.Map(_estimate_model, self.known, self.model)


def _estimate_model(transitions: PairTransitions, known: KnownGroups, model: str) -> tuple[str, SavedModel]:
    return transitions.graph, estimate_model(transitions, known, model)
