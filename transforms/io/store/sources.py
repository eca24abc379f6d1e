"""After reading: the sources that the store is to hold, and their rows."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from coterie.events.parse import RowCounts
from coterie.readers.events import BatchStatistics
from schemas.index import IndexEntry
from schemas.layout import get_rejected_name
from schemas.manifest import Source
from transforms.io.directory import Directory
from transforms.io.store.index import count_rows
from transforms.io.store.parts import iterate_row_groups, stage_file


def summarize_sources(
    unread: Iterable[Source], statistics: Iterable[BatchStatistics], chunks: Iterable[IndexEntry]
) -> list[Source]:
    """Add to each source what was read from it. `chunks` have its path as their source."""
    batches, times = defaultdict(list), defaultdict[str, list[int]](list)
    for batch in statistics:
        batches[batch.file].append(batch)
    for entry in chunks:
        times[entry.source] += entry.first, entry.last
    return [_summarize_source(source, batches[source.path], times[source.path]) for source in unread]


def count_totals(
    sources: Iterable[Source], chunks: Iterable[IndexEntry], snapshots: Collection[IndexEntry]
) -> RowCounts:
    """`Manifest.totals`."""
    counted = count_rows(snapshots)
    stored = sum(entry.events for entry in chunks) + sum(
        entry.events for entry in snapshots if entry.is_legacy
    )
    out_of_range = sum(source.counts.out_of_range for source in sources)
    return replace(
        counted, read=stored + out_of_range, out_of_range=out_of_range, duplicates=stored - counted.read
    )


def stage_rejected(directory: Directory, before: Source, after: Source, rows: pa.Table) -> dict[str, str]:
    """Stage the file of a source's invalid rows: those that it had `before` it grew, and its new `rows`."""
    name, tables = get_rejected_name(after.id), []
    if before.resume_at and before.counts.rejected and directory.exists(name):
        is_final = pc.field("line") < before.resume_at.line
        tables = [group.filter(is_final) for group in iterate_row_groups(directory, name)]
    return stage_file(directory, name, [*tables, rows.filter(pc.field("file") == after.path).sort_by("line")])


def _summarize_source(source: Source, batches: Sequence[BatchStatistics], times: list[int]) -> Source:
    times = [*times, *(time for time in (source.first, source.last) if time is not None)]
    positions = [position for position in (source.resume_at, *(b.next_position for b in batches)) if position]
    return replace(
        source,
        counts=sum((batch.counts for batch in batches), source.counts - source.provisional),
        provisional=sum((batch.counts for batch in batches if batch.is_provisional), RowCounts()),
        resume_at=max(positions, default=None),
        has_deferred_line=any(batch.is_deferred for batch in batches),
        first=min(times, default=None),
        last=max(times, default=None),
    )
