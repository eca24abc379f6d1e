"""Test whether sets of nodes that two partitions place differently have changed, and when."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import gammaln

from coterie.arrays import Bools, Floats, Ints
from coterie.changepoints.posterior import MOVE_RATE, TEMPERATURE
from coterie.changepoints.windows import compute_pace
from coterie.convex.kernels import kernel
from coterie.convex.moves import sum_by_group
from coterie.model.estimate import Estimate
from coterie.model.partitions import index_cells
from coterie.model.rows import ContactRows
from coterie.model.view import HistoryView
from coterie.tracking.ids import match_groups
from coterie.tracking.overlap import NO_GROUP


@dataclass(frozen=True)
class Cells:
    """The intersections of an old and a new partition. Both number all nodes' groups from 0."""

    old_groups: Ints
    new_groups: Ints
    cell: Ints  # of each node
    old: Ints  # of each cell
    new: Ints
    size: Ints

    @classmethod
    def intersect(cls, old_groups: Ints, new_groups: Ints) -> Cells:
        cell, first = index_cells(old_groups, new_groups)
        old_groups, new_groups = old_groups.astype(np.uint32), new_groups.astype(np.uint32)
        return cls(old_groups, new_groups, cell, old_groups[first], new_groups[first], np.bincount(cell))

    @cached_property
    def continued(self) -> Ints:
        """For each new group, the old one that it continues, or NO_GROUP."""
        return match_groups(self.old_groups.astype(np.int64), self.new_groups.astype(np.int64))

    def find_moved(self, min_size: int = 1) -> Ints:
        """The cells of at least `min_size` nodes whose new group does not continue their old one."""
        cells = np.flatnonzero(self.size >= min_size)
        old, new = self.old[cells], self.new[cells]
        # Cells that are each the largest of both of their groups need no matching.
        if max(np.bincount(old).max(initial=0), np.bincount(new).max(initial=0)) <= 1:
            return cells[:0]
        return cells[self.continued[new] != old]

    def sum_products(self, factor: Floats, selected: Ints) -> tuple[Floats, Floats]:
        """The products of `factor`, (selected cells, columns), over the pairs that each joins and leaves."""

        def sum_members(groups: Ints, chosen: Ints) -> Floats:
            index = _index_selected(groups, chosen)
            return sum_by_group(factor, index[groups], len(chosen) + 1)[index[chosen]]

        own = sum_members(self.cell, selected)
        hosts = (sum_members(self.new_groups, self.new[selected]) - own).clip(min=0)
        remaining = (sum_members(self.old_groups, self.old[selected]) - own).clip(min=0)
        # People who join others spread the same contacts over more partners, which lowers the rate of each.
        growth = 2 * own * hosts / (own**2 + hosts**2 + 1e-12) + 1e-12
        return own * hosts * np.log1p(growth) / growth, own * remaining

    def compute_signs(self, source: Ints, target: Ints) -> Floats:
        """For each pair: 1 if only the new partition joins it, -1 if only the old one does, or else 0."""
        return _compute_signs(self.old_groups, self.new_groups, source, target)


def number_groups(groups: Ints) -> Ints:
    """With a group of its own for each node that has none."""
    alone = groups == NO_GROUP
    return np.where(alone, groups.max(initial=0) + alone.cumsum(), groups)


