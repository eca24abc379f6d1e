"""Group small integers, such as group ids or calendar indices, in linear time."""

from typing import NamedTuple

import numpy as np

from coterie.arrays import Ints


class DistinctValues(NamedTuple):
    values: Ints  # ascending
    inverse: Ints  # for each input, its index in `values`
    counts: Ints


def count_distinct(values: Ints) -> DistinctValues:
    """As `np.unique`, without its sort. Memory grows with the range of `values`."""
    lowest = int(values.min()) if len(values) else 0
    offsets = np.subtract(values, lowest, dtype=np.int64)
    counts = np.bincount(offsets)
    present = counts.nonzero()[0]
    index = np.empty(len(counts), np.int64)
    index[present] = np.arange(len(present))
    return DistinctValues(present + lowest, index.take(offsets), counts.take(present))


def find_first_indices(labels: Ints, label_count: int) -> Ints:
    """The first index of each value below `label_count`, or the length of `labels` if it is absent."""
    first = np.full(label_count, len(labels))
    np.minimum.at(first, labels, np.arange(len(labels)))
    return first


def sort_by_label(labels: Ints) -> Ints:
    """A stable argsort of nonnegative `labels`. numpy has a radix sort for up to 16 bits."""
    return labels.astype(np.min_scalar_type(labels.max(initial=0))).argsort(kind="stable")
