"""Find groups and distributions together, by alternating between them from several starts."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from coterie.arrays import Floats, Ints
from coterie.convex.search import MAX_ROUNDS, improve_partition, merge_groups, normalise_labels
from coterie.convex.weights import PairWeights
from coterie.model.distributions import Distributions
from coterie.model.estimate import Estimate, estimate_distributions
from coterie.model.observations import Observations
from coterie.model.partitions import NEARLY_EQUAL, ROUGHLY_EQUAL, are_similar, find_main_overlap

# These bound the effort of the search, and do not enter the criterion.
MAX_STEPS = 8
RESOLUTIONS = (4.0, 0.5, 2.0, 1.0)  # of modularity; where the extremes agree, the rest is skipped
RESCALE_FACTORS = (0.6, 1.6)  # on the weight of never meeting
LARGE_PAIR_COUNT = 100_000
MAX_LABEL_STARTS = 4
MAX_FRAGMENT_SIZE = 3  # nodes


def get_start_rounds(observed: Observations) -> int:
    """The rounds of a search whose result is only a start."""
    return 1 if observed.pair_count > LARGE_PAIR_COUNT else MAX_ROUNDS


@dataclass(frozen=True)
class Alternation:
    observed: Observations
    clusters: int | None = None  # the exact number of groups, if given
    fixed: Distributions | None = None

    def estimate(
        self, groups: Ints, activity: Floats | None, heterogeneity: Floats | None = None
    ) -> Estimate:
        """The estimate for a starting partition."""
        labels = normalise_labels(self._absorb_fragments(groups), len(groups))
        return estimate_distributions(
            self.observed, [labels], activity, heterogeneity=heterogeneity, fixed=self.fixed
        )

    def refine(self, fit: Estimate, known: Sequence[Estimate] = ()) -> Estimate:
        """Alternate from `fit` until hardly a node moves, or until it reaches one of the `known` fits."""
        for _ in range(MAX_STEPS):
            groups = fit.candidate
            if self.clusters:
                groups = improve_partition(fit.weights, fit.groups, clusters=self.clusters)
            for other in known:
                if np.array_equal(other.groups, groups):
                    return other
            has_converged = are_similar(groups, fit.groups)
            # In a large graph, the last few moves change the estimate too little to pay for another.
            if not (np.array_equal(groups, fit.groups) or (has_converged and self._is_large)):
                fit = estimate_distributions(
                    self.observed,
                    [groups],
                    fit.activity,
                    heterogeneity=fit.distributions.heterogeneity,
                    fixed=self.fixed,
                )
            if has_converged:
                break
        return fit

    def restart(
        self, incumbent: Estimate | None, compute_saving: Callable[[Estimate], float]
    ) -> list[Estimate]:
        """Fits from new starts. Alternation stays near its start, so these span several scales."""
        fits: list[Estimate] = []
        # Two fits that agree end the search. In a large graph, the incumbent may be one of them.
        witnesses = [incumbent] if incumbent and self._is_large else []
        share = ROUGHLY_EQUAL if self._is_large else NEARLY_EQUAL
        for resolution in RESOLUTIONS:
            fits.append(self._fit_from_graph(self._get_edges(), resolution, witnesses + fits))
            first, *others = witnesses + fits
            if (
                len(others) == 1
                and are_similar(first.groups, others[0].groups, share)
                and compute_saving(first) > 0
            ):
                return fits
        for edges in self._list_other_graphs():
            fits.append(self._fit_from_graph(edges, 1.0, fits))
        return fits

    def rescale(self, fit: Estimate) -> Iterator[Estimate]:
        """Fits from slightly coarser and finer groups, which alternation does not reach by itself."""
        for factor in RESCALE_FACTORS:
            weights = replace(fit.weights, scale=fit.weights.scale * factor)
            if factor < 1:
                groups = merge_groups(weights, fit.groups)[fit.groups]
            else:
                groups = improve_partition(weights, fit.groups, rounds=get_start_rounds(self.observed))
            if not are_similar(groups, fit.groups):
                yield self.refine(self.estimate(groups, fit.activity), [fit])

    @property
    def _is_large(self) -> bool:
        return self.observed.pair_count > LARGE_PAIR_COUNT

    def _get_edges(self) -> Floats:
        return np.sqrt(self.observed.pairs.strength * self.observed.acquaintance)

    def _absorb_fragments(self, groups: Ints) -> Ints:
        """Put each node of a tiny group where it has most contact; the search can separate it again.

        Outside the large groups, a node's contacts pass for high activity, which keeps it outside.
        """
        pairs, sizes = self.observed.pairs, np.bincount(groups)[groups]
        if self.clusters or sizes.min() > MAX_FRAGMENT_SIZE:
            return groups
        is_fragment = sizes <= min(MAX_FRAGMENT_SIZE, max(1, np.median(sizes) / 4))
        crossing = np.flatnonzero(is_fragment.take(pairs.source) != is_fragment.take(pairs.target))
        if not len(crossing):
            return groups
        source, target = pairs.source[crossing], pairs.target[crossing]
        nodes, hosts = np.where(is_fragment[source], [source, target], [target, source])
        repeats = np.ceil(pairs.contact_evidence[crossing]).astype(np.int64)
        absorbed = groups.copy()
        absorbed[nodes] = find_main_overlap(nodes.repeat(repeats), groups[hosts].repeat(repeats))[nodes]
        return absorbed

    def _fit_from_graph(self, edges: Floats, resolution: float, earlier: list[Estimate]) -> Estimate:
        degrees = self.observed.sum_per_node(edges)
        scale = np.array([-resolution / degrees.sum()])
        modularity = PairWeights(self.observed.build_matrix(edges), degrees[:, None], scale)
        groups = improve_partition(modularity, clusters=self.clusters, rounds=get_start_rounds(self.observed))
        for fit in earlier:
            if np.array_equal(fit.groups, groups):
                return fit
        return self.refine(self.estimate(groups, earlier[0].activity if earlier else None), earlier)

    def _list_other_graphs(self) -> Iterator[Floats]:
        """If contacts are as frequent across as inside, groups show in those that last, or in one kind."""
        observed = self.observed
        if observed.steps.continues.any():
            yield observed.steps.continues * observed.mean_share
        if observed.label_count > 1:
            totals = np.bincount(observed.view.history.rows.label)
            frequent = np.argsort(-totals, kind="stable")[:MAX_LABEL_STARTS]
            graphs = (observed.count_label(label) * observed.mean_share for label in frequent)
            yield from (edges for edges in graphs if edges.any())
