"""Stage: add new snapshots to a store, and read back those that the closes need."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import apache_beam as beam
import pyarrow as pa
from apache_beam.transforms.window import GlobalWindows

from coterie.events.pair_counts import PairCounts
from coterie.readers.events import BatchStatistics
from schemas.index import IndexEntry
from transforms.io.store.index import Contents, load_counts, store_counts
from transforms.io.store.listing import InputListing, list_named_sources
from transforms.io.store.plan import make_plan
from transforms.io.store.resume import resume_graph
from transforms.io.store.run import Run
from transforms.io.store.segments import SegmentReader, SegmentWriter
from transforms.progress import report_progress
from transforms.read_events import Events


class StoreUpdate(NamedTuple):
    snapshots: beam.PCollection  # of `PairCounts`: the windows to close, and the history before them
    ranges: beam.PCollection  # of `ClosingRange`, for `CloseWindows`
    plan: beam.PCollection  # of one `Plan`, for `WriteTables`


class UpdateStore(beam.PTransform):
    """The `PairCounts` of the batches of `StoreEvents` -> `StoreUpdate`. Its twin is `make_plan`.

    An event that several sources hold counts once. Every window that has ended is to be closed, from each
    graph's first new or changed one on. Nothing counts until `WriteTables` commits it.

    Args:
        run: The output.
        chunks: Those of `StoreEvents`.
        survey: That of `FindNewFiles`, by which rotated files keep their history. Without it, the events
            of each `file` name replace those that earlier runs stored under that name.
        events: The output of `ReadEvents`, for its statistics and rejected rows.
    """

    def __init__(
        self,
        run: Run,
        chunks: beam.PCollection,
        survey: beam.PCollection | None = None,
        events: Events | None = None,
    ) -> None:
        super().__init__()
        self.run, self.chunks, self.survey, self.events = run, chunks, survey, events

    def expand(self, snapshots: beam.PCollection) -> Any:
        entries = (
            snapshots | beam.WindowInto(GlobalWindows()) | "StoreCounts" >> beam.ParDo(_StoreCounts(self.run))
        )
        inputs = (
            self.chunks,
            entries,
            self.survey,
            self.events and self.events.counts,
            self.events and self.events.rejected,
        )
        lists: list[Any] = [[] if each is None else beam.pvalue.AsList(each) for each in inputs]
        plan = beam.FlatMap(_plan_closes, self.run, *lists).with_outputs("plan", "ranges", main="entries")
        planned = snapshots.pipeline | beam.Impulse() | "PlanCloses" >> plan
        stored = planned.entries | beam.Reshuffle() | "LoadCounts" >> beam.ParDo(_LoadCounts(self.run))
        return StoreUpdate(stored, planned.ranges, planned.plan)


class _StoreCounts(beam.DoFn):
    """Writes one segment for each bundle. No runner lets a side input be read before its bundles end."""

    def __init__(self, run: Run) -> None:
        self.run = run

    def start_bundle(self) -> None:
        self.segment = SegmentWriter(self.run.directory, "snapshots")

    def process(self, counts: PairCounts) -> Iterator[IndexEntry]:
        yield store_counts(self.segment, counts)

    def finish_bundle(self) -> None:
        self.segment.close()


def _plan_closes(
    _: bytes,
    run: Run,
    chunks: list[IndexEntry],
    entries: list[IndexEntry],
    listings: list[InputListing],
    statistics: list[BatchStatistics],
    rejected: list[pa.Table],
) -> Iterator[Any]:
    with run.guard_step(), SegmentReader(run.directory) as segments:
        listing = listings[0] if listings else list_named_sources(run, {entry.source for entry in chunks})
        plan, tasks = make_plan(run, listing, statistics, Contents(chunks, entries), rejected)
        report_progress("windows closed", total=plan.manifest.last_run.windows_closed)
        yield beam.pvalue.TaggedOutput("plan", plan)
        for task in tasks:
            closing_range, snapshots = resume_graph(segments, task.index, task.windows, task.published)
            yield beam.pvalue.TaggedOutput("ranges", closing_range)
            yield from snapshots.values()


class _LoadCounts(beam.DoFn):
    """The entries of one graph and window -> their sum."""

    def __init__(self, run: Run) -> None:
        self.run = run

    def start_bundle(self) -> None:
        self.segments = SegmentReader(self.run.directory)

    def process(self, entries: list[IndexEntry]) -> Iterator[PairCounts]:
        with self.run.guard_step():
            counts = load_counts(self.segments, entries)
        if counts:
            yield counts

    def finish_bundle(self) -> None:
        self.segments.close()
