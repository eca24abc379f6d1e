"""Read whole logs into memory, as `coterie.cluster` does. A pipeline stores them instead."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from coterie.events.batch import EventBatch
from coterie.events.identity import select_distinct_events
from coterie.readers.events import plan_splits, read_split
from coterie.readers.files import InputFile, match_files
from coterie.readers.options import ReadOptions
from coterie.readers.rejected import check_rejected, describe_first_rejection
from coterie.readers.rows import REJECTED_SCHEMA


def read_logs(patterns: Iterable[str | Path], options: ReadOptions) -> Iterator[EventBatch]:
    """The events of files, directories or globs, each counted once. A warning tells of rejected rows.

    Raises:
        CoterieError: If a file cannot be read, or more than `max_rejected` rows are invalid.
    """
    files = match_files(patterns)
    if len(files) == 1 and options.columns.id is None:
        yield from _read_files(files, options)
        return
    batches = list(_read_files(files, options))
    masks = select_distinct_events([batch.events for batch in batches], [batch.file for batch in batches])
    for batch, mask in zip(batches, masks, strict=True):
        yield replace(batch, events=batch.events.filter(mask))


def _read_files(files: Sequence[InputFile], options: ReadOptions) -> Iterator[EventBatch]:
    rejected = REJECTED_SCHEMA.empty_table()
    for split in (split for file in files for split in plan_splits(file, options)):
        for batch, invalid_rows, _ in read_split(split, options):
            rejected = pa.concat_tables([rejected, invalid_rows])
            check_rejected(len(rejected), rejected, options.max_rejected)
            yield batch
    if rejected:
        message = f"{len(rejected):,} rows cannot be read. The first: {describe_first_rejection(rejected)}"
        warnings.warn(message, stacklevel=2)
