"""Tell a change from a correction, where the fit of the whole history has placed nodes differently."""

import numpy as np
from scipy.special import expit

from coterie.arrays import Bools, Ints
from coterie.changepoints.cells import Cells, find_change_points, number_groups
from coterie.changepoints.memberships import ChangeEvidence, Memberships
from coterie.changepoints.posterior import compute_permanence
from coterie.model.estimate import Estimate
from coterie.tracking.changes import MIN_PROBABILITY
from coterie.tracking.overlap import NO_GROUP


def classify_revisions(
    fit: Estimate,
    before: Memberships,
    groups: Ints,
    excursion_rate: float,
    evidence: ChangeEvidence,
    *,
    is_sliding: bool,
) -> Memberships:
    """The memberships with `groups`, and a new start for the nodes whose contacts have changed.

    Such changes are recorded in `evidence`. They are those too gradual to show in a few windows, and all
    changes under a fixed history. `is_sliding` says that such a history has begun to drop windows.
    """
    after = before.relabel(groups)
    returned = np.flatnonzero((after.previous_groups == groups) & (groups != NO_GROUP))
    evidence.record(
        returned, np.maximum(1 - after.certainty[returned], MIN_PROBABILITY), evidence.onset[returned]
    )
    after = after.revert(returned)

    is_compared = (before.groups != NO_GROUP) & (groups != NO_GROUP)
    cells = Cells.intersect(
        *(number_groups(np.where(is_compared, each, NO_GROUP)) for each in (before.groups, groups))
    )
    moved = cells.find_moved()
    if not len(moved):
        return after
    windows = fit.observed.view.history.windows
    log_odds, onset = find_change_points(fit.observed.view, fit, cells, moved, int(not is_sliding))
    probability = expit(log_odds) * compute_permanence(
        cells.size[moved] / len(groups), len(windows) - onset, excursion_rate
    )
    is_real = probability >= MIN_PROBABILITY
    changed, probability, since = moved[is_real], probability[is_real], windows[onset[is_real]]

    def record_members(labels: Ints, changed_labels: Ints, is_recorded: Bools) -> Ints:
        index = np.full(int(labels.max()) + 1, -1)
        index[changed_labels[is_recorded]] = np.flatnonzero(is_recorded)
        members = np.flatnonzero(index[labels] >= 0)
        evidence.record(members, probability[index[labels[members]]], since[index[labels[members]]])
        return members

    # Either side of a split or a merge may be the one that keeps the published id.
    record_members(cells.old_groups, cells.old[changed], cells.continued[cells.new[changed]] == NO_GROUP)
    record_members(cells.new_groups, cells.new[changed], ~np.isin(cells.old[changed], cells.continued))
    movers = record_members(cells.cell, changed, np.ones(len(changed), bool))
    after.since[movers] = np.maximum(evidence.onset[movers], after.since[movers])
    after.previous_groups[movers] = NO_GROUP
    return after
