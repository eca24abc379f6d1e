"""Aggregate parsed events into pair counts by graph and window."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import chain, groupby
from operator import attrgetter

import numpy as np
import pyarrow as pa

from coterie.arrays import Ints
from coterie.events.batch import EventBatch
from coterie.events.calendar import Calendar
from coterie.events.codes import drop_unused, encode_jointly
from coterie.events.exact import SHARE_BITS, to_digits
from coterie.events.group_by import sum_by_key
from coterie.events.pair_counts import (
    PairCounts,
    append_counts,
    check_kinds,
    check_participants,
    merge,
    narrow_integers,
)
from coterie.events.participants import compute_pair_share
from coterie.events.snapshot import Snapshot
from coterie.events.span import check_batch_length, check_span
from coterie.events.values import combine_chunks
from coterie.threads import map_in_threads

_MIN_THREADED_BYTES = 100_000


def build_snapshots(batches: Iterable[EventBatch], calendar: Calendar) -> dict[str, list[PairCounts]]:
    """The Beam-free twin of `BuildSnapshots`.

    Returns:
        For each graph, in order, the counts of its windows that have events, in order.

    Raises:
        CoterieError: If the events exceed one of `coterie.events.limits`.
    """
    parts = defaultdict(list)
    for partial in chain.from_iterable(map_in_threads(lambda batch: count_pairs(batch, calendar), batches)):
        parts[partial.graph, partial.window].append(partial)
    groups = (parts.pop(key) for key in sorted(parts))
    merged = map_in_threads(merge, groups, lambda group: group[0].nbytes > _MIN_THREADED_BYTES)
    return {
        graph: list(counts) for graph, counts in groupby(map(check_participants, merged), attrgetter("graph"))
    }


def fill_windows(
    snapshots: Sequence[PairCounts], calendar: Calendar, since: int | None = None, until: int | None = None
) -> list[Snapshot]:
    """One graph's consecutive windows, with empty ones between `snapshots`, after `check_span`."""
    windows = check_span((counts.extent for counts in snapshots), calendar, since, until)
    found = {counts.window: counts.snapshot() for counts in snapshots}
    return [found.get(window) or Snapshot.empty(snapshots[0].graph, window) for window in windows]


def count_pairs(batch: EventBatch, calendar: Calendar) -> list[PairCounts]:
    """`aggregate` one batch, unless a graph in it spans too many windows or an item is too large."""
    check_batch_length(batch.events, calendar, batch.locate_row)
    return [*map(check_participants, aggregate(batch.events, calendar, batch.file, batch.locate_row))]


def count_by_graph(tables: Iterable[pa.Table], calendar: Calendar, example: str = "") -> list[PairCounts]:
    """`aggregate` the tables of one window, one at a time, and add them up."""
    parts: dict[str, list[PairCounts]] = defaultdict(list)
    for events in tables:
        for counts in aggregate(events, calendar, locate_row=lambda _: example):
            parts[counts.graph] = append_counts(parts[counts.graph], counts)
    return [merge(parts[graph]) for graph in sorted(parts)]


def aggregate(
    events: pa.Table, calendar: Calendar, file: str = "", locate_row: Callable[[int], str] = "row {}".format
) -> list[PairCounts]:
    """Count the events of each pair, for each graph and window that has any.

    Args:
        events: As `EventBatch.events`; without `row`, the events are numbered from 0.
        calendar: Numbers the windows.
        file: The input's name.
        locate_row: Describes the location of a value of the column `row`.
    """
    if events.num_rows == 0:
        return []
    rows = events["row"].to_numpy() if "row" in events.column_names else np.arange(events.num_rows)
    nodes, (source, target) = _encode_columns(events, "source", "target")
    slots, slot = _index_slots(events, calendar)
    keys = [slot, np.minimum(source, target), np.maximum(source, target)]
    sizes = [len(slots), len(nodes), len(nodes)]
    if has_label := "label" in events.column_names:
        kinds, (kind,) = _encode_columns(events, "label")
        check_kinds(int(np.count_nonzero(np.bincount(kind))), file or "the events")
        keys.append(kind)
        sizes.append(len(kinds))
    digits = to_digits(events["weight"].to_numpy()) if "weight" in events.column_names else None
    shares = None
    if "recipient_count" in events.column_names:
        shares = (2**SHARE_BITS * compute_pair_share(events["recipient_count"].to_numpy() + 1)).astype(
            np.int64
        )

    first_row = np.full(len(slots), np.iinfo(rows.dtype).max, rows.dtype)
    np.minimum.at(first_row, slot, rows)
    is_self_event = source == target
    self_events = np.bincount(slot[is_self_event], minlength=len(slots))
    keys, count, (digits, shares) = sum_by_key(keys, sizes, None, digits, shares)
    if self_events.any():
        keep = keys[1] != keys[2]
        keys, count = [key[keep] for key in keys], count[keep]
        digits, shares = (None if values is None else values[keep] for values in (digits, shares))

    partials = []
    offsets = np.searchsorted(keys[0], np.arange(len(slots) + 1, dtype=np.int32))
    for number, (graph, window) in enumerate(slots):
        part = slice(offsets[number], offsets[number + 1])
        if part.start == part.stop and not self_events[number]:
            continue
        own_nodes, (own_source, own_target) = drop_unused(nodes, keys[1][part], keys[2][part])
        own_kinds, (own_kind,) = drop_unused(kinds, keys[3][part]) if has_label else (None, (None,))
        partial = PairCounts(
            graph,
            window,
            own_nodes,
            () if own_kinds is None else tuple(own_kinds.to_pylist()),
            own_source,
            own_target,
            own_kind,
            narrow_integers(count[part]),
            None if digits is None else digits[part].copy(),
            int(self_events[number]),
            file,
            locate_row(int(first_row[number])),
            None if shares is None else shares[part].copy(),
        )
        partials.append(partial)
    return partials


def _encode_columns(events: pa.Table, *roles: str) -> tuple[pa.Array, list[Ints]]:
    """The sorted distinct values of the `roles` columns, and each column as indices into them."""
    columns = [combine_chunks(events[role]).dictionary_encode() for role in roles]
    names, codes = encode_jointly([column.dictionary for column in columns])
    return names, [code.take(column.indices.to_numpy()) for code, column in zip(codes, columns, strict=True)]


def _index_slots(events: pa.Table, calendar: Calendar) -> tuple[list[tuple[str, int]], Ints]:
    """A superset of the (graph, window) pairs that occur, and each event's index into it."""
    slot = calendar.index(events["time"].to_numpy())
    first = int(slot.min())
    span = int(slot.max()) - first + 1
    slot -= first
    graphs = [""]
    if "graph" in events.column_names:
        names, (graph,) = _encode_columns(events, "graph")
        graphs = names.to_pylist()
        slot += graph.astype(np.int64) * span
    numbers: range | list[int] = range(len(graphs) * span)
    if len(numbers) > 256:
        coded = pa.array(slot).dictionary_encode()
        numbers, slot = coded.dictionary.to_pylist(), coded.indices.to_numpy()
    return [(graphs[number // span], first + number % span) for number in numbers], slot
