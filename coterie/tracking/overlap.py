"""The sparse contingency table of the groups in two windows."""

from dataclasses import dataclass

import numpy as np

from coterie.arrays import Ints

NO_GROUP = -1


@dataclass(frozen=True)
class Overlap:
    """A row for each old and new group that share nodes, largest first; ties go to the lower numbers."""

    old: Ints
    new: Ints
    shared: Ints

    @classmethod
    def from_labels(cls, old: Ints, new: Ints) -> Overlap:
        """Count the overlaps of two (n,) labellings, ignoring nodes with `NO_GROUP` in either."""
        in_both = (old != NO_GROUP) & (new != NO_GROUP)
        base = int(new.max(initial=0)) + 1
        keys, shared = np.unique(old[in_both].astype(np.int64) * base + new[in_both], return_counts=True)
        order = np.argsort(-shared, kind="stable")
        return cls(keys[order] // base, keys[order] % base, shared[order])
