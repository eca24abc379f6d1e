"""The nodes that a search has visited, and each one's membership of the community."""

import threading
from typing import NamedTuple

import numpy as np

from coterie.arrays import Floats, Ints
from coterie.compilation import compile_kernel

_WEAK_EDGE_FRACTION = 0.1  # an edge below this fraction of its node's mean weight counts partially

NODE_RECORD = np.dtype(
    [
        ("node", np.int64),
        ("degree", np.float64),  # d_i: weighted degree in the whole graph
        ("membership", np.float64),  # c_i, from 0 to 1
        ("member_weight", np.float64),  # (A c)_i
        ("member_edges", np.float64),  # edges from members; weak ones count partially
        ("next_membership", np.float64),  # input of `apply_memberships`
        ("old_membership", np.float64),  # at the start of the current step
        ("gradient", np.float64),  # at `old_membership`
        ("walk_probability", np.float64),  # of a two-step walk from the seeds ending here
        ("edge_count", np.int32),  # in the whole graph
        ("is_seed", np.bool_),
        ("is_best", np.bool_),  # in the best community so far
    ],
    align=True,
)


class Neighbourhood(NamedTuple):
    """A symmetric CSR matrix, whose diagonal is ignored, and a record for each visited node.

    `record_index` and `records` form a sparse set, so neither needs clearing between searches.
    The kernels index with unsigned integers, which skips numba's check for negative indices.
    """

    indptr: Ints
    indices: Ints
    weights: Floats
    record_index: Ints  # node -> index in `records`; arbitrary for an unvisited node
    records: np.ndarray  # NODE_RECORD, in order of discovery
    record_count: Ints  # (1,) number of records in use


class InvalidRowError(Exception):
    """Raised by the kernels, with the row index and a description of the defect."""


_scratch = threading.local()


def get_scratch_arrays(node_count: int) -> tuple[Ints, np.ndarray, Ints]:
    """Return this thread's `record_index`, `records` and `record_count`. Untouched pages use no memory."""
    arrays = getattr(_scratch, "arrays", None)
    if arrays is None or len(arrays[0]) < node_count:
        arrays = _scratch.arrays = (
            np.zeros(node_count, np.uint32),
            np.empty(node_count, NODE_RECORD),
            np.zeros(1, np.int64),
        )
    return arrays


@compile_kernel()
def start_search(neighbourhood: Neighbourhood, seeds: Ints) -> None:
    """Reset `neighbourhood`, and make `seeds` the community."""
    neighbourhood.record_count[0] = 0
    for node in seeds:
        index = neighbourhood.record_index[node]
        if index >= neighbourhood.record_count[0] or neighbourhood.records[index].node != node:
            neighbourhood.record_index[node] = neighbourhood.record_count[0]
            neighbourhood.records[neighbourhood.record_count[0]].node = node
            neighbourhood.record_count[0] += 1
    _fill_records(neighbourhood, np.int64(0))
    for record in neighbourhood.records[: neighbourhood.record_count[0]]:
        record.is_seed = True
        record.next_membership = 1.0
    apply_memberships(neighbourhood)


@compile_kernel(error_model="numpy")
def apply_memberships(neighbourhood: Neighbourhood) -> None:
    """Set each `membership` to `next_membership`, reading only the rows of nodes that change."""
    indptr, indices, weights, record_index, records, record_count = neighbourhood
    old_count = new_count = record_count[0]
    for moved in records[:old_count]:
        change = moved.next_membership - moved.membership
        if change == 0:
            continue
        edges_per_weight = moved.edge_count / (_WEAK_EDGE_FRACTION * moved.degree)
        moved.membership = moved.next_membership
        for entry in range(indptr[moved.node], indptr[moved.node + 1]):
            node, weight = indices[np.uint64(entry)], weights[np.uint64(entry)]
            if node == moved.node or weight == 0:
                continue
            index, edge_fraction = record_index[np.uint64(node)], min(weight * edges_per_weight, 1.0)
            if index < new_count and records[index].node == node:
                records[index].member_weight += change * weight
                records[index].member_edges += change * edge_fraction
            else:
                record_index[node] = new_count
                records[new_count].node = node
                records[new_count].member_weight = change * weight
                records[new_count].member_edges = change * edge_fraction
                new_count += 1
    record_count[0] = new_count
    _fill_records(neighbourhood, old_count)


@compile_kernel()
def _fill_records(neighbourhood: Neighbourhood, first: int) -> None:
    """Initialise the records from index `first`, and reject negative or non-finite weights."""
    indptr, indices, weights, _, records, record_count = neighbourhood
    for record in records[first : record_count[0]]:
        node, degree, edge_count, min_weight = record.node, 0.0, 0, 0.0
        for entry in range(np.uint64(indptr[node]), np.uint64(indptr[node + 1])):
            weight = np.float64(weights[entry]) if indices[entry] != node else 0.0
            degree += weight
            edge_count += weight > 0
            min_weight = min(min_weight, weight)
        if min_weight < 0 or not np.isfinite(degree):
            raise InvalidRowError(node, "has a weight that is negative or not finite")
        record.degree, record.edge_count = degree, edge_count
        record.membership = record.next_membership = record.walk_probability = 0.0
        record.is_seed = record.is_best = False
        if first == 0:
            record.member_weight = record.member_edges = 0.0


@compile_kernel()
def check_symmetry(neighbourhood: Neighbourhood) -> None:
    """Raise `InvalidRowError` if a member's row and column sums over the members differ."""
    indptr, indices, weights, record_index, records, record_count = neighbourhood
    for record in records[: record_count[0]]:
        if record.membership > 0:
            member_weight = 0.0
            for entry in range(np.uint64(indptr[record.node]), np.uint64(indptr[record.node + 1])):
                if indices[entry] != record.node and weights[entry] != 0:
                    index = record_index[np.uint64(indices[entry])]
                    member_weight += weights[entry] * records[index].membership
            if abs(member_weight - record.member_weight) > 1e-6 * record.degree:
                raise InvalidRowError(record.node, "differs from its column; the matrix must be symmetric")
