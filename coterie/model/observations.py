"""The sufficient statistics of each pair that met. The three label models differ only here."""

from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from coterie.arrays import Bools, Floats, Ints
from coterie.convex.kernels import kernel
from coterie.model.exposure import build_exposure_factor
from coterie.model.pairs import (
    build_adjacency,
    compute_relations,
    count_bits,
    find_recent_entry,
    gather_values,
    multiply_rows,
    sum_per_node,
)
from coterie.model.rows import ContactRows
from coterie.model.transitions import Transitions, add_per_relation, list_transitions, sum_per_pair
from coterie.model.view import HistoryView

MIN_THREADED_PAIRS = 20_000  # with fewer, a step is mostly Python, which threads only slow down
LABEL_CORRELATION = 0.1  # between two labels of one pair, beyond what the chain explains


class PairStatistics(NamedTuple):
    """One value for each pair with a contact in an observed window."""

    row: Ints  # its index in the history's rows
    source: Ints
    target: Ints
    shared_count: Ints  # windows in which it was observed
    contact_count: Floats  # those in which it met
    strength: Floats  # summed over them
    excess_continuations: Floats  # contacts that follow a contact, less the mean over all orders of them
    continuation_variance: Floats  # over all orders
    contact_evidence: Floats  # `contact_count`, where a share of an event counts as that share of a contact


class StepCounts(NamedTuple):
    """For each such pair, its steps between two observed windows that involve a contact, of any label."""

    starts: Floats
    continues: Floats
    ends: Floats


@dataclass(frozen=True)
class Observations:
    """Pairs that are not listed were apart whenever they were observed."""

    view: HistoryView
    model: str
    pairs: PairStatistics
    steps: StepCounts  # all 0 unless the model is markov
    presence: Bools  # (nodes, snapshots); the aggregate model has one snapshot
    heterogeneity: float  # the value for which `exposure_factor` was built
    exposure_factor: Floats  # (nodes, rank): a pair's exposure is the product of its rows

    @classmethod
    def from_view(cls, view: HistoryView, model: str, heterogeneity: float) -> Observations:
        """Summarize the observed windows for `model`: markov, independent or aggregate."""
        rows, presence, windows = view.history.rows, view.is_observed, view.observed_windows
        step_bits = view.continued_bits if model == "markov" else np.zeros_like(view.observed_bits)
        indices, values = (
            np.empty((4, len(rows.source)), np.uint32),
            np.empty((8, len(rows.source)), np.float32),
        )
        count = _summarize_rows(
            rows, view.strength, view.observed_bits, step_bits, view.span, indices, values
        )
        pairs, steps = (
            PairStatistics(*indices[:, :count], *values[:5, :count]),
            StepCounts(*values[5:, :count]),
        )
        if model == "aggregate":
            ones, presence = np.ones_like(pairs.strength), presence.any(axis=1, keepdims=True)
            shares = np.minimum(pairs.strength, ones)
            pairs = pairs._replace(
                shared_count=ones.astype(np.uint32),
                contact_count=ones,
                strength=shares,
                contact_evidence=shares,
            )
            windows = np.zeros_like(windows[:1])
        factor = build_exposure_factor(presence, windows, heterogeneity)
        return cls(view, model, pairs, steps, presence, heterogeneity, factor)

    @property
    def node_count(self) -> int:
        return len(self.presence)

    @property
    def pair_count(self) -> int:
        return len(self.pairs.source)

    @property
    def needs_threads(self) -> bool:
        return self.pair_count >= MIN_THREADED_PAIRS

    @property
    def label_count(self) -> int:
        return len(self.view.history.labels)

    @property
    def snapshot_count(self) -> int:
        """The T that averages the weights."""
        return 1 if self.model == "aggregate" else max(1, len(self.view.observed_windows))

    @cached_property
    def typical_shared_count(self) -> float:
        return float(self.pairs.shared_count.mean()) if self.pair_count else 1.0

    @cached_property
    def exposure(self) -> Floats:
        return multiply_rows(self.exposure_factor, self.pairs.source, self.pairs.target)

    @cached_property
    def continuation_dispersion(self) -> float:
        """How much more the pairs differ in persistence than chance explains; at least 1."""
        excess, variance = self.pairs.excess_continuations, self.pairs.continuation_variance
        total_variance = float(variance.sum()) + 1
        return max(
            1.0, float(np.square(excess - variance * excess.sum() / total_variance).sum()) / total_variance
        )

    @cached_property
    def transitions(self) -> Transitions:
        return list_transitions(self.view, self.pairs.row, self.model)

    @cached_property
    def label_weight(self) -> Floats:
        """What each of a pair's labels counts for: the inverse of Kish's design effect."""
        evidence = self.pairs.contact_evidence.astype(float)
        return self.mean_share / (1 + LABEL_CORRELATION * (evidence - 1).clip(min=0))

    @property
    def mean_share(self) -> Floats:
        """What each of a pair's contacts counts for: 1, unless they are shares of large events."""
        return self.pairs.contact_evidence / self.pairs.contact_count

    @cached_property
    def acquaintance(self) -> Floats:
        """What each pair counts for as one that has met, likewise."""
        return np.minimum(self.pairs.strength, 1)

    @cached_property
    def _pair_indices(self) -> sp.csr_array:
        """Each pair's index, as a symmetric matrix."""
        row_starts, columns, pairs = build_adjacency(self.pairs.source, self.pairs.target, self.node_count)
        shape = (self.node_count, self.node_count)
        return sp.csr_array((pairs, columns.view(np.int32), row_starts.view(np.int32)), shape=shape)

    @cached_property
    def evidence_scale(self) -> float:
        """The factor on log-likelihoods that are compared with description lengths; 1 without large events.

        Shares of events vary less than whole contacts do, by their mean. But those of one event vary
        together, so only the square root of that is credited.
        """
        evidence = self.pairs.contact_evidence.astype(float)
        return float(evidence.sum() / (evidence @ self.mean_share)) ** 0.5 if self.pair_count else 1.0

    def sum_per_node(self, values: Floats) -> Floats:
        """Sum a value per pair over each node's pairs."""
        return sum_per_node(self.pairs.source, self.pairs.target, np.asarray(values, float), self.node_count)

    def build_matrix(self, values: Floats) -> sp.csr_array:
        """A value per pair, as a symmetric matrix."""
        matrix = copy(self._pair_indices)  # shares the pattern, which the constructor would validate again
        matrix.data = gather_values(np.asarray(values, float), matrix.data)
        return matrix

    def compute_relations(self, levels: Ints) -> Ints:
        """For each pair, how many of the nested partitions in `levels`, (levels, nodes), separate it."""
        return compute_relations(levels.astype(np.int32), self.pairs.source, self.pairs.target)

    def sum_transitions(self, relation: Ints, relation_count: int, pair_weight: Floats) -> Floats:
        """(relations, from, to): the weighted transition counts of each relation."""
        totals = np.zeros((relation_count, self.label_count + 2, self.label_count + 1))
        add_per_relation(self.transitions, relation, pair_weight, totals.reshape(relation_count, -1))
        return totals

    def sum_per_pair(self, table: Floats) -> Floats:
        """Sum `table`, (from, to), over each pair's transitions."""
        return sum_per_pair(self.transitions, table.ravel())

    def count_label(self, label: int) -> Floats:
        """Each pair's contacts with this label."""
        table = np.zeros((self.label_count + 2, self.label_count + 1))
        table[:, 1 + label] = 1
        return self.sum_per_pair(table)


