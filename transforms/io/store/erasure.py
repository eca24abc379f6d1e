"""Remove the erased nodes from what a store holds. The run that does so closes their windows again."""

from collections.abc import Iterable, Iterator

from coterie.events.pair_counts import exclude_nodes
from schemas.index import IndexEntry
from schemas.layout import OPEN_MESSAGES
from schemas.tables import LATE, REJECTED
from transforms.io.directory import Directory
from transforms.io.store.exclusions import Exclusions
from transforms.io.store.index import load_counts
from transforms.io.store.legacy_counts import store_legacy_counts
from transforms.io.store.parts import FileChanges, rewrite_files
from transforms.io.store.segments import SegmentReader, SegmentWriter


def erase_legacy_counts(
    segments: SegmentReader, segment: SegmentWriter, snapshots: Iterable[IndexEntry], exclusions: Exclusions
) -> Iterator[IndexEntry]:
    """The snapshot entries, with the erased nodes left out of those that no event chunk can recount."""
    for entry in snapshots:
        counts = load_counts(segments, [entry]) if entry.is_legacy else None
        if counts is None or not (is_erased := exclusions.find_erased(counts.nodes)).any():
            yield entry
            continue
        counts = exclude_nodes(counts, is_erased)
        if counts.extent.events:
            yield store_legacy_counts(segment, entry, counts)


def erase_rows(directory: Directory, exclusions: Exclusions) -> FileChanges:
    """Stage the files that no close rewrites: those of `late`, `rejected` and a stream's inbox."""
    events = [*directory.list(LATE.name), *directory.list(OPEN_MESSAGES)]
    changes = rewrite_files(directory, events, exclusions.filter_events)
    return changes | rewrite_files(directory, directory.list(REJECTED.name), exclusions.redact_rejected)
