"""The retained windows of a graph, as a list of contacts for each pair."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from coterie.arrays import Bools, Ints
from coterie.errors import CoterieError
from coterie.events.limits import MAX_KINDS
from coterie.events.snapshot import Snapshot
from coterie.model.contacts import LEVELS, label_contacts
from coterie.model.nodes import merge_nodes
from coterie.model.rows import ContactRows, RowSelection, merge_rows

_NO_LIMIT = 2**62


def _make_empty_rows() -> ContactRows:
    return ContactRows.allocate(np.empty(0, np.uint32), np.empty(0, np.uint32), np.zeros(1, np.uint32))


@dataclass(frozen=True)
class History:
    """The non-empty windows that a close can use. Its form does not depend on windows that it has dropped."""

    nodes: pa.Array = field(default_factory=lambda: pa.array([], pa.string()))  # sorted
    windows: Ints = field(default_factory=lambda: np.empty(0, np.int64))  # calendar indices, ascending
    presence: Bools = field(default_factory=lambda: np.empty((0, 0), bool))  # (nodes, windows)
    window_labels: tuple[tuple[str, ...], ...] = ()
    rows: ContactRows = field(default_factory=_make_empty_rows)
    labels_per_kind: int = 1  # the levels of weight, if the log has weights

    @cached_property
    def labels(self) -> tuple[str, ...]:
        return _collect_labels(self.window_labels)

    @classmethod
    def from_snapshot(cls, snapshot: Snapshot) -> History:
        """The history of one window, which is empty if it has no events."""
        if not len(snapshot.source):
            return cls()
        contacts = label_contacts(snapshot)
        pair_count = len(contacts.source)
        rows = ContactRows(
            contacts.source,
            contacts.target,
            np.arange(pair_count + 1, dtype=np.uint32),
            np.zeros(pair_count, np.uint32),
            _index_labels(contacts.names, _collect_labels((contacts.names,)))[contacts.label],
            contacts.event_count,
        )
        presence, labels_per_kind = np.ones((len(contacts.nodes), 1), bool), len(LEVELS)
        if snapshot.amount is None:
            labels_per_kind = 1
        return cls(
            contacts.nodes, np.array([snapshot.window]), presence, (contacts.names,), rows, labels_per_kind
        )

    def check_labels(self) -> None:
        """Raise `CoterieError` if the history holds more than `MAX_KINDS` kinds of interaction."""
        if len(self.labels) > MAX_KINDS * self.labels_per_kind:
            raise CoterieError(
                f"the label column has more than {MAX_KINDS} distinct values in one history; "
                "it should hold kinds of interaction, such as call and mail"
            )

    def merge(self, other: History, first_window: int | None = None) -> History:
        """Join two histories.

        Args:
            other: Later windows, or other pairs of the same windows, or both.
            first_window: The calendar index before which windows are dropped.
        """
        return merge_histories([self, other], -_NO_LIMIT if first_window is None else first_window)

    def select_windows(self, windows: range) -> History:
        """The history of the calendar indices in `windows`."""
        return merge_histories([self], windows.start, windows.stop)

    def select_pairs(self, rows: Ints) -> History:
        """Keep only the given rows. The nodes and their presence stay, since they describe all pairs."""
        return replace(self, rows=self.rows.take_rows(rows))


class _Part(NamedTuple):
    """The windows of a history from index `start` to before `stop`."""

    history: History
    start: int
    stop: int

    @property
    def is_whole(self) -> bool:
        return self.stop - self.start == len(self.history.windows)

    def select_nodes(self) -> tuple[pa.Array, Bools | slice]:
        """Those that are present, and their selector."""
        if self.is_whole:
            return self.history.nodes, slice(None)
        is_kept = self.history.presence[:, self.start : self.stop].any(axis=1)
        return self.history.nodes.filter(is_kept), is_kept


def merge_histories(histories: Sequence[History], first: int = -_NO_LIMIT, end: int = _NO_LIMIT) -> History:
    """Join `histories`, from the calendar index `first` to before `end`.

    They are sorted by their first windows. Any two have different windows, or different pairs of the same.
    """
    parts = [_Part(each, *each.windows.searchsorted([first, end]).tolist()) for each in histories]
    parts = [part for part in parts if part.start < part.stop]
    if not parts:
        return History()
    if len(parts) == 1 and parts[0].is_whole:
        return parts[0].history
    labels_by_window = {
        window: names
        for history, start, stop in parts
        for window, names in zip(
            history.windows[start:stop].tolist(), history.window_labels[start:stop], strict=True
        )
    }
    indices = sorted(labels_by_window)
    window_labels = tuple(labels_by_window[window] for window in indices)
    labels, present = _collect_labels(window_labels), [part.select_nodes() for part in parts]
    nodes, ranks = merge_nodes([own_nodes for own_nodes, _ in present])

    presence, selections = np.zeros((len(nodes), len(indices)), bool), []
    for part, (_, is_kept), rank in zip(parts, present, ranks, strict=True):
        history, start, stop = part
        offset = bisect_left(indices, history.windows[start])
        presence[rank, offset : offset + stop - start] = history.presence[is_kept, start:stop]
        node_index = np.zeros(len(history.nodes), np.int64)
        node_index[is_kept] = rank
        label_index = _index_labels(history.labels, labels)
        selections.append(
            RowSelection(history.rows, start, stop, part.is_whole, offset - start, node_index, label_index)
        )
    labels_per_kind = parts[0].history.labels_per_kind
    return History(nodes, np.array(indices), presence, window_labels, merge_rows(selections), labels_per_kind)


def _collect_labels(window_labels: tuple[tuple[str, ...], ...]) -> tuple[str, ...]:
    return tuple(sorted(set().union(*window_labels)))


def _index_labels(names: tuple[str, ...], labels: tuple[str, ...]) -> Ints:
    index = {name: position for position, name in enumerate(labels)}
    return np.array([index.get(name, 0) for name in names], np.uint16)
