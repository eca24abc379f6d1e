"""The groups of one history: the distributions and the level for which the convex step is solved."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from coterie.arrays import Bools, Ints
from coterie.changepoints.cells import number_groups
from coterie.closing.options import ClusterOptions
from coterie.closing.state import FitState
from coterie.model.alternation import Alternation
from coterie.model.criterion import Criterion
from coterie.model.distributions import Distributions
from coterie.model.estimate import Estimate
from coterie.model.labelled import LabelledPairs
from coterie.model.levels import find_coarser_level, find_finer_level
from coterie.model.observations import Observations
from coterie.model.partitions import ROUGHLY_EQUAL, are_similar, find_main_overlap, intersect_partitions
from coterie.tracking.overlap import NO_GROUP


@dataclass(frozen=True)
class Grouping:
    fit: Estimate  # of the level in `cluster`
    is_supported: bool  # false where the user asked for groups that the history does not show
    estimated_from: str = "groups"
    clusters: int | None = None
    coarse: Ints | None = None
    fine: Ints | None = None

    @cached_property
    def groups(self) -> Ints:
        """The best partition before the convex step."""
        return self.fit.groups if self.clusters else self.fit.candidate

    def nest_levels(self, labels: Ints, is_grouped: Bools) -> list[Ints | None]:
        """The solved groups, and the coarser and finer ones made to nest: solving may have moved nodes."""
        coarse = None if self.coarse is None else find_main_overlap(labels, self.coarse)[labels]
        fine = None if self.fine is None else intersect_partitions(self.fine, labels)
        if fine is not None:
            fine = np.where(np.bincount(fine)[fine] > 1, fine, NO_GROUP)
        return [
            None if level is None else np.where(is_grouped, level, NO_GROUP)
            for level in (labels, coarse, fine)
        ]

    def find_grouped(self, labels: Ints) -> Bools:
        """The nodes that are in a group of several, and not one of one-off visitors."""
        if self.clusters:
            return np.ones(len(labels), bool)
        presence = self.fit.observed.view.history.presence
        is_regular = presence.sum(axis=1) > 1
        if is_regular[presence[:, -1]].mean() < 0.5:  # the log has few regulars, or has just begun
            is_regular[:] = True
        return np.bincount(labels, is_regular)[labels] > 1


def build_alternation(observed: Observations, options: ClusterOptions) -> Alternation:
    fixed = options.saved_model.select_labels(observed.view.history.labels) if options.saved_model else None
    return Alternation(observed, options.clusters and min(options.clusters, observed.node_count), fixed)


def find_groups(
    observed: Observations,
    options: ClusterOptions,
    state: FitState,
    start: Estimate | None,
    needs_restart: bool,
) -> tuple[Grouping | None, FitState]:
    """The groups, or None in a history without any, and the state without its memberships updated.

    A close refines `start`, the fit of the last close's groups. If `needs_restart`, or if those groups no
    longer fit, it also tries new starts, and asks again whether there are groups and levels of them.
    """
    alternation = build_alternation(observed, options)
    incumbent = start and alternation.refine(start)
    if not (
        start
        and incumbent
        and incumbent.groups.any()
        and are_similar(start.groups, incumbent.groups, ROUGHLY_EQUAL)
    ):
        needs_restart = True
    labelled = LabelledPairs.from_known(options.known, observed) if options.known else None
    activity = incumbent.activity if incumbent else state.activity
    criterion = Criterion(observed, activity, incumbent if state.has_structure else None, labelled)
    from_labels = labelled.estimate_distributions(activity) if labelled else None
    best = (
        incumbent
        if incumbent and not needs_restart
        else _search_groups(alternation, criterion, incumbent, from_labels)
    )
    is_supported = (state.has_structure and not needs_restart) or criterion.is_supported(
        best, was_supported=state.has_structure
    )

    estimated_from = "model" if options.saved_model else "labels" if from_labels else "groups"
    grouping = Grouping(best, is_supported, estimated_from, alternation.clusters)
    groups, unions, parts = grouping.groups, None, None
    if is_supported and not (alternation.clusters or alternation.fixed):
        unions, parts = (
            number_groups(level) if level.max() != NO_GROUP else None for level in (state.unions, state.parts)
        )
        coarser = finer = None
        if needs_restart or (options.level == "coarse" and unions is not None):
            coarser = find_coarser_level(best, is_incumbent=unions is not None)
            unions = coarser.groups if coarser else None
        if needs_restart or (options.level == "fine" and parts is not None):
            finer = find_finer_level(best, parts)
            parts = finer.groups if finer else None
        if options.level == "coarse" and coarser:
            grouping = replace(grouping, fit=coarser, fine=groups)
        elif options.level == "fine" and finer:
            grouping = replace(grouping, fit=finer, coarse=groups)
        else:
            grouping = replace(grouping, coarse=unions, fine=parts)

    nobody = np.full(observed.node_count, NO_GROUP)
    state = replace(
        state,
        groups=groups.astype(np.int64),
        unions=nobody if unions is None else unions.astype(np.int64),
        parts=nobody if parts is None else parts.astype(np.int64),
        activity=best.activity,
        heterogeneity=best.distributions.heterogeneity,
        has_structure=is_supported,
        contacts_since_restart=0 if needs_restart else state.contacts_since_restart,
    )
    return grouping if is_supported or alternation.clusters or from_labels else None, state


def _search_groups(
    alternation: Alternation,
    criterion: Criterion,
    incumbent: Estimate | None,
    from_labels: Distributions | None,
) -> Estimate:
    fits = [*filter(None, [incumbent]), *alternation.restart(incumbent, criterion.compute_saving)]
    best = criterion.select_best(fits)
    if not alternation.clusters:
        best = criterion.select_best([best, *alternation.rescale(best)])
    # The paper's distributions, from the labelled pairs alone, are rough: they only start further fits.
    if from_labels and criterion.labelled and criterion.labelled.count_mistakes(best.groups):
        starts = replace(alternation, fixed=from_labels).restart(None, criterion.compute_saving)
        fits = [alternation.refine(alternation.estimate(fit.groups, fit.activity)) for fit in starts]
        best = criterion.select_best([best, *fits])
    return best
