"""The options of a run, and the part of them that a store remembers."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from coterie.closing.options import ClusterOptions
from coterie.digests import compute_digest
from coterie.errors import CoterieError
from coterie.events.columns import ROLES, EventColumns, select_role
from coterie.events.times import format_instant
from coterie.options import PAIRS_MODES
from coterie.readers.options import ReadOptions

Record = dict[str, Any]  # by the option's flag, its value in JSON, None if it is not given


@dataclass(frozen=True)
class Settings:
    reading: ReadOptions = field(default_factory=ReadOptions)
    cluster: ClusterOptions = field(default_factory=ClusterOptions)
    pairs: str = "latest"  # which windows have rows in the table `pairs`
    exclude: tuple[str, ...] = ()  # nodes that the store keeps, and no close sees

    def __post_init__(self) -> None:
        if self.pairs not in PAIRS_MODES:
            raise CoterieError(f"`pairs` must be one of {', '.join(PAIRS_MODES)}; got {self.pairs!r}")
        if self.reading.calendar != self.cluster.calendar:
            raise CoterieError("reading and clustering must use the same calendar")

    @property
    def columns(self) -> EventColumns:
        return self.reading.columns

    def build_snapshot_record(self) -> Record:
        """What all of a store's snapshots must agree on."""
        calendar = self.cluster.calendar
        return {
            "--window": calendar.window,
            "--week-start": calendar.week_start if calendar.window.endswith("w") else None,
            "--timezone": calendar.timezone,
            **{
                f"--{role}-column": role in self.columns.roles or None
                for role in ("weight", "label", "graph", "id", "item")
            },
            "--id-format": "email" if self.columns.id_format == "email" else None,
        }

    def build_file_record(self) -> Record:
        """How a file is read. This may differ from file to file, but not for one file from run to run."""
        options = self.reading
        return {
            **{
                f"--{role}-column": ", ".join(map(str, given))
                for role in ROLES
                if (given := select_role(self.columns.roles, role))
            },
            "--list-separator": self.columns.list_separator,
            "--sheet": options.sheet,
            "--time-unit": self.columns.time_unit or "s",
            "--time-format": self.columns.time_format,
            "--encoding": options.encoding,
            "--delimiter": options.delimiter,
            "--header": options.header,
            "--since": None if options.since is None else format_instant(options.since),
        }


def build_closing_record(options: ClusterOptions, exclude: Collection[str] = ()) -> Record:
    """What all of a store's closes must agree on."""
    known = options.known and [sorted(options.known.groups.items()), sorted(options.known.pairs)]
    model = options.saved_model
    return {
        "--history": options.history,
        "--model": options.model,
        "--level": None if options.level == "auto" else options.level,
        "--clusters": options.clusters,
        "--constraints": _compute_fingerprint(options.constraints and options.constraints.pairs),
        "--labels": _compute_fingerprint(known),
        "--load-model": _compute_fingerprint(model and json.loads(model.source or model.to_json())),
        "--watch": _compute_fingerprint(sorted(options.watch)),
        "--exclude": _compute_fingerprint(sorted(exclude)),
    }


def describe_differences(stored: Mapping[str, Any], given: Mapping[str, Any]) -> str:
    """Each option that differs between two records, with both values; "" if none does."""
    return "; ".join(
        f"`{flag[2:].replace('-', '_')}` was {_format_value(old)} and is now {_format_value(new)}"
        for flag in {**stored, **given}
        if (old := stored.get(flag)) != (new := given.get(flag))
    )


def _format_value(value: object) -> str:
    return "not given" if value is None else "given" if value is True else str(value)


def _compute_fingerprint(content: object) -> str | None:
    return f"content {compute_digest(json.dumps(content, sort_keys=True).encode())[:16]}" if content else None
