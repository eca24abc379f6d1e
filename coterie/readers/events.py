"""Read files of events. These are the Beam-free twins of `ReadEvents`."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import pyarrow as pa

from coterie.events.batch import EventBatch
from coterie.events.numeric_times import inspect_times
from coterie.events.parse import ParseResult, RowCounts, parse_events
from coterie.readers.files import InputFile
from coterie.readers.fingerprints import verify_unchanged
from coterie.readers.last_line import looks_truncated
from coterie.readers.options import ReadOptions, TextPosition
from coterie.readers.rejected import build_rejection_error, check_rejected
from coterie.readers.rows import REJECTED_SCHEMA, Rows
from coterie.readers.splits import (
    BLOCK_BYTES,
    SPLIT_BYTES,
    FileSplit,
    divide_split,
    inspect_file,
    map_rows,
    read_first_values,
)


class BatchStatistics(NamedTuple):
    """What a store needs to know of one batch besides its events."""

    file: str
    counts: RowCounts  # `used` includes all valid rows in range, which later stages tell apart
    next_position: TextPosition | None = None  # where reading resumes if the file grows
    is_provisional: bool = False  # as in `EventBatch`
    is_deferred: bool = False  # it is an incomplete last line, which has not been read
    placeholders: tuple[str, ...] = ()  # as in `EventBatch`


def plan_splits(file: InputFile, options: ReadOptions, split_bytes: int = SPLIT_BYTES) -> list[FileSplit]:
    """Divide `file` into splits of about `split_bytes`, which workers can read in parallel.

    Raises:
        CoterieError: If the file's format, columns or kind of times are wrong as a whole.
    """
    with verify_unchanged(file):
        split = inspect_file(file.path, options.columns.roles, options).select(options.columns.roles)
        split = replace(split, file=file)
        times, max_rejected = _iterate_times(split), options.max_rejected + file.known_rejected
        columns = inspect_times(times, options.columns, options.calendar, split.location, max_rejected)
        split = replace(split, has_compact_dates=columns.has_compact_dates)
        if split.format != "parquet" and split.seekable:
            split = replace(split, end=file.size)  # what is appended from now on is for the next run
        if file.resume_at:
            split = replace(split, start=file.resume_at.offset, first_line=file.resume_at.line)
        return divide_split(split, file, split_bytes)


def read_split(
    split: FileSplit, options: ReadOptions, block_bytes: int = BLOCK_BYTES
) -> Iterator[tuple[EventBatch, pa.Table, BatchStatistics]]:
    """Read and validate one of the splits of `plan_splits`.

    Yields:
        For each block of about `block_bytes`, its events, its invalid rows and its statistics.

    Raises:
        CoterieError: If this split alone exceeds `max_rejected`, or the file has been replaced. The caller
            checks the total of rejected rows.
    """
    file = split.file or InputFile(split.path, 0, 0)
    options = replace(options, columns=replace(options.columns, has_compact_dates=split.has_compact_dates))

    def read_rows(rows: Rows) -> tuple[EventBatch, pa.Table, BatchStatistics]:
        parsed = parse_rows(rows, options)
        batch = EventBatch(
            parsed.events,
            rows.file,
            rows.lines,
            options.calendar,
            rows.unit,
            rows.is_unterminated,
            parsed.placeholders,
        )
        statistics = BatchStatistics(rows.file, RowCounts(), rows.next_position, rows.is_unterminated)
        is_doubtful = rows.is_unterminated and file.is_live
        if is_doubtful and (not len(rows.lines) or parsed.is_invalid.any() or looks_truncated(split, rows)):
            no_events = replace(batch, events=parsed.events[:0])
            return no_events, REJECTED_SCHEMA.empty_table(), statistics._replace(is_deferred=True)
        if parsed.is_invalid.sum() - file.known_rejected > options.max_rejected:
            first = int(parsed.is_invalid.argmax())
            raise build_rejection_error(rows.describe_error(first), options.max_rejected)
        rejected = rows.build_rejected_table(parsed.is_invalid)
        return batch, rejected, statistics._replace(counts=parsed.counts, placeholders=parsed.placeholders)

    rejected_count = -file.known_rejected
    with verify_unchanged(file):
        for batch, rejected, statistics in map_rows(read_rows, split, block_bytes):
            rejected_count += rejected.num_rows
            check_rejected(rejected_count, rejected, options.max_rejected)
            yield batch, rejected, statistics


def _iterate_times(whole_file: FileSplit) -> Iterator[pa.Array]:
    """The time column, of which the start nearly always suffices."""
    yield read_first_values(whole_file, "time")
    yield from map_rows(lambda rows: rows.cells["time"], whole_file)


def parse_rows(rows: Rows, options: ReadOptions) -> ParseResult:
    return parse_events(
        rows.cells, options.columns, options.calendar, options.since, options.until, rows.errors
    )
