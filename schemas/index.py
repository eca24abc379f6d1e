"""The rows of a store's three indexes: of events, of snapshots and of checkpoints."""

from typing import NamedTuple

import pyarrow as pa


class IndexEntry(NamedTuple):
    """Locates one table in a segment file. A reader gives a column that an index lacks its default.

    - An event chunk holds consecutive events of one `source` and window, of all graphs.
    - A window's snapshot entries add up to its pair counts. Those without a `source` are derived from the
      chunks. The others are legacy counts: format 1 stored a source's counts without its events.
    - A checkpoint entry has no further field but `digest`.
    """

    graph: str
    window: int
    segment: str  # "" marks a window that belongs to its graph's span even without events
    position: int
    source: str = ""
    digest: str = ""  # of a snapshot's content; for a checkpoint that was moved, the close's version
    events: int = 0  # self events included
    example: str = ""  # the location of one event, for error messages
    self_events: int = 0  # of a snapshot
    first: int = 0  # the events of a chunk, or of legacy counts, lie between these times, inclusive
    last: int = 0
    is_provisional: bool = False  # as in `EventBatch`

    @property
    def is_legacy(self) -> bool:
        """For a snapshot entry."""
        return bool(self.source and self.segment)


_TYPES = {str: pa.string(), int: pa.int64(), bool: pa.bool_()}
INDEX_SCHEMA = pa.schema({name: _TYPES[kind] for name, kind in IndexEntry.__annotations__.items()})
