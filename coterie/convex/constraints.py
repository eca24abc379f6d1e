"""Hard must-link and cannot-link pairs, inside the convex program and its bound."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from coterie.arrays import Ints
from coterie.convex.dense import CERTIFIED_GAP
from coterie.convex.gap import compute_gap, validate_bound
from coterie.convex.search import compute_objective, contract_weights, improve_partition, normalise_labels
from coterie.convex.solve import Solution, solve_from_candidate
from coterie.convex.weights import PairWeights
from coterie.errors import CoterieError


@dataclass(frozen=True)
class LinkConstraints:
    """Must-link pairs as blocks of nodes, and cannot-link pairs between blocks."""

    blocks: Ints  # (nodes,) from 0: the nodes of a block share a group
    separated: Ints  # (pairs, 2) blocks that are in different groups


def solve_constrained(
    weights: PairWeights, constraints: LinkConstraints, start: Ints, clusters: int | None = None
) -> Solution:
    """Maximise the objective over the partitions that satisfy `constraints`.

    Each block becomes one node. A separated pair gets a weight so negative that no optimum joins it. Feasible
    partitions keep their objective, so a bound on the modified program holds for them.

    Args:
        weights: The pair weights of n nodes.
        constraints: The must-link blocks and cannot-link pairs.
        start: (n,) initial labels.
        clusters: Exact group count, or None for any.

    Returns:
        The best feasible partition found, with an upper bound on all feasible ones.

    Raises:
        CoterieError: No feasible partition into `clusters` groups was found.
    """
    blocks, (low, high) = constraints.blocks, constraints.separated.T
    merged = contract_weights(weights, blocks)
    factor = np.abs(merged.factor)
    penalty = 1 + 2 * (abs(merged.sparse).sum(axis=1) + factor @ (np.abs(merged.scale) * factor.sum(axis=0)))
    if clusters:  # a block may then be unable to form its own group
        clusters, penalty = min(clusters, merged.size), np.full_like(penalty, penalty.sum())
    forbidden = sp.csr_array(
        (-np.maximum(penalty[low], penalty[high]), (low, high)), shape=merged.sparse.shape
    )
    merged = PairWeights(
        (merged.sparse + forbidden + forbidden.T).sorted_indices(), merged.factor, merged.scale
    )
    block_start = start[np.unique(blocks, return_index=True)[1]]
    solution = solve_from_candidate(merged, improve_partition(merged, block_start), block_start, clusters)
    if np.any(solution.labels[low] == solution.labels[high]):
        raise CoterieError(f"found no partition into clusters={clusters} groups that satisfies constraints")
    labels = normalise_labels(solution.labels[blocks], weights.size).view(np.int32)
    value = compute_objective(weights, labels)
    bound = validate_bound(weights, labels, value, solution.upper_bound + compute_objective(weights, blocks))
    gap = compute_gap(value, bound)
    return Solution(labels, value, bound, gap, gap <= CERTIFIED_GAP)
