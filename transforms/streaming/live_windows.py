"""What a stream does with its events, without Beam: keep them, set the late ones aside, close windows.

The store holds all state. Every step can be repeated, so a retry or a restart changes nothing.
"""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coterie.errors import CoterieError
from coterie.events.calendar import SECOND, Calendar
from coterie.events.limits import MAX_KINDS, MAX_WINDOWS
from coterie.events.pair_counts import PairCounts
from schemas.layout import READ_PROGRESS
from transforms.io.messages import reject_events, to_event_table
from transforms.io.store.exclusions import Exclusions
from transforms.io.store.inbox import Inbox
from transforms.io.store.journal import Journal

MAX_WINDOWS_BACK = 500  # how long before the present a new graph may begin


def read_clock() -> int:
    return int(time.time() * SECOND)


class GraphProgress(NamedTuple):
    """How far a graph has come."""

    window: int  # the next to close
    has_closed: bool  # whether one has closed; until then an earlier window may still come first


@dataclass(frozen=True)
class LiveWindows:
    journal: Journal
    stream: str  # the subscription or topic, as `rejected` names it
    lateness: int  # microseconds
    clock: Callable[[], int] = read_clock

    @property
    def inbox(self) -> Inbox:
        return Inbox(self.journal.run.directory)

    @property
    def calendar(self) -> Calendar:
        return self.journal.run.settings.cluster.calendar

    @property
    def _exclusions(self) -> Exclusions:
        return self.journal.load_exclusions()

    def get_deadline(self, window: int) -> int:
        return self.calendar.end(window) + self.lateness

    def list_graphs(self) -> set[str]:
        return {*self.journal.list_graphs(), *self.inbox.list_graphs()}

    def check_gap(self) -> None:
        """Raise `CoterieError` if a graph ends over `MAX_WINDOWS` windows before the present."""
        present = int(self.calendar.index([self.clock()])[0])
        for graph in self.journal.list_graphs():
            gap = present - max(self.journal.load_index(graph).checkpoints, default=present) - 1
            if gap > MAX_WINDOWS:
                raise CoterieError(
                    f"{self.journal.run.output} ends {gap:,} windows ago, and a stream closes every window "
                    f"up to the present; the limit is {MAX_WINDOWS:,}. Use another `output`"
                )

    def recover(self, graph: str) -> tuple[GraphProgress | None, int]:
        """Where an earlier run has left a graph, and how many of its kept events turn out to be late."""
        files = self.inbox.list_files(graph)
        index = self.journal.load_index(graph)
        if not index.checkpoints:
            waiting = [*files, *index.snapshots]
            return GraphProgress(min(waiting), has_closed=False) if waiting else None, 0
        next_window = max(index.checkpoints) + 1
        # Left by a kill in the middle of a close, or overtaken by a batch run.
        stale = [name for window, names in files.items() if window < next_window for name in names]
        late = sum(self.inbox.add_late(graph, rows) for rows in self.inbox.read(stale))
        self.inbox.directory.delete(stale)
        return GraphProgress(next_window, has_closed=True), late

    def accept(
        self, graph: str, events: pa.Table, position: GraphProgress | None
    ) -> tuple[GraphProgress | None, int]:
        """Keep the events of open windows and publish the others as late. Says how many those were."""
        if not (events := self._exclusions.filter_events(events)):
            return position, 0
        windows = events["window"].to_numpy()
        if position is None or not position.has_closed:
            starts = [*self._find_possible_starts(events), *([position.window] if position else [])]
            position = GraphProgress(min(starts), has_closed=False) if starts else None
        is_open = windows >= position.window if position else np.zeros(len(events), bool)
        self.inbox.add(graph, events.filter(is_open))
        return position, self.inbox.add_late(graph, events.filter(~is_open))

    def reject(self, rejected: pa.Table) -> int:
        """Publish the rows of `MessageBatch.rejected`. Says how many were new."""
        if (expired_before := self._exclusions.expired_before) is not None:
            rejected = rejected.filter(pc.field("published") >= expired_before)
        return self.inbox.add_rejected(self._exclusions.redact_rejected(rejected))

    def save_read_progress(self, time: int) -> None:
        """Tell the workers of all graphs that the messages published before `time` have been read."""
        self.inbox.directory.put(READ_PROGRESS, json.dumps({self.journal.run.lock.holder: time}).encode())

    def load_read_progress(self) -> int | None:
        """What this job last gave `save_read_progress`."""
        directory = self.inbox.directory
        saved = json.loads(directory.read(READ_PROGRESS)) if directory.exists(READ_PROGRESS) else {}
        return saved.get(self.journal.run.lock.holder)

    def close_due(self, graph: str, first: int, watermark: int) -> Iterator[pa.Table]:
        """Close and publish the windows from `first` to the watermark. Yields each one's row of `windows`."""
        stop = next(window for window in count(first) if self.get_deadline(window) > watermark)
        files, ids = self.inbox.list_files(graph), {}

        def read_window(window: int, stored: PairCounts | None) -> pa.Table | None:
            events, ids[window] = self._read_inbox(graph, files.get(window, []), stored)
            return events

        with closing(self.journal.close_windows(graph, range(first, stop), read_window)) as results:
            for result, streamed in results:
                if self.journal.is_closed(graph, result.window):
                    return  # by a concurrent attempt, perhaps before this one listed the inbox
                self.journal.run.lock.verify()
                if counted := ids.pop(result.window):
                    self.inbox.mark_counted(graph, result.window, counted)
                self.journal.publish(result, streamed)
                self.inbox.directory.delete(files.get(result.window, []))
                yield result.tables["windows"]

    def _find_possible_starts(self, events: pa.Table) -> list[int]:
        """A graph begins with an event that was on time: an outlier must not add years of empty windows."""
        oldest = int(self.calendar.index([self.clock()])[0]) - MAX_WINDOWS_BACK
        firsts = events.group_by("window").aggregate([("published", "min")]).to_pylist()
        return [
            first["window"]
            for first in firsts
            if first["window"] >= oldest and first["published_min"] < self.get_deadline(first["window"])
        ]

    def _read_inbox(
        self, graph: str, names: list[str], stored: PairCounts | None
    ) -> tuple[pa.Table | None, list[pa.ChunkedArray]]:
        """One window's events, and the ids of their messages."""
        tables, ids, kinds = [], [], list(stored.kinds if stored else ())
        for rows in self.inbox.read(names):
            ids.append(rows["message"])
            kinds = list(dict.fromkeys([*kinds, *pc.unique(rows["label"]).to_pylist()]))[:MAX_KINDS]
            known = pc.is_in(rows["label"], pa.array(kinds, pa.string()))
            # To raise the error that a batch run gives would stop the stream for good.
            reason = f"its window already has {MAX_KINDS} distinct labels"
            self.inbox.add_rejected(reject_events(rows.filter(pc.invert(known)), self.stream, reason), graph)
            if events := rows.filter(known):
                tables.append(to_event_table(events, self.journal.run.settings.columns))
        return pa.concat_tables(tables).combine_chunks() if tables else None, ids
