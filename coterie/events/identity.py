"""What makes two rows the same event, as 64-bit hashes. Stores hold those of ids: they must not change."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coterie.arrays import Bools, Ints
from coterie.events.values import combine_chunks

_DEFAULT_SALT = "0" * 16


def hash_texts(texts: pa.Array | pa.ChunkedArray, salt: str = _DEFAULT_SALT) -> Ints:
    """The uint64 SipHash of each string, keyed by a `salt` of 16 ASCII characters."""
    from pandas.util import hash_array

    texts = combine_chunks(texts)
    if pa.types.is_dictionary(texts.type):
        return hash_texts(texts.dictionary, salt).take(texts.indices.to_numpy())
    return hash_array(texts.to_numpy(zero_copy_only=False), hash_key=salt, categorize=False)


def hash_contents(events: pa.Table) -> Ints:
    """A hash of each event's time, undirected pair, and any weight, label and graph."""
    source, target = hash_texts(events["source"]), hash_texts(events["target"])
    columns = [events["time"].to_numpy(), np.minimum(source, target), np.maximum(source, target)]
    columns += [hash_texts(events[role]) for role in ("label", "graph") if role in events.column_names]
    if "weight" in events.column_names:
        columns.append(events["weight"].to_numpy() + 0.0)  # turns -0.0 into 0.0
    return _hash_columns(columns)


def combine_ids(ids: Ints, participants: pa.Array) -> Ints:
    """The id of each participant's event, from that of its message or item."""
    return _hash_columns([ids, hash_texts(participants)])


def compute_keys(tables: Sequence[pa.Table], origins: Sequence[str]) -> list[Ints]:
    """For each of `tables`, a key for each event; rows with equal keys count once.

    Args:
        tables: Events of one window, or all; with ids, any.
        origins: For each table, what its events were read from. Repeats within one origin get distinct keys.
    """
    if tables and "id" in tables[0].column_names:
        return [events["id"].to_numpy() for events in tables]
    members, keys = defaultdict(list), dict[int, Ints]()
    for index, origin in enumerate(origins):
        members[origin].append(index)
    for indices in members.values():
        hashes = [hash_contents(tables[index]) for index in indices]
        keys.update(zip(indices, split_like(number_repeats(concat_keys(hashes)), hashes), strict=True))
    return [keys[index] for index in range(len(tables))]


def number_repeats(hashes: Ints) -> Ints:
    """Make one file's `hashes` distinct, so that the n-th repeat of an event equals only another n-th one."""
    import pandas as pd

    repeats = np.flatnonzero(pd.Series(hashes).duplicated())
    if not len(repeats):
        return hashes
    numbered, repeated = hashes.copy(), hashes[repeats]
    numbers = pd.Series(repeated).groupby(repeated, sort=False).cumcount().to_numpy()
    numbered[repeats] = _hash_columns([repeated, numbers])
    return numbered


def find_first_occurrences(keys: Ints) -> Bools:
    import pandas as pd

    return ~pd.Series(keys).duplicated().to_numpy()


def find_members(keys: Ints, others: Ints) -> Bools:
    """Whether each of `keys` is among `others`. Unlike `numpy.isin`, it does not sort."""
    import pandas as pd

    return pd.Series(keys).isin(others).to_numpy(copy=True)


def select_one_per_id(tables: Sequence[pa.Table]) -> list[Bools]:
    """For each of `tables`, which events count: the earliest of each id, whatever the order of the rows."""
    ids = concat_keys([events["id"].to_numpy() for events in tables])
    is_counted = find_first_occurrences(ids)
    is_repeated = find_members(ids, ids[~is_counted])
    masks = split_like(is_repeated, tables)
    if repeated := [events.filter(mask) for events, mask in zip(tables, masks, strict=True) if mask.any()]:
        times = np.concatenate([events["time"].to_numpy() for events in repeated])
        rows = np.flatnonzero(is_repeated)[np.lexsort((concat_keys([*map(hash_contents, repeated)]), times))]
        is_counted[rows] = find_first_occurrences(ids[rows])
    return split_like(is_counted, tables)


def select_distinct_events(tables: Sequence[pa.Table], origins: Sequence[str]) -> list[Bools]:
    """For each of `tables`, which events count, by the rule of `compute_keys`."""
    if tables and "id" in tables[0].column_names:
        return select_one_per_id(tables)
    times = defaultdict[str, list[int]](list)
    for events, origin in zip(tables, origins, strict=True):
        times[origin] += [*pc.min_max(events["time"]).as_py().values()] if len(events) else []
    spans = sorted((min(own), max(own)) for own in times.values() if own)
    if all(earlier[1] < later[0] for earlier, later in pairwise(spans)):
        return [np.ones(len(events), bool) for events in tables]
    return split_like(find_first_occurrences(concat_keys(compute_keys(tables, origins))), tables)


def concat_keys(keys: Sequence[Ints]) -> Ints:
    return np.concatenate([np.empty(0, np.uint64), *keys])


def split_like[T: np.ndarray](values: T, parts: Sequence[Sequence | np.ndarray]) -> list[T]:
    """Split `values` into slices with the lengths of `parts`."""
    return np.split(values, np.cumsum([len(part) for part in parts], dtype=int))[:-1]


def _hash_columns(columns: Sequence[np.ndarray]) -> Ints:
    import pandas as pd

    frame = pd.DataFrame(dict(enumerate(columns)), copy=False)
    return pd.util.hash_pandas_object(frame, index=False).to_numpy()
