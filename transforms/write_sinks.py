"""Stage: mirror a published output in the databases that dashboards read."""

import logging
from typing import Any

import apache_beam as beam
from apache_beam.transforms.userstate import ReadModifyWriteStateSpec

from coterie.errors import CoterieError
from schemas.sinks import SinkTargets
from transforms.io.sinks.targets import write_sinks


class WriteSinks(beam.PTransform):
    """Synchronizes the databases at each element, and emits nothing. Its twin is `write_sinks`.

    Args:
        output: The output's path.
        targets: The databases.
        streaming: Also synchronize at the start. A database that is down is then logged, is counted in
            `sink_failures` and catches up at a later element; otherwise it fails the job.
    """

    def __init__(self, output: str, targets: SinkTargets, *, streaming: bool = False) -> None:
        super().__init__()
        self.output, self.targets, self.streaming = output, targets, streaming

    def expand(self, published: beam.PCollection) -> beam.PCollection:
        output, targets = self.output, self.targets
        if not self.streaming:
            return published | "Sync" >> beam.FlatMap(lambda _: write_sinks(output, targets))
        start = published.pipeline | beam.Create([None])
        return (
            (start, published)
            | beam.Flatten()
            | beam.Map(lambda _: (0, 0)).with_output_types(tuple[int, int])
            | beam.ParDo(_SyncSerially(output, targets))
        )


class _SyncSerially(beam.DoFn):
    # Runners give a key of a stateful step to one worker at a time, so syncs never overlap.
    MUTEX = ReadModifyWriteStateSpec("mutex", beam.coders.VarIntCoder())

    def __init__(self, output: str, targets: SinkTargets) -> None:
        self.output, self.targets, self.is_due = output, targets, False

    def process(self, _: tuple[int, int], mutex: Any = beam.DoFn.StateParam(MUTEX)) -> None:  # noqa: B008
        self.is_due = True

    def finish_bundle(self) -> None:
        is_due, self.is_due = self.is_due, False
        try:
            if is_due:
                write_sinks(self.output, self.targets)
        except CoterieError as error:
            logging.getLogger(__name__).error("%s", error)
            beam.metrics.Metrics.counter("coterie", "sink_failures").inc()
