"""What the fit of one close hands to that of the next."""

from dataclasses import dataclass, field, replace

import numpy as np

from coterie.arrays import Floats, Ints
from coterie.changepoints.memberships import Memberships
from coterie.changepoints.posterior import ExcursionCounts
from coterie.model.distributions import DEFAULT_HETEROGENEITY
from coterie.model.history import History
from coterie.tracking.overlap import NO_GROUP


def _make_empty() -> Ints:
    return np.empty(0, np.int64)


@dataclass(frozen=True)
class FitState:
    """Arrays follow the nodes of the history."""

    memberships: Memberships = field(default_factory=lambda: Memberships.create(_make_empty(), _make_empty()))
    groups: Ints = field(default_factory=_make_empty)  # the best level's, published or not; NO_GROUP if new
    parts: Ints = field(default_factory=_make_empty)  # the level below it; all NO_GROUP if there is none
    unions: Ints = field(default_factory=_make_empty)  # the level above it, likewise
    activity: Floats = field(default_factory=lambda: np.empty(0))
    heterogeneity: Floats = field(default_factory=lambda: np.full(2, DEFAULT_HETEROGENEITY))  # inside, across
    has_structure: bool = False
    contacts_since_restart: int = 0
    skipped_windows: Ints = field(
        default_factory=_make_empty
    )  # calendar indices of those that ignored the groups
    excursions: ExcursionCounts = field(default_factory=ExcursionCounts)

    def reindex(self, history: History, previous_index: Ints) -> FitState:
        """For the next history, whose nodes had `previous_index`, or -1."""
        newest = history.windows[-1] if len(history.windows) else 0
        return replace(
            self,
            memberships=self.memberships.reindex(previous_index, np.full(len(previous_index), newest)),
            groups=np.append(self.groups, NO_GROUP)[previous_index],
            parts=np.append(self.parts, NO_GROUP)[previous_index],
            unions=np.append(self.unions, NO_GROUP)[previous_index],
            activity=np.append(self.activity, 1.0)[previous_index],
            skipped_windows=self.skipped_windows[np.isin(self.skipped_windows, history.windows)],
        )
