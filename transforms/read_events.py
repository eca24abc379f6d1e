"""Stage: read and validate the events of files."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import apache_beam as beam
from apache_beam.metrics import Metrics

from coterie.events.batch import EventBatch
from coterie.readers.events import plan_splits, read_split
from coterie.readers.options import ReadOptions
from coterie.readers.splits import SPLIT_BYTES, FileSplit
from transforms.progress import report_progress


class Events(NamedTuple):
    partials: beam.PCollection  # of `EventBatch`, one for each 16 MB of text or million rows of Parquet
    rejected: beam.PCollection  # of tables of invalid rows
    counts: beam.PCollection  # of `BatchStatistics`


class ReadEvents(beam.PTransform):
    """`InputFile`s -> `Events`, in parallel over file splits. Its twins are `plan_splits` and `read_split`.

    Args:
        options: The columns, the formats and the time range.
        split_bytes: How much of a large file one worker reads.
    """

    def __init__(self, options: ReadOptions, split_bytes: int = SPLIT_BYTES) -> None:
        super().__init__()
        self.read_options, self.split_bytes = options, split_bytes

    def expand(self, files: beam.PCollection) -> Any:
        read = beam.FlatMap(_read_split, self.read_options).with_output_types(EventBatch)
        outputs = (
            files
            | "PlanSplits" >> beam.FlatMap(plan_splits, self.read_options, self.split_bytes)
            | beam.Reshuffle()
            | "ReadSplits" >> read.with_outputs("rejected", "statistics", main="batches")
        )
        return Events(outputs.batches, outputs.rejected, outputs.statistics)


def _read_split(split: FileSplit, options: ReadOptions) -> Iterator[Any]:
    for batch, rejected, statistics in read_split(split, options):
        Metrics.counter("coterie", "events_read").inc(statistics.counts.read)
        Metrics.counter("coterie", "events_rejected").inc(rejected.num_rows)
        report_progress("rows read", done=statistics.counts.read)
        yield batch
        yield beam.pvalue.TaggedOutput("statistics", statistics)
        if rejected.num_rows:
            yield beam.pvalue.TaggedOutput("rejected", rejected)
