"""Stage: line up each pair's labels from window to window."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import apache_beam as beam
from apache_beam.transforms.window import GlobalWindows

from coterie.events.pair_counts import PairCounts
from coterie.model.pair_transitions import PairTransitions, count_transitions, label_pairs, merge_transitions
from transforms.io.workspace import IN_MEMORY, Workspace, restore


@beam.typehints.with_input_types(PairCounts)
@beam.typehints.with_output_types(PairTransitions)
class CountTransitions(beam.PTransform):
    """One `PairCounts` for each graph and window -> `PairTransitions` for each graph, pair shard and span.

    Its twin is `coterie.model.pair_transitions.count_transitions`. `to_table()` gives an element's counts.

    Args:
        pair_shards: How many workers share the pairs of one graph. It does not affect the counts.
        span_windows: The windows in one element; by default all. Set it for `CloseWindows` on a long log.
        exclude: Nodes to leave out, by their ids in the snapshots.
        workspace: A `Run`, to shuffle large values through its scratch files.
    """

    def __init__(
        self,
        *,
        pair_shards: int = 1,
        span_windows: int | None = None,
        exclude: Sequence[str] = (),
        workspace: Workspace = IN_MEMORY,
    ) -> None:
        super().__init__()
        self.pair_shards, self.span_windows, self.workspace = pair_shards, span_windows, workspace
        self.exclude = tuple(exclude)

    def expand(self, snapshots: beam.PCollection) -> beam.PCollection:
        snapshots |= beam.WindowInto(GlobalWindows())
        if self.pair_shards == 1 and self.span_windows:
            # Counts are a quarter of the size of labelled pairs, and no shard needs the labels first.
            key = beam.Map(_key_by_span, self.span_windows, self.workspace)
            return (
                snapshots
                | "KeyBySpan" >> key.with_output_types(tuple[tuple[str, int], Any])
                | "GroupBySpan" >> beam.GroupByKey()
                | "CountSpan" >> beam.Map(_count_span, self.exclude, self.workspace)
            )
        label = beam.FlatMap(_label_pairs, self.pair_shards, self.span_windows, self.exclude, self.workspace)
        return (
            snapshots
            | "LabelPairs" >> label.with_output_types(tuple[tuple[str, int, int], Any])
            | "GroupByShard" >> beam.GroupByKey()
            | "MergeWindows" >> beam.Map(_merge_windows, self.workspace)
        )


def _key_by_span(counts: PairCounts, span_windows: int, workspace: Workspace) -> tuple[tuple[str, int], Any]:
    return (counts.graph, counts.window // span_windows), workspace.spill(counts, counts.nbytes)


def _count_span(
    group: tuple[Any, Iterable[Any]], exclude: Sequence[str], workspace: Workspace
) -> PairTransitions:
    with workspace.guard_step():
        return count_transitions(map(restore, group[1]), exclude)


def _label_pairs(
    counts: PairCounts,
    pair_shards: int,
    span_windows: int | None,
    exclude: Sequence[str],
    workspace: Workspace,
) -> Iterator[Any]:
    span = counts.window // span_windows if span_windows else 0
    for shard, part in enumerate(label_pairs(counts, exclude).split_pairs(pair_shards)):
        yield (counts.graph, span, shard), workspace.spill(part, part.nbytes)


def _merge_windows(group: tuple[Any, Iterable[Any]], workspace: Workspace) -> PairTransitions:
    with workspace.guard_step():
        return merge_transitions(map(restore, group[1]))


class JoinTransitions(beam.PTransform):
    """`PairTransitions` -> one for each graph, with all of its pair shards and spans."""

    def expand(self, transitions: beam.PCollection) -> beam.PCollection:
        return (
            transitions
            | "KeyByGraph" >> beam.Map(lambda part: (part.graph, part))
            | beam.GroupByKey()
            | "Merge" >> beam.Map(_merge_windows, IN_MEMORY)
        )
