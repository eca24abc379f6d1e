"""Group-by on integer columns, by packing each row into one integer and sorting."""

from collections.abc import Sequence

import numpy as np

from coterie.arrays import Ints


def sum_by_key(
    keys: Sequence[Ints], sizes: Sequence[int], count: Ints | None = None, *others: Ints | None
) -> tuple[list[Ints], Ints, list[Ints | None]]:
    """Group rows by integer keys and sum their values.

    Args:
        keys: Columns of shape (rows,), each with values in `range(size)`.
        sizes: The size of each key column.
        count: (rows,) values to sum; None counts 1 for each row.
        *others: Further values to sum, each with a first axis of that length, or None.

    Returns:
        The distinct keys in lexicographic order, and the sums of `count` and of `others` for each.
    """
    row_count = len(keys[0])
    widths = [max(size - 1, 0).bit_length() for size in sizes]
    if row_count == 0:
        return [key.astype(np.int32) for key in keys], np.empty(0, np.int64), list(others)
    distinct: list[Ints]
    order: Ints
    if sum(widths) > 63:
        order = np.lexsort(keys[::-1])
        ordered = [key[order] for key in keys]
        starts = find_run_starts(*ordered)
        distinct = [key[starts].astype(np.int32) for key in ordered]
    else:
        packed: Ints = keys[0].astype(np.int64)
        for key, width in zip(keys[1:], widths[1:], strict=True):
            packed <<= width
            packed |= key
        if all(values is None for values in (count, *others)):
            packed = packed.astype(np.uint32 if sum(widths) <= 32 else np.int64, copy=False)
            packed.sort()
        else:
            packed, order = sort_with_order(packed, sum(widths))
        starts = find_run_starts(packed)
        distinct = _unpack_keys(packed[starts], widths)
    return (
        distinct,
        np.diff(starts, append=row_count) if count is None else _sum_runs(count[order], starts),
        [None if values is None else _sum_runs(values.take(order, axis=0), starts) for values in others],
    )


def sort_with_order(packed: Ints, width: int) -> tuple[Ints, Ints]:
    """Integers of `width` bits in order, and the row that each came from. Overwrites `packed`."""
    index_bits = (len(packed) - 1).bit_length()
    if width + index_bits > 63:
        order = np.argsort(packed)
        return packed[order], order
    # Sorting is several times as fast as argsort, so the row number rides in the low bits.
    packed <<= index_bits
    packed |= np.arange(len(packed))
    packed.sort()
    return packed >> index_bits, packed & ((1 << index_bits) - 1)


def find_run_starts(*columns: Ints) -> Ints:
    """The indices at which any of the sorted, non-empty `columns` changes its value."""
    new = np.zeros(len(columns[0]), bool)
    new[0] = True
    for column in columns:
        new[1:] |= column[1:] != column[:-1]
    return np.flatnonzero(new)


def _sum_runs(values: Ints, starts: Ints) -> Ints:
    """As `np.add.reduceat`, which is slow on short runs. A running total that wraps around does no harm."""
    totals = values.cumsum(axis=0, dtype=np.int64).take(np.append(starts[1:], len(values)) - 1, axis=0)
    totals[1:] -= totals[:-1].copy()
    return totals


def _unpack_keys(packed: Ints, widths: Sequence[int]) -> list[Ints]:
    columns: list[Ints] = []
    for width in reversed(widths):
        column = packed.astype(np.int32)
        column &= (1 << width) - 1
        columns.append(column)
        packed >>= width
    return columns[::-1]
