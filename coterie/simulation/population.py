"""The latent state of one simulated graph: groups, ties, contacts and absences."""

import numpy as np

from coterie.arrays import Bools, Floats, Ints
from coterie.simulation.scenario import Scenario

_ABSENCE_PERSISTENCE = 0.5  # so an absence lasts two windows on average
_MAX_DENSITY = 0.999  # a density of 1 would need infinitely many draws


class PopulationModel:
    """The state in the current window. Memory is linear in the node and tie counts."""

    def __init__(self, scenario: Scenario, rng: np.random.Generator) -> None:
        self.scenario, self.rng = scenario, rng
        self.groups = rng.permutation(_build_initial_groups(scenario))
        self._next_group = int(self.groups.max()) + 1
        self._activity = rng.lognormal(0, scenario.unevenness, scenario.nodes)
        self._is_absent = rng.random(scenario.nodes) < scenario.absence
        self._ties = self._draw_ties()  # sorted keys: low * nodes + high
        self._is_in_contact = rng.random(len(self._ties)) < scenario.contact

    def get_contacts(self) -> tuple[Ints, Ints]:
        """Return the lower and higher node index of each pair in contact in the current window."""
        low, high = np.divmod(self._ties[self._is_in_contact], self.scenario.nodes)
        present = ~(self._is_absent[low] | self._is_absent[high])
        return low[present], high[present]

    def advance(self, window: int) -> None:
        """Advance the state from `window - 1` to `window`, applying its scheduled group changes."""
        scenario = self.scenario
        is_regrouped = np.zeros(scenario.nodes, bool)
        for windows, change in (
            (scenario.split_at, self._split_group),
            (scenario.merge_at, self._merge_groups),
            (scenario.shuffle_at, self._shuffle_groups),
        ):
            if window in windows and scenario.groups:
                is_regrouped |= change()
        if is_regrouped.any():
            self._redraw_ties(is_regrouped)
        low, high = np.divmod(self._ties, scenario.nodes)
        inside = self.groups[low] == self.groups[high]
        persistence = np.where(inside, scenario.persistence, scenario.persistence_across)
        self._is_in_contact = self._step_chains(self._is_in_contact, scenario.contact, persistence)
        self._is_absent = self._step_chains(self._is_absent, scenario.absence, _ABSENCE_PERSISTENCE)

    def _step_chains(self, is_on: Bools, on_probability: float, persistence: Floats | float) -> Bools:
        """Advance two-state Markov chains whose stationary probability of being on is `on_probability`."""
        start = (1 - persistence) * on_probability / (1 - on_probability) if on_probability < 1 else 1
        return self.rng.random(len(is_on)) < np.where(is_on, persistence, start)

    def _split_group(self) -> Bools:
        members = self.groups == np.bincount(self.groups).argmax()
        self.groups[self.rng.permutation(np.flatnonzero(members))[: members.sum() // 2]] = self._next_group
        self._next_group += 1
        return members

    def _merge_groups(self) -> Bools:
        """Merge the two smallest groups, preferring those that no split created."""
        group_ids, sizes = np.unique(self.groups, return_counts=True)
        selected = group_ids[np.lexsort((sizes, group_ids >= self.scenario.groups))[:2]]
        members = np.isin(self.groups, selected)
        self.groups[members] = selected[-1]
        return members

    def _shuffle_groups(self) -> Bools:
        previous_groups = self.groups.copy()
        is_selected = self.rng.random(len(previous_groups)) < self.scenario.shuffle_share
        self.groups[is_selected] = self.rng.permutation(previous_groups[is_selected])
        return self.groups != previous_groups

    def _redraw_ties(self, nodes: Bools) -> None:
        def is_incident(ties: Ints) -> Bools:
            return nodes[ties // len(nodes)] | nodes[ties % len(nodes)]

        new_ties = self._draw_ties()
        ties = np.sort(
            np.concatenate([self._ties[~is_incident(self._ties)], new_ties[is_incident(new_ties)]])
        )
        is_in_contact = self.rng.random(len(ties)) < self.scenario.contact
        _, new_index, old_index = np.intersect1d(ties, self._ties, assume_unique=True, return_indices=True)
        is_in_contact[new_index] = self._is_in_contact[old_index]
        self._ties, self._is_in_contact = ties, is_in_contact

    def _draw_ties(self) -> Ints:
        ties, mixing = self.scenario.ties, self.scenario.mixing
        inside = self._draw_pairs(self.groups, ties * (1 - mixing))
        mixed = self._draw_pairs(np.zeros_like(self.groups), ties * mixing)
        keys = np.sort(np.concatenate([inside, mixed]))
        return keys[np.diff(keys, prepend=-1) > 0]

    def _draw_pairs(self, groups: Ints, degree: float) -> Ints:
        """Draw keys of pairs within `groups`, with replacement, in proportion to both nodes' activity."""
        sizes = np.bincount(groups)
        density = np.minimum(degree / np.maximum(sizes - 1, 1), _MAX_DENSITY)
        draws = self.rng.poisson(-np.log1p(-density) * sizes**2 / 2)  # compensates for duplicates
        # Inverse transform sampling: each group's activity CDF occupies one unit interval.
        order = np.argsort(groups, kind="stable")
        cumulative = np.cumsum((self._activity / np.bincount(groups, self._activity)[groups])[order])
        offsets = np.repeat(np.cumsum(sizes > 0) - 1, draws)
        source, target = (
            order[np.searchsorted(cumulative[:-1], offsets + self.rng.random(len(offsets)))] for _ in range(2)
        )
        return (np.minimum(source, target) * len(groups) + np.maximum(source, target))[source != target]


def _build_initial_groups(scenario: Scenario) -> Ints:
    """Groups of at least two nodes; without groups, each node is its own."""
    if scenario.groups == 0:
        return np.arange(scenario.nodes)
    cumulative_sizes = np.cumsum(np.arange(1.0, scenario.groups + 1) ** -scenario.size_skew)
    ends = np.rint(cumulative_sizes / cumulative_sizes[-1] * (scenario.nodes - 2 * scenario.groups)).astype(
        np.int64
    )
    return np.repeat(np.arange(scenario.groups), 2 + np.diff(ends, prepend=0))
