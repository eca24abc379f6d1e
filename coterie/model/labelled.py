"""Use the relations that the user has labelled, to estimate distributions and to judge partitions."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from coterie.arrays import Floats, Ints
from coterie.model.distributions import Distributions
from coterie.model.estimate import complete_distributions, guess_rates
from coterie.model.exposure import sum_exposures
from coterie.model.known import KnownGroups
from coterie.model.nodes import find_indices
from coterie.model.observations import Observations
from coterie.model.pairs import multiply_rows
from coterie.model.partitions import intersect_partitions

UNLABELLED = 2  # the relation after inside and across


@dataclass(frozen=True)
class LabelledPairs:
    """All pairs among the nodes with a known group, and the listed pairs beyond those."""

    observed: Observations
    groups: Ints  # -1 where unknown
    source: Ints  # of the listed pairs
    target: Ints
    listed_relation: Ints
    relation: Ints  # of each pair that met

    @classmethod
    def from_known(cls, known: KnownGroups, observed: Observations) -> LabelledPairs:
        node_count, pairs = observed.node_count, observed.pairs

        def find_nodes(names: list[str]) -> Ints:
            return find_indices(pa.array(names, pa.string()), observed.view.history.nodes)

        groups = np.full(node_count + 1, -1, np.int32)  # the extra index takes nodes that are absent
        groups[find_nodes(list(known.groups))] = np.unique(list(known.groups.values()), return_inverse=True)[
            1
        ]
        groups = groups[:-1]

        ends = find_nodes([pair[0] for pair in known.pairs]), find_nodes([pair[1] for pair in known.pairs])
        low, high = np.sort(ends, axis=0)
        is_apart = np.array([not pair[2] for pair in known.pairs], np.uint8)
        is_listed = (low >= 0) & (low != high) & ((groups[low] < 0) | (groups[high] < 0))
        keys, first = np.unique((low * node_count + high)[is_listed], return_index=True)
        source, target = (end.astype(np.uint32) for end in np.divmod(keys, node_count))
        listed_relation = is_apart[is_listed][first]

        both_known = (groups[pairs.source] >= 0) & (groups[pairs.target] >= 0)
        relation = np.where(both_known, observed.compute_relations(groups[None]), np.uint8(UNLABELLED))
        met_keys = pairs.source.astype(np.int64) * node_count + pairs.target
        _, met, listed = np.intersect1d(met_keys, keys, assume_unique=True, return_indices=True)
        relation[met] = listed_relation[listed]
        return cls(observed, groups, source, target, listed_relation, relation)

    def estimate_distributions(self, activity: Floats) -> Distributions | None:
        """From the labelled pairs alone, as the paper does. None until one of each relation was observed."""
        observed, factor = self.observed, self.observed.exposure_factor
        among_known = sum_exposures(factor, activity * (self.groups >= 0), np.maximum(self.groups, 0)[None])
        listed = multiply_rows(factor * activity[:, None], self.source, self.target)
        exposure = among_known.sum(axis=1) / 2 + np.bincount(self.listed_relation, listed, UNLABELLED)
        if exposure.min() <= 1e-9:
            return None
        rate = guess_rates(observed, self.relation, exposure)
        return complete_distributions(observed, self.relation, rate, np.full(2, observed.heterogeneity))

    def count_mistakes(self, groups: Ints) -> int:
        """The labelled pairs that `groups` gets wrong."""
        is_apart = groups[self.source] != groups[self.target]
        count = int(np.count_nonzero(is_apart != self.listed_relation))
        found, known = groups[self.groups >= 0], self.groups[self.groups >= 0]
        if len(known):
            count += (
                _count_joined(found)
                + _count_joined(known)
                - 2 * _count_joined(intersect_partitions(found, known))
            )
        return count


def _count_joined(groups: Ints) -> int:
    sizes = np.bincount(groups)
    return int(np.sum(sizes * (sizes - 1) // 2))
