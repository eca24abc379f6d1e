"""A name for each group that stays from window to window.

Each group has an eponym: a central member, who keeps that role while in the group and active. The eponym
also carries the attribute value after which the group is named, so a checkpoint holds no name of a person.
"""

from collections.abc import Collection

import numpy as np
import pyarrow as pa

from coterie.arrays import Bools, Floats, Ints
from coterie.events.values import to_mask
from coterie.labels import count_distinct, find_first_indices
from coterie.tracking.attributes import NodeAttributes
from coterie.tracking.overlap import NO_GROUP

# A value names a group if this share of the members has it, and this much more than of all other nodes.
MIN_SHARE, MIN_EXCESS = 0.5, 0.3
MIN_KEPT_SHARE = 1 / 3  # it then stays down to this share
_SUFFIX = "'s group"


def name_groups(
    nodes: pa.Array,
    ids: Ints,
    previous_ids: Ints,
    eponyms: pa.Array,
    centrality: Floats,
    is_recent: Bools,
    attributes: NodeAttributes,
) -> tuple[pa.Array, pa.Array]:
    """Name the groups of one window.

    Args:
        nodes: (n,) node ids. The other arrays have the same shape and order.
        ids: The group ids, or -1.
        previous_ids: Each node's last group id, or -1.
        eponyms: Null but for the last close's eponyms, which have their group's attribute value or "".
        centrality: The activity inside the node's group.
        is_recent: Whether the node has been active lately.
        attributes: The first attribute with a dominant value names a group.

    Returns:
        The names, in the order of the group ids; and the next `eponyms`.
    """
    members = np.flatnonzero(ids != NO_GROUP)
    if not len(members):
        return pa.array([], pa.string()), eponyms
    groups, group, _ = count_distinct(ids[members])
    is_eponym = to_mask(eponyms.is_valid())
    is_incumbent = is_eponym & (previous_ids == ids)
    priority = centrality + (1 + centrality.max()) * (is_incumbent + 2.0 * is_recent)
    best = np.zeros(len(groups))
    np.maximum.at(best, group, priority[members])
    is_best = priority[members] == best[group]
    chosen = members[is_best][find_first_indices(group[is_best], len(groups))]

    marked = np.flatnonzero(is_eponym)
    previous = dict(zip(previous_ids[marked].tolist(), eponyms.take(marked).to_pylist(), strict=True))
    values = _select_values(nodes.take(members), group, [*map(previous.get, groups.tolist())], attributes)
    names, taken = [], {""}
    for value, label in zip(values, attributes.get_labels(nodes.take(chosen)), strict=True):
        names.append(value if value not in taken else f"{value}{value and ': '}{label}{_SUFFIX}")
        taken.add(value)

    # An eponym who is in no group for now keeps the role, if no other has taken it.
    index = np.where(is_eponym & (ids == NO_GROUP) & ~np.isin(previous_ids, groups), np.arange(len(ids)), -1)
    index[chosen] = len(ids) + np.arange(len(chosen))
    marks = pa.concat_arrays([eponyms, pa.array(values, pa.string())])
    return pa.array(names, pa.string()), marks.take(pa.array(index, mask=index < 0))


def remove_eponyms(name: str | None, group: int, labels: Collection[str]) -> str | None:
    """`name`, or a neutral one if it is after a node with one of `labels`."""
    parts = (name or "").removesuffix(_SUFFIX).split(": ")
    is_affected = (
        name and name.endswith(_SUFFIX) and any(": ".join(parts[at:]) in labels for at in range(len(parts)))
    )
    return get_default_name(group) if is_affected else name


def get_default_name(group: int) -> str:
    return f"Group {group}"


def _select_values(
    nodes: pa.Array, group: Ints, previous: list[str | None], attributes: NodeAttributes
) -> list[str]:
    """For each group, its `previous` value if that still fits, or else a dominant one, or else ""."""
    kept, found, sizes = [""] * len(previous), [""] * len(previous), np.bincount(group)
    for attribute in reversed(attributes.names):
        coded = attributes.get_values(nodes, attribute).dictionary_encode()
        codes, is_known = coded.indices.fill_null(0).to_numpy(), to_mask(coded.is_valid())
        cells, counts = np.unique(
            np.int64(len(sizes)) * codes[is_known] + group[is_known], return_counts=True
        )
        code, own = np.divmod(cells, len(sizes))
        share = counts / sizes[own]
        others = (np.bincount(code, counts)[code] - counts) / np.maximum(len(group) - sizes[own], 1)
        is_dominant = (share >= MIN_SHARE) & (share - others >= MIN_EXCESS)
        for cell in np.flatnonzero((share >= MIN_KEPT_SHARE) & (counts > 1)):
            value, index = coded.dictionary[code[cell]].as_py(), own[cell]
            kept[index] = value if value == previous[index] else kept[index]
            found[index] = value if is_dominant[cell] else found[index]
    return [old or new for old, new in zip(kept, found, strict=True)]
