"""Find node ids in arrays of them."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coterie.arrays import Ints
from coterie.convex.kernels import kernel
from coterie.events.values import get_string_buffers


def find_indices(nodes: pa.Array, among: pa.Array) -> Ints:
    """The index of each of `nodes` in `among`, or -1."""
    if nodes.equals(among):
        return np.arange(len(nodes))
    return pc.index_in(nodes, among).fill_null(-1).to_numpy().astype(np.int64)


def merge_nodes(arrays: Sequence[pa.Array]) -> tuple[pa.Array, list[Ints]]:
    """The sorted union of one or more sorted arrays of distinct ids, and the indices of each array in it."""
    if len(arrays) == 1:
        return arrays[0], [np.arange(len(arrays[0]))]
    middle = len(arrays) // 2
    (left, left_ranks), (right, right_ranks) = merge_nodes(arrays[:middle]), merge_nodes(arrays[middle:])
    if left.equals(right):
        return left, left_ranks + right_ranks
    both = pa.concat_arrays([left, right])
    offsets, characters = get_string_buffers(both)
    # Copies are writable, so that the kernel compiles once.
    ranks, union = _merge_sorted(offsets.copy(), characters.copy(), len(left))
    return (
        left if len(union) == len(left) else both.take(union),
        [ranks.take(each) for each in left_ranks] + [ranks[len(left) :].take(each) for each in right_ranks],
    )


@kernel
def _merge_sorted(offsets: Ints, characters: Ints, split: int) -> tuple[Ints, Ints]:
    """Return each string's rank among the distinct ones, and a string for each rank.

    The strings before index `split` are sorted, and so are the others.
    """
    stop = len(offsets) - 1
    ranks, union = np.empty(stop, np.int64), np.empty(stop, np.int64)
    left, right, count = 0, split, 0
    while left < split or right < stop:
        order = 1 if left == split else -1
        if left < split and right < stop:
            left_size, right_size = offsets[left + 1] - offsets[left], offsets[right + 1] - offsets[right]
            order = left_size - right_size
            for index in range(min(left_size, right_size)):
                one, other = characters[offsets[left] + index], characters[offsets[right] + index]
                if one != other:
                    order = 1 if one > other else -1
                    break
        if order <= 0:
            ranks[left], union[count] = count, left
            left += 1
        if order >= 0:
            ranks[right], union[count] = count, right
            right += 1
        count += 1
    return ranks, union[:count]
