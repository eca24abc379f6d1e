"""The weight matrix, ordered by group and downsampled so that it can be stored for every window."""

import numpy as np
import pyarrow as pa

from coterie.arrays import Floats, Ints
from coterie.convex.kernels import Graph
from coterie.convex.moves import contract_graph
from coterie.convex.search import compute_node_objectives
from coterie.convex.weights import PairWeights
from coterie.labels import count_distinct, find_first_indices, sort_by_label
from coterie.tracking.overlap import NO_GROUP

RESOLUTION = 128


def summarise_weights(nodes: pa.Array, ids: Ints, weights: PairWeights) -> pa.Table:
    """Average the weights over bands of nodes.

    Up to `RESOLUTION` nodes, a band is one node. Above, each of the `RESOLUTION` largest groups is split into
    bands of about equal size, and a last band contains all other nodes.

    Args:
        nodes: (n,) node names.
        ids: (n,) group ids, or -1.
        weights: The (n, n) pair weights.

    Returns:
        A row for each band, with the mean weight of its pairs with each band.
    """
    band, clusters = _assign_bands(ids)
    first, sizes = find_first_indices(band, len(clusters)), np.bincount(band)
    pairs = np.outer(sizes, sizes) - np.diag(sizes)
    means = np.where(pairs > 0, _sum_by_band(weights, band, len(sizes)) / np.maximum(pairs, 1), 0.0)
    offsets = np.arange(len(sizes) + 1, dtype=np.int32) * len(sizes)
    return pa.table(
        {
            "band": np.arange(len(sizes)),
            "cluster": pa.array(clusters, mask=clusters == NO_GROUP),
            "first_node": nodes.take(first),
            "size": sizes,
            "weights": pa.ListArray.from_arrays(offsets, means.astype(np.float32).ravel()),
        }
    )


def _assign_bands(ids: Ints) -> tuple[Ints, Ints]:
    """Return each node's band and each band's group. Larger groups come first, ungrouped nodes last."""
    clusters, group, sizes = count_distinct(ids)
    ranked = np.lexsort((-sizes, clusters == NO_GROUP))
    shown = ranked[:RESOLUTION]
    if len(ids) > RESOLUTION:
        shown = shown[sizes[shown] > 1]
    width = max(1, -(-int(sizes[shown].sum()) // RESOLUTION))
    band_counts = np.zeros(len(clusters), np.int64)
    band_counts[shown] = np.maximum(sizes[shown] // width, 1)
    first_band = np.full(len(clusters), band_counts.sum())
    first_band[shown] = np.cumsum(band_counts[shown]) - band_counts[shown]

    index_in_group = np.empty(len(ids), np.int64)
    index_in_group[sort_by_label(group)] = np.arange(len(ids)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    band = first_band[group] + index_in_group * band_counts[group] // sizes[group]
    others = [NO_GROUP] * (len(shown) < len(clusters))
    return band, np.append(np.repeat(clusters[shown], band_counts[shown]), others).astype(np.int64)


def _sum_by_band(weights: PairWeights, band: Ints, band_count: int) -> Floats:
    graph, bands = Graph.from_weights(weights), band.astype(np.uint32)
    within = np.bincount(band, compute_node_objectives(graph, bands), band_count)
    return contract_graph(graph, bands, band_count).to_weights().toarray() + np.diag(within)
