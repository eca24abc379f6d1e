"""Births, deaths, merges, splits and moves between two windows."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from coterie.arrays import Floats, Ints
from coterie.tracking.overlap import NO_GROUP

MIN_PROBABILITY = 0.5  # a less probable difference is a revised estimate, and not a change

_SCHEMA = pa.schema(
    {
        "change": pa.string(),
        "node": pa.string(),
        "from_cluster": pa.int64(),
        "to_cluster": pa.int64(),
        "size": pa.int64(),
        "onset": pa.int64(),
        "probability": pa.float64(),
    }
)
NO_CHANGES = _SCHEMA.empty_table()


def describe_changes(
    nodes: pa.Array, before: Ints, after: Ints, first_new_id: int, probability: Floats, onset: Ints
) -> pa.Table:
    """List a birth or split for each new id, a death or merge for each retired one, and node moves.

    Args:
        nodes: (n,) node names. The other arrays have the same shape and order.
        before: Previous ids, or -1.
        after: Current ids, or -1.
        first_new_id: The least id that no earlier window has used.
        probability: That a difference between `before` and `after` is a real change. A change of a group is
            listed if it is real for most of the members.
        onset: The window in which it began.

    Returns:
        A row for each change, sorted by kind.
    """
    is_changed = (before != after) & (probability >= MIN_PROBABILITY)
    if not is_changed.any():
        return NO_CHANGES
    rows = []
    is_born, is_retired = after >= first_new_id, (before != NO_GROUP) & ~np.isin(before, after)
    for own, other, is_affected in ((after, before, is_born), (before, after, is_retired)):
        for members in _list_members(own, np.flatnonzero(is_affected)):
            changed = members[is_changed[members]]
            if 2 * len(changed) <= len(members):
                continue
            counterparts, counts = np.unique(other[changed], return_counts=True)
            counterpart, size = int(counterparts[counts.argmax()]), int(counts.max())
            if counterpart == NO_GROUP or 2 * size <= len(members) or size < 2:
                counterpart, size = NO_GROUP, len(members)
            ids = [int(own[members[0]]), None if counterpart == NO_GROUP else counterpart]
            kinds = ("split", "birth") if own is after else ("merge", "death")
            summary = size, int(np.median(onset[changed])), float(np.median(probability[changed]))
            values = kinds[counterpart == NO_GROUP], None, *(ids[::-1] if own is after else ids), *summary
            rows.append(dict(zip(_SCHEMA.names, values, strict=True)))

    moved = np.flatnonzero(is_changed & (before != NO_GROUP) & (after != NO_GROUP))
    columns = (
        before[moved],
        after[moved],
        np.ones(len(moved), np.int64),
        onset[moved],
        probability[moved],
    )
    moves = pa.table([pa.repeat("move", len(moved)), nodes.take(moved), *columns], schema=_SCHEMA)
    return pa.concat_tables([pa.Table.from_pylist(rows, _SCHEMA), moves]).sort_by("change").combine_chunks()


def _list_members(ids: Ints, nodes: Ints) -> Iterator[Ints]:
    """Yield `nodes`, split by their id."""
    if len(nodes):
        nodes = nodes[np.argsort(ids[nodes], kind="stable")]
        yield from np.split(nodes, np.flatnonzero(np.diff(ids[nodes])) + 1)
