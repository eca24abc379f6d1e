"""The one declaration of a run's options.

The command's flags, `CoterieOptions`, the Flex Template's metadata, the manual's table and the keywords of
`coterie.cluster` derive from it. It imports nothing slow, so that `--help` is quick.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields
from enum import Enum
from typing import Any

from coterie.errors import CoterieError

MODELS = ("markov", "independent", "aggregate")
LEVEL_CHOICES = ("coarse", "auto", "fine")
TIME_UNITS = ("s", "ms", "us", "ns", "m", "h", "d", "w", "window")
ID_FORMATS = ("text", "email")
PAIRS_MODES = ("latest", "all", "none")
LIST_OPTIONS = ("constraints", "labels", "watch", "exclude")  # each names a file of nodes
DISTRIBUTED_PAIR_SHARDS = 8


class Mode(Enum):
    """Where the events come from."""

    FILES = "files"
    PUBSUB = "a Pub/Sub subscription"
    KAFKA = "a Kafka topic"
    FRAME = "coterie.cluster on a frame"
    PATHS = "coterie.cluster on files"


_STREAMS = (Mode.PUBSUB, Mode.KAFKA)
_PIPELINES = (Mode.FILES, *_STREAMS)
_FILES = (Mode.FILES, Mode.PATHS)
_BOUNDED = (*_FILES, Mode.FRAME)


@dataclass(frozen=True)
class Declaration:
    """How an option is documented and parsed, and when it applies."""

    group: str
    help: str
    metavar: str | None = None
    parse: Callable[[str], Any] = str  # raises ValueError
    choices: Sequence[str] | None = None
    modes: Sequence[Mode] = tuple(Mode)
    requires: str | None = None  # another option, without which this one has no effect
    is_repeatable: bool = False


def parse_boolean(text: str) -> bool:
    if text.lower() not in ("true", "false"):
        raise ValueError(f"must be true or false; got {text!r}")
    return text.lower() == "true"


def _parse_integer(text: str) -> int:
    if not text.removeprefix("-").isdecimal():
        raise ValueError(f"must be a whole number; got {text!r}")
    return int(text)


def _parse_history(text: str) -> int | str:
    if text not in ("auto", "all") and not text.isdecimal():
        raise ValueError(f"must be auto, a number of windows, or all; got {text!r}")
    return int(text) if text.isdecimal() else text


def _declare(default: Any, *arguments: Any, **keywords: Any) -> Any:
    return field(default=default, metadata={"declaration": Declaration(*arguments, **keywords)})


def _declare_column(default: str | None, meaning: str, **keywords: Any) -> Any:
    return _declare(default, "columns", f"{meaning}: a name, or a position from 1", "COLUMN", **keywords)


def _declare_switch(meaning: str, modes: Sequence[Mode] = _PIPELINES) -> Any:
    return _declare(False, "running", meaning, parse=parse_boolean, modes=modes)


@dataclass(frozen=True, kw_only=True)
class Options:
    """The values of all options. `check_mode` refuses those that a mode would ignore."""

    inputs: Sequence[str] = _declare(
        (),
        "required",
        "files, directories or patterns, or one stream",
        "INPUT",
        modes=_PIPELINES,
        is_repeatable=True,
    )
    output: str = _declare("", "required", "a new directory, or an earlier run's", "DIR", modes=_PIPELINES)

    time_column: str | int | Sequence[str | int] = _declare_column(
        "time", "when the event happened, repeated for a date and a time of day", is_repeatable=True
    )
    source_column: str | int = _declare_column("source", "one of its two nodes")
    target_column: str | int | Sequence[str | int] = _declare_column(
        "target", "the other node or the recipients, repeated for To and Cc", is_repeatable=True
    )
    item_column: str | int | None = _declare_column(
        None, "the meeting or document in which the source took part"
    )
    weight_column: str | int | None = _declare_column(None, "an amount, such as a count or a duration")
    label_column: str | int | None = _declare_column(None, "the kind of interaction")
    graph_column: str | int | None = _declare_column(None, "splits the log into independent graphs")
    id_column: str | int | None = _declare_column(
        None, "identifies the event, so that each value counts once", modes=_BOUNDED
    )

    time_unit: str | None = _declare(
        None, "reading", "the unit of numeric times (default: s)", choices=TIME_UNITS
    )
    time_format: str | None = _declare(
        None,
        "reading",
        "the format of times that are not ISO 8601, such as '%d/%m/%Y %H:%M' or rfc2822",
        "FORMAT",
    )
    id_format: str | None = _declare(
        None,
        "reading",
        "email reads mail addresses and lists of them; text takes any cell for an id",
        choices=ID_FORMATS,
    )
    list_separator: str | None = _declare(
        None, "reading", "separates several ids in one cell: a character, space, tab or newline", "CHARACTER"
    )
    exclude: Any = _declare(None, "reading", "nodes to leave out, such as bots", "FILE")
    encoding: str = _declare("utf-8", "reading", "the encoding of text files", "NAME")
    sheet: str | None = _declare(
        None, "reading", "the sheet of a workbook (default: the one with the columns)", "NAME", modes=_FILES
    )
    delimiter: str | None = _declare(
        None, "reading", "a character, tab or space (default: detected)", "CHARACTER", modes=_FILES
    )
    header: bool | None = _declare(
        None,
        "reading",
        "whether the first row names the columns (default: detected)",
        parse=parse_boolean,
        modes=_FILES,
    )
    max_rejected: int = _declare(
        0, "reading", "how many invalid rows a run may set aside", "N", _parse_integer, modes=_FILES
    )

    window: str = _declare("1w", "windows", "a window's length, such as 15m, 6h, 1d, 1w, 3mo or 1y", "LENGTH")
    week_start: str = _declare("monday", "windows", "the first day of a week", "DAY")
    timezone: str = _declare("UTC", "windows", "the zone of windows, and of times without one", "ZONE")
    history: Any = _declare(
        None,
        "windows",
        "how far a close looks back: auto, N windows or all (default: auto, or that of an existing output)",
        "N",
        _parse_history,
    )
    since: Any = _declare(None, "windows", "skip earlier events", "TIME", modes=_BOUNDED)
    until: Any = _declare(None, "windows", "skip events from this time on", "TIME", modes=_BOUNDED)

    model: str = _declare("markov", "groups", "how a pair's windows are related", choices=MODELS)
    level: str = _declare("auto", "groups", "which of nested groups are in `cluster`", choices=LEVEL_CHOICES)
    clusters: int | None = _declare(None, "groups", "find exactly this many groups", "K", _parse_integer)
    constraints: Any = _declare(
        None, "groups", "pairs that must be in the same group, or in different ones", "FILE"
    )
    labels: Any = _declare(
        None, "groups", "known groups of some nodes, or same/different for some pairs", "FILE"
    )
    save_model: str | None = _declare(
        None, "groups", "write the model fitted at the latest window of one graph", "FILE", modes=[Mode.FILES]
    )
    load_model: str | None = _declare(
        None, "groups", "apply a saved model, and fit none", "FILE", modes=_PIPELINES
    )
    nodes: Any = _declare(None, "groups", "display names and attributes, such as the department", "FILE")
    watch: Any = _declare(None, "groups", "nodes whose local communities each close reports", "FILE")

    pairs: str = _declare("latest", "running", "the windows in the table `pairs`", choices=PAIRS_MODES)
    pair_shards: int | None = _declare(
        None,
        "running",
        "how many workers share the pairs of one window "
        f"(default: 1 locally, {DISTRIBUTED_PAIR_SHARDS} on other runners)",
        "N",
        _parse_integer,
        modes=[Mode.FILES],
    )
    no_report: bool = _declare_switch("do not write report.html, which a stream never does")
    rebuild: bool = _declare_switch("apply changed options to the output's whole history", [Mode.FILES])
    forget: str | None = _declare(
        None,
        "running",
        "drop the events of these files, which have left the input",
        "PATTERN",
        modes=[Mode.FILES],
    )
    retention: str | None = _declare(
        None,
        "running",
        "delete the windows that end this long before the latest closed one does, such as 52w",
        "LENGTH",
        modes=[Mode.FILES],
    )
    no_wait: bool = _declare_switch("submit the job and return, as always on Dataflow")
    quiet: bool = _declare_switch("show no progress and no summary")
    verbose: bool = _declare_switch("show Beam's log")

    allowed_lateness: str = _declare(
        "1m",
        "streams",
        "how long a window stays open after its end, such as 0s or 2d",
        "TIME",
        modes=_STREAMS,
    )
    kafka_config: str | None = _declare(
        None, "streams", "the properties of the Kafka consumer", "FILE", modes=[Mode.KAFKA]
    )
    kafka_timestamps: str = _declare(
        "CreateTime",
        "streams",
        "the topic's message.timestamp.type",
        choices=("CreateTime", "LogAppendTime"),
        modes=[Mode.KAFKA],
    )
    kafka_expansion_service: str | None = _declare(
        None,
        "streams",
        "a running service with Beam's Kafka connector (default: Beam downloads and starts one)",
        "HOST:PORT",
        modes=[Mode.KAFKA],
    )

    postgres: str | None = _declare(
        None,
        "databases",
        "also publish to postgresql://USER@HOST/DATABASE, given without a password",
        "URL",
        modes=_PIPELINES,
    )
    postgres_schema: str = _declare(
        "coterie", "databases", "the schema for the tables", "NAME", modes=_PIPELINES, requires="postgres"
    )
    postgres_password_file: str | None = _declare(
        None,
        "databases",
        "a file with the password, local or in object storage (default: PGPASSWORD or ~/.pgpass)",
        "FILE",
        modes=_PIPELINES,
        requires="postgres",
    )
    bigquery: str | None = _declare(
        None, "databases", "also publish to this BigQuery dataset", "PROJECT.DATASET", modes=_PIPELINES
    )

    def check_mode(self, mode: Mode) -> None:
        """Raise `CoterieError` for a value that is not a valid choice, or would have no effect in `mode`."""
        for name, declaration in DECLARATIONS.items():
            value, default = getattr(self, name), getattr(Options, name)
            if value is default or (type(value) is type(default) and value == default):
                continue
            if mode not in declaration.modes:
                supported = " or ".join(each.value for each in declaration.modes)
                raise CoterieError(f"`{name}` is for {supported}, and cannot be used with {mode.value}")
            if declaration.requires and not getattr(self, declaration.requires):
                raise CoterieError(f"`{name}` has no effect without `{declaration.requires}`")
            if declaration.choices and value not in declaration.choices:
                raise CoterieError(f"`{name}` must be one of {', '.join(declaration.choices)}; got {value!r}")
        reads_files = mode in _FILES or any(
            getattr(self, name) is not None for name in (*LIST_OPTIONS, "nodes")
        )
        if self.encoding != Options.encoding and not reads_files:
            raise CoterieError(f"`encoding` is for files, and cannot be used with {mode.value}")


DECLARATIONS: dict[str, Declaration] = {each.name: each.metadata["declaration"] for each in fields(Options)}


def describe_option(name: str) -> str:
    """The option's help text, with its default."""
    default = getattr(Options, name)
    has_default = default not in (None, "", ()) and default is not False
    return DECLARATIONS[name].help + (f" (default: {default})" if has_default else "")
