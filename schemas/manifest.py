"""The one file whose replacement commits a run."""

import json
from dataclasses import dataclass, field
from typing import Any

from coterie.errors import CoterieError
from coterie.events.calendar import Calendar
from coterie.events.parse import RowCounts
from coterie.readers.options import TextPosition
from schemas.migration import upgrade_manifest

FORMAT_VERSION = 2


@dataclass(frozen=True)
class Source:
    """Input whose events the store holds: a file, present or long gone, or something else with a name."""

    id: str
    path: str
    counts: RowCounts = field(default_factory=RowCounts)  # as it was read, whatever other sources hold
    size: int = 0
    modified: float = 0.0
    version: str = ""  # changes with the content even if the size and the time do not
    head: str = ""  # the digest of the first `head_size` bytes, after decompression
    head_size: int = 0
    checksum: str = ""  # the digest of the first `length` bytes, likewise; "" if nothing may continue them
    length: int = 0
    resume_at: TextPosition | None = None  # after the last row that has a line end
    provisional: RowCounts = field(default_factory=RowCounts)  # the part of `counts` after that
    has_deferred_line: bool = False
    first: int | None = None  # the times of its earliest and latest events
    last: int | None = None
    read_with: dict[str, Any] = field(default_factory=dict)
    until: int | None = None
    is_replay: bool = False  # it is a file of the table `late`, and so part of the stream
    is_legacy: bool = False  # format 1 stored its counts without its events


@dataclass(frozen=True)
class RunSummary:
    files_read: int = 0
    files_unchanged: int = 0
    files_gone: int = 0  # not in the input any more, and kept as history
    counts: RowCounts = field(default_factory=RowCounts)
    removed_events: int = 0  # by corrections, `forget` or an erasure
    windows_closed: int = 0
    windows_expired: int = 0
    held_events: int = 0  # in windows that have not ended
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Manifest:
    commit: str = ""  # unique; "" in a directory that has no store yet
    snapshot_options: dict[str, Any] = field(default_factory=dict)
    closing_options: dict[str, Any] = field(default_factory=dict)
    pairs: str = "latest"
    sources: list[Source] = field(default_factory=list)  # of several with one path, the newest is last
    events: str | None = None  # the index of the event chunks
    snapshots: str | None = None  # the index of the snapshots
    checkpoints: str | None = None  # the index of the closed windows' checkpoints
    segments: list[str] = field(default_factory=list)  # the files that the indexes point into
    published: list[str] = field(default_factory=list)
    staged: dict[str, str] = field(default_factory=dict)  # data file -> the published name it is to take
    obsolete: list[str] = field(default_factory=list)  # files that are yet to be deleted
    totals: RowCounts = field(default_factory=RowCounts)  # of the rows in the store, rejected ones aside
    salt: str = ""
    erased: list[int] = field(default_factory=list)  # `hash_texts` of the erased nodes, with `salt`
    expired_before: int | None = None  # earlier events have been deleted, and are not counted again
    nodes_version: str = ""  # of the attributes by which the latest windows' groups are named
    has_renamed_nodes: bool = False  # by a migration; the next batch run closes all windows again
    sinks: dict[str, Any] = field(default_factory=dict)  # the `SinkTargets` that an erasure must reach
    last_run: RunSummary = field(default_factory=RunSummary)
    format_version: int = FORMAT_VERSION

    @property
    def data_files(self) -> set[str]:
        return {*filter(None, [self.events, self.snapshots, self.checkpoints]), *self.segments, *self.staged}

    @property
    def calendar(self) -> Calendar:
        options = self.snapshot_options
        return Calendar(options["--window"], options["--week-start"] or "monday", options["--timezone"])

    @property
    def id_format(self) -> str | None:
        return self.snapshot_options.get("--id-format")

    def to_json(self) -> bytes:
        return json.dumps(vars(self), default=vars).encode()

    @classmethod
    def from_json(cls, content: bytes, path: str) -> Manifest:
        """Parse any released format. Raises `CoterieError`, naming `path`, if it is damaged or newer."""
        try:
            fields = json.loads(content)
            if (version := fields["format_version"]) <= FORMAT_VERSION:
                fields = upgrade_manifest(fields) if version == 1 else fields
                fields["sources"] = [Source(**_parse_fields(source)) for source in fields["sources"]]
                fields["last_run"] = RunSummary(**_parse_fields(fields["last_run"]))
                return cls(**_parse_fields(fields))
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise CoterieError(f"{path} is damaged ({error}); restore it from a backup") from None
        raise CoterieError(
            f"{path} has store format version {version}, which is newer than this release's "
            f"{FORMAT_VERSION}; upgrade Coterie"
        )


def _parse_fields(fields: dict[str, Any]) -> dict[str, Any]:
    parsed = {
        name: RowCounts(**fields[name]) for name in ("counts", "provisional", "totals") if name in fields
    }
    return (
        fields
        | parsed
        | ({"resume_at": TextPosition(*fields["resume_at"])} if fields.get("resume_at") else {})
    )
