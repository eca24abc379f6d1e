"""The command's result in memory."""

import os
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from itertools import batched
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from coterie.answers.clustering import Clustering
from coterie.answers.tables import Tables
from coterie.closing.grouping import Grouping
from coterie.closing.options import ClusterOptions
from coterie.closing.sequence import ClosingRange, cluster_windows, refit_window
from coterie.configuration import build_cluster_options, build_read_options, load_nodes
from coterie.errors import CoterieError
from coterie.events.aggregate import build_snapshots
from coterie.events.batch import EventBatch
from coterie.events.frames import partials_from_frame
from coterie.events.ids import describe_placeholders
from coterie.events.pair_counts import PairCounts
from coterie.events.span import check_span
from coterie.model.pair_transitions import SPAN_WINDOWS, PairTransitions, count_transitions
from coterie.model.saved import SavedModel
from coterie.options import Mode, Options
from coterie.readers.logs import read_logs
from coterie.tracking.attributes import NodeAttributes


def cluster(events: Any, *, saved_model: SavedModel | None = None, **keywords: Any) -> Clustering:
    """Find the groups at the close of every window, with the functions behind the pipeline's stages.

    Args:
        events: A path or a list of paths, as the command takes them; or a frame with one row for each event,
            as `partials_from_frame` takes it.
        saved_model: Apply this model, and fit none.
        **keywords: The options of `coterie run` with underscores, as `coterie.options.Options` declares
            them; a repeated one is a list. In place of a path, `labels` takes a mapping from nodes to groups
            or a `KnownGroups`, and `constraints` takes `(node, node, same)` tuples or a `Constraints`.
            `nodes` takes a data frame. `watch` and `exclude` take nodes, or a `pathlib.Path`.

    Raises:
        CoterieError: If an option or a row is invalid, or the option is one that only a pipeline has.
    """
    options, paths = Options(**keywords), _list_paths(events)
    options.check_mode(Mode.PATHS if paths else Mode.FRAME)
    reading, cluster_options = build_read_options(options), build_cluster_options(options, saved_model)
    calendar, since, until = reading.calendar, reading.since, reading.until
    exclude = load_nodes(options.exclude, options)
    if paths:
        batches = read_logs(paths, reading)
    else:
        batches = partials_from_frame(events, reading.columns, calendar, options.since, options.until)
    graphs = build_snapshots(_warn_of_placeholders(batches), calendar)
    if not graphs:
        raise CoterieError("the events hold no row to cluster")

    tables: dict[str, list[pa.Table]] = defaultdict(list)
    models, replays = {}, {}
    for graph, snapshots in graphs.items():
        windows = check_span((counts.extent for counts in snapshots), calendar, since, until)
        replay = replays[graph] = _Replay(snapshots, exclude, ClosingRange(graph, windows), cluster_options)
        pairs = "all" if options.pairs == "all" else "latest"  # an empty table needs the columns too
        for result in cluster_windows(
            replay.iterate_spans(windows.start), replay.closing_range, cluster_options, pairs
        ):
            for name, rows in result.tables.items():
                tables[name].append(rows[:0] if name == "pairs" and options.pairs == "none" else rows)
            if result.model:
                models[graph] = result.model
            if result.window == windows[-1] - 1:
                replay.checkpoint = result.checkpoint
    nodes = (cluster_options.attributes or NodeAttributes()).table
    whole = {name: pa.concat_tables(chunks) for name, chunks in tables.items()}
    whole["nodes"] = nodes.filter(~pc.field("node").isin(pa.array(exclude, pa.string())))
    access = Tables(
        partial(_select_rows, whole), calendar, options.id_format, partial(_refit_window, replays)
    )
    return Clustering(
        **{name: rows.to_pandas() for name, rows in whole.items()}, models=models, _tables=access
    )


@dataclass
class _Replay:
    """What it takes to close one graph, or to fit any of its windows again."""

    snapshots: list[PairCounts]
    exclude: tuple[str, ...]
    closing_range: ClosingRange
    options: ClusterOptions
    checkpoint: Mapping[str, pa.Array] | None = None  # before the latest window

    def iterate_spans(self, first_window: int) -> Iterator[PairTransitions]:
        snapshots = (each for each in self.snapshots if each.window >= first_window)
        return (
            count_transitions(span, self.exclude) for span in batched(snapshots, SPAN_WINDOWS, strict=False)
        )


def _refit_window(replays: Mapping[str, _Replay], graph: str, window: int) -> Grouping | None:
    replay = replays[graph]
    windows = replay.closing_range.windows
    if replay.checkpoint and window == windows[-1]:
        spans = replay.iterate_spans(replay.checkpoint["first_window"][0].as_py())
        return refit_window(spans, ClosingRange(graph, windows[-1:], replay.checkpoint), replay.options)
    return refit_window(
        replay.iterate_spans(windows.start),
        ClosingRange(graph, range(windows.start, window + 1)),
        replay.options,
    )


def _select_rows(
    tables: Mapping[str, pa.Table],
    table: str,
    *,
    columns: Sequence[str] | None = None,
    graphs: Sequence[str] | None = None,
    windows: Sequence[datetime] | None = None,
) -> pa.Table:
    rows = tables[table]
    for key, values in (("window_start", windows), ("graph", graphs)):
        rows = rows if values is None else rows.filter(pc.is_in(rows[key], pa.array(values, rows[key].type)))
    return rows if columns is None else rows.select(columns)


def _list_paths(events: Any) -> list[str]:
    """Empty unless `events` is a path, or a collection or an iterator of paths."""
    if isinstance(events, str | os.PathLike):
        return [os.fspath(events)]
    if not isinstance(events, list | tuple | set | Iterator) or hasattr(events, "__arrow_c_stream__"):
        return []
    given = list(events)
    return (
        [os.fspath(each) for each in given]
        if all(isinstance(each, str | os.PathLike) for each in given)
        else []
    )


def _warn_of_placeholders(batches: Iterable[EventBatch]) -> Iterator[EventBatch]:
    placeholders: set[str] = set()
    for batch in batches:
        placeholders.update(batch.placeholders)
        yield batch
    if placeholders:
        warnings.warn(describe_placeholders(placeholders), stacklevel=2)
