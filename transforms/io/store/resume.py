"""Resume a graph from its store. Batch runs and streams both do it here."""

from collections.abc import Generator
from dataclasses import dataclass

import pyarrow as pa

from coterie.closing.sequence import ClosingRange
from schemas.index import IndexEntry
from transforms.io.directory import Directory
from transforms.io.store.index import WindowEntries, load_checkpoint
from transforms.io.store.segments import SegmentReader


@dataclass(frozen=True)
class GraphIndex:
    """The stored entries of one graph."""

    graph: str
    snapshots: WindowEntries
    checkpoints: WindowEntries


@dataclass(frozen=True)
class StoredCheckpoints:
    """The `PublishedCheckpoints` of one graph, which are loaded one at a time."""

    directory: Directory
    entries: tuple[IndexEntry, ...]

    def load(self) -> Generator[tuple[int, dict[str, pa.Array]]]:
        with SegmentReader(self.directory) as segments:
            yield from ((entry.window, load_checkpoint(segments, entry)) for entry in self.entries)


def resume_graph(
    segments: SegmentReader, index: GraphIndex, windows: range, published: StoredCheckpoints | None = None
) -> tuple[ClosingRange, WindowEntries]:
    """Find what `cluster_windows` needs to close `windows`.

    Returns:
        The range, with `published` and the checkpoint of the window before it if the index has one; and in
        order, the stored snapshots of that checkpoint's history and of `windows`.

    Raises:
        CoterieError: If the checkpoint's segment is damaged or missing.
    """
    checkpoint, first = None, windows.start
    if entries := index.checkpoints.get(windows.start - 1):
        checkpoint = load_checkpoint(segments, entries[0])
        first = checkpoint["first_window"][0].as_py()
    snapshots = {
        window: index.snapshots[window]
        for window in sorted(index.snapshots)
        if first <= window < windows.stop
    }
    return ClosingRange(index.graph, windows, checkpoint, published), snapshots
