"""Before reading: which of the input files the store has not counted as they are now, and from where."""

import os
import re
import time
import uuid
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatch
from typing import NamedTuple

from coterie.digests import compute_digest
from coterie.errors import CoterieError
from coterie.readers.files import InputFile, match_files
from coterie.readers.fingerprints import HEAD_BYTES, compute_checksums, read_head
from coterie.threads import map_in_threads
from schemas.layout import get_placeholder_name, parse_message_stem
from schemas.manifest import Manifest, Source
from schemas.settings import describe_differences
from transforms.io.store.manifest import load_manifest
from transforms.io.store.run import Run

_SETTLED_SECONDS = 5  # an object store's times may be as coarse as a second
_LIVE_SECONDS = 24 * 3600  # a writer that buffers may leave half a line for hours


class ListedFile(NamedTuple):
    file: InputFile
    version: str  # as in `Source`
    predecessors: tuple[Source, ...] = ()  # counted, no longer there as they were, and with the same head
    checksums: Mapping[int, str] = {}  # from `add_checksums`
    is_empty: bool = False  # or live, and without a whole line yet


@dataclass
class InputListing:
    """A counted source that is in none of the lists leaves the store."""

    base: str  # the commit that this run builds on
    commit: str = field(default_factory=lambda: uuid.uuid4().hex)
    present: list[Source] = field(default_factory=list)  # counted, and still there as they were
    absent: list[Source] = field(default_factory=list)  # counted, and since changed or gone
    unread: list[Source] = field(default_factory=list)  # new ones, and counted ones that have grown
    files: list[InputFile] = field(default_factory=list)  # those of `unread`
    forgotten: set[str] = field(default_factory=set)  # ids
    overwritten: set[str] = field(default_factory=set)  # ids of the absent ones whose path has new content
    notes: list[str] = field(default_factory=list)


def list_inputs(run: Run, patterns: Sequence[str]) -> InputListing:
    """Compare the files that match `patterns` with those that the store has counted.

    Raises:
        CoterieError: If a pattern matches nothing, or a counted file was read with other options.
    """
    base, unchanged, changed = match_inputs(run, patterns)
    return compare_inputs(run, base, unchanged, list(map_in_threads(add_checksums, changed)))


def match_inputs(run: Run, patterns: Sequence[str]) -> tuple[str, set[str], list[ListedFile]]:
    """The first step of `list_inputs`.

    Returns:
        The store's commit; the ids of the sources whose files are as they were counted; and the other files.
    """
    manifest = run.open_store()
    newest = {source.path: source for source in manifest.sources}
    unchanged, changed = set(), []
    for file in _match_files(run, patterns) if patterns else ():
        old, version = newest.get(file.path), _get_version(file)
        is_same = old and (old.size, old.modified, old.version) == (file.size, file.modified, version)
        if old and is_same and not (old.has_deferred_line or _must_read_again(run, manifest, old)):
            unchanged.add(old.id)
        else:
            changed.append(ListedFile(file, version))
    heads: dict[int, dict[str, list[Source]]] = defaultdict(lambda: defaultdict(list))
    for old in manifest.sources:
        if old.id not in unchanged and old.head_size:
            heads[old.head_size][old.head].append(old)

    def add_head(listed: ListedFile) -> ListedFile:
        file = listed.file
        content, head = read_head(file)
        is_live = head.can_grow and time.time() - file.modified < _LIVE_SECONDS
        sizes = (size for size in heads if size <= len(content))
        predecessors = (old for size in sizes for old in heads[size].get(compute_digest(content[:size]), ()))
        is_unstarted = is_live and not re.search(rb"[\r\n}]", content) and len(content) < HEAD_BYTES
        file = file._replace(head=head, is_live=is_live)
        return ListedFile(file, listed.version, (*predecessors,), is_empty=is_unstarted or not content)

    return manifest.commit, unchanged, list(map_in_threads(add_head, changed))


def add_checksums(listed: ListedFile) -> ListedFile:
    """The second step, for each changed file: hash what may continue a counted file, or may be continued."""
    lengths = {old.length for old in listed.predecessors if old.checksum}
    head = listed.file.head
    is_needed = head and (head.can_grow or lengths)
    return listed._replace(checksums=compute_checksums(listed.file, lengths)) if is_needed else listed


def compare_inputs(
    run: Run, base: str, unchanged: Collection[str], changed: Sequence[ListedFile]
) -> InputListing:
    """The last step, on the results of the other two."""
    manifest, listing = load_manifest(run.directory), InputListing(base)
    listing.present = [old for old in manifest.sources if old.id in unchanged]
    absent = {old.id: old for old in manifest.sources if old.id not in unchanged}
    empty = [listed.file.path for listed in changed if listed.is_empty]
    if manifest.sources or len(empty) < len(changed):  # else reading says that the file is empty
        listing.notes += [f"{path} is empty" for path in empty]
        changed = [listed for listed in changed if not listed.is_empty]

    predecessors = _assign_predecessors(changed, absent)
    for listed in sorted(changed, key=lambda listed: listed.file.path):
        file, old, new = listed.file, predecessors.get(listed.file.path), _describe_source(run, listed)
        is_unresumable = (
            old and old.checksum and new.length != old.length and not old.resume_at
        )  # a JSON array
        if old is None or _must_read_again(run, manifest, old) or is_unresumable:
            file = file._replace(known_rejected=old.counts.rejected if old else 0)
        else:
            is_complete = (not old.checksum or new.length == old.length) and not old.has_deferred_line
            kept = ["id", "counts", "resume_at", "provisional", "first", "last"]
            new = replace(new, **{name: getattr(old, name) for name in kept})
            if is_complete:
                listing.present.append(replace(new, read_with=old.read_with, until=old.until))
                continue
            file = file._replace(resume_at=old.resume_at)
        listing.unread.append(new)
        listing.files.append(file)

    # A stream merges its late events into a file of a new name, which has all the rows of the earlier one.
    replayed = {_get_replay_stem(new.path) for new in listing.unread if new.is_replay}
    listing.absent = [
        old for old in absent.values() if not (old.is_replay and _get_replay_stem(old.path) in replayed)
    ]
    newest = {source.path: source.id for source in manifest.sources}
    listing.overwritten = {newest.get(new.path, "") for new in listing.unread} & absent.keys()
    if run.forget is not None:
        _forget_sources(listing, run.forget)
    return listing


