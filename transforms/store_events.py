"""Stage: keep the events in the store, so that later runs can recognise them."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import apache_beam as beam

from coterie.events.batch import EventBatch
from transforms.io.store.chunks import store_batch
from transforms.io.store.run import Run
from transforms.io.store.segments import SegmentWriter


class StoredEvents(NamedTuple):
    batches: beam.PCollection  # of `EventBatch`, without the events of erased nodes and expired windows
    chunks: beam.PCollection  # of `IndexEntry`, for `UpdateStore`


class StoreEvents(beam.PTransform):
    """Bounded `EventBatch`es -> `StoredEvents`. Its twin is `store_batch`.

    Args:
        run: The output.
    """

    def __init__(self, run: Run) -> None:
        super().__init__()
        self.run = run

    def expand(self, batches: beam.PCollection) -> Any:
        store = beam.ParDo(_StoreBatches(self.run)).with_output_types(EventBatch)
        outputs = batches | store.with_outputs("chunks", main="batches")
        return StoredEvents(outputs.batches, outputs.chunks)


class _StoreBatches(beam.DoFn):
    """Writes one segment for each bundle."""

    def __init__(self, run: Run) -> None:
        self.run = run

    def start_bundle(self) -> None:
        self.segment, self.exclusions = (
            SegmentWriter(self.run.directory, "events"),
            self.run.load_exclusions(),
        )

    def process(self, batch: EventBatch) -> Iterator[Any]:
        batch = replace(batch, events=self.exclusions.filter_events(batch.events))
        yield batch
        for entry in store_batch(self.segment, batch):
            yield beam.pvalue.TaggedOutput("chunks", entry)

    def finish_bundle(self) -> None:
        self.segment.close()
