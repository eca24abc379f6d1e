"""A stream's side of the store.

A stream's graphs commit concurrently, so it rewrites no shared file. For each closed window it publishes
separate files and then a record, under names that a retry repeats. The next batch run merges them.
"""

import uuid
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import batched

import pyarrow as pa
import pyarrow.compute as pc

from coterie.closing.sequence import WindowResult, cluster_windows
from coterie.events.aggregate import count_by_graph
from coterie.events.identity import compute_keys, concat_keys, find_members
from coterie.events.pair_counts import PairCounts, merge
from coterie.events.snapshot import Snapshot
from coterie.model.pair_transitions import SPAN_WINDOWS, PairTransitions, count_transitions, label_pairs
from schemas import layout
from schemas.manifest import Manifest
from schemas.tables import PAIRS, TABLES, WINDOWS
from transforms.io.directory import Directory
from transforms.io.store.chunks import load_keys
from transforms.io.store.exclusions import Exclusions
from transforms.io.store.index import WindowEntries, group_entries, load_counts, read_index
from transforms.io.store.manifest import load_manifest, save_manifest
from transforms.io.store.nodes import stage_nodes
from transforms.io.store.parts import open_published, serialize_parquet
from transforms.io.store.publish import finish_publishing
from transforms.io.store.records import StreamedEvents, list_recorded_windows, locate_record, serialize_record
from transforms.io.store.resume import GraphIndex, resume_graph
from transforms.io.store.run import Run
from transforms.io.store.segments import SegmentReader


