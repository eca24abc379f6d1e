"""Summary statistics of each group."""

import numpy as np
import pyarrow as pa

from coterie.arrays import Bools, Floats, Ints
from coterie.convex.kernels import kernel
from coterie.labels import count_distinct
from coterie.tracking.overlap import NO_GROUP

CENTRAL_MEMBERS = 5


def summarise_clusters(nodes: pa.Array, ids: Ints, active: Bools, degrees: Floats) -> pa.Table:
    """Compute the size, activity, conductance and most central members of each group.

    Args:
        nodes: (n,) node names.
        ids: (n,) group ids, or -1.
        active: (n,) whether each node is active in the window.
        degrees: (2, n) from `compute_degrees`.

    Returns:
        A row for each group, in order of id. Conductance is `outward / (2 inside + outward)`.
    """
    members = np.flatnonzero(ids != NO_GROUP)
    clusters, group, sizes = count_distinct(ids[members])
    inside, outward = degrees[:, members]
    twice_inside = np.bincount(group, inside, len(clusters))
    leaving = np.bincount(group, outward, len(clusters))
    volume = twice_inside + leaving
    return pa.table(
        {
            "cluster": clusters.astype(np.int64),
            "size": sizes,
            "active_members": np.bincount(group[active[members]], minlength=len(clusters)),
            "activity_inside": np.rint(twice_inside / 2).astype(np.int64),
            "activity_outward": np.rint(leaving).astype(np.int64),
            "conductance": pa.array(leaving / np.where(volume, volume, 1), mask=volume == 0),
            "central_members": _select_central_members(nodes, members, group, sizes, inside),
        }
    )


def _select_central_members(
    nodes: pa.Array, members: Ints, group: Ints, sizes: Ints, inside: Floats
) -> pa.Array:
    offsets = np.append(0, np.minimum(sizes, CENTRAL_MEMBERS).cumsum()).astype(np.int32)
    return pa.ListArray.from_arrays(
        offsets, nodes.take(members[_select_largest(inside.copy(), group, offsets)])
    )


@kernel
def _select_largest(values: Floats, group: Ints, offsets: Ints) -> Ints:
    """Between the `offsets` of each group, the indices of its largest `values`, in stable order."""
    selected, ends = np.empty(offsets[-1], np.int64), offsets.copy()
    for index in range(len(values)):
        start, stop, slot = offsets[group[index]], offsets[group[index] + 1], ends[group[index]]
        ends[group[index]] = min(slot + 1, stop)
        while slot > start and values[selected[slot - 1]] < values[index]:
            if slot < stop:
                selected[slot] = selected[slot - 1]
            slot -= 1
        if slot < stop:
            selected[slot] = index
    return selected
