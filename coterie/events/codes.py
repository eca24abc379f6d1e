"""Dictionary-encode ids in bytewise order, which dominates the cost of a log with many nodes."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coterie.arrays import Ints
from coterie.events.group_by import find_run_starts, sort_with_order
from coterie.events.values import get_string_buffers

_MIN_SORTED_STRINGS = 30_000  # strings, from which a hash table outgrows the processor's cache
_MAX_SORTED_BYTES = 32  # bytes, up to which sorting them as integers is the faster
_FIRST_BYTES = np.array([2**64 - 2 ** (64 - 8 * count) for count in range(9)], np.uint64)


def encode_jointly(lists: Sequence[pa.Array]) -> tuple[pa.Array, list[Ints]]:
    """Encode several string arrays with one sorted dictionary.

    Returns:
        The sorted distinct strings, and for each of `lists` its int32 indices into them.
    """
    strings = pa.concat_arrays(lists)
    names, codes = _encode_by_sorting(strings) if _prefers_sorting(strings) else _encode_by_hashing(strings)
    return names, np.split(codes, np.cumsum([len(each) for each in lists])[:-1])


def drop_unused(names: pa.Array, *columns: Ints) -> tuple[pa.Array, list[Ints]]:
    """The `names` that `columns` refer to, and `columns` as indices into those."""
    if 16 * len(columns[0]) < len(names):  # a small window must not cost as much as all the names
        used = np.unique(np.concatenate(columns))
    else:
        seen = np.zeros(len(names), bool)
        for column in columns:
            seen[column] = True
        used = np.flatnonzero(seen)
    code = np.empty(len(names), np.min_scalar_type(len(used)))
    code[used] = np.arange(len(used))
    return names.take(used), [code.take(column) for column in columns]


def _encode_by_hashing(strings: pa.Array) -> tuple[pa.Array, Ints]:
    coded = strings.dictionary_encode()
    order = pc.array_sort_indices(coded.dictionary).to_numpy()
    rank = np.empty(len(order), np.int32)
    rank[order] = np.arange(len(order), dtype=np.int32)
    return coded.dictionary.take(order), rank.take(coded.indices.to_numpy())


def _prefers_sorting(strings: pa.Array) -> bool:
    if len(strings) < _MIN_SORTED_STRINGS:
        return False
    offsets, characters = get_string_buffers(strings)
    return bool(
        np.diff(offsets).max() <= _MAX_SORTED_BYTES and characters.all()
    )  # a zero would pass for padding


def _encode_by_sorting(strings: pa.Array) -> tuple[pa.Array, Ints]:
    """Pack each string's bits into one integer, replacing it by its rank whenever it is full."""
    available_bits = 63 - len(strings).bit_length()
    key, used = np.zeros(len(strings), np.int64), 0
    for bits, width in _iterate_varying_bits(strings):
        if used + width > available_bits:
            rank, examples = _compute_ranks(key, used)
            key, used = rank.astype(np.int64), len(examples).bit_length()
        key <<= width
        key |= bits
        used += width
    rank, examples = _compute_ranks(key, used)
    return strings.take(examples), rank


def _iterate_varying_bits(strings: pa.Array) -> Iterator[tuple[Ints, int]]:
    """From left to right, the runs of bits in which the strings differ, once padded with zeros."""
    offsets, characters = get_string_buffers(strings)
    lengths = np.diff(offsets)
    padded = np.append(characters, np.zeros(_MAX_SORTED_BYTES + 8, np.uint8))
    word_at = np.ndarray(len(padded) - 7, ">u8", padded, strides=(1,))
    for skipped in range(0, lengths.max(), 8):
        words = word_at[skipped:][offsets[:-1]].astype(np.uint64)
        words &= _FIRST_BYTES.take(lengths - skipped, mode="clip")
        varying = np.bitwise_or.reduce(words) ^ np.bitwise_and.reduce(words)
        for run in re.finditer("1{1,8}", f"{varying:064b}"):
            bits = words.view(np.int64) >> (64 - run.end())
            bits &= (1 << len(run[0])) - 1
            yield bits, len(run[0])


def _compute_ranks(key: Ints, width: int) -> tuple[Ints, Ints]:
    """Each key's rank among the distinct ones, and a row for each rank."""
    ordered, order = sort_with_order(key, width)
    starts = find_run_starts(ordered)
    steps = np.zeros(len(key), np.int32)
    steps[starts[1:]] = 1
    rank = np.empty(len(key), np.int32)
    rank[order] = steps.cumsum(dtype=np.int32)
    return rank, order.take(starts)
