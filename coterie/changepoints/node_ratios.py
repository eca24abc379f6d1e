"""For single nodes, the likelihood ratio of a change in a recent window to no change, compiled.

Without a change, each pair's past predicts its next window. At a change, all of the node's pairs draw their
closeness again. Both likelihoods are conditional on the node's total strength in each window, so that a
quiet or a busy window says nothing.
"""

import math
from typing import NamedTuple

import numpy as np

from coterie.arrays import Floats, Ints
from coterie.convex.kernels import helper_kernel, kernel
from coterie.model.gamma import compute_log_rising
from coterie.model.pairs import count_bits
from coterie.model.rows import ContactRows

_ONE = np.uint64(1)


class Contacts(NamedTuple):
    """The history, of at most 64 windows, by node."""

    rows: ContactRows
    strength: Floats
    neighbor_starts: Ints
    neighbors: Ints
    neighbor_rows: Ints
    presence_bits: Ints  # (nodes,) with the windows before a node's membership began
    first_recent: int  # the first window in which a change is considered


class Population(NamedTuple):
    """The other nodes, whose groups are taken as known."""

    observed_bits: Ints  # (nodes,)
    groups: Ints  # (nodes,) -1 for none
    activity: Floats
    group_activity: Floats  # (groups + 1, recent windows) of the observed members; the last row is the total
    sample_bits: Ints  # (recent windows, samples): `observed_bits` of nodes drawn by activity
    log_group_share: Floats  # (groups,)


class Predictive(NamedTuple):
    """By relation, and by the number of windows in which the pair has been observed."""

    shape: Floats  # (2,) of the gamma distribution of closeness, at average activity
    log_p: Floats  # (2, windows)
    hazard: Floats  # (2, windows): minus the log probability of no contact, per unit of shape
    label_log_ratio: Floats  # (labels,)
    temperature: float


def compute_node_ratios(
    contacts: Contacts, population: Population, predictive: Predictive, nodes: Ints, starts: Ints, homes: Ints
) -> tuple[Floats, Floats, Ints]:
    """Compare changes with each of `nodes` staying in its group in `homes` since its window in `starts`.

    Returns:
        (nodes, onset, end): the log ratio of being in another group from the onset to the end, both counted
        from `contacts.first_recent`. (nodes, onset, 2): that of new partners in no group, and in the same
        group. (nodes, onset): the likeliest other group. An impossible onset has minus infinity.
    """
    recent_count = population.group_activity.shape[1]
    moved = np.full((len(nodes), recent_count, recent_count), -np.inf)
    renewed = np.full((len(nodes), recent_count, 2), -np.inf)
    destination = np.zeros((len(nodes), recent_count), np.int32)
    group_count = len(population.log_group_share)
    # By slot, onset and window: the log odds of the contacts, and the hazard that earlier contacts add.
    # Slot 0 is no change, slot 1 is no group, and the others hold what one group adds to slot 1.
    terms = np.zeros((group_count + 2, recent_count, recent_count, 2))
    _write_ratios(contacts, population, predictive, nodes, starts, homes, terms, moved, renewed, destination)
    return moved, renewed, destination


@kernel
def _write_ratios(
    contacts: Contacts,
    population: Population,
    predictive: Predictive,
    nodes: Ints,
    starts: Ints,
    homes: Ints,
    terms: Floats,
    moved: Floats,
    renewed: Floats,
    destination: Ints,
) -> None:
    recent_count = population.group_activity.shape[1]
    slot_of, group_of = np.zeros(len(terms), np.int32), np.zeros(len(terms), np.int32)
    group_of[1] = -1
    totals, stay = np.empty(recent_count), np.empty(recent_count)
    hazards = np.empty((recent_count, 2))
    for index in range(len(nodes)):
        node, home = nodes[index], homes[index]
        own_bits = contacts.presence_bits[node] >> np.uint64(starts[index]) << np.uint64(starts[index])
        slot_of[home], group_of[2] = 2, home
        slot_count = _sum_pair_terms(
            contacts, population, predictive, node, own_bits, slot_of, group_of, terms, totals
        )
        _average_hazards(contacts.first_recent, population, predictive, own_bits, 0, hazards)
        for window in range(recent_count):
            normalizer = terms[0, 0, window, 1] + _sum_base_hazard(
                population, predictive, node, home, window, hazards
            )
            stay[window] = terms[0, 0, window, 0] - totals[window] * math.log(normalizer)
        for onset in range(recent_count):
            shift = np.uint64(contacts.first_recent + onset)
            if not (own_bits >> shift & _ONE and own_bits & ((_ONE << shift) - _ONE)):
                continue
            _average_hazards(
                contacts.first_recent, population, predictive, own_bits >> shift << shift, onset, hazards
            )
            best = -np.inf
            for slot in range(1, slot_count):
                group, ratio = group_of[slot], 0.0
                for window in range(onset, recent_count):
                    if totals[window]:
                        normalizer = _sum_base_hazard(population, predictive, node, group, window, hazards)
                        normalizer += terms[1, onset, window, 1] + (slot > 1) * terms[slot, onset, window, 1]
                        odds = terms[1, onset, window, 0] + (slot > 1) * terms[slot, onset, window, 0]
                        ratio += (
                            odds - totals[window] * math.log(normalizer) - stay[window]
                        ) / predictive.temperature
                    if slot > 2:
                        weighted = ratio + population.log_group_share[group]
                        moved[index, onset, window] = np.logaddexp(moved[index, onset, window], weighted)
                if slot <= 2:
                    renewed[index, onset, slot - 1] = ratio
                elif ratio + population.log_group_share[group] > best:
                    best, destination[index, onset] = ratio + population.log_group_share[group], group
        terms[:slot_count] = 0.0
        for slot in range(2, slot_count):
            slot_of[group_of[slot]] = 0


