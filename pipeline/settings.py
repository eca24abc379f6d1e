"""Build a run's settings from its options, reading the files that they name."""

import os
from dataclasses import dataclass, fields, replace

from coterie.configuration import build_cluster_options, build_read_options, load_nodes
from coterie.errors import CoterieError
from coterie.events.calendar import parse_duration, parse_months
from coterie.model.saved import SavedModel
from coterie.options import Options
from coterie.readers.files import open_binary
from schemas.settings import Settings
from schemas.sinks import SinkTargets
from transforms.io.messages import get_late_columns
from transforms.io.sinks.targets import check_clients
from transforms.io.store.listing import is_replay
from transforms.io.store.run import Run


def build_run(options: Options, detached: bool = False) -> Run:
    """Raises `CoterieError` if an option, or a file that one names, is invalid."""
    save_model, forget = (path and make_absolute(path) for path in (options.save_model, options.forget))
    retention = options.retention
    if retention is not None and not (parse_duration(retention) or parse_months(retention)):
        raise CoterieError(
            f"`retention` must be a whole number of s, m, h, d, w, mo or y, such as 52w; got {retention!r}"
        )
    settings, sinks = _build_settings(options), _build_targets(options)
    return Run(
        options.output,
        settings,
        options.rebuild,
        detached,
        save_model,
        forget,
        retention,
        sinks=sinks,
    )


def _build_targets(options: Options) -> SinkTargets:
    targets = SinkTargets(**{field.name: getattr(options, field.name) for field in fields(SinkTargets)})
    if targets.postgres_password_file:
        targets = replace(targets, postgres_password_file=make_absolute(targets.postgres_password_file))
    check_clients(targets)
    return targets


def make_absolute(path: str) -> str:
    """Workers may have another working directory."""
    return path if "://" in path else os.path.abspath(os.path.expanduser(path))


def _build_settings(options: Options) -> Settings:
    reading = build_read_options(options)
    if all(is_replay(options.output, pattern) for pattern in options.inputs):
        reading = replace(reading, columns=get_late_columns(reading.columns))
    # In Python, text is one node and only a path object is a file.
    lists = {name: ListPath(path) for name in ("watch", "exclude") if (path := getattr(options, name))}
    options = replace(options, **lists)  # type: ignore[arg-type]
    cluster = build_cluster_options(options, load_model(options.load_model) if options.load_model else None)
    return Settings(reading, cluster, options.pairs, load_nodes(options.exclude, options))


@dataclass(frozen=True)
class ListPath:
    """`pathlib.Path` would change the `//` of a path in object storage."""

    path: str

    def __fspath__(self) -> str:
        return self.path


def load_model(path: str) -> SavedModel:
    with open_binary(path) as file:
        text = file.read().decode()
    try:
        return SavedModel.from_json(text)
    except CoterieError as error:
        raise CoterieError(f"{path}: {error}") from None
