"""Stage: close and publish the windows of a stream as its watermark advances."""

from collections.abc import Iterator
from typing import Any

import apache_beam as beam
import pyarrow as pa

from transforms.io.messages import MessageBatch
from transforms.io.store.inbox import group_rows
from transforms.streaming.close_on_watermark import CloseOnWatermark, ReadMark, Watermark
from transforms.streaming.live_windows import LiveWindows


@beam.typehints.with_input_types(MessageBatch)
@beam.typehints.with_output_types(pa.Table)
class ClusterStream(beam.PTransform):
    """`MessageBatch`es -> each window's row of the table `windows`, once it is published.

    One stateful step for each graph calls the twins of the batch stages, since a second aggregation after a
    timer is wrong when the watermark jumps. Run it inside `with windows.journal.begin():`.

    Args:
        windows: The output, and how long a window stays open.
        watermark: How far the source's can be trusted.
    """

    def __init__(self, windows: LiveWindows, watermark: Watermark = Watermark.RELIABLE) -> None:
        super().__init__()
        self.windows, self.watermark = windows, watermark

    def expand(self, batches: beam.PCollection) -> beam.PCollection:
        # If the watermark cannot tell whether a backlog remains, one key must see all messages to know.
        by_graph = self.watermark is not Watermark.WALL_CLOCK
        keyed = batches | "KeyByGraph" >> beam.FlatMap(_key_batch, by_graph)
        # Graphs that the store knows go on closing even if no message ever comes.
        wake_ups = (
            batches.pipeline
            | beam.Create([None], reshuffle=False)
            | "ListGraphs" >> beam.FlatMap(_list_keys, self.windows, by_graph)
        )
        close = CloseOnWatermark(self.windows, by_graph, self.watermark)
        inputs = [keyed, wake_ups]
        if self.watermark is Watermark.MAY_STALL:
            inputs.append(batches | "MarkReads" >> beam.Map(_mark_read))
        return inputs | beam.Flatten() | beam.ParDo(close)


def _key_batch(batch: MessageBatch, by_graph: bool) -> Iterator[tuple[str, Any]]:
    """Rejected rows have no graph, and go to the key ""."""
    if not by_graph:
        yield "", batch
        return
    for graph, rows in group_rows(batch.events, batch.events["graph"]):
        yield graph, MessageBatch(rows, batch.rejected.schema.empty_table())
    if len(batch.rejected):
        yield "", MessageBatch(batch.events.schema.empty_table(), batch.rejected)


def _mark_read(_: MessageBatch) -> tuple[str, Any]:
    return "", ReadMark()


def _list_keys(_: None, windows: LiveWindows, by_graph: bool) -> Iterator[tuple[str, Any]]:
    for key in sorted({"", *(windows.list_graphs() if by_graph else ())}):
        yield key, None
