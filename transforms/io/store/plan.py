"""From what a batch run has read to what it must close, publish and withdraw."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace

import pyarrow as pa

from coterie.errors import CoterieError
from coterie.events.ids import describe_placeholders
from coterie.events.parse import RowCounts
from coterie.readers.events import BatchStatistics
from coterie.readers.rejected import check_rejected, describe_first_rejection
from schemas import layout
from schemas.index import IndexEntry
from schemas.manifest import Manifest, RunSummary, Source
from schemas.tables import REJECTED
from transforms.io.store.erasure import erase_rows
from transforms.io.store.index import (
    Contents,
    compact_checkpoints,
    compact_segments,
    count_rows,
    list_segments,
    read_index,
    write_index,
)
from transforms.io.store.listing import InputListing
from transforms.io.store.manifest import load_manifest
from transforms.io.store.nodes import get_nodes_version, select_stored_nodes, stage_nodes
from transforms.io.store.parts import FileChanges, Withdrawal
from transforms.io.store.records import merge_journal
from transforms.io.store.run import Run
from transforms.io.store.sources import count_totals, stage_rejected, summarize_sources
from transforms.io.store.tasks import GraphTask, Schedule, build_stray_filter, plan_tasks, plan_withdrawals
from transforms.io.store.update import Update, update_contents


@dataclass(frozen=True)
class Plan:
    base: str  # the commit that it builds on
    manifest: Manifest  # the next one, without what the closes add
    checkpoints: list[IndexEntry] = field(default_factory=list)  # those that stay
    withdrawals: dict[str, Withdrawal] = field(default_factory=dict)  # by published file


def make_plan(
    run: Run,
    listing: InputListing,
    statistics: Sequence[BatchStatistics],
    read: Contents,
    rejected: Sequence[pa.Table],
) -> tuple[Plan, list[GraphTask]]:
    """Decide the next commit. It writes only new data files, so it can be repeated.

    Args:
        run: Its lock is claimed.
        listing: The inputs, as compared with the store before reading.
        statistics: Of every batch that was read from the listing's files.
        read: The stored chunks of those files, each with its file's path as the source, and their counts.
        rejected: Their invalid rows.

    Raises:
        CoterieError: If too many rows are invalid, a first run has no events, or another run has committed.
    """
    run.lock.claim()
    directory, stored = run.directory, load_manifest(run.directory)
    if stored.commit == listing.commit:  # a retry after the commit
        return Plan(listing.base, stored), []
    run.require_base(stored, listing.base)
    invalid_rows = pa.concat_tables([REJECTED.schema.empty_table(), *rejected])
    new_invalid_count = len(invalid_rows) - sum(file.known_rejected for file in listing.files)
    check_rejected(new_invalid_count, invalid_rows, run.settings.reading.max_rejected)
    read_sources = summarize_sources(listing.unread, statistics, read.chunks)
    ids = {source.path: source.id for source in read_sources}
    read = read._replace(chunks=sorted(entry._replace(source=ids[entry.source]) for entry in read.chunks))
    row_counts = (
        sum((batch.counts for batch in statistics), RowCounts()) if statistics else count_rows(read.snapshots)
    )
    placeholders = {name for batch in statistics for name in batch.placeholders}
    if not stored.commit:
        _require_events(row_counts, invalid_rows)

    existing, options = directory.list().keys(), run.build_option_records()
    committed = Contents(read_index(directory, stored.events), read_index(directory, stored.snapshots))
    streamed, stream_checkpoints = merge_journal(directory, run.settings.reading.calendar)
    before = Contents(committed.chunks + streamed.chunks, committed.snapshots + streamed.snapshots)
    if streamed.snapshots:
        listing = _add_stream_source(listing)
    checkpoints = read_index(directory, stored.checkpoints)
    closed = [*checkpoints, *stream_checkpoints]
    if stored.snapshot_options != options[0]:
        _check_rebuild(run, listing, before, existing)
        before, closed = Contents([], []), []
    exclusions, is_stray = run.load_exclusions(), build_stray_filter(run, closed)
    update = update_contents(run, listing, read_sources, before, read, exclusions, is_stray)
    chunks, snapshots = (
        compact_segments(directory, kind, entries, [*old, *new], update.must_purge)
        for kind, entries, old, new in zip(
            ("events", "snapshots"), update.contents, before, read, strict=True
        )
    )

    parts = {name for name in stored.published if layout.is_part(name)}
    valid = checkpoints
    has_other_options = options != (stored.snapshot_options, stored.closing_options, stored.pairs)
    if has_other_options or stored.has_renamed_nodes or not parts <= existing:
        parts, valid = set(), []  # every window is closed again
    schedule = plan_tasks(run, stored, committed.snapshots, snapshots, valid, closed, parts)
    withdrawals = plan_withdrawals(run, schedule.tasks, parts)
    withdrawn = {task.index.graph: task.withdrawn for task in schedule.tasks}
    valid = [entry for entry in valid if entry.window not in withdrawn.get(entry.graph, ())]

    changes = erase_rows(directory, exclusions) if run.erase else FileChanges()
    changes |= _stage_rejected_rows(run, listing, read_sources, exclusions.redact_rejected(invalid_rows))
    nodes = (
        run.nodes if stored.expired_before is None else select_stored_nodes(directory, run.nodes, snapshots)
    )
    changes |= FileChanges(stage_nodes(directory, nodes))
    rejected_files = {
        layout.get_rejected_name(source.id) for source in update.sources if source.counts.rejected
    }
    published = (parts - withdrawals.keys()) | (rejected_files & {*existing, *changes.staged.values()})
    published.add(layout.NODES_FILE)
    obsolete = {*stored.published, *filter(layout.is_stream_file, existing), *changes.obsolete}
    obsolete |= {layout.REPORT} if update.must_purge else set()
    manifest = replace(
        Manifest(listing.commit, *options),
        sources=update.sources,
        events=write_index(directory, chunks),
        snapshots=write_index(directory, snapshots),
        segments=list_segments(chunks, snapshots),
        published=sorted(published),
        staged={
            file: name for file, name in changes.staged.items() if name in published or name not in obsolete
        },
        obsolete=sorted(obsolete & existing - published),
        totals=count_totals(update.sources, chunks, snapshots),
        salt=exclusions.salt,
        erased=list(exclusions.erased),
        expired_before=stored.expired_before,
        sinks=run.sinks.update_record(stored.sinks),
        nodes_version=get_nodes_version(run.nodes),
        last_run=_summarize_run(listing, read_sources, row_counts, placeholders, update, schedule),
    )
    kept = compact_checkpoints(directory, valid, checkpoints, update.must_purge)
    return Plan(listing.base, manifest, kept, withdrawals), [task for task in schedule.tasks if task.windows]


def _stage_rejected_rows(
    run: Run, listing: InputListing, read_sources: Iterable[Source], rows: pa.Table
) -> FileChanges:
    staged: dict[str, str] = {}
    for old, new in zip(listing.unread, read_sources, strict=True):
        if new.counts.rejected:
            staged |= stage_rejected(run.directory, old, new, rows)
    return FileChanges(staged)


def _summarize_run(
    listing: InputListing,
    read_sources: Iterable[Source],
    rows: RowCounts,
    placeholders: Collection[str],
    update: Update,
    schedule: Schedule,
) -> RunSummary:
    events = update.counts
    return RunSummary(
        files_read=len(listing.unread),
        files_unchanged=len(listing.present),
        files_gone=_count_absent_files(listing, update.sources),
        counts=replace(
            events,
            read=rows.read,
            out_of_range=rows.out_of_range,
            rejected=rows.rejected,
            placeholders=rows.placeholders,
            extra_recipients=rows.extra_recipients,
            excluded=rows.used + rows.self_events - events.read,
        ),
        removed_events=update.removed_events,
        windows_closed=sum(len(task.windows) for task in schedule.tasks),
        held_events=schedule.held_events,
        notes=[
            *([describe_placeholders(placeholders)] if placeholders else []),
            *schedule.notes,
            *listing.notes,
            *update.notes,
            *_describe_deferred_lines(read_sources),
        ],
    )


def _add_stream_source(listing: InputListing) -> InputListing:
    if any(source.id == layout.STREAM_SOURCE for source in (*listing.present, *listing.absent)):
        return listing
    return replace(listing, absent=[Source(layout.STREAM_SOURCE, layout.STREAM_NAME), *listing.absent])


def _count_absent_files(listing: InputListing, sources: Iterable[Source]) -> int:
    paths = {source.path for source in (*listing.present, *listing.unread)}
    return len({source.path for source in sources} - paths - {layout.STREAM_NAME})


def _describe_deferred_lines(sources: Iterable[Source]) -> list[str]:
    return [
        f"{source.path}, line {source.resume_at.line}: this last line seems incomplete, and waits for its "
        "line end, or until the file has not changed for a day"
        for source in sources
        if source.has_deferred_line and source.resume_at
    ]


def _require_events(counts: RowCounts, invalid_rows: pa.Table) -> None:
    if not counts.used + counts.self_events:
        raise CoterieError(
            f"the input holds no events: of {counts.read:,} rows, {counts.out_of_range:,} lie outside "
            f"`since` and `until`, and {counts.rejected:,} cannot be read"
            + (
                f"; {counts.placeholders:,} have a placeholder for a participant"
                if counts.placeholders
                else ""
            )
            + (f". The first: {describe_first_rejection(invalid_rows)}" if invalid_rows else "")
        )


def _check_rebuild(run: Run, listing: InputListing, stored: Contents, existing: Collection[str]) -> None:
    in_use = {entry.source for entry in (*stored.chunks, *stored.snapshots)}
    missing = [source.path for source in (*listing.absent, *listing.present) if source.id in in_use]
    missing += [layout.STREAM_NAME for name in existing if name.startswith(f"{layout.INBOX}/")]
    if missing:
        raise CoterieError(
            f"`rebuild` cannot change the windows or columns of {run.directory.root}: it holds events "
            f"from {missing[0]} that are not in the input any more. Use another `output`"
        )
