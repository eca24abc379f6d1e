"""Build the validated settings of the stages from `Options`, reading the lists of nodes that they name."""

import os
from collections.abc import Iterable
from typing import Any

from coterie.closing.options import ClusterOptions
from coterie.errors import CoterieError
from coterie.events.calendar import Calendar
from coterie.events.columns import ROLES, EventColumns
from coterie.events.frames import convert_attributes
from coterie.events.ids import id_text
from coterie.events.times import parse_instant
from coterie.model.constraints import Constraints
from coterie.model.known import KnownGroups
from coterie.model.saved import SavedModel
from coterie.options import Options
from coterie.readers.lists import read_attributes, read_constraints, read_known_groups, read_node_list
from coterie.readers.options import ReadOptions
from coterie.tracking.attributes import NodeAttributes


def build_read_options(options: Options) -> ReadOptions:
    columns = EventColumns(
        **{role: getattr(options, f"{role}_column") for role in ROLES},
        **{
            name: getattr(options, name)
            for name in ("time_unit", "time_format", "id_format", "list_separator")
        },
    )
    calendar = _build_calendar(options)
    return ReadOptions(
        options.encoding,
        options.delimiter,
        options.header,
        options.sheet,
        columns=columns,
        calendar=calendar,
        since=parse_instant(options.since, calendar, columns),
        until=parse_instant(options.until, calendar, columns),
        max_rejected=options.max_rejected,
    )


def build_cluster_options(options: Options, saved_model: SavedModel | None = None) -> ClusterOptions:
    return ClusterOptions(
        _build_calendar(options),
        options.history,
        options.model,
        options.clusters,
        _load_labels(options),
        saved_model,
        load_nodes(options.watch, options),
        options.level,
        _load_constraints(options),
        _load_attributes(options),
    )


def load_nodes(given: Any, options: Options) -> tuple[str, ...]:
    """The ids in the value of `watch` or `exclude`: a path object, several nodes, or one."""
    if isinstance(given, os.PathLike):
        return read_node_list(os.fspath(given), options.encoding, options.id_format)
    if isinstance(given, str) or not isinstance(given, Iterable):
        given = [] if given is None else [given]
    return tuple(id_text(node, options.id_format) for node in given)


def _build_calendar(options: Options) -> Calendar:
    return Calendar(options.window, options.week_start, options.timezone)


def _load_attributes(options: Options) -> NodeAttributes | None:
    if (given := options.nodes) is None:
        return None
    if isinstance(given, str | os.PathLike):
        return read_attributes(os.fspath(given), options.encoding, options.id_format)
    return convert_attributes(given, options.id_format)


def _load_labels(options: Options) -> KnownGroups | None:
    if (labels := options.labels) is None:
        return None
    if isinstance(labels, str | os.PathLike):
        return read_known_groups(os.fspath(labels), options.encoding, options.id_format)
    import pandas as pd

    if isinstance(labels, pd.DataFrame) or not (isinstance(labels, KnownGroups) or hasattr(labels, "items")):
        raise CoterieError(
            "labels must map nodes to groups, as frame.set_index('node')['group'] does; "
            f"got a {type(labels).__name__}"
        )
    groups, pairs = (labels.groups, labels.pairs) if isinstance(labels, KnownGroups) else (labels, ())
    return KnownGroups(
        {id_text(node, options.id_format): group for node, group in groups.items() if pd.notna(group)},
        _normalize_pairs(pairs, options.id_format),
    )


def _load_constraints(options: Options) -> Constraints | None:
    if (given := options.constraints) is None:
        return None
    if isinstance(given, str | os.PathLike):
        return read_constraints(os.fspath(given), options.encoding, options.id_format)
    return Constraints(
        _normalize_pairs(given.pairs if isinstance(given, Constraints) else given, options.id_format)
    )


def _normalize_pairs(pairs: Iterable[Any], id_format: str | None) -> tuple[tuple[str, str, bool], ...]:
    return tuple((id_text(one, id_format), id_text(other, id_format), same) for one, other, same in pairs)
