"""Apply the counting rule: from what a store holds and a run has read, to what the store is to hold."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from coterie.events.parse import RowCounts
from schemas.layout import STREAM_SOURCE
from schemas.manifest import Source
from transforms.io.store.chunks import filter_chunks
from transforms.io.store.corrections import apply_correction
from transforms.io.store.duplicates import DuplicateFinder
from transforms.io.store.erasure import erase_legacy_counts
from transforms.io.store.exclusions import Exclusions
from transforms.io.store.index import Contents, count_rows
from transforms.io.store.legacy_counts import transfer_legacy_counts
from transforms.io.store.listing import InputListing
from transforms.io.store.run import Run
from transforms.io.store.segments import SegmentReader, SegmentWriter

_KEPT_NOTE = "has changed, and the events that only its earlier content held are kept; `forget` drops them"


@dataclass(frozen=True)
class Update:
    sources: list[Source]
    contents: Contents
    counts: RowCounts  # of the events that were read: `used` are the new ones
    removed_events: int
    notes: list[str]
    must_purge: bool  # data has been withdrawn, and no copy of it may stay in a segment


def update_contents(
    run: Run,
    listing: InputListing,
    read_sources: Sequence[Source],
    stored: Contents,
    read: Contents,
    exclusions: Exclusions,
    is_stray: Callable[[int], bool],
) -> Update:
    """Withdraw what is forgotten, corrected or erased, and add what is new. It writes only new segments.

    Args:
        run: The output and the settings.
        listing: Tells which stored sources stay.
        read_sources: Its `unread` ones, after reading.
        stored: The committed entries, with those of a stream's journal.
        read: The chunks of `read_sources`, and the counts of all their rows.
        exclusions: With the nodes to erase.
        is_stray: As for `apply_correction`.
    """
    directory, calendar = run.directory, run.settings.reading.calendar
    has_ids = run.settings.columns.id is not None
    sources = {source.id: source for source in (*listing.absent, *listing.present, *read_sources)}
    grown = {source.id for source in read_sources}
    chunks = [
        e for e in stored.chunks if e.source in sources and not (e.is_provisional and e.source in grown)
    ]
    snapshots = [entry for entry in stored.snapshots if not entry.is_legacy or entry.source in sources]
    accounted = {*sources, *listing.forgotten}
    reread = [e for e in stored.snapshots if e.is_legacy and e.source not in accounted]

    with SegmentReader(directory) as segments:
        with SegmentWriter(directory, "events") as segment:
            by_source = defaultdict(list)
            for entry in (*chunks, *read.chunks):
                by_source[entry.source].append(entry)
            corrected = {}
            for old, new in _pair_versions(listing.absent, read_sources):
                if by_source[old.id] and by_source[new.id]:
                    kept = apply_correction(
                        segments, segment, by_source[old.id], by_source[new.id], has_ids, is_stray
                    )
                    if kept is not None:
                        corrected[old.id] = kept
                        sources[old.id] = _supersede_source(old)
            chunks = [entry for entry in chunks if entry.source not in corrected]
            chunks += [entry for entries in corrected.values() for entry in entries]
            if run.erase:
                select = exclusions.select_events
                chunks = list(filter_chunks(segments, segment, chunks, lambda _, events: select(events)))
        with SegmentWriter(directory, "snapshots") as segment:
            if run.erase:
                snapshots = list(erase_legacy_counts(segments, segment, snapshots, exclusions))
            snapshots, legacy_count = transfer_legacy_counts(
                segments,
                segment,
                snapshots,
                [*stored.chunks, *read.chunks],
                {*read.chunks},
                sources,
                calendar,
            )
            chunks += read.chunks
            origins = {source.id: STREAM_SOURCE for source in sources.values() if source.is_replay}
            finder = DuplicateFinder(segments, stored.chunks, chunks, {*read.chunks}, origins)
            snapshots = finder.recount_windows(segment, [*snapshots, *read.snapshots], calendar, has_ids)

    counts = count_rows(read.snapshots)
    duplicates = min(finder.duplicate_count + legacy_count + count_rows(reread).used, counts.used)
    counts = replace(counts, used=counts.used - duplicates, duplicates=duplicates)
    removed = max(count_rows(stored.snapshots).used + counts.used - count_rows(snapshots).used, 0)
    in_use = {entry.source for entry in (*chunks, *snapshots)} | {
        *grown,
        *(old.id for old in listing.present),
    }
    paths = {source.path for source in read_sources}
    return Update(
        [
            s
            for s in sources.values()
            if s.id in in_use or (_has_only_rejected_rows(s) and s.path not in paths)
        ],
        Contents(chunks, snapshots),
        counts,
        removed,
        [
            f"{old.path} {_KEPT_NOTE}"
            for old in listing.absent
            if old.id in listing.overwritten and old.id in in_use
        ],
        must_purge=bool(removed or listing.forgotten or run.erase),
    )


def _pair_versions(absent: Sequence[Source], read: Sequence[Source]) -> list[tuple[Source, Source]]:
    paths = {source.path: source for source in read}
    return [(old, paths[old.path]) for old in absent if old.path in paths]


def _supersede_source(old: Source) -> Source:
    """What remains of a corrected version: no file is ever taken for it, and its rejected rows leave."""
    counts = RowCounts(old.counts.used, old.counts.used)
    return Source(old.id, old.path, counts, first=old.first, last=old.last, read_with=old.read_with)


def _has_only_rejected_rows(source: Source) -> bool:
    return bool(source.counts.rejected and not source.counts.used)
