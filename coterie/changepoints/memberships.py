"""Each node's group, and when it joined."""

from dataclasses import dataclass, fields, replace

import numpy as np

from coterie.arrays import Floats, Ints
from coterie.model.partitions import find_main_overlap
from coterie.tracking.overlap import NO_GROUP


@dataclass(frozen=True)
class Memberships:
    """One value for each node. Windows are calendar indices."""

    groups: Ints  # from 0, or NO_GROUP
    since: Ints
    previous_groups: Ints  # NO_GROUP if there is none, or if it no longer exists
    previous_since: Ints
    certainty: Floats  # the probability that the node has not changed since it joined

    @classmethod
    def create(cls, groups: Ints, since: Ints) -> Memberships:
        return cls(groups, since, np.full(len(groups), NO_GROUP), since, np.ones(len(groups)))

    def reindex(self, previous_index: Ints, since: Ints) -> Memberships:
        """For nodes that had these indices. A new node, at -1, has no group and its value in `since`."""
        new = Memberships.create(np.full(len(since), NO_GROUP), since)
        return Memberships(
            *(
                np.where(
                    previous_index < 0, getattr(new, name), np.append(getattr(self, name), 0)[previous_index]
                )
                for name in (each.name for each in fields(self))
            )
        )

    def move(self, nodes: Ints, groups: Ints, since: Ints) -> Memberships:
        """Put `nodes` in `groups`, from `since` or from when they joined their present group."""
        return self._assign(
            nodes,
            groups=groups,
            since=np.maximum(since, self.since[nodes]),
            previous_groups=self.groups[nodes],
            previous_since=self.since[nodes],
        )

    def revert(self, nodes: Ints) -> Memberships:
        """Take back the last move of `nodes`."""
        return self._assign(
            nodes,
            groups=self.previous_groups[nodes],
            since=self.previous_since[nodes],
            previous_groups=NO_GROUP,
        )

    def relabel(self, groups: Ints) -> Memberships:
        """With `groups` in place of the present ones, whose numbers may differ."""
        successors = np.full(
            max(self.groups.max(initial=0), self.previous_groups.max(initial=0)) + 2, NO_GROUP
        )
        grouped = (self.groups != NO_GROUP) & (groups != NO_GROUP)
        if grouped.any():
            present = np.bincount(self.groups[grouped]).nonzero()[0]
            successors[present] = find_main_overlap(self.groups[grouped], groups[grouped])[present]
        return replace(self, groups=groups, previous_groups=successors[self.previous_groups])

    def _assign(self, nodes: Ints, **values: Ints | int) -> Memberships:
        arrays = {name: getattr(self, name).copy() for name in values}
        for name, array in arrays.items():
            array[nodes] = values[name]
        return replace(self, **arrays)


@dataclass(frozen=True)
class ChangeEvidence:
    """For each node, how sure a close is that a change of its group is real, and when that change began."""

    probability: Floats
    onset: Ints  # calendar indices

    @classmethod
    def create(cls, node_count: int, window: int) -> ChangeEvidence:
        return cls(np.zeros(node_count), np.full(node_count, window))

    def record(self, nodes: Ints, probability: Floats | float, onset: Ints | int) -> None:
        self.probability[nodes], self.onset[nodes] = probability, onset
