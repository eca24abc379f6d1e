"""Each pair's sequence of labels over consecutive windows, from which its transitions are counted."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from coterie.events.pair_counts import PairCounts, exclude_nodes
from coterie.events.shards import partition_pairs
from coterie.events.snapshot import Snapshot, WindowSummary
from coterie.model.distributions import APART, FIRST
from coterie.model.history import History, merge_histories
from coterie.model.nodes import find_indices
from coterie.model.pairs import pack_bits
from coterie.model.transition_table import FIRST_LABEL, NO_LABEL
from coterie.model.transitions import list_transitions
from coterie.model.view import HistoryView

# The windows of one `PairTransitions` in a long log. Each close scans its span, and a worker holds one.
SPAN_WINDOWS = 8


@dataclass(frozen=True)
class PairTransitions:
    """The pairs of one graph, or of one of its pair shards, over a span of windows.

    Sequences are kept in place of counts, since a close counts each pair only from the start of its nodes'
    memberships, which it infers.

    Attributes:
        summaries: Of the span's windows that have a snapshot, in order. They cover all shards.
        history: The shard's pairs, with the presence of all nodes.
    """

    summaries: tuple[WindowSummary, ...]
    history: History

    @classmethod
    def from_snapshot(cls, snapshot: Snapshot, example: str = "") -> PairTransitions:
        """Label the pairs of one whole window; `example` locates one event, for error messages."""
        return cls((snapshot.summarize(example),), History.from_snapshot(snapshot))

    @property
    def graph(self) -> str:
        return self.summaries[0].graph

    @property
    def windows(self) -> range:
        return range(self.summaries[0].window, self.summaries[-1].window + 1)

    @property
    def nbytes(self) -> int:
        history = self.history
        return sum(array.nbytes for array in (history.nodes, history.presence, *history.rows))

    def split_pairs(self, shard_count: int) -> list[PairTransitions]:
        """Divide the pairs into `shard_count` pair shards."""
        if shard_count == 1:
            return [self]
        history = self.history
        shards = partition_pairs(history.nodes, history.rows.source, history.rows.target, shard_count)
        return [replace(self, history=history.select_pairs(rows)) for rows in shards]

    def to_table(self) -> pa.Table:
        """Count the transitions of each pair that met, in the windows in which both nodes were present.

        Returns:
            The columns `graph`, `source`, `target`, `from_label`, `to_label` and `count`, with the labels
            of the published table `transitions`. The span's first window counts as from `first`.
        """
        history, rows = self.history, self.history.rows
        view = HistoryView(history, np.empty(0), history.presence)
        pair_count, width = len(rows.source), len(history.labels) + 1
        row_starts, cells = list_transitions(view, np.arange(pair_count, dtype=np.uint32), "markov")
        pairs = np.repeat(np.arange(pair_count), np.diff(row_starts))
        observed, continued = (
            np.bitwise_count(bits[rows.source] & bits[rows.target]).sum(axis=1, dtype=np.int64)
            for bits in map(pack_bits, (view.is_observed, view.is_continued))
        )
        # The transitions that `list_transitions` leaves out are the remainder.
        is_first = cells // width == FIRST
        from_first = observed - continued - np.bincount(pairs[is_first], minlength=pair_count)
        from_none = continued - np.bincount(pairs[~is_first], minlength=pair_count)
        counts = sp.coo_array(
            (
                np.r_[np.ones(len(cells), np.int64), from_first, from_none],
                (
                    np.r_[pairs, np.tile(np.arange(pair_count), 2)],
                    np.r_[cells, np.repeat([FIRST * width, APART * width], pair_count)],
                ),
            ),
            shape=(pair_count, (width + 1) * width),
        )
        counts.sum_duplicates()
        counts.eliminate_zeros()
        labels = pa.array([FIRST_LABEL, NO_LABEL, *history.labels])
        return pa.table(
            {
                "graph": pa.repeat(self.graph, counts.nnz),
                "source": history.nodes.take(rows.source[counts.row]),
                "target": history.nodes.take(rows.target[counts.row]),
                "from_label": labels.take(counts.col // width),
                "to_label": labels.take(counts.col % width + 1),
                "count": counts.data,
            }
        )


def label_pairs(counts: PairCounts, exclude: Sequence[str] = ()) -> PairTransitions:
    """Label the pairs of one window, but for those of the nodes in `exclude`.

    Labels depend on all of its pairs, so `counts` must be complete.
    """
    if exclude:
        counts = exclude_nodes(counts, find_indices(counts.nodes, pa.array(exclude, pa.string())) >= 0)
    return PairTransitions.from_snapshot(counts.snapshot(), counts.example)


def merge_transitions(parts: Iterable[PairTransitions]) -> PairTransitions:
    """Join one graph's `parts`, in any order; any two differ in their span or in their pair shard."""
    ordered = sorted(parts, key=lambda part: part.windows.start)
    summaries = sorted({summary for part in ordered for summary in part.summaries})
    return PairTransitions(tuple(summaries), merge_histories([part.history for part in ordered]))


def count_transitions(snapshots: Iterable[PairCounts], exclude: Sequence[str] = ()) -> PairTransitions:
    """The Beam-free twin of `CountTransitions`, for one or more complete snapshots of one graph."""
    return merge_transitions(label_pairs(counts, exclude) for counts in snapshots)