@helper_kernel
def _sum_pair_terms(
    contacts: Contacts,
    population: Population,
    predictive: Predictive,
    node: int,
    own_bits: np.uint64,
    slot_of: Ints,
    group_of: Ints,
    terms: Floats,
    totals: Floats,
) -> int:
    """Add the pairs that met to `terms`, and their strength to `totals`. Returns the slots used."""
    rows, first, recent_count, slot_count = contacts.rows, contacts.first_recent, len(totals), 3
    strengths, label_ratios = np.zeros(recent_count), np.zeros(recent_count)
    totals[:] = 0.0
    for index in range(contacts.neighbor_starts[node], contacts.neighbor_starts[node + 1]):
        other, row = contacts.neighbors[index], contacts.neighbor_rows[index]
        shared, group = own_bits & population.observed_bits[other], population.groups[other]
        earlier_strength, last_window = 0.0, -1
        for entry in range(rows.row_starts[row], rows.row_starts[row + 1]):
            if shared >> np.uint64(rows.window[entry]) & _ONE:
                window = rows.window[entry] - first
                if window < 0:
                    earlier_strength += contacts.strength[entry]
                else:
                    strengths[window], last_window = contacts.strength[entry], window
                    label_ratios[window] = predictive.label_log_ratio[rows.label[entry]]
        if last_window >= 0 and group >= 0 and not slot_of[group]:
            slot_of[group], group_of[slot_count] = slot_count, group
            slot_count += 1
        weight = population.activity[node] * population.activity[other]
        # Hypothesis -1 is no change. The others are an onset each, first across and then inside.
        for hypothesis in range(-1, 2 * (last_window + 1)):
            onset, relation = hypothesis >> 1, 1 - (hypothesis & 1)
            past_strength, past_count, slot = 0.0, 0, 1
            if hypothesis < 0:
                onset, relation, slot, past_strength = 0, int(group != group_of[2]), 0, earlier_strength
                past_count = count_bits(shared & ((_ONE << np.uint64(first)) - _ONE))
            elif relation == 0:
                if group < 0:
                    continue
                slot = slot_of[group]
            for window in range(onset, recent_count):
                if shared >> np.uint64(first + window) & _ONE:
                    odds, strength = 0.0, strengths[window]
                    if strength:
                        odds = compute_log_rising(
                            predictive.shape[relation] * weight + past_strength, strength
                        )
                        odds += strength * predictive.log_p[relation, past_count] + (
                            1 - relation
                        ) * label_ratios[window] * min(strength, 1.0)
                    hazard = past_strength * predictive.hazard[relation, past_count]
                    terms[slot, onset, window, 0] += odds
                    terms[slot, onset, window, 1] += hazard
                    if slot == 1 and group >= 0:
                        terms[slot_of[group], onset, window, 0] -= odds
                        terms[slot_of[group], onset, window, 1] -= hazard
                    past_strength, past_count = past_strength + strength, past_count + 1
        for window in range(last_window + 1):
            totals[window] += strengths[window]
            strengths[window] = 0.0
    return slot_count


@helper_kernel
def _average_hazards(
    first_recent: int,
    population: Population,
    predictive: Predictive,
    own_bits: np.uint64,
    onset: int,
    hazards: Floats,
) -> None:
    """Set `hazards`, (windows, relations), to the mean over a sample of the nodes that could be met."""
    sample_count = population.sample_bits.shape[1]
    for window in range(onset, len(hazards)):
        earlier = own_bits & ((_ONE << np.uint64(first_recent + window)) - _ONE)
        inside = across = 0.0
        for sample in range(sample_count):
            past_count = count_bits(earlier & population.sample_bits[window, sample])
            inside += predictive.hazard[0, past_count]
            across += predictive.hazard[1, past_count]
        hazards[window, 0], hazards[window, 1] = inside / sample_count, across / sample_count


@helper_kernel
def _sum_base_hazard(
    population: Population, predictive: Predictive, node: int, group: int, window: int, hazards: Floats
) -> float:
    """The hazard of `node` with all observed nodes as if it had met none of them, as a member of `group`."""
    activity, inside = population.activity[node], 0.0
    if group >= 0:
        inside = max(
            population.group_activity[group, window] - activity * (population.groups[node] == group), 0.0
        )
    across = max(population.group_activity[-1, window] - activity - inside, 1e-3)
    shape = predictive.shape
    return activity * (inside * shape[0] * hazards[window, 0] + across * shape[1] * hazards[window, 1])
