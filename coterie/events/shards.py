"""Pair shards: a partition of all pairs that is the same in every window and on every worker."""

import zlib
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from coterie.arrays import Ints
from coterie.events.pair_counts import PairCounts, select_rows


def partition_pairs(nodes: pa.Array, source: Ints, target: Ints, shard_count: int) -> list[Ints]:
    """Assign pairs to shards by a hash of both ids, so that the pairs of a hub spread over all shards.

    Args:
        nodes: The node ids.
        source: (pairs,) indices into `nodes`, like `target`.
        shard_count: The number of shards.

    Returns:
        For each shard, the ascending indices of its pairs.
    """
    hashes = np.fromiter(map(zlib.crc32, nodes.cast(pa.binary()).to_pylist()), np.uint32, len(nodes))
    shards = (hashes[source] + hashes[target]) % shard_count
    return [np.flatnonzero(shards == shard) for shard in range(shard_count)]


def split_counts(counts: PairCounts, shard_count: int) -> Iterator[PairCounts]:
    """Divide `counts` into `shard_count` pair shards, of which the first has the self events."""
    if shard_count == 1:
        yield counts
        return
    for shard, rows in enumerate(partition_pairs(counts.nodes, counts.source, counts.target, shard_count)):
        yield replace(select_rows(counts, rows), self_events=0 if shard else counts.self_events)
