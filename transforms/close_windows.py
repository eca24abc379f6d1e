"""Stage: close each graph's windows in order: distributions, weights, the convex step and group ids."""

import threading
from collections.abc import Iterator
from contextlib import closing, nullcontext
from itertools import groupby
from operator import itemgetter
from typing import Any

import apache_beam as beam
from apache_beam.metrics import Metrics

from coterie.closing.options import ClusterOptions
from coterie.closing.renumbering import keep_published_ids
from coterie.closing.sequence import MIN_THREADED_NODES, ClosingRange, WindowResult, cluster_windows
from coterie.errors import CoterieError
from coterie.events.span import check_span
from coterie.model.pair_transitions import PairTransitions, merge_transitions
from coterie.options import PAIRS_MODES
from transforms.io.workspace import IN_MEMORY, Workspace, restore
from transforms.progress import report_progress

# Two threads that close small graphs at once only contend for the interpreter's lock.
_SMALL_GRAPH_LOCK = threading.Lock()


@beam.typehints.with_input_types(PairTransitions)
@beam.typehints.with_output_types(WindowResult)
class CloseWindows(beam.PTransform):
    """`PairTransitions` -> a `WindowResult` for each window, in parallel over graphs.

    Estimation and clustering alternate, and each close starts from the last, so one worker closes a graph.
    Its twin is `coterie.closing.sequence.cluster_windows`.

    Args:
        options: Their calendar must be that of `BuildSnapshots`.
        ranges: Those of `UpdateStore`. Without them, each graph is closed from its first event to its last.
        pairs: Which windows get the table `pairs`: the `latest`, `all` or `none`.
        workspace: A `Run`, to shuffle large values through its scratch files, and load one span at a time.
    """

    def __init__(
        self,
        options: ClusterOptions | None = None,
        ranges: beam.PCollection | None = None,
        *,
        pairs: str = "latest",
        workspace: Workspace = IN_MEMORY,
    ) -> None:
        super().__init__()
        if pairs not in PAIRS_MODES:
            raise CoterieError(f"`pairs` must be one of {', '.join(PAIRS_MODES)}; got {pairs!r}")
        self.cluster_options, self.ranges = options or ClusterOptions(), ranges
        self.pairs, self.workspace = pairs, workspace

    def expand(self, transitions: beam.PCollection) -> beam.PCollection:
        keyed = {"spans": transitions | "KeySpans" >> beam.Map(_key_span, self.workspace)}
        if self.ranges is not None:
            keyed["ranges"] = self.ranges | "KeyRanges" >> beam.Map(_key_range)
        close = beam.FlatMap(_close_graph, self.cluster_options, self.pairs, self.workspace)
        return keyed | "GroupByGraph" >> beam.CoGroupByKey() | "CloseGraph" >> close


def _key_span(part: PairTransitions, workspace: Workspace) -> tuple[str, Any]:
    return part.graph, (part.windows.start, part.summaries, workspace.spill(part, part.nbytes))


def _key_range(closing_range: ClosingRange) -> tuple[str, Any]:
    return closing_range.graph, closing_range


def _close_graph(
    group: tuple[str, Any], options: ClusterOptions, pairs: str, workspace: Workspace
) -> Iterator[WindowResult]:
    graph, inputs = group
    parts = sorted(inputs["spans"], key=itemgetter(0))
    if "ranges" in inputs:
        [closing_range] = inputs["ranges"]
    else:
        extents = {summary.extent for _, summaries, _ in parts for summary in summaries}
        closing_range = ClosingRange(graph, check_span(extents, options.calendar))
    spans = (
        merge_transitions(restore(part) for _, _, part in shards)
        for _, shards in groupby(parts, itemgetter(0))
    )

    def spill(result: WindowResult) -> Any:
        return workspace.spill(result, result.nbytes)

    node_counts = (summary.node_count for _, summaries, _ in parts for summary in summaries)
    with (
        _SMALL_GRAPH_LOCK if max(node_counts, default=0) < MIN_THREADED_NODES else nullcontext(),
        workspace.guard_step(),
        closing(cluster_windows(spans, closing_range, options, pairs)) as results,
    ):
        yield from keep_published_ids(_count_closes(results), closing_range, spill, restore)


def _count_closes(results: Iterator[WindowResult]) -> Iterator[WindowResult]:
    for result in results:
        Metrics.counter("coterie", "windows_closed").inc()
        report_progress("windows closed", done=1)
        yield result
