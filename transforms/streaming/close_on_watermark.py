"""The one stateful step of a stream: it decides when to store events and when to close windows.

It works in the global window, where Beam drops nothing as late, and with a single watermark timer: on some
runners several timers fire out of order, and a second such step goes wrong when the watermark jumps.

A drain moves the watermark to infinity, also over a backlog that has not been read, and a timer cannot tell
that from progress. So a window closes only once the watermark is known to have been finite after it passed
the window's deadline: either another message has come, or a timer for a future time has not fired early.
"""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any, NamedTuple

import apache_beam as beam
import pyarrow as pa
from apache_beam.coders import PickleCoder
from apache_beam.metrics import Metrics
from apache_beam.transforms.timeutil import TimeDomain
from apache_beam.transforms.userstate import BagStateSpec, ReadModifyWriteStateSpec, TimerSpec, on_timer
from apache_beam.utils.timestamp import Timestamp

from coterie.events.calendar import SECOND
from transforms.io.store.inbox import group_rows
from transforms.streaming.live_windows import GraphProgress, LiveWindows
from transforms.streaming.local_subscription import acknowledge_messages, is_awaiting_redelivery
from transforms.streaming.subscriber import ACK_DEADLINE_SECONDS

BUFFER_BYTES = 8 << 20  # Dataflow allows 80 MB a value
TICK = 5 * SECOND  # the longest that events wait in Beam's state, by the watermark
HEARTBEAT = 120 * SECOND  # keeps the lease on the output while all is quiet
_CLOCK_SKEW = 30 * SECOND
PROBE = 2 * _CLOCK_SKEW  # how far ahead the timer is set that tells progress from a drain
STALL_CHECK = 60 * SECOND  # between two looks at how far the job has read

_log = logging.getLogger(__name__)
_next_warning: dict[str, int] = {}  # not in the DoFn, which the local runner copies for every bundle


class Watermark(Enum):
    """How far a source's watermark can be trusted."""

    RELIABLE = auto()
    # Kafka's stalls at a partition that has had no record, or that ends in a transaction marker, which counts
    # as a backlog. Windows then close by the times of the messages that the job has lately read, if any.
    MAY_STALL = auto()
    # `PullSubscription` has none, so a window closes once no message from before its deadline comes.
    # The local runner's state dies with the process, so events are stored at once, and then acknowledged.
    WALL_CLOCK = auto()


@dataclass(frozen=True)
class _TimerState:
    timer: int | None = None  # when the watermark timer fires next
    buffered: int = 0  # bytes
    observed: int | None = None  # the watermark at the last firing, which may have been a drain's
    is_probing: bool = False  # the timer is set to confirm `observed`


class ReadMark(NamedTuple):
    """Tells the key "" that a batch was read, for any graph. Its timestamp is that of the batch."""


_BUFFER = BagStateSpec("buffer", PickleCoder())  # of `MessageBatch`
_TIMER_STATE = ReadModifyWriteStateSpec("timer_state", PickleCoder())
_GRAPH_PROGRESS = ReadModifyWriteStateSpec("graph_progress", PickleCoder())  # graph -> `GraphProgress`
# The earliest publication time that was read in each of the last two periods of the fallback timer.
_RECENT_READS = ReadModifyWriteStateSpec("recent_reads", PickleCoder())
_TIMER = TimerSpec("watermark", TimeDomain.WATERMARK)
_FALLBACK = TimerSpec("fallback", TimeDomain.REAL_TIME)
BUFFER, TIMER_STATE, GRAPH_PROGRESS = map(beam.DoFn.StateParam, (_BUFFER, _TIMER_STATE, _GRAPH_PROGRESS))
RECENT_READS = beam.DoFn.StateParam(_RECENT_READS)
TIMER, FALLBACK = map(beam.DoFn.TimerParam, (_TIMER, _FALLBACK))


