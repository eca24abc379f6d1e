"""Event counts by pair for one window, in a form that merges exactly."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coterie.arrays import Bools, Ints
from coterie.errors import CoterieError
from coterie.events.codes import drop_unused, encode_jointly
from coterie.events.exact import SHARE_BITS, from_digits
from coterie.events.group_by import sum_by_key
from coterie.events.ids import ITEM_PREFIX, find_items
from coterie.events.limits import MAX_KINDS, MAX_PAIRS, MAX_PARTICIPANTS
from coterie.events.snapshot import Snapshot
from coterie.events.span import WindowExtent

_MAX_PENDING_ROWS, _MAX_PENDING_PARTS = 1 << 23, 1024


@dataclass(frozen=True)
class PairCounts:
    """The mergeable form of a `Snapshot`, with the same row order. It may cover part of a window."""

    graph: str
    window: int
    nodes: pa.Array
    kinds: tuple[str, ...]
    source: Ints  # these four have the narrowest type that holds them, as they are shuffled and stored
    target: Ints
    kind: Ints | None
    count: Ints
    digits: Ints | None  # the summed weights, in the fixed point of `exact`
    self_events: int
    file: str  # "" if the events are from several files, or from none
    example: str  # the location of one event, for error messages
    shares: Ints | None = None  # the summed `compute_pair_share`, in fixed point; None if it is `count`

    def __post_init__(self) -> None:
        if self.shares is not None and np.array_equal(self.shares, _to_shares(self.count)):
            object.__setattr__(self, "shares", None)
        check_kinds(len(self.kinds), self.example)
        if len(self.count) > MAX_PAIRS:
            raise CoterieError(
                f"{self.example}: this event's window has more than the limit of {MAX_PAIRS:,} pairs; "
                "use a shorter `window`, or part the log with `graph_column`"
            )

    @property
    def events(self) -> int:
        return int(self.count.sum())

    @property
    def extent(self) -> WindowExtent:
        return WindowExtent(self.window, self.events + self.self_events, self.example)

    @property
    def nbytes(self) -> int:
        arrays = (self.nodes, self.source, self.target, self.kind, self.count, self.digits, self.shares)
        return sum(array.nbytes for array in arrays if array is not None)

    def to_table(self) -> pa.Table:
        """`graph`, `window`, `source`, `target` and `count`, with any `label` and summed `weight`.

        Attendances have `item` and `person` in place of `source` and `target`.
        """
        columns = {
            "graph": pa.repeat(self.graph, len(self.count)),
            "window": pa.repeat(self.window, len(self.count)),
            "source": self.nodes.take(self.source),
            "target": self.nodes.take(self.target),
            "label": None if self.kind is None else pa.array(self.kinds, pa.string()).take(self.kind),
            "count": self.count.astype(np.int64),
            "weight": None if self.digits is None else from_digits(self.digits),
        }
        table = pa.table({name: column for name, column in columns.items() if column is not None})
        if not find_items(self.nodes).any():
            return table
        table = table.set_column(2, "item", pc.ascii_ltrim(table["source"], ITEM_PREFIX))
        return table.rename_columns({"target": "person"})

    def snapshot(self) -> Snapshot:
        return Snapshot(
            self.graph,
            self.window,
            self.nodes,
            self.kinds,
            self.source.astype(np.int32),
            self.target.astype(np.int32),
            None if self.kind is None else self.kind.astype(np.int32),
            self.count.astype(np.int64),
            None if self.digits is None else from_digits(self.digits),
            self.self_events,
            None if self.shares is None else self.shares / 2**SHARE_BITS,
        )


def merge(partials: Iterable[PairCounts]) -> PairCounts:
    """Sum counts of one graph and window. The result does not depend on their order or grouping.

    Raises:
        CoterieError: If the sum exceeds `MAX_PAIRS` pairs or `MAX_KINDS` kinds.
    """
    return _merge_parts(reduce(append_counts, partials, list[PairCounts]()))


def select_rows(counts: PairCounts, rows: Ints) -> PairCounts:
    """The counts of the ascending indices `rows`, naming no other node or kind."""
    nodes, (source, target) = drop_unused(counts.nodes, counts.source[rows], counts.target[rows])
    kinds, kind = counts.kinds, None
    if counts.kind is not None:
        names, (kind,) = drop_unused(pa.array(kinds, pa.string()), counts.kind[rows])
        kinds = tuple(names.to_pylist())
    digits, shares = (None if values is None else values[rows] for values in (counts.digits, counts.shares))
    count = narrow_integers(counts.count[rows])
    return replace(
        counts,
        nodes=nodes,
        kinds=kinds,
        source=source,
        target=target,
        kind=kind,
        count=count,
        digits=digits,
        shares=shares,
    )


def exclude_nodes(counts: PairCounts, is_excluded: Bools) -> PairCounts:
    """The counts without the pairs of the nodes that `is_excluded` marks."""
    if not is_excluded.any():
        return counts
    return select_rows(counts, np.flatnonzero(~(is_excluded[counts.source] | is_excluded[counts.target])))


def append_counts(pending: list[PairCounts], counts: PairCounts) -> list[PairCounts]:
    """Add `counts` to `pending`, merging them only as often as it takes to bound memory in linear time."""
    pending.append(counts)
    row_count = sum(len(part.count) for part in pending[1:])
    is_due = len(pending) > _MAX_PENDING_PARTS or row_count > max(_MAX_PENDING_ROWS, len(pending[0].count))
    return [_merge_parts(pending)] if is_due else pending


def _merge_parts(parts: list[PairCounts]) -> PairCounts:
    first = parts[0]
    if len(parts) == 1:
        return first
    nodes, codes = encode_jointly([part.nodes for part in parts])
    keys = [
        _remap_codes(codes, [part.source for part in parts]),
        _remap_codes(codes, [part.target for part in parts]),
    ]
    sizes, kinds = [len(nodes), len(nodes)], ()
    if first.kind is not None:
        names, codes = encode_jointly([pa.array(part.kinds, pa.string()) for part in parts])
        keys.append(_remap_codes(codes, [part.kind for part in parts if part.kind is not None]))
        sizes.append(len(names))
        kinds = tuple(names.to_pylist())
    weights = [part.digits for part in parts if part.digits is not None]
    has_shares = any(part.shares is not None for part in parts)
    keys, count, (digits, shares) = sum_by_key(
        keys,
        sizes,
        np.concatenate([part.count for part in parts]),
        np.concatenate(weights) if weights else None,
        np.concatenate([*map(_get_shares, parts)]) if has_shares else None,
    )
    return PairCounts(
        first.graph,
        first.window,
        nodes,
        kinds,
        narrow_integers(keys[0]),
        narrow_integers(keys[1]),
        None if first.kind is None else narrow_integers(keys[2]),
        narrow_integers(count),
        digits,
        sum(part.self_events for part in parts),
        first.file if all(part.file == first.file for part in parts) else "",
        min((part.example for part in parts), key=lambda location: (len(location), location)),
        shares,
    )


def narrow_integers(values: Ints) -> Ints:
    """A copy of non-negative integers in the smallest type that holds them."""
    largest = int(values.max(initial=0))
    return values.astype(np.min_scalar_type(largest) if largest < 2**32 else np.int64)


def check_kinds(kinds: int, location: str) -> None:
    """Raise `CoterieError`, naming `location`, if `kinds` exceeds `MAX_KINDS`."""
    if kinds > MAX_KINDS:
        raise CoterieError(
            f"{location}: `label_column` has more than {MAX_KINDS} distinct values; it should hold kinds of "
            "interaction, such as call or mail. For amounts use `weight_column`"
        )


def check_participants(counts: PairCounts) -> PairCounts:
    """Return `counts`. Raises `CoterieError` if an item has more than `MAX_PARTICIPANTS`."""
    if len(counts.nodes) > MAX_PARTICIPANTS and (is_item := find_items(counts.nodes)).any():
        pairs, _, _ = sum_by_key([counts.source, counts.target], [len(counts.nodes)] * 2)
        sizes = np.bincount(np.concatenate(pairs), minlength=len(is_item)) * is_item
        if sizes.max() > MAX_PARTICIPANTS:
            item = counts.nodes[sizes.argmax()].as_py().removeprefix(ITEM_PREFIX)
            raise CoterieError(
                f"{counts.example}: in this event's window, the item {item!r} has more than the limit of "
                f"{MAX_PARTICIPANTS:,} participants; check `item_column`"
            )
    return counts


def _to_shares(count: Ints) -> Ints:
    return count.astype(np.int64) << SHARE_BITS


def _get_shares(counts: PairCounts) -> Ints:
    return _to_shares(counts.count) if counts.shares is None else counts.shares


def _remap_codes(codes: list[Ints], columns: list[Ints]) -> Ints:
    return np.concatenate([code.take(column) for code, column in zip(codes, columns, strict=True)])
