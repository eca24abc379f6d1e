"""The transitions that a history holds inside and across its groups, as a table for people."""

import numpy as np
import pyarrow as pa

from coterie.arrays import Bools, Floats, Ints
from coterie.convex.moves import sum_by_group
from coterie.model.distributions import APART, FIRST, smooth_shares
from coterie.model.observations import Observations
from coterie.model.pairs import sum_per_relation

RELATIONS = ("inside", "across")
FIRST_LABEL, NO_LABEL = "first", "none"


def count_transitions(observed: Observations, groups: Ints) -> Floats:
    """(inside and across, from, to), with the pairs that stayed apart."""
    tables = _count_contact_transitions(observed, observed.compute_relations(groups[None]))
    observations = _count_pairs_present(observed.presence, groups)
    steps = _count_pairs_present(observed.view.is_continued, groups) * (observed.model == "markov")
    tables[:, FIRST, 0] = observations - steps - tables[:, FIRST].sum(axis=1)
    tables[:, APART, 0] = steps - tables[:, APART:].sum(axis=(1, 2))
    return tables


def build_transition_table(counts: Floats, labels: tuple[str, ...]) -> pa.Table:
    """A row for each step from a label that some pair had. Probabilities are smoothed as the model's are."""
    # A kind of interaction that bears a reserved name is told apart by quotes.
    names = [
        FIRST_LABEL,
        NO_LABEL,
        *(f'"{name}"' if name in (FIRST_LABEL, NO_LABEL) else name for name in labels),
    ]
    totals = counts.sum(axis=2, keepdims=True)
    cells = relation, before, after = np.nonzero((totals > 0).repeat(counts.shape[2], axis=2))
    return pa.table(
        {
            "relation": pa.array([RELATIONS[index] for index in relation], pa.string()),
            "from_label": pa.array([names[index] for index in before], pa.string()),
            "to_label": pa.array([names[index + 1] for index in after], pa.string()),
            "count": counts[cells].astype(np.int64),
            "probability": smooth_shares(counts)[cells],
        }
    )


def _count_contact_transitions(observed: Observations, relation: Ints) -> Floats:
    """Those from or to a contact. Only labels need the list of each pair's transitions."""
    if observed.label_count != 1:
        return observed.sum_transitions(relation, len(RELATIONS), np.ones(observed.pair_count))
    contacts, starts, continues, ends = (
        sum_per_relation(relation, counts, len(RELATIONS))
        for counts in (observed.pairs.contact_count, *observed.steps)
    )
    tables = np.zeros((len(RELATIONS), APART + 2, 2))
    tables[:, FIRST, 1], tables[:, APART, 1] = contacts - starts - continues, starts
    tables[:, APART + 1, 0], tables[:, APART + 1, 1] = ends, continues
    return tables


def _count_pairs_present(is_present: Bools, groups: Ints) -> Floats:
    """Pair-snapshots with both nodes present, inside and across groups."""
    members = sum_by_group(is_present.astype(float), groups.astype(np.uint32), int(groups.max(initial=0)) + 1)
    inside, everybody = ((count * (count - 1) / 2).sum() for count in (members, members.sum(axis=0)))
    return np.array([inside, everybody - inside])
