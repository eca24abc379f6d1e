"""The published ids, from one window to the next."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from coterie.arrays import Bools, Ints
from coterie.model.nodes import find_indices
from coterie.tracking.ids import assign_ids
from coterie.tracking.overlap import NO_GROUP

LEVELS = ("cluster", "coarse_cluster", "fine_cluster")


@dataclass(frozen=True)
class Tracker:
    """Each node's last id at each level, retained while its whole group is inactive."""

    ids: Ints = field(default_factory=lambda: np.empty((len(LEVELS), 0), np.int64))  # (levels, nodes)
    next_ids: tuple[int, ...] = (0,) * len(LEVELS)
    # The members of inactive groups that have left the history, and their `cluster`.
    dormant_nodes: pa.Array = field(default_factory=lambda: pa.array([], pa.string()))
    dormant_ids: Ints = field(default_factory=lambda: np.empty(0, np.int64))

    def reindex(
        self, old_nodes: pa.Array, nodes: pa.Array, previous_index: Ints, is_active: Bools
    ) -> Tracker:
        """Return the tracker for `nodes`, each of which had `previous_index` in `old_nodes`, or -1."""
        ids = np.pad(self.ids, ((0, 0), (0, 1)), constant_values=NO_GROUP)[:, previous_index]
        dormant_nodes, dormant_ids = self.dormant_nodes, self.dormant_ids
        if len(dormant_nodes):
            index = find_indices(dormant_nodes, nodes)
            ids[0, index[index >= 0]] = dormant_ids[index >= 0]
            dormant_nodes, dormant_ids = dormant_nodes.filter(index < 0), dormant_ids[index < 0]
        is_leaving = self.ids[0] != NO_GROUP
        is_leaving[previous_index[previous_index >= 0]] = False
        if is_leaving.any():
            is_leaving &= ~np.isin(self.ids[0], ids[0, is_active])
            dormant_nodes = pa.concat_arrays([dormant_nodes, old_nodes.filter(is_leaving)])
            dormant_ids = np.append(dormant_ids, self.ids[0, is_leaving])
        return Tracker(ids, self.next_ids, dormant_nodes, dormant_ids)

    def track_groups(self, levels: Sequence[Ints | None], is_active: Bools) -> tuple[Tracker, Ints]:
        """Assign stable ids to the groups of a window.

        Args:
            levels: For each of `LEVELS`, the (n,) groups, or None if the level is absent.
            is_active: (n,) whether each node is active in the window.

        Returns:
            The next tracker, and the (levels, n) ids.
        """
        ungrouped = np.full(len(is_active), NO_GROUP)
        assigned = [
            assign_ids(previous, next_id, ungrouped if groups is None else groups)
            for previous, next_id, groups in zip(self.ids, self.next_ids, levels, strict=True)
        ]
        ids, next_ids = np.array([result[0] for result in assigned]), tuple(result[1] for result in assigned)
        # An inactive node's assignment becomes arbitrary as its evidence decays, so it keeps its old id.
        is_updated = (ids != NO_GROUP) & (is_active | (ids >= np.array(self.next_ids)[:, None]))
        return Tracker(
            np.where(is_updated, ids, self.ids), next_ids, self.dormant_nodes, self.dormant_ids
        ), ids
