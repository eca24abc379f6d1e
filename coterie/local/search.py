"""The starting sets and sigmas of a local search, and the choice among their results."""

import numpy as np

from coterie.arrays import Floats, Ints
from coterie.compilation import compile_kernel
from coterie.local.descent import TOLERANCE, compute_phi, run_emc, run_pgdc
from coterie.local.neighbourhood import Neighbourhood, apply_memberships, check_symmetry, start_search

# At 2 every set is a local optimum, so the start is a candidate. Each descent continues from the last.
SIGMAS = (2.0, 0.4, 0.2, 0.1, 0.05)
_DENSITY_PADDING = 2  # isolated nodes added to a density, since any linked pair has density 1


@compile_kernel()
def search_community(
    indptr: Ints,
    indices: Ints,
    weights: Floats,
    record_index: Ints,
    records: np.ndarray,
    record_count: Ints,
    seeds: Ints,
    sigma: float,
    gradient_steps: int | None,
    max_nodes: int,
) -> tuple[Ints, float, float]:
    """Run one search. It takes the fields of `Neighbourhood` as arrays, which numba dispatches faster.

    Args:
        seeds: Distinct row indices.
        sigma: The regularisation weight, or NaN to choose it.
        gradient_steps: Step limit for PGDc, or None for EMc.
        max_nodes: Maximum size of the community.

    Returns:
        The members' row indices, their conductance and sigma.

    Raises:
        InvalidRowError: A row read is negative, not finite or asymmetric.
    """
    neighbourhood = Neighbourhood(indptr, indices, weights, record_index, records, record_count)
    start_search(neighbourhood, seeds)
    start_records = records[: min(record_count[0], max_nodes)]  # the seeds and their neighbours
    _compute_walk_probabilities(neighbourhood, start_records)
    if np.isnan(sigma):
        sigma = _try_starts_and_sigmas(neighbourhood, start_records, gradient_steps, max_nodes)
    else:
        _set_start(neighbourhood, start_records, np.inf)
        _run_descent(neighbourhood, sigma, gradient_steps, max_nodes)
    check_symmetry(neighbourhood)
    visited = records[: record_count[0]]
    members = np.empty(len(visited), np.int64)
    size = 0
    for record in visited:
        members[size] = record.node
        size += record.membership > 0
    return members[:size], compute_phi(visited, 0.0)[0], sigma


@compile_kernel()
def _try_starts_and_sigmas(
    neighbourhood: Neighbourhood, start_records: np.ndarray, gradient_steps: int | None, max_nodes: int
) -> float:
    """Descend from all neighbours, then from those with at least the mean walk probability.

    Leaves the best community in `neighbourhood`, and returns the lowest sigma that gave it.
    """
    total = neighbour_count = 0.0
    for record in start_records:
        if not record.is_seed:
            total += record.walk_probability
            neighbour_count += 1
    best_score, best_sigma, best_volume, component_volume = -1.0, 0.0, 0.0, np.inf
    for min_probability in (0.0, total / max(neighbour_count, 1) * (1 - TOLERANCE)):
        _set_start(neighbourhood, start_records, min_probability)
        for sigma in SIGMAS:
            _run_descent(neighbourhood, sigma, gradient_steps, max_nodes)
            visited = neighbourhood.records[: neighbourhood.record_count[0]]
            conductance, volume = compute_phi(visited, 0.0)
            if conductance < TOLERANCE:
                component_volume = volume
            score = _score_community(visited)
            if score > best_score * (1 + TOLERANCE) or (
                score >= best_score * (1 - TOLERANCE) and sigma < best_sigma
            ):
                best_score, best_sigma, best_volume = score, sigma, volume
                for record in visited:
                    record.is_best = record.membership > 0
    if best_volume > component_volume / 2:
        # Return most of a component only if the smaller start finds no local optimum inside it.
        _run_descent(neighbourhood, 0.0, gradient_steps, max_nodes)
        if compute_phi(neighbourhood.records[: neighbourhood.record_count[0]], 0.0)[0] > TOLERANCE:
            return 0.0
    for record in neighbourhood.records[: neighbourhood.record_count[0]]:
        record.next_membership = record.is_best
    apply_memberships(neighbourhood)
    return best_sigma


@compile_kernel()
def _run_descent(
    neighbourhood: Neighbourhood, sigma: float, gradient_steps: int | None, max_nodes: int
) -> None:
    if gradient_steps is None:  # resolved by type at compile time, so EMc never compiles PGDc
        run_emc(neighbourhood, sigma, max_nodes)
    else:
        run_pgdc(neighbourhood, sigma, max_nodes, gradient_steps)


@compile_kernel()
def _set_start(neighbourhood: Neighbourhood, start_records: np.ndarray, min_probability: float) -> None:
    for record in neighbourhood.records[: neighbourhood.record_count[0]]:
        record.next_membership = 0.0
    for record in start_records:
        record.next_membership = record.is_seed or record.walk_probability >= min_probability
    apply_memberships(neighbourhood)


@compile_kernel(error_model="numpy")
def _compute_walk_probabilities(neighbourhood: Neighbourhood, start_records: np.ndarray) -> None:
    """Set `walk_probability` in proportion to that of two steps from the seeds ending at a node.

    Each node has a self-loop of its mean weight, so both direct edges and common neighbours count.
    """
    indptr, indices, weights, record_index, records, _ = neighbourhood
    for record in start_records:
        # Until the descent starts, `old_membership` stores the distribution after one step.
        self_loop = record.is_seed * record.degree / max(record.edge_count, 1)
        record.old_membership = record.member_weight + self_loop
        record.next_membership = 1.0
    apply_memberships(neighbourhood)
    check_symmetry(neighbourhood)
    for record in start_records:
        self_loop = record.old_membership / (record.edge_count + 1)
        record.walk_probability += self_loop
        per_weight = (record.old_membership - self_loop) / record.degree
        for entry in range(np.uint64(indptr[record.node]), np.uint64(indptr[record.node + 1])):
            if indices[entry] != record.node and weights[entry] != 0:
                index = record_index[np.uint64(indices[entry])]
                records[index].walk_probability += per_weight * weights[entry]


@compile_kernel(error_model="numpy")
def _score_community(visited: np.ndarray) -> float:
    """Return density x reach x sqrt(loyalty), since conductance alone is minimised by the whole graph.

    Density is the fraction of the members' pairs that have an edge, reach their total walk probability,
    and loyalty the mean fraction of a member's weight that is inside the community.
    """
    size = member_edges = reach = loyalty = 0.0
    for record in visited:
        if record.membership > 0:
            size += 1
            member_edges += record.member_edges
            reach += record.walk_probability
            if record.degree:
                loyalty += record.member_weight / record.degree
    return member_edges / (size * (size + _DENSITY_PADDING)) * reach * np.sqrt(loyalty / size)
