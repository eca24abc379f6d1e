"""Compiled passes over a list of pairs. Indices are unsigned, which spares a check at each use."""

import numpy as np

from coterie.arrays import Bools, Floats, Ints
from coterie.convex.kernels import helper_kernel, inline_kernel, kernel, to_kernel_array


@kernel
def sum_per_node(source: Ints, target: Ints, values: Floats, node_count: int) -> Floats:
    as_source, as_target = np.zeros(node_count), np.zeros(node_count)
    for pair in range(len(source)):
        as_source[source[pair]] += values[pair]
        as_target[target[pair]] += values[pair]
    return as_source + as_target


@kernel
def build_adjacency(source: Ints, target: Ints, node_count: int) -> tuple[Ints, Ints, Ints]:
    """The row starts and columns of the symmetric matrix of sorted pairs, and the pair of each entry."""
    row_starts = np.zeros(node_count + 1, np.uint32)
    for pair in range(len(source)):
        row_starts[source[pair] + 1] += 1
        row_starts[target[pair] + 1] += 1
    for node in range(node_count):
        row_starts[node + 1] += row_starts[node]
    free = row_starts.copy()
    columns, pairs = np.empty(2 * len(source), np.uint32), np.empty(2 * len(source), np.uint32)
    for pair in range(len(source)):
        low, high = source[pair], target[pair]
        columns[free[low]], pairs[free[low]] = high, pair
        columns[free[high]], pairs[free[high]] = low, pair
        free[low] += 1
        free[high] += 1
    return row_starts, columns, pairs


@kernel
def gather_values(values: Floats, indices: Ints) -> Floats:
    """`values[indices]`, without numpy's widening of the indices."""
    gathered = np.empty(len(indices))
    for entry in range(len(indices)):
        gathered[entry] = values[indices[entry]]
    return gathered


@kernel
def compute_relations(levels: Ints, source: Ints, target: Ints) -> Ints:
    """For each pair, how many of the nested partitions in `levels` separate it."""
    relation = np.zeros(len(source), np.uint8)
    for level in range(len(levels)):
        for pair in range(len(source)):
            relation[pair] += levels[level, source[pair]] != levels[level, target[pair]]
    return relation


@kernel
def sum_per_relation(relation: Ints, values: Floats, relation_count: int) -> Floats:
    """As `np.bincount`, without its widening copies. Later relations are left out."""
    sums = np.zeros(relation_count)
    for level in range(relation_count):
        total = 0.0
        for pair in range(len(relation)):
            total += values[pair] * (relation[pair] == level)
        sums[level] = total
    return sums


@kernel
def multiply_rows(factor: Floats, source: Ints, target: Ints) -> Floats:
    """The entries of `factor @ factor.T` at the given pairs."""
    products = np.empty(len(source))
    for pair in range(len(source)):
        low, high, total = source[pair], target[pair], 0.0
        for column in range(factor.shape[1]):
            total += factor[low, column] * factor[high, column]
        products[pair] = total
    return products


@inline_kernel
def find_recent_entry(row_starts: Ints, row: int, span: int) -> np.uint64:
    """An entry of `row` before which none is in the last `span` windows. Earlier windows may follow it.

    Skipping those by arithmetic is faster than a search, whose branches are unpredictable.
    """
    return np.uint64(max(np.int64(row_starts[row]), np.int64(row_starts[row + 1]) - span))


def pack_bits(flags: Bools) -> Ints:
    """(rows, words) of uint64, in which column c of `flags` is bit `c % 64` of word `c // 64`."""
    bits = np.empty((len(flags), max(1, -(-flags.shape[1] // 64))), np.uint64)
    _pack_rows(to_kernel_array(flags, np.bool_), bits)
    return bits


@kernel
def _pack_rows(flags: Bools, bits: Ints) -> None:
    for row in range(len(flags)):
        for word in range(bits.shape[1]):
            packed, first = np.uint64(0), np.uint64(64 * word)
            for bit in range(np.uint64(min(64, flags.shape[1] - 64 * word))):
                packed |= np.uint64(flags[row, first + bit]) << bit
            bits[row, word] = packed


@helper_kernel
def count_bits(word: np.uint64) -> int:
    """LLVM compiles this loop to one instruction."""
    count = 0
    while word:
        word &= word - np.uint64(1)
        count += 1
    return count


@helper_kernel
def count_common_bits(bits: Ints, one: int, other: int) -> int:
    count = 0
    for word in range(bits.shape[1]):
        count += count_bits(bits[one, word] & bits[other, word])
    return count
