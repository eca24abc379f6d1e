"""The stages from events to the closed windows of an output, as one transform."""

from typing import Any, NamedTuple

import apache_beam as beam

from coterie.model.pair_transitions import SPAN_WINDOWS
from transforms.build_snapshots import BuildSnapshots
from transforms.close_windows import CloseWindows
from transforms.count_transitions import CountTransitions
from transforms.io.store.run import Run
from transforms.read_events import Events
from transforms.store_events import StoreEvents
from transforms.update_store import UpdateStore


class ClosedWindows(NamedTuple):
    results: beam.PCollection  # of `WindowResult`
    plan: beam.PCollection  # of one `Plan`: what the commit adds, replaces and withdraws


class ClusterWindows(beam.PTransform):
    """The `Events` of `ReadEvents`, or bounded `EventBatch`es alone -> `ClosedWindows`, for `WriteTables`.

    It closes each graph's windows from the first that the events add or change.

    Args:
        run: The output and the settings.
        survey: That of `FindNewFiles`, by which rotated files keep their history. Without it, the events of
            each name replace those that earlier runs stored under that name.
        pair_shards: As for `BuildSnapshots` and `CountTransitions`.
    """

    def __init__(self, run: Run, survey: beam.PCollection | None = None, *, pair_shards: int = 1) -> None:
        super().__init__()
        self.run, self.survey, self.pair_shards = run, survey, pair_shards

    def expand(self, inputs: Any) -> Any:  # Beam warns of any other annotation of several collections
        events, batches = (inputs, inputs.partials) if isinstance(inputs, Events) else (None, inputs)
        run, options, shards = self.run, self.run.cluster_options, self.pair_shards
        batches, chunks = batches | StoreEvents(run)
        stored = (
            batches
            | BuildSnapshots(options.calendar, pair_shards=shards, workspace=run)
            | UpdateStore(run, chunks, self.survey, events)
        )
        results = (
            stored.snapshots
            | CountTransitions(
                pair_shards=shards, span_windows=SPAN_WINDOWS, exclude=run.settings.exclude, workspace=run
            )
            | CloseWindows(options, stored.ranges, pairs=run.settings.pairs, workspace=run)
        )
        return ClosedWindows(results, stored.plan)