def list_named_sources(run: Run, names: Collection[str]) -> InputListing:
    """For events that come from no file: each name's replace those that it had before."""
    manifest = run.open_store()
    return InputListing(
        manifest.commit,
        present=[source for source in manifest.sources if source.path not in names],
        unread=[Source(uuid.uuid4().hex, name) for name in sorted(names)],
    )


def is_replay(output: str, pattern: str) -> bool:
    return (_resolve_path(pattern) + "/").startswith(_resolve_path(output) + "/late/")


def _match_files(run: Run, patterns: Sequence[str]) -> list[InputFile]:
    """The matching files but the run's own output, of which only `late` is input, if named."""
    output = _resolve_path(run.directory.root) + "/"
    replay = any(is_replay(run.directory.root, pattern) for pattern in patterns)
    files = [
        file
        for file in match_files(patterns)
        if not (path := _resolve_path(file.path)).startswith(output)
        or (replay and path.startswith(f"{output}late/") and path != output + get_placeholder_name("late"))
    ]
    if not files and not replay:
        raise CoterieError(f"{' '.join(patterns)} matches only files of the output {run.directory.root}")
    return [file for file in files if _resolve_path(file.path) != _resolve_path(run.save_model or output)]


def _resolve_path(path: str) -> str:
    return path.rstrip("/") if "://" in path else os.path.realpath(path)


def _get_replay_stem(path: str) -> str:
    return parse_message_stem(os.path.basename(path))


def _get_version(file: InputFile) -> str:
    if "://" in file.path:
        return "" if time.time() - file.modified > _SETTLED_SECONDS else uuid.uuid4().hex
    return str(os.stat(file.path).st_ctime_ns)


def _describe_source(run: Run, listed: ListedFile) -> Source:
    file, length = listed.file, max(listed.checksums, default=0)
    return Source(
        uuid.uuid4().hex,
        file.path,
        size=file.size,
        modified=file.modified,
        version=listed.version,
        head=file.head.digest if file.head else "",
        head_size=file.head.size if file.head else 0,
        checksum=listed.checksums.get(length, ""),
        length=length,
        read_with=run.settings.build_file_record(),
        until=run.settings.reading.until,
        is_replay=is_replay(run.directory.root, file.path),
    )


def _assign_predecessors(changed: Iterable[ListedFile], absent: dict[str, Source]) -> dict[str, Source]:
    """By path, the source that each file is, or begins with. Those are removed from `absent`.

    Of several, a file takes that of its own path, and else the longest.
    """
    pairs = [(listed, old) for listed in changed for old in listed.predecessors if _is_continued(old, listed)]
    assigned: dict[str, Source] = {}
    for listed, old in sorted(pairs, key=lambda pair: (pair[0].file.path != pair[1].path, -pair[1].length)):
        if old.id in absent and listed.file.path not in assigned:
            assigned[listed.file.path] = absent.pop(old.id)
    return assigned


def _is_continued(old: Source, listed: ListedFile) -> bool:
    if old.checksum:
        return listed.checksums.get(old.length) == old.checksum
    # An archive or a Parquet file keeps its size, time and head when it is moved; edited, it keeps its path.
    is_same_file = old.path != listed.file.path or old.version == listed.version
    return is_same_file and (old.size, old.modified) == (listed.file.size, listed.file.modified)


def _forget_sources(listing: InputListing, pattern: str) -> None:
    listing.forgotten = {
        old.id for old in listing.absent if old.path == pattern or fnmatch(old.path, pattern)
    }
    if not listing.forgotten:
        raise CoterieError(
            f"`forget` {pattern} matches no counted file that has left the input or been replaced; "
            "to remove a node, use `coterie erase`"
        )
    listing.absent = [old for old in listing.absent if old.id not in listing.forgotten]


def _must_read_again(run: Run, manifest: Manifest, old: Source) -> bool:
    """Raises `CoterieError` if the run's options would change the counted events, and it is no rebuild."""
    record, reading = run.settings.build_file_record(), run.settings.reading
    since = old.read_with.get("--since")
    if not old.counts.out_of_range and (
        reading.since is None or old.first is None or reading.since <= old.first
    ):
        record["--since"] = since  # neither bound leaves out a row
    conflict = describe_differences(old.read_with, record)
    if reading.until is not None and old.last is not None and old.last >= reading.until:
        conflict = conflict or "`until` now leaves out events that were counted"
    if conflict and not run.rebuild:
        raise CoterieError(
            f"{old.path} is in {run.directory.root} already, read with other options: {conflict}. "
            "Use another `output`, or add `rebuild` to read it again"
        )
    more_in_range = reading.until != old.until and old.counts.out_of_range > 0
    has_other_windows = manifest.snapshot_options != run.settings.build_snapshot_record()
    return bool(conflict) or more_in_range or has_other_windows or old.is_legacy
