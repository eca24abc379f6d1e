"""Turn one window's attendances, between people and items, into contacts between people.

Each pair of an item's m participants has a share of the event. A large item costs time and memory in
proportion to m, in two steps:

- Its pairs are a term of rank one. The part of that which is even over all n nodes of the window is as likely
  inside groups as across, and so has weight 0. Only `(n - m) / (n - 2)` of the event remains, and nothing of
  an all-hands meeting.
- An unbiased sample carries the remainder, with at most `MAX_PARTNERS` partners for each participant.
"""

from collections.abc import Iterator

import numpy as np

from coterie.arrays import Floats, Ints
from coterie.events.group_by import find_run_starts
from coterie.events.ids import find_items
from coterie.events.participants import compute_pair_share
from coterie.events.snapshot import Snapshot

MAX_PARTNERS = 32

type _Pairs = tuple[Ints, Ints, Floats]  # two indices of attendances, and the pair's share of the event


def project_items(attendances: Snapshot) -> Snapshot:
    """The contacts of a snapshot with one row for each person and item. All people stay among its nodes.

    Two people have the smaller of their counts and of their amounts on each item that they share.
    """
    is_item = find_items(attendances.nodes)
    ends = np.array([attendances.source, attendances.target])
    item, person = np.where(is_item[attendances.source], ends, ends[::-1])
    order = np.argsort(item, kind="stable")
    person_index, person_count = np.cumsum(~is_item) - 1, int(np.count_nonzero(~is_item))
    starts = find_run_starts(item[order])
    sizes = np.diff(starts, append=len(order))
    batches = [
        _list_all_pairs(starts, sizes),
        *_sample_pairs(starts, sizes, person_count, np.random.default_rng(attendances.window % 2**32)),
    ]
    first, second, share = (np.concatenate(column) for column in zip(*batches, strict=True))
    first, second = order[first], order[second]

    def take_smaller(values: np.ndarray) -> np.ndarray:
        return np.minimum(values[first], values[second])

    one, other = person_index[person[first]], person_index[person[second]]
    kind_count = max(len(attendances.kinds), 1)
    keys = (np.minimum(one, other) * person_count + np.maximum(one, other)) * kind_count
    keys, row = np.unique(
        keys if attendances.kind is None else keys + take_smaller(attendances.kind), return_inverse=True
    )
    source, target = np.divmod(keys // kind_count, person_count)
    count = take_smaller(attendances.count)
    return Snapshot(
        attendances.graph,
        attendances.window,
        attendances.nodes.filter(~is_item),
        attendances.kinds,
        source,
        target,
        None if attendances.kind is None else keys % kind_count,
        np.bincount(row, count).astype(np.int64),
        None if attendances.amount is None else np.bincount(row, share * take_smaller(attendances.amount)),
        share=np.bincount(row, share * count),
    )


def _list_all_pairs(starts: Ints, sizes: Ints) -> _Pairs:
    """Those of the small items, whose attendances are the runs of `sizes` at `starts`."""
    run_sizes = np.repeat(sizes, sizes)
    indices = np.arange(len(run_sizes))
    later_counts = (np.repeat(starts + sizes, sizes) - indices - 1) * (run_sizes <= MAX_PARTNERS + 1)
    first = np.repeat(indices, later_counts)
    second = np.arange(len(first)) + np.repeat(
        indices + 1 - (np.cumsum(later_counts) - later_counts), later_counts
    )
    return first, second, compute_pair_share(run_sizes[first])


def _sample_pairs(
    starts: Ints, sizes: Ints, person_count: int, generator: np.random.Generator
) -> Iterator[_Pairs]:
    """Those of the large items. Each round joins an item's participants in a random cycle."""
    remainder = (person_count - sizes) / max(person_count - 2, 1) * (sizes > MAX_PARTNERS + 1)
    round_counts = np.ceil(remainder * MAX_PARTNERS / 2).astype(np.int64)
    for number in range(round_counts.max(initial=0)):
        items = np.flatnonzero(round_counts > number)
        own_sizes = sizes[items]
        own_starts, item = np.cumsum(own_sizes) - own_sizes, np.repeat(np.arange(len(items)), own_sizes)
        shuffled = np.argsort(item << 32 | generator.integers(2**32, size=len(item)), kind="stable")
        cycle = shuffled + (starts[items] - own_starts)[item]
        following = np.roll(cycle, -1)
        following[own_starts + own_sizes - 1] = cycle[own_starts]
        share = compute_pair_share(own_sizes) * remainder[items] * (own_sizes - 1) / (2 * round_counts[items])
        yield cycle, following, share[item]
