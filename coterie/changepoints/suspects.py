"""Select the few nodes for which a move is worth evaluating."""

import numpy as np

from coterie.arrays import Bools, Floats, Ints
from coterie.convex.kernels import kernel
from coterie.model.pairs import build_adjacency, find_recent_entry
from coterie.model.rows import ContactRows
from coterie.model.view import HistoryView

MIN_RIVAL_SHARE = 0.5  # of the strength at home; a node with less in every other group is not evaluated


def find_suspects(view: HistoryView, groups: Ints, span: int, min_partner_count: int) -> Bools:
    """The nodes that, in one of the last `span` windows, had much of their contact in one other group.

    Args:
        view: The history. Hidden windows count too.
        groups: (nodes,) int64 from 0, or -1 for a node in none.
        span: The number of recent windows.
        min_partner_count: Of the node's recent partners that the other group must hold.
    """
    rows, first_recent = view.history.rows, len(view.history.windows) - span
    home, capacity = np.zeros((len(groups), span)), min(len(rows.window), span * len(rows.source)) + 1
    across, strength = np.empty((3, capacity), np.uint32), np.empty(capacity, np.float32)
    count = _split_contacts(rows, view.strength, groups, first_recent, home, across, strength)
    source, target, window = across[:, :count]
    starts, partners, contacts = build_adjacency(source, target, len(groups))
    is_suspect, sums = np.zeros(len(groups), bool), np.zeros((groups.max() + 1, span))
    _mark_suspects(
        starts, partners, contacts, window, strength, groups, home, min_partner_count, sums, is_suspect
    )
    return is_suspect


@kernel
def _split_contacts(
    rows: ContactRows,
    strength: Floats,
    groups: Ints,
    first_recent: int,
    home: Floats,
    across: Ints,
    across_strength: Floats,
) -> int:
    """Add the recent contacts inside a group to `home`, by node and window, and list those across groups.

    Returns:
        The number of columns written to `across`, whose rows are the source, target and recent window.
    """
    count, span = np.uint64(0), home.shape[1]
    for row in range(len(rows.source)):
        source, target = rows.source[row], rows.target[row]
        if min(groups[source], groups[target]) < 0:
            continue
        is_inside = groups[source] == groups[target]
        for entry in range(
            find_recent_entry(rows.row_starts, row, span), np.uint64(rows.row_starts[row + 1])
        ):
            window, is_recent = (
                np.uint64(max(rows.window[entry] - first_recent, 0)),
                rows.window[entry] >= first_recent,
            )
            if is_inside:
                home[source, window] += strength[entry] * is_recent
                home[target, window] += strength[entry] * is_recent
            else:
                across[0, count], across[1, count], across[2, count] = source, target, window
                across_strength[count] = strength[entry]
                count += np.uint64(is_recent)
    return int(count)


@kernel
def _mark_suspects(
    starts: Ints,
    partners: Ints,
    contacts: Ints,
    window: Ints,
    strength: Floats,
    groups: Ints,
    home: Floats,
    min_partner_count: int,
    sums: Floats,
    is_suspect: Bools,
) -> None:
    """A node's contacts with one partner are consecutive. `sums` is a zeroed (groups, windows) buffer."""
    partner_counts = np.zeros(len(sums), np.int32)
    for node in range(len(groups)):
        previous = -1
        for index in range(starts[node], starts[node + 1]):
            group, contact = groups[partners[index]], contacts[index]
            sums[group, window[contact]] += strength[contact]
            partner_counts[group] += partners[index] != previous
            previous = partners[index]
        for index in range(starts[node], starts[node + 1]):
            group, recent = groups[partners[index]], window[contacts[index]]
            is_rival = sums[group, recent] > MIN_RIVAL_SHARE * home[node, recent]
            is_suspect[node] |= is_rival & (partner_counts[group] >= min_partner_count)
            sums[group, recent] = 0.0
        for index in range(starts[node], starts[node + 1]):
            partner_counts[groups[partners[index]]] = 0
