"""The one criterion for the number of groups, their level and their existence: description length.

A partition's score is the log-likelihood of the history under it, less the nats that it takes to name every
node's group. Under chance, no partition is likely to save its own description, however hard one searches.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import lgamma

import numpy as np
from scipy.special import entr, gammaln

from coterie.arrays import Floats, Ints
from coterie.model.estimate import Estimate, estimate_distributions
from coterie.model.labelled import LabelledPairs
from coterie.model.observations import Observations
from coterie.model.partitions import index_cells

# What the last close's groups pay of their description, so that a near tie does not flip from window to
# window. In noise, the best partition saves up to about 0.85 of it.
INCUMBENT_SHARE = 0.9
EXISTENCE_MARGIN = 3.0  # nats, or odds of 20 to 1
# Where groups nest, several levels save nearly as much. Among those with this share of the best saving ...
RIVAL_SHARE = 0.75
WALK_WEIGHT = 0.25  # ... what they save on a walk along the contacts counts too, at this weight
# The least rate inside groups, as a share of the rate across. Customers and agents, say, are told apart by
# meeting only each other, which makes neither a group.
MIN_RATE_RATIO = 0.5


@dataclass(frozen=True)
class Criterion:
    observed: Observations
    activity: Floats  # a starting value for the fit without groups
    incumbent: Estimate | None = None
    labelled: LabelledPairs | None = None

    @cached_property
    def null_score(self) -> float:
        return (
            estimate_distributions(self.observed, [], self.activity).log_likelihood
            * self.observed.evidence_scale
        )

    def compute_saving(self, fit: Estimate) -> float:
        """The nats by which `fit` describes the history more briefly than the model without groups."""
        if fit.groups.max() in (0, len(fit.groups) - 1):
            return -np.inf
        return compute_score(fit) - self.null_score

    def select_best(self, fits: Sequence[Estimate]) -> Estimate:
        fits = list({id(fit): fit for fit in fits}.values())
        if len(fits) == 1:
            return fits[0]
        savings = np.array([self.compute_saving(fit) for fit in fits])
        for index, fit in enumerate(fits):
            if fit is self.incumbent:
                savings[index] += (1 - INCUMBENT_SHARE) * compute_description_length(fit.groups)
            if self.labelled:  # a contradicted label costs what it takes to name one of its nodes
                savings[index] -= self.labelled.count_mistakes(fit.groups) * np.log(len(fit.groups))
        is_rival = (savings >= RIVAL_SHARE * savings.max()) | (savings.max() <= 0)
        rivals = np.flatnonzero(is_rival).tolist()
        return fits[
            max(rivals, key=lambda index: savings[index] + WALK_WEIGHT * compute_walk_saving(fits[index]))
        ]

    def is_supported(self, fit: Estimate, *, was_supported: bool) -> bool:
        """Whether there are groups at all. Those that the last close had keep the benefit of the doubt."""
        return self.compute_saving(fit) > (-EXISTENCE_MARGIN if was_supported else EXISTENCE_MARGIN)


def compute_score(fit: Estimate, *, is_incumbent: bool = False) -> float:
    """The log-likelihood less the description length, in nats. Scores of one history are comparable."""
    rate = fit.distributions.rate
    if (rate[:-1] < MIN_RATE_RATIO * rate[1:]).any():
        return -np.inf
    length = 0.0
    for level, groups in enumerate(fit.levels):  # each level names the group of each group of the level below
        members = index_cells(fit.levels[level - 1], groups)[1] if level else slice(None)
        length += compute_description_length(groups[members])
    return fit.log_likelihood * fit.observed.evidence_scale - length * (
        INCUMBENT_SHARE if is_incumbent else 1
    )


def compute_description_length(groups: Ints) -> float:
    """Nats to state the sizes of the groups and then their members. Single members form one class."""
    if not len(groups):
        return 0.0
    sizes = np.bincount(groups)
    single_count, sizes = np.count_nonzero(sizes == 1), sizes[sizes > 1]
    member_count, class_count = len(groups), len(sizes) + bool(single_count)
    compositions = lgamma(member_count) - lgamma(class_count) - lgamma(member_count - class_count + 1)
    assignments = lgamma(member_count + 1) - lgamma(single_count + 1) - gammaln(sizes + 1).sum()
    return float(compositions + assignments - lgamma(len(sizes) + 1))


def compute_walk_saving(fit: Estimate) -> float:
    """By Rosvall and Bergstrom's map equation, the nats that the groups save on a step along each pair."""
    observed, groups = fit.observed, fit.groups
    contacts = observed.pairs.contact_evidence.astype(float)
    visits = np.bincount(groups, observed.sum_per_node(contacts)) / (2 * contacts.sum())
    exits = np.bincount(groups, observed.sum_per_node(contacts * (fit.relation > 0))) / (2 * contacts.sum())
    return float(fit.pair_counts.sum()) * float(
        entr(exits.sum()) + entr(exits + visits).sum() - 2 * entr(exits).sum()
    )
