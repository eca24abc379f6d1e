"""Stage: count each pair's events in each calendar window."""

from collections.abc import Iterable, Iterator
from typing import Any

import apache_beam as beam
from apache_beam.transforms.window import FixedWindows, TimestampedValue
from apache_beam.utils.timestamp import Duration, Timestamp

from coterie.errors import CoterieError
from coterie.events.aggregate import count_pairs
from coterie.events.batch import EventBatch
from coterie.events.calendar import Calendar
from coterie.events.pair_counts import PairCounts, append_counts, check_participants, merge
from coterie.events.shards import split_counts
from coterie.events.span import WindowExtent, check_length
from transforms.io.workspace import IN_MEMORY, Workspace, restore


@beam.typehints.with_input_types(EventBatch)
@beam.typehints.with_output_types(PairCounts)
class BuildSnapshots(beam.PTransform):
    """Bounded `EventBatch`es -> `PairCounts`, one for each graph and window that has events.

    The calendar assigns the events. Beam's windows are fixed ones, one for each of the calendar's, because
    Flink refuses a `WindowFn` written in Python; their bounds ignore clock changes. Its twin is
    `coterie.events.aggregate.build_snapshots`.

    Args:
        calendar: The windows; by default weeks from Monday in UTC. The events must have been read with it.
        pair_shards: How many workers add up the pairs of one window. It does not affect the result.
        workspace: A `Run`, to shuffle large values through its scratch files.
    """

    def __init__(
        self,
        calendar: Calendar | None = None,
        *,
        pair_shards: int = 1,
        workspace: Workspace = IN_MEMORY,
    ) -> None:
        super().__init__()
        self.calendar, self.pair_shards = calendar or Calendar(), pair_shards
        self.workspace = workspace

    def expand(self, batches: beam.PCollection) -> beam.PCollection:
        calendar = self.calendar
        sums = (
            batches
            | "CountPairs" >> beam.ParDo(_CountPairs(calendar, self.pair_shards))
            | beam.WindowInto(
                FixedWindows(Duration(micros=calendar.length), Timestamp(micros=calendar.origin))
            )
            | "SumShards" >> beam.CombinePerKey(SumPairCounts(self.workspace))
        )
        if self.pair_shards > 1:
            sums = (
                sums
                | "DropShard" >> beam.MapTuple(lambda key, counts: (key[0], counts))
                | "JoinShards" >> beam.CombinePerKey(SumPairCounts(self.workspace))
            )
        return sums | "CheckLimits" >> beam.MapTuple(lambda _, counts: check_participants(counts))


class SumPairCounts(beam.CombineFn):
    """Adds the `PairCounts` of one graph and window. The accumulator lists those not yet merged."""

    def __init__(self, workspace: Workspace = IN_MEMORY) -> None:
        self.workspace = workspace

    def create_accumulator(self) -> list[Any]:
        return []

    def add_input(self, accumulator: list[Any], counts: PairCounts) -> list[Any]:
        return append_counts([*map(restore, accumulator)], counts)

    def merge_accumulators(self, accumulators: Iterable[list[Any]]) -> list[Any]:
        return [part for accumulator in accumulators for part in accumulator]

    def compact(self, accumulator: list[Any]) -> list[Any]:
        if not accumulator:
            return []
        counts = self.extract_output(accumulator)
        return [self.workspace.spill(counts, counts.nbytes)]

    def extract_output(self, accumulator: list[Any]) -> PairCounts:
        return merge(map(restore, accumulator))


@beam.typehints.with_output_types(tuple[tuple[str, int], PairCounts])
class _CountPairs(beam.DoFn):
    """`EventBatch` -> ((graph, pair shard), counts), stamped with the fixed start of their window."""

    def __init__(self, calendar: Calendar, pair_shards: int) -> None:
        self.calendar, self.pair_shards = calendar, pair_shards

    def start_bundle(self) -> None:
        self.bounds: dict[tuple[str, str], tuple[WindowExtent, WindowExtent]] = {}

    def process(self, batch: EventBatch) -> Iterator[Any]:
        if batch.calendar != self.calendar:
            raise CoterieError(
                f"{batch.file} was read with {batch.calendar}, but BuildSnapshots has {self.calendar}; "
                "give both the same calendar"
            )
        for counts in count_pairs(batch, self.calendar):
            self._check_length(counts)
            timestamp = Timestamp(micros=self.calendar.origin + counts.window * self.calendar.length)
            for shard, part in enumerate(split_counts(counts, self.pair_shards)):
                if part.extent.events:
                    yield TimestampedValue(((counts.graph, shard), part), timestamp)

    def _check_length(self, counts: PairCounts) -> None:
        """Refuse a file that spans too many windows before all of them are shuffled."""
        key, extent = (counts.file, counts.graph), counts.extent
        first, last = self.bounds.get(key, (extent, extent))
        self.bounds[key] = min(first, extent), max(last, extent)
        check_length(*self.bounds[key], self.calendar)
