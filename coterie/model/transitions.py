"""The steps of each pair's labels from window to window."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from coterie.arrays import Floats, Ints
from coterie.convex.kernels import kernel
from coterie.model.distributions import APART
from coterie.model.rows import ContactRows
from coterie.model.view import HistoryView

_CONTINUED = 2  # in the flags of a node and window; 1 says that it is observed


class Transitions(NamedTuple):
    """Compressed rows: each pair's transitions, except those from `first` or `none` to `none`.

    A cell indexes the flattened table from (first, none, each label) to (none, each label).
    """

    row_starts: Ints
    cells: Ints


def list_transitions(view: HistoryView, rows: Ints, model: str) -> Transitions:
    """Those of the given rows of the history.

    Unless `model` is markov, every observation is a first one; aggregate keeps only the most frequent label.
    """
    width = len(view.history.labels) + 1
    is_continued = view.is_continued if model == "markov" else np.zeros_like(view.is_observed)
    flags = np.pad(view.is_observed + np.uint8(_CONTINUED) * is_continued, ((0, 0), (0, 1)))
    row_starts, cells = _list_cells(view.history.rows, rows, flags, width)
    if model == "aggregate" and len(rows):
        counts = sp.csr_array((np.ones(len(cells)), cells.astype(np.int32), row_starts.astype(np.int64)))
        return Transitions(np.arange(len(rows) + 1, dtype=np.uint32), counts.argmax(axis=1).astype(np.uint32))
    return Transitions(row_starts, cells)


@kernel
def sum_per_pair(transitions: Transitions, table: Floats) -> Floats:
    """Sum a value per cell over each pair's transitions."""
    row_starts, cells = transitions
    sums = np.zeros(len(row_starts) - 1)
    for pair in range(len(sums)):
        for entry in range(row_starts[pair], row_starts[pair + 1]):
            sums[pair] += table[cells[entry]]
    return sums


@kernel
def add_per_relation(transitions: Transitions, relation: Ints, pair_weight: Floats, totals: Floats) -> None:
    """Add each pair's transitions, at its weight, to its relation's row of `totals`."""
    row_starts, cells = transitions
    for pair in range(len(relation)):
        for entry in range(row_starts[pair], row_starts[pair + 1]):
            totals[relation[pair], cells[entry]] += pair_weight[pair]


@kernel
def _list_cells(contacts: ContactRows, rows: Ints, flags: Ints, width: int) -> tuple[Ints, Ints]:
    """Arithmetic takes the place of branches, since whether a contact continues is unpredictable."""
    row_starts, cells = np.zeros(len(rows) + 1, np.uint32), np.empty(2 * len(contacts.window) + 1, np.uint32)
    cell_count = np.int64(0)
    for pair in range(len(rows)):
        source, target = contacts.source[rows[pair]], contacts.target[rows[pair]]
        previous_window, previous_label, has_ended = np.int64(-2), np.int64(0), np.int64(0)
        for entry in range(contacts.row_starts[rows[pair]], contacts.row_starts[rows[pair] + 1]):
            window, label = contacts.window[entry], np.int64(contacts.label[entry])
            both = np.int64(flags[source, window] & flags[target, window])
            is_step = both // _CONTINUED
            continues = is_step * (window == previous_window + 1)
            cell_count -= continues * has_ended  # the end that the previous contact assumed
            cells[np.uint64(cell_count)] = (
                (is_step * APART + continues * (1 + previous_label)) * width + 1 + label
            )
            cell_count += both & 1
            following = np.uint64(window + 1)
            has_ended = np.int64(flags[source, following] & flags[target, following]) // _CONTINUED
            cells[np.uint64(cell_count)] = (APART + 1 + label) * width
            cell_count += has_ended
            previous_window, previous_label = np.int64(window), label
        row_starts[pair + 1] = cell_count
    return row_starts, cells[:cell_count]