class CloseOnWatermark(beam.DoFn):
    """(key, `MessageBatch`, `ReadMark` or None to wake it) -> the `windows` row of each published window.

    With `by_graph` the key is a graph; otherwise one key has all graphs.
    """

    def __init__(self, windows: LiveWindows, by_graph: bool, watermark: Watermark) -> None:
        self.windows, self.by_graph, self.watermark = windows, by_graph, watermark

    def process(
        self,
        element: tuple[str, Any],
        timestamp: Any = beam.DoFn.TimestampParam,
        buffer: Any = BUFFER,
        timer_state: Any = TIMER_STATE,
        graph_progress: Any = GRAPH_PROGRESS,
        recent_reads: Any = RECENT_READS,
        timer: Any = TIMER,
        fallback: Any = FALLBACK,
    ) -> Iterator[pa.Table]:
        key, content = element
        now, by_clock = self.windows.clock(), self.watermark is Watermark.WALL_CLOCK
        if self.watermark is not Watermark.RELIABLE:
            if (reads := recent_reads.read()) is None:
                fallback.set(Timestamp(micros=now + self._check_period))
                # The local job closes nothing for two periods; on Kafka, until its first record.
                recent_reads.write(reads := (0, None) if by_clock else ())
            if isinstance(content, ReadMark) or (by_clock and content):
                older, newer = reads or (timestamp.micros, None)
                recent_reads.write((older, _min_optional(newer, timestamp.micros)))
        if by_clock and content:
            buffer.add(content)
            self._flush_buffer(key, buffer, graph_progress)
            acknowledge_messages(self.windows.stream, content.list_ids())
        if by_clock or isinstance(content, ReadMark):
            return
        before = after = timer_state.read() or _TimerState()
        if content is not None:
            if before.observed is not None:
                # The message's own time also bounds a watermark that a record from the future has advanced.
                confirmed, after = min(before.observed, timestamp.micros), replace(after, is_probing=False)
                if self._has_due_window(graph_progress, confirmed):
                    self._flush_buffer(key, buffer, graph_progress)
                    yield from self._close_windows(graph_progress, confirmed)
            buffer.add(content)
            buffered = before.buffered + sum(table.nbytes for table in content)
            if buffered > BUFFER_BYTES:
                self._flush_buffer(key, buffer, graph_progress)
                buffered = 0
            after = replace(after, buffered=buffered)
        due = _min_optional(before.timer, min(max(timestamp.micros, 0), now) + TICK)
        if due != before.timer:
            timer.set(Timestamp(micros=due))
        timer_state.write(replace(after, timer=due))

    @on_timer(_TIMER)
    def on_watermark(
        self,
        key: Any = beam.DoFn.KeyParam,
        timestamp: Any = beam.DoFn.TimestampParam,
        buffer: Any = BUFFER,
        timer_state: Any = TIMER_STATE,
        graph_progress: Any = GRAPH_PROGRESS,
        timer: Any = TIMER,
    ) -> Iterator[pa.Table]:
        before, fired, now = timer_state.read(), timestamp.micros, self.windows.clock()
        self._flush_buffer(key, buffer, graph_progress)
        if fired > now + _CLOCK_SKEW:  # a drain
            timer_state.write(_TimerState())
            return
        if before.is_probing:
            yield from self._close_windows(graph_progress, before.observed)
        observed, now = min(fired, now), self.windows.clock()
        if is_probing := self._has_due_window(graph_progress, observed):
            due = now + PROBE
        else:
            deadlines = (self.windows.get_deadline(each.window) for each in graph_progress.read().values())
            due = max(fired + TICK, min([now + HEARTBEAT, *deadlines]))
        timer.set(Timestamp(micros=due))
        timer_state.write(_TimerState(due, observed=observed, is_probing=is_probing))

    @on_timer(_FALLBACK)
    def on_clock(
        self,
        key: Any = beam.DoFn.KeyParam,
        timestamp: Any = beam.DoFn.TimestampParam,
        buffer: Any = BUFFER,
        graph_progress: Any = GRAPH_PROGRESS,
        recent_reads: Any = RECENT_READS,
        fallback: Any = FALLBACK,
    ) -> Iterator[pa.Table]:
        now = self.windows.clock()
        self._flush_buffer(key, buffer, graph_progress)
        if timestamp.micros > now + _CLOCK_SKEW:  # a drain fires it early
            return
        period, reached = self._check_period, None
        if reads := recent_reads.read():  # only for the key "", which learns of all that the job reads
            reached = min(time for time in (*reads, now - 2 * period) if time is not None)
            recent_reads.write((reads[1], None))
            if self.by_graph:
                self.windows.save_read_progress(reached)
        elif self.by_graph:
            reached = self.windows.load_read_progress()
        if reached is not None and not is_awaiting_redelivery(self.windows.stream):
            yield from self._close_windows(graph_progress, reached)
        fallback.set(Timestamp(micros=self.windows.clock() + period))

    @property
    def _check_period(self) -> int:
        return ACK_DEADLINE_SECONDS * SECOND if self.watermark is Watermark.WALL_CLOCK else STALL_CHECK

    def _has_due_window(self, state: Any, watermark: int) -> bool:
        return any(self.windows.get_deadline(each.window) <= watermark for each in state.read().values())

    def _flush_buffer(self, key: str, buffer: Any, state: Any) -> None:
        """Move the buffered rows to the store."""
        self.windows.journal.run.lock.verify()
        if (known := state.read()) is None:
            graphs = [key] if self.by_graph else self.windows.list_graphs()
            known = {graph: position for graph in graphs if (position := self._recover(graph))}
        graph_progress = dict(known)
        if batches := list(buffer.read()):
            events, rejected = map(pa.concat_tables, zip(*batches, strict=True))
            for graph, rows in group_rows(events, events["graph"]):
                position, late = self.windows.accept(graph, rows, graph_progress.get(graph))
                self._count_rows("late", late)
                if position:
                    graph_progress[graph] = position
            self._count_rows("rejected", self.windows.reject(rejected))
            buffer.clear()
        state.write(graph_progress)

    def _close_windows(self, state: Any, watermark: int) -> Iterator[pa.Table]:
        graph_progress = dict(state.read())
        for graph, position in graph_progress.items():
            if self.windows.get_deadline(position.window) <= watermark:
                graph_progress[graph] = (
                    self._recover(graph) or position
                )  # after a retry the store is ahead of Beam
                for row in self.windows.close_due(graph, graph_progress[graph].window, watermark):
                    graph_progress[graph] = GraphProgress(graph_progress[graph].window + 1, has_closed=True)
                    Metrics.counter("coterie", "windows_closed").inc()
                    yield row
        state.write(graph_progress)

    def _recover(self, graph: str) -> GraphProgress | None:
        position, late = self.windows.recover(graph)
        self._count_rows("late", late)
        return position

    def _count_rows(self, table: str, rows: int) -> None:
        Metrics.counter("coterie", f"events_{table}").inc(rows)
        if rows and self.windows.clock() >= _next_warning.get(table, 0):
            _next_warning[table] = self.windows.clock() + HEARTBEAT
            _log.warning("Some messages are %s: see %s", table, self.windows.inbox.directory.get_path(table))


def _min_optional(known: int | None, other: int) -> int:
    return other if known is None else min(known, other)
