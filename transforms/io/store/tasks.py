"""Which windows a batch run closes: each graph's, from the first whose events are new or have changed."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from coterie.closing.checkpoint import list_named_nodes
from coterie.events.calendar import Calendar
from coterie.events.span import WindowExtent, find_span, is_stray_gap
from coterie.events.times import format_instant
from schemas.index import IndexEntry
from schemas.layout import get_file_shard, get_part_name
from schemas.manifest import Manifest
from schemas.tables import PAIRS, TABLES
from transforms.io.store.index import (
    WindowEntries,
    encode_counts,
    group_entries,
    load_checkpoint,
    load_counts,
)
from transforms.io.store.nodes import get_nodes_version
from transforms.io.store.parts import Withdrawal
from transforms.io.store.resume import GraphIndex, StoredCheckpoints
from transforms.io.store.run import Run
from transforms.io.store.segments import SegmentReader

_ALWAYS = -(2**63)


@dataclass(frozen=True)
class GraphTask:
    index: GraphIndex  # without the checkpoints that are withdrawn
    windows: range  # to close
    withdrawn: range  # closed by an earlier run, and now replaced or removed
    published: StoredCheckpoints | None  # those whose group ids are to stay


@dataclass
class Schedule:
    tasks: list[GraphTask] = field(default_factory=list)  # one for each graph that has work
    held_events: int = 0  # in windows that stay open
    notes: list[str] = field(default_factory=list)


def plan_tasks(
    run: Run,
    stored: Manifest,
    before: Iterable[IndexEntry],
    after: Iterable[IndexEntry],
    checkpoints: Iterable[IndexEntry],
    closed: Sequence[IndexEntry],
    parts: Collection[str],
) -> Schedule:
    """Compare the snapshots `before` and `after` this run's reading.

    Args:
        run: Gives the calendar and the present time.
        stored: The committed manifest.
        before: The committed snapshot entries.
        after: Those that the run is to commit.
        checkpoints: The committed checkpoint entries that are still valid.
        closed: The checkpoint entries of all published windows, a stream's too.
        parts: The published files that are still valid.

    Raises:
        CoterieError: If a graph's span fails `find_span`.
    """
    reading, schedule = run.settings.reading, Schedule()
    # A window that has been closed has ended, whatever the clock says now.
    first_open = max([int(reading.calendar.index([run.read_clock()])[0]), *(e.window + 1 for e in closed)])
    keeps_ids = stored.closing_options == run.build_option_records()[1]
    has_other_nodes = run.settings.cluster.attributes and get_nodes_version(run.nodes) != stored.nodes_version
    old, new, valid, published = map(group_entries, (before, after, checkpoints, closed))
    with SegmentReader(run.directory) as segments:
        for graph in sorted({*new, *valid}):
            snapshots, own_checkpoints, own_published = (
                each.get(graph, {}) for each in (new, valid, published)
            )
            extents = [
                WindowExtent(e.window, e.events, e.example) for each in snapshots.values() for e in each
            ]
            begun = (extent for extent in extents if extent.window <= first_open)
            span = find_span(begun, reading.calendar, reading.since, reading.until, _get_range(own_published))
            schedule.notes += span.warnings + _describe_future_events(extents, first_open, reading.calendar)
            schedule.held_events += sum(extent.events for extent in extents if extent.window >= first_open)
            due, done = (
                range(span.windows.start, min(span.windows.stop, first_open)),
                _get_range(own_checkpoints),
            )

            if run.erase:  # it closes no further window, for which a stream may hold events
                due = range(due.start, min(due.stop, max(own_published, default=due.start - 1) + 1))
            start = _find_first_change(segments, old.get(graph, {}), snapshots, done, due)
            if stored.expired_before is not None and (run.erase or run.forget):
                start = _find_first_mention(segments, own_checkpoints, snapshots, range(due.start, start))
            lacks_pairs = (
                run.settings.pairs == "latest" and get_part_name(PAIRS.name, graph, None) not in parts
            )
            if due and (len(due) < len(done) or lacks_pairs or run.save_model or has_other_nodes):
                start = min(start, due[-1])  # only a close gives the latest window's pairs, model and names
            withdrawn = range(start, done.stop) if start > due.start else done
            kept = {window: entries for window, entries in own_checkpoints.items() if window not in withdrawn}
            revised = tuple(own_published[window][0] for window in sorted(own_published.keys() - kept.keys()))
            if (windows := range(start, due.stop)) or withdrawn:
                earlier = StoredCheckpoints(run.directory, revised) if revised and keeps_ids else None
                schedule.tasks.append(
                    GraphTask(GraphIndex(graph, snapshots, kept), windows, withdrawn, earlier)
                )
    return schedule


def build_stray_filter(run: Run, closed: Sequence[IndexEntry]) -> Callable[[int], bool]:
    """Tells whether a window lies far from all that have been `closed`."""
    windows = _get_range({entry.window for entry in closed})
    calendar = run.settings.reading.calendar
    return lambda window: (
        bool(windows) and is_stray_gap(max(windows.start - 1 - window, window - windows.stop), calendar)
    )


def plan_withdrawals(run: Run, tasks: Iterable[GraphTask], parts: Collection[str]) -> dict[str, Withdrawal]:
    """Which of the published `parts` the tasks rewrite, with the rows that each loses."""
    shards = defaultdict(list)
    for task in tasks:
        shards[get_file_shard(task.index.graph)].append(task)
    withdrawals: dict[str, Withdrawal] = {}
    calendar = run.settings.cluster.calendar
    for members in shards.values():
        graph = members[0].index.graph
        since = {task.index.graph: calendar.start(task.withdrawn.start) for task in members if task.withdrawn}
        windows = {window for task in members for window in [*task.windows, *task.withdrawn]}
        names = (get_part_name(table, graph, window) for table in TABLES for window in windows)
        withdrawals |= dict.fromkeys(names, Withdrawal(since))
        latest = Withdrawal({task.index.graph: _ALWAYS for task in members})
        withdrawals[get_part_name(PAIRS.name, graph, None)] = latest
    return {name: withdrawal for name, withdrawal in withdrawals.items() if name in parts}


def _get_range(windows: Collection[int]) -> range:
    return range(min(windows), max(windows) + 1) if windows else range(0)


def _describe_future_events(
    extents: Iterable[WindowExtent], first_open: int, calendar: Calendar
) -> list[str]:
    extent = min((each for each in extents if is_stray_gap(each.window - first_open, calendar)), default=None)
    if extent is None:
        return []
    start = format_instant(calendar.start(extent.window))
    return [
        f"{extent.example}: this event lies in the future, and is set aside until the window of {start} ends"
    ]


def _find_first_change(
    segments: SegmentReader, old: WindowEntries, new: WindowEntries, done: range, due: range
) -> int:
    if not done or not due or done.start != due.start:
        return due.start

    def has_changed(window: int) -> bool:
        sides = [[entry for entry in entries.get(window, []) if entry.segment] for entries in (old, new)]
        old_digests, new_digests = (sorted(entry.digest for entry in side) for side in sides)
        if old_digests == new_digests:
            return False
        if len({sum(entry.events for entry in side) for side in sides}) > 1:
            return True
        old_counts, new_counts = (load_counts(segments, side) for side in sides)  # perhaps only divided anew
        return not (old_counts and new_counts and encode_counts(old_counts) == encode_counts(new_counts))

    common = range(due.start, min(done.stop, due.stop))
    return next(filter(has_changed, common), common.stop)


def _find_first_mention(
    segments: SegmentReader, checkpoints: WindowEntries, snapshots: WindowEntries, windows: range
) -> int:
    """The first of the unchanged `windows` that names a node without any event, or else their end.

    Once windows have expired, a node can be in the tables before its first remaining event.
    """
    nodes = pa.array([], pa.string())
    for counts in filter(None, (load_counts(segments, entries) for entries in snapshots.values())):
        nodes = pc.unique(pa.concat_arrays([nodes, counts.nodes]))
    for window in windows:
        named = list_named_nodes(load_checkpoint(segments, checkpoints[window][0]))
        if not pc.all(pc.is_in(named, nodes), min_count=0).as_py():
            return window
    return windows.stop
