"""What connects the groups: the activity between them, and the nodes that carry it."""

import numpy as np
import pyarrow as pa

from coterie.arrays import Floats, Ints
from coterie.convex.kernels import kernel, to_kernel_array
from coterie.convex.moves import list_indices, sort_by_key, sum_by_group
from coterie.labels import count_distinct
from coterie.model.observations import Observations
from coterie.model.pairs import find_recent_entry, multiply_rows
from coterie.model.rows import ContactRows
from coterie.tracking.overlap import NO_GROUP

DRIFT_WINDOWS = 4
DRIFT_STANDARD_ERRORS = 3.0


def compute_degrees(ids: Ints, source: Ints, target: Ints, activity: Ints | Floats) -> Floats:
    """(2, nodes): each node's activity inside its group, and out of it. Nodes in none count as one group."""
    ends = (to_kernel_array(end, np.uint32) for end in (source, target))
    return _sum_degrees(ids.astype(np.int32), *ends, to_kernel_array(activity, np.float32))


def summarize_links(ids: Ints, source: Ints, target: Ints, activity: Floats, exposure: Floats) -> pa.Table:
    """A row for each two groups in contact.

    Args:
        ids: (nodes,) group ids, or -1.
        source: (pairs,) uint32, like `target`.
        activity: (pairs,) what each pair adds to its link.
        exposure: (nodes, windows): each node's rate of contact where it is observed, and else 0. The total
            activity across groups is expected in proportion to the products of these.
    """
    groups, group, _ = count_distinct(ids)
    labels = group.astype(np.uint32)
    low, high, observed = _sum_links(
        labels, len(groups), source, target, to_kernel_array(activity, np.float32)
    )
    is_grouped = groups[low] != NO_GROUP
    low, high, observed = low[is_grouped], high[is_grouped], observed[is_grouped]
    sums = sum_by_group(exposure, labels, len(groups)) * (groups != NO_GROUP)[:, None]
    total = (np.square(sums.sum(axis=0)).sum() - np.square(sums).sum()) / 2
    expected = multiply_rows(sums, low, high) * observed.sum() / (total or 1)
    return pa.table(
        {
            "source_cluster": groups[low].astype(np.int64),
            "target_cluster": groups[high].astype(np.int64),
            "observed_activity": observed,
            "expected_activity": expected.round(6),  # the last bits of a sum depend on the order of the ids
        }
    )


def compute_bridging(degrees: Floats) -> Floats:
    """The outward share of each node's activity. One more contact inside keeps a rare visitor off the top."""
    return degrees[1] / (degrees.sum(axis=0) + 1)


def compute_drift(observed: Observations, ids: Ints, degrees: Floats) -> Floats:
    """By how much each node's outward share has risen in the last windows; 0 if chance explains it."""
    view, pairs = observed.view, observed.pairs
    if len(view.history.windows) <= DRIFT_WINDOWS:
        return np.zeros(len(ids))
    evidence = _sum_recent_evidence(view.history.rows, view.strength, view.is_observed, pairs.row)
    recent = compute_degrees(ids, pairs.source, pairs.target, evidence)
    earlier = (degrees - recent).clip(min=0)
    totals = np.array([recent.sum(axis=0), earlier.sum(axis=0)]).clip(min=1e-3)
    rise, pooled = recent[1] / totals[0] - earlier[1] / totals[1], (degrees[1] + 2) / (totals.sum(axis=0) + 4)
    standard_error = np.sqrt(pooled * (1 - pooled) * (1 / totals).sum(axis=0))
    return np.where(rise > DRIFT_STANDARD_ERRORS * standard_error, rise, 0)


@kernel
def _sum_degrees(ids: Ints, source: Ints, target: Ints, activity: Floats) -> Floats:
    degrees = np.zeros((2, len(ids)))
    for pair in range(len(source)):
        side = np.uint64(ids[source[pair]] != ids[target[pair]])
        degrees[side, source[pair]] += activity[pair]
        degrees[side, target[pair]] += activity[pair]
    return degrees


@kernel
def _sum_links(
    labels: Ints, group_count: int, source: Ints, target: Ints, activity: Floats
) -> tuple[Ints, Ints, Floats]:
    """The lower group, the higher group and the summed `activity` of each link, sorted by both."""
    order, count = np.empty(len(source) + 1, np.uint32), 0
    for pair in range(len(source)):
        order[count] = pair
        count += labels[source[pair]] != labels[target[pair]]
    low, high, sums = np.empty(count, np.uint32), np.empty(count, np.uint32), np.zeros(count)
    for index in range(count):
        one, other = labels[source[order[index]]], labels[target[order[index]]]
        low[index], high[index] = min(one, other), max(one, other)
    ranked = sort_by_key(sort_by_key(list_indices(count), high, group_count), low, group_count)
    link_low, link_high, link = np.empty(count, np.uint32), np.empty(count, np.uint32), -1
    for index in ranked:
        link += link < 0 or link_low[link] != low[index] or link_high[link] != high[index]
        link_low[link], link_high[link] = low[index], high[index]
        sums[link] += activity[order[index]]
    return link_low[: link + 1], link_high[: link + 1], sums[: link + 1]


@kernel
def _sum_recent_evidence(rows: ContactRows, strength: Floats, is_observed: Ints, selected: Ints) -> Floats:
    """`PairStatistics.contact_evidence` of the `selected` rows, in the last `DRIFT_WINDOWS` windows."""
    sums, first = np.zeros(len(selected), np.float32), is_observed.shape[1] - DRIFT_WINDOWS
    for pair in range(len(selected)):
        row = selected[pair]
        source, target = rows.source[row], rows.target[row]
        for entry in range(
            find_recent_entry(rows.row_starts, row, DRIFT_WINDOWS), np.uint64(rows.row_starts[row + 1])
        ):
            window = rows.window[entry]
            is_counted = (window >= first) & is_observed[source, window] & is_observed[target, window]
            sums[pair] += min(strength[entry], 1.0) * is_counted
    return sums
