"""Sigma-conductance and its two descents, EMc and PGDc (van Laarhoven and Marchiori).

With volume v = sum d_i c_i and w = c'Ac + sigma sum d_i c_i^2, the objective is phi = 1 - w / v. On a set it
is the conductance less sigma, so sigma changes which sets are local optima, and not how they compare.
"""

import numpy as np

from coterie.compilation import compile_kernel
from coterie.local.neighbourhood import Neighbourhood, apply_memberships

TOLERANCE = 1e-10  # relative, so that rounding error never breaks a tie
_MIN_STEP = 1e-6


@compile_kernel(error_model="numpy")
def compute_phi(records: np.ndarray, sigma: float) -> tuple[float, float]:
    """Return phi and v for `records`. A community without edges has conductance 0."""
    volume = within = 0.0
    for record in records:
        if record.membership > 0:
            volume += record.membership * record.degree
            within += record.membership * (record.member_weight + sigma * record.degree * record.membership)
    return 1 - within / volume if volume else -sigma, volume


@compile_kernel(error_model="numpy")
def compute_gradients(records: np.ndarray, sigma: float, capacity: int) -> tuple[float, bool]:
    """Set each `gradient` to d_i w / v^2 - 2 ((Ac)_i + sigma d_i c_i) / v, or 0 if the node cannot move.

    Args:
        records: The `NODE_RECORD` of each visited node, updated in place.
        sigma: The regularisation weight.
        capacity: Community size at which no more nodes can join. Seeds can never leave.

    Returns:
        phi, and whether any node can move.
    """
    phi, volume = compute_phi(records, sigma)
    for record in records:
        record.old_membership = record.membership
        capacity -= record.membership > 0
    can_move = False
    for record in records:
        descent = 2 * record.member_weight + record.degree * (2 * sigma * record.membership - (1 - phi))
        joins = (
            descent > TOLERANCE * record.degree
            and record.membership < 1
            and (record.membership > 0 or capacity > 0)
        )
        leaves = descent < -TOLERANCE * record.degree and record.membership > 0 and not record.is_seed
        record.gradient = 0.0
        if joins or leaves:
            record.gradient = -descent / volume
            capacity -= record.membership == 0
            can_move = True
    return phi, can_move


@compile_kernel()
def run_emc(neighbourhood: Neighbourhood, sigma: float, max_nodes: int) -> None:
    """Descend by weighted kernel 1-means: all nodes join or leave at once, by the sign of their gradient.

    That rule can cycle, when a node joins because of a neighbour that leaves. Joins alone always lower phi,
    so a step that does not lower it keeps only its joins. No set repeats, and the loop terminates.
    """
    while True:
        records = neighbourhood.records[: neighbourhood.record_count[0]]
        phi, can_move = compute_gradients(records, sigma, max_nodes)
        if not can_move:
            return
        for record in records:
            if record.gradient:
                record.next_membership = 1 - record.membership
        apply_memberships(neighbourhood)
        if compute_phi(records, sigma)[0] >= phi - TOLERANCE:
            for record in records:
                record.next_membership = max(record.membership, record.old_membership)
            apply_memberships(neighbourhood)
            if compute_phi(records, sigma)[0] >= phi:
                return


@compile_kernel()
def run_pgdc(neighbourhood: Neighbourhood, sigma: float, max_nodes: int, max_steps: int) -> None:
    """Descend by projected gradient on memberships in [0, 1], with a halving and doubling line search."""
    for _ in range(max_steps):
        records = neighbourhood.records[: neighbourhood.record_count[0]]
        phi, can_move = compute_gradients(records, sigma, max_nodes)
        if not can_move:
            break
        max_gradient = 0.0
        for record in records:
            max_gradient = max(max_gradient, abs(record.gradient))
        step = 1 / max_gradient
        best_phi = _take_step(neighbourhood, records, step, sigma)
        while best_phi >= phi and step * max_gradient > _MIN_STEP:
            step /= 2
            best_phi = _take_step(neighbourhood, records, step, sigma)
        if best_phi >= phi:
            break
        doubled_phi = _take_step(neighbourhood, records, 2 * step, sigma)
        while doubled_phi < best_phi:
            step, best_phi = 2 * step, doubled_phi
            doubled_phi = _take_step(neighbourhood, records, 2 * step, sigma)
        _take_step(neighbourhood, records, step, sigma)
    for record in neighbourhood.records[: neighbourhood.record_count[0]]:
        record.next_membership = record.membership >= 0.5
    apply_memberships(neighbourhood)


@compile_kernel()
def _take_step(neighbourhood: Neighbourhood, records: np.ndarray, step: float, sigma: float) -> float:
    for record in records:
        record.next_membership = min(max(record.old_membership - step * record.gradient, 0.0), 1.0)
    apply_memberships(neighbourhood)
    return compute_phi(records, sigma)[0]
