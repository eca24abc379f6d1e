"""What one close hands to the next, besides the history. Stores keep it: its names are a file format."""

from collections.abc import Mapping
from dataclasses import astuple, dataclass, field, fields

import numpy as np
import pyarrow as pa

from coterie.arrays import Ints
from coterie.changepoints.memberships import Memberships
from coterie.changepoints.posterior import ExcursionCounts
from coterie.closing.state import FitState
from coterie.model.history import History
from coterie.model.nodes import find_indices
from coterie.tracking.overlap import NO_GROUP
from coterie.tracking.tracker import LEVELS, Tracker

_ARRAYS = ("groups", "parts", "unions", "activity", "heterogeneity", "skipped_windows")
_SCALARS = ("has_structure", "contacts_since_restart")
# All other arrays have a value for each of `nodes`.
_UNALIGNED = {
    *_SCALARS,
    *("first_window", "next_ids", "dormant_ids", "dormant_nodes", "heterogeneity", "skipped_windows"),
    *("excursions", "published", "volumes", "model"),
}


@dataclass(frozen=True)
class Checkpoint:
    """Arrays follow `nodes`, which are those of the history."""

    fit: FitState = field(default_factory=FitState)
    tracker: Tracker = field(default_factory=Tracker)
    ids: Ints = field(default_factory=lambda: np.empty((len(LEVELS), 0), np.int64))  # as published
    first_window: int = 0  # the calendar index from which snapshots restore the close's history
    nodes: pa.Array = field(default_factory=lambda: pa.array([], pa.string()))
    eponyms: pa.Array = field(default_factory=lambda: pa.array([], pa.string()))  # as in `name_groups`
    volumes: Ints = field(default_factory=lambda: np.empty((0, 2), np.int64))  # as in `append_volume`
    model: str | None = None  # the JSON of the latest that was fitted

    def to_arrays(self) -> dict[str, pa.Array]:
        fit, tracker = self.fit, self.tracker
        values = {
            **dict(zip(LEVELS, self.ids, strict=True)),
            **{f"last_{level}": ids for level, ids in zip(LEVELS, tracker.ids, strict=True)},
            "first_window": np.array([self.first_window]),
            "next_ids": np.array(tracker.next_ids),
            "dormant_ids": tracker.dormant_ids,
            **{f"member_{each.name}": getattr(fit.memberships, each.name) for each in fields(Memberships)},
            **{name: getattr(fit, name) for name in _ARRAYS},
            **{name: np.array([getattr(fit, name)]) for name in _SCALARS},
            "excursions": np.array(astuple(fit.excursions), float),
            "volumes": self.volumes.ravel(),
        }
        return {name: pa.array(array) for name, array in values.items()} | {
            "nodes": self.nodes,
            "dormant_nodes": tracker.dormant_nodes,
            "eponyms": self.eponyms,
            "model": pa.array(filter(None, [self.model]), pa.string()),
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, pa.Array], history: History) -> Checkpoint:
        """Restore a checkpoint; `history` is that of the same close, less any windows that have expired."""
        if not arrays["nodes"].equals(history.nodes):
            arrays = _take_nodes(arrays, find_indices(history.nodes, arrays["nodes"]))
        values = {
            name: array.to_numpy(zero_copy_only=False, writable=True)
            for name, array in arrays.items()
            if array.type != pa.string()
        }
        ids, next_ids = np.array([values[level] for level in LEVELS]), tuple(values["next_ids"].tolist())
        if "published" in values:
            fit, eponyms = _migrate_format_1(values, history), pa.nulls(len(history.nodes), pa.string())
            return cls(fit, Tracker(ids, next_ids), ids, nodes=history.nodes, eponyms=eponyms)
        fit = FitState(
            Memberships(*(values[f"member_{each.name}"] for each in fields(Memberships))),
            **{name: values[name] for name in _ARRAYS},
            **{name: values[name].item() for name in _SCALARS},
            excursions=ExcursionCounts(*values["excursions"].tolist()),
        )
        last_ids = np.array([values[f"last_{level}"] for level in LEVELS])
        tracker = Tracker(last_ids, next_ids, arrays["dormant_nodes"], values["dormant_ids"])
        first_window, model = values["first_window"].item(), next(iter(arrays["model"].to_pylist()), None)
        return cls(
            fit,
            tracker,
            ids,
            first_window,
            history.nodes,
            arrays["eponyms"],
            values["volumes"].reshape(-1, 2),
            model,
        )


def list_named_nodes(arrays: Mapping[str, pa.Array]) -> pa.Array:
    """All nodes that the arrays of a checkpoint name."""
    return pa.concat_arrays([arrays["nodes"], arrays["dormant_nodes"]])


def remove_nodes(arrays: Mapping[str, pa.Array], nodes: pa.Array) -> dict[str, pa.Array]:
    """The arrays of a checkpoint without `nodes`."""
    is_dormant = find_indices(arrays["dormant_nodes"], nodes) < 0
    kept = _take_nodes(arrays, np.flatnonzero(find_indices(arrays["nodes"], nodes) < 0))
    return kept | {name: arrays[name].filter(is_dormant) for name in ("dormant_nodes", "dormant_ids")}


def upgrade_format_1(
    arrays: Mapping[str, pa.Array], nodes: pa.Array, first_window: int
) -> dict[str, pa.Array]:
    """The arrays of a checkpoint of store format 1 that are still of use, with those that it lacks."""
    return {name: arrays[name] for name in (*LEVELS, "activity", "next_ids", "published")} | {
        "nodes": nodes,
        "first_window": pa.array([first_window]),
        "dormant_nodes": nodes[:0],
        "dormant_ids": pa.array([], pa.int64()),
    }


def rename_nodes(arrays: Mapping[str, pa.Array], names: pa.Array) -> dict[str, pa.Array]:
    """The arrays of a checkpoint with new `names` for its nodes. Of those with one name, the first stays."""
    nodes = names.unique().sort()
    return _take_nodes(arrays, find_indices(nodes, names)) | {"nodes": nodes}


def _take_nodes(arrays: Mapping[str, pa.Array], indices: Ints) -> dict[str, pa.Array]:
    return {name: array if name in _UNALIGNED else array.take(indices) for name, array in arrays.items()}


def _migrate_format_1(values: Mapping[str, np.ndarray], history: History) -> FitState:
    """Start from the published groups. A membership counts from the node's first window in the history."""
    if not len(history.nodes):
        return FitState()

    def number_ids(ids: Ints) -> Ints:
        return np.unique(np.append(ids, NO_GROUP), return_inverse=True)[1][:-1] - 1

    groups = number_ids(values["cluster"])
    return FitState(
        Memberships.create(groups, history.windows[history.presence.argmax(axis=1)]),
        groups,
        number_ids(values["fine_cluster"]),
        number_ids(values["coarse_cluster"]),
        values["activity"],
        has_structure=bool(groups.max() != NO_GROUP),
    )