@kernel
def _summarize_rows(
    rows: ContactRows,
    strength: Floats,
    observed_bits: Ints,
    step_bits: Ints,
    span: int,
    indices: Ints,
    values: Floats,
) -> int:
    """Write `PairStatistics` and `StepCounts` to `indices` and `values`; return their length.

    A row's windows become bits, 64 at a time, so that counting its steps takes no branch.
    """
    one, pair_count = np.uint64(1), np.uint64(0)
    for row in range(len(rows.source)):
        source, target, stop = rows.source[row], rows.target[row], np.uint64(rows.row_starts[row + 1])
        entry, carry, total_strength = find_recent_entry(rows.row_starts, row, span), np.uint64(0), 0.0
        evidence = 0.0
        shared_count = contact_count = step_count = start_count = continuation_count = end_count = 0
        for word in range(observed_bits.shape[1]):
            observed, met = observed_bits[source, word] & observed_bits[target, word], np.uint64(0)
            while entry < stop and rows.window[entry] < 64 * (word + 1):
                bit = observed & one << np.uint64(rows.window[entry] & 63)
                met |= bit
                total_strength += strength[entry] * (bit != 0)
                evidence += min(strength[entry], np.float32(1)) * (bit != 0)
                entry += one
            steps, had_met = step_bits[source, word] & step_bits[target, word], met << one | carry
            carry = met >> np.uint64(63)
            shared_count += count_bits(observed)
            contact_count += count_bits(met)
            step_count += count_bits(steps)
            start_count += count_bits(steps & met & ~had_met)
            continuation_count += count_bits(steps & met & had_met)
            end_count += count_bits(steps & ~met & had_met)
        # The moments of the number of runs in a random order, for the steps that were observed.
        apart_count, per_order = shared_count - contact_count, 1 / max(shared_count * (shared_count - 1), 1)
        expected = step_count * contact_count * (contact_count - 1) * per_order
        indices[0, pair_count], indices[1, pair_count], indices[2, pair_count] = row, source, target
        indices[3, pair_count] = shared_count
        values[0, pair_count], values[1, pair_count] = contact_count, total_strength
        share = evidence / max(contact_count, 1)
        values[2, pair_count] = share * (continuation_count - expected)
        values[3, pair_count] = share * expected * apart_count * (apart_count + 1) * per_order
        values[4, pair_count], values[5, pair_count] = evidence, start_count
        values[6, pair_count], values[7, pair_count] = continuation_count, end_count
        pair_count += np.uint64(contact_count > 0)
    return int(pair_count)