def find_change_points(
    view: HistoryView, fit: Estimate, cells: Cells, selected: Ints, first_onset: int
) -> tuple[Floats, Ints]:
    """Compare each selected cell's earlier and later windows, by how far they favor its new group.

    The variance is measured on the cell's own windows, so a subgroup that has always kept to itself, or
    whose contacts vary much, has not changed. A `first_onset` of 0 says that the old groups rest on windows
    that have left the history, so the change may precede all that remain.

    Returns:
        For each of `selected`, the log odds of the best change point at or after `first_onset`, or minus
        infinity if the windows before it do not favor the old group and the later ones the new. And that
        change point, as an index into the history's windows.
    """
    history, known = view.history, fit.contrast
    signs = cells.compute_signs(history.rows.source, history.rows.target)
    log_ratio = np.log(known.rate[0] / known.rate[1])
    label_ratios = np.log(known.label_shares[0, 0] / known.label_shares[1, 0])
    scores, squares = _sum_scores(
        history.rows,
        view.strength,
        view.is_observed,
        signs,
        _index_selected(cells.cell, selected)[cells.cell],
        len(selected) + 1,
        log_ratio,
        label_ratios,
    )
    scores, squares = scores[:-1], squares[:-1]
    joined, left = cells.sum_products(view.is_observed * fit.activity[:, None], selected)
    pace = compute_pace(view, fit, cells.old_groups)
    scores -= (known.rate[0] - known.rate[1]) * pace * (joined - left)
    exposure = pace * (joined + left)

    total_exposure, total_score = exposure.sum(axis=1, keepdims=True), scores.sum(axis=1, keepdims=True)
    exposure_before, score_before = np.cumsum(exposure, axis=1) - exposure, np.cumsum(scores, axis=1) - scores
    exposure_after, score_after = total_exposure - exposure_before, total_score - score_before
    is_valid = (score_before < 0) & (score_after > 0) & (np.minimum(exposure_before, exposure_after) > 1e-9)
    is_valid &= (exposure > 0) & (np.arange(exposure.shape[1]) >= first_onset)

    def divide(numerator: Floats, denominator: Floats) -> Floats:
        return numerator / np.maximum(denominator, 1e-9)

    explained = divide(score_before**2, exposure_before) + divide(score_after**2, exposure_after)
    residual = divide(scores**2, exposure).sum(axis=1, keepdims=True) - explained
    window_count = (exposure > 0).sum(axis=1, keepdims=True)
    poisson_variance = divide(squares[:, None], total_exposure) + 1e-3 * log_ratio**2 * known.rate[0]
    variance = np.maximum(residual / np.maximum(window_count - 2, 1), poisson_variance)
    ratios = np.where(
        is_valid, divide(explained - divide(total_score**2, total_exposure), 2 * variance), -np.inf
    )
    if not first_onset:
        spread = np.maximum(
            divide(scores**2, exposure).sum(axis=1) - divide(total_score**2, total_exposure)[:, 0], 0
        )
        variance = np.maximum(spread[:, None] / np.maximum(window_count - 1, 1), poisson_variance)
        ratios[:, :1] = np.minimum(
            total_score / TEMPERATURE, divide(total_score**2, 2 * variance * total_exposure)
        )
    # Each partition was chosen to fit its own windows, which earns up to the nats that name the cell.
    cost = sum(
        compute_log_binomial(np.bincount(side, cells.size)[side[selected]], cells.size[selected])
        for side in (cells.old, cells.new)
    )
    return ratios.max(axis=1) - cost + np.log(MOVE_RATE), ratios.argmax(axis=1)


def compute_log_binomial(total: Floats, chosen: Ints) -> Floats:
    return gammaln(total + 1) - gammaln(chosen + 1) - gammaln(total - chosen + 1)


def _index_selected(labels: Ints, selected: Ints) -> Ints:
    """For each value of `labels`, one index at which `selected` has it, or else the length of that."""
    index = np.full(int(labels.max()) + 1, len(selected), np.uint32)
    index[selected] = np.arange(len(selected))
    return index


@kernel
def _compute_signs(old_groups: Ints, new_groups: Ints, source: Ints, target: Ints) -> Floats:
    signs = np.empty(len(source))
    for pair in range(len(source)):
        low, high = source[pair], target[pair]
        signs[pair] = int(new_groups[low] == new_groups[high]) - int(old_groups[low] == old_groups[high])
    return signs


@kernel
def _sum_scores(
    rows: ContactRows,
    strength: Floats,
    is_observed: Bools,
    signs: Floats,
    cell: Ints,
    cell_count: int,
    log_ratio: float,
    label_ratios: Floats,
) -> tuple[Floats, Floats]:
    """(cells, windows): the signed log ratios of the contacts; and (cells,) their summed squares."""
    scores, squares = np.zeros((cell_count, is_observed.shape[1])), np.zeros(cell_count)
    for row in range(len(signs)):
        if not signs[row]:
            continue
        source, target = rows.source[row], rows.target[row]
        for entry in range(rows.row_starts[row], rows.row_starts[row + 1]):
            window = rows.window[entry]
            label_ratio = label_ratios[rows.label[entry]] * min(strength[entry], 1.0)
            if is_observed[source, window] and is_observed[target, window]:
                for node in (source, target):
                    scores[cell[node], window] += signs[row] * (strength[entry] * log_ratio + label_ratio)
                    squares[cell[node]] += strength[entry] * log_ratio**2 + label_ratio**2
    return scores, squares
