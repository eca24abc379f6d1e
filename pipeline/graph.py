"""Assemble the job's graph from the stages."""

import apache_beam as beam
import pyarrow as pa

from coterie.options import Options
from pipeline.report.page import write_report
from pipeline.settings import make_absolute
from pipeline.sources import StreamSource
from transforms.cluster_stream import ClusterStream
from transforms.cluster_windows import ClusterWindows
from transforms.find_new_files import FindNewFiles
from transforms.io.store.run import Run
from transforms.read_events import ReadEvents
from transforms.read_stream import ReadStream
from transforms.streaming.live_windows import LiveWindows
from transforms.write_tables import WriteTables


def build_batch_graph(
    pipeline: beam.Pipeline, options: Options, run: Run, pair_shards: int
) -> beam.PCollection:
    """The same graph serves a first run and every later one. Returns the `RunSummary`."""
    new = pipeline | FindNewFiles(run, [*map(make_absolute, options.inputs)])
    events = new.files | ReadEvents(run.settings.reading)
    then = [] if options.no_report else [write_report]
    return events | ClusterWindows(run, new.survey, pair_shards=pair_shards) | WriteTables(run, then)


def build_stream_graph(
    pipeline: beam.Pipeline, options: Options, windows: LiveWindows, source: StreamSource
) -> beam.PCollection:
    """Returns each published row of `windows`."""
    published = (
        pipeline
        | ReadStream(source.connector, windows.journal.run.settings.reading, windows.stream)
        | ClusterStream(windows, source.watermark)
    )
    if not options.quiet:
        published | "PrintWindow" >> beam.Map(_print_window)
    return published


def _print_window(window: pa.Table) -> None:
    [row] = window.to_pylist()
    graph = f" of {row['graph']!r}" if row["graph"] else ""
    print(
        f"{row['window_start']:%Y-%m-%d %H:%M:%S} UTC{graph}: "
        f"{row['events']:,} events, {row['nodes']:,} nodes, {row['clusters']:,} groups",
        flush=True,
    )