@dataclass(frozen=True)
class Journal:
    run: Run

    @contextmanager
    def begin(self) -> Iterator[None]:
        """Check and lock the output, and prepare it for a stream. A detached job keeps the lock."""
        with self.run.locked():
            try:
                self._prepare_output(self.run.open_store())
                self.run.lock.share()
                yield
            except BaseException:
                self.run.lock.release()
                raise

    def list_graphs(self) -> list[str]:
        _, snapshots, _ = _load_indexes(self.run.directory, self.run.lock.holder)
        return sorted({*snapshots, *list_recorded_windows(self.run.directory)})

    def load_index(self, graph: str) -> GraphIndex:
        """The entries of `graph` that batch runs have committed, and those of its records."""
        _, *indexes = _load_indexes(self.run.directory, self.run.lock.holder)
        snapshots, checkpoints = (dict(index.get(graph, {})) for index in indexes)
        for window in list_recorded_windows(self.run.directory, graph).get(graph, []):
            events, checkpoint = locate_record(graph, window)
            snapshots[window], checkpoints[window] = [*snapshots.get(window, []), events], [checkpoint]
        return GraphIndex(graph, snapshots, checkpoints)

    def load_exclusions(self) -> Exclusions:
        return _load_exclusions(self.run.directory, self.run.lock.holder)

    def is_closed(self, graph: str, window: int) -> bool:
        """Whether a stream has committed a close of the window."""
        return self.run.directory.exists(layout.get_record_name(graph, window))

    def close_windows(
        self, graph: str, windows: range, read_window: Callable[[int, PairCounts | None], pa.Table | None]
    ) -> Generator[tuple[WindowResult, StreamedEvents]]:
        """Close the next `windows` of `graph`, for the caller to `publish` in order.

        Args:
            graph: The graph's name.
            windows: They follow the last that is closed.
            read_window: Given a window and what batch runs have stored for it, returns the stream's events.

        Yields:
            Each result, with the stream's events.
        """
        options, exclude, streamed = self.run.cluster_options, self.run.settings.exclude, {}
        with SegmentReader(self.run.directory) as segments:
            closing_range, entries = resume_graph(segments, self.load_index(graph), windows)

            def iterate_spans() -> Iterator[PairTransitions]:
                history = (load_counts(segments, each) for w, each in entries.items() if w < windows.start)
                for span in batched(filter(None, history), SPAN_WINDOWS, strict=False):
                    yield count_transitions(span, exclude)
                for window in windows:
                    stored = load_counts(segments, entries.get(window, []))
                    streamed[window] = self._count_events(segments, window, read_window(window, stored))
                    if parts := [*filter(None, [streamed[window].counts, stored])]:
                        yield label_pairs(merge(parts), exclude)
                    else:
                        yield PairTransitions.from_snapshot(Snapshot.empty(graph, window))

            pairs = "none" if self.run.settings.pairs == "none" else "all"  # each is the latest in its turn
            with closing(cluster_windows(iterate_spans(), closing_range, options, pairs)) as results:
                for result in results:
                    yield result, streamed.pop(result.window)

    def publish(self, result: WindowResult, streamed: StreamedEvents) -> None:
        """Publish the tables of a close, `windows` last, and then commit it with its record."""
        for table, rows in sorted(result.tables.items(), key=lambda item: item[0] == WINDOWS.name):
            if table == PAIRS.name and self.run.settings.pairs == "latest":
                self._put_rows(table, result.graph, None, rows)
            elif rows.num_rows:
                self._put_rows(table, result.graph, result.window, rows)
        record = serialize_record(result.graph, streamed, result.checkpoint)
        self.run.directory.put(layout.get_record_name(result.graph, result.window), record)

    def _count_events(self, segments: SegmentReader, window: int, events: pa.Table | None) -> StreamedEvents:
        """Count the stream's `events`, but for those that a batch run has stored for the same window."""
        if not events:
            return StreamedEvents()
        unseen = events
        if chunks := _load_indexes(self.run.directory, self.run.lock.holder)[0].get("", {}).get(window):
            [keys] = compute_keys([events], [layout.STREAM_SOURCE])
            unseen = events.filter(~find_members(keys, concat_keys(load_keys(segments, chunks)[1])))
        counts = count_by_graph([unseen], self.run.settings.reading.calendar, layout.STREAM_NAME)
        return StreamedEvents(next(iter(counts), None), events)

    def _put_rows(self, table: str, graph: str, window: int | None, rows: pa.Table) -> None:
        name = layout.get_stream_file_name(table, graph, window)
        self.run.directory.put(name, serialize_parquet(table, rows))

    def _prepare_output(self, manifest: Manifest) -> None:
        directory = self.run.directory
        placeholders = {layout.get_placeholder_name(table): table for table in TABLES}
        if not manifest.commit:
            manifest = Manifest(uuid.uuid4().hex, *self.run.build_option_records(), published=[*placeholders])
            save_manifest(directory, manifest)
        if (sinks := self.run.sinks.update_record(manifest.sinks)) != manifest.sinks:
            save_manifest(directory, manifest := replace(manifest, sinks=sinks))
        for name, table in placeholders.items():
            if name in manifest.published and not directory.exists(name):
                directory.put(name, serialize_parquet(table))
        if staged := stage_nodes(directory, self.run.nodes):
            save_manifest(directory, manifest := replace(manifest, staged=staged))
            manifest = finish_publishing(directory, manifest)
        # Each graph's latest pairs need a file of their own, for its next close to replace.
        shared = [name for name in manifest.published if name.endswith(f"-{layout.LATEST}.parquet")]
        for name in filter(directory.exists, shared):
            with open_published(directory, name) as file:
                rows = file.read()
            for graph in pc.unique(rows["graph"]).to_pylist():
                self._put_rows(PAIRS.name, graph, None, rows.filter(pc.equal(rows["graph"], graph)))
        if shared:
            manifest = replace(manifest, published=sorted({*manifest.published} - {*shared}), obsolete=shared)
            save_manifest(directory, manifest)
            finish_publishing(directory, manifest)


@lru_cache(maxsize=1)
def _load_indexes(directory: Directory, holder: str) -> list[dict[str, WindowEntries]]:
    """The indexes of events, snapshots and checkpoints, which cannot change while `holder` has the lock."""
    manifest = load_manifest(directory)
    return [
        group_entries(read_index(directory, name))
        for name in (manifest.events, manifest.snapshots, manifest.checkpoints)
    ]


@lru_cache(maxsize=1)
def _load_exclusions(directory: Directory, holder: str) -> Exclusions:
    """They cannot change either."""
    return Exclusions.from_manifest(load_manifest(directory))
