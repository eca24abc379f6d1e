"""Reading a log as the pipeline does, without Beam."""

from dataclasses import replace
from typing import NamedTuple

from coterie.events.aggregate import build_snapshots, fill_windows
from coterie.events.columns import EventColumns
from coterie.events.parse import RowCounts
from coterie.readers.events import plan_splits, read_split
from coterie.readers.files import match_files
from coterie.readers.options import ReadOptions
from coterie.readers.splits import BLOCK_BYTES, SPLIT_BYTES
from tests.events.answers import list_contents


class Log(NamedTuple):
    graphs: dict
    counts: RowCounts
    rejected: list
    splits: int

    @property
    def contents(self):
        return list_contents(self.graphs)


def read_log(path, *columns, split_bytes=SPLIT_BYTES, block_bytes=BLOCK_BYTES, **options):
    options = ReadOptions(**{"columns": EventColumns(*columns), **options})
    splits = [split for file in match_files([path]) for split in plan_splits(file, options, split_bytes)]
    outputs = [output for split in splits for output in read_split(split, options, block_bytes)]
    snapshots = build_snapshots((batch for batch, _, _ in outputs), options.calendar)
    graphs = {
        graph: fill_windows(counts, options.calendar, options.since, options.until)
        for graph, counts in snapshots.items()
    }
    counts = sum((statistics.counts for _, _, statistics in outputs), RowCounts())
    windows = [snapshot for each in snapshots.values() for snapshot in each]
    counts = replace(
        counts,
        used=sum(each.events for each in windows),
        self_events=sum(each.self_events for each in windows),
    )
    assert counts.read + counts.extra_recipients == counts.used + counts.skipped + counts.rejected
    return Log(
        graphs, counts, [row for _, rejected, _ in outputs for row in rejected.to_pylist()], len(splits)
    )
