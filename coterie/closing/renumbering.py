"""Keep the published group ids when windows are closed again.

A close numbers new groups by size, so one late event can permute all ids from its window on. Each group
that is born in the revised windows therefore takes the published id with which it shares most memberships.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coterie.arrays import Ints
from coterie.closing.sequence import ClosingRange, WindowResult
from coterie.model.nodes import find_indices
from coterie.tracking.ids import match_overlaps
from coterie.tracking.overlap import NO_GROUP, Overlap
from coterie.tracking.tracker import LEVELS

_LINK_ENDS = ("source_cluster", "target_cluster")
# The level of each column of a table, and of each array of a checkpoint, that holds group ids.
_LEVEL_INDICES = {
    **{name: index for index, level in enumerate(LEVELS) for name in (level, f"last_{level}")},
    **dict.fromkeys(["runner_up_cluster", "from_cluster", "to_cluster", "dormant_ids"], 0),
    **dict.fromkeys(_LINK_ENDS, 0),
}


@dataclass(frozen=True)
class _IdMap:
    """For one level. Ids below `first_new` stay, and those beyond `ids` follow from `next_id`."""

    first_new: int
    ids: Ints  # for each id from `first_new` on
    next_id: int

    def apply(self, array: pa.Array | pa.ChunkedArray) -> pa.Array:
        ids = array.fill_null(NO_GROUP).to_numpy()
        offsets = (ids - self.first_new).clip(min=0)
        mapped = np.append(self.ids, self.next_id).take(offsets, mode="clip")
        mapped += (offsets - len(self.ids)).clip(min=0)
        is_null = array.is_null().to_numpy(zero_copy_only=False)
        return pa.array(np.where(ids < self.first_new, ids, mapped), array.type, mask=is_null)

    def get_next_id(self, next_id: int) -> int:
        """For a checkpoint that had `next_id`: above all ids in use. But 0 says that no group was born."""
        return next_id and self.next_id + max(next_id - self.first_new - len(self.ids), 0)


def keep_published_ids(
    results: Iterator[WindowResult],
    closing_range: ClosingRange,
    spill: Callable[[WindowResult], Any] = lambda result: result,
    restore: Callable[[Any], WindowResult] = lambda result: result,
) -> Iterator[WindowResult]:
    """Renumber the groups in the `results` of `cluster_windows`.

    Args:
        results: One for each window of `closing_range`.
        closing_range: With the checkpoints that were published.
        spill: Stores a result until the last published window has been closed again.
        restore: Undoes `spill`.
    """
    if closing_range.published is None:
        yield from results
        return
    checkpoint = closing_range.checkpoint
    first_new = checkpoint["next_ids"].to_pylist() if checkpoint else [0] * len(LEVELS)
    shared: list[Counter[tuple[int, int]]] = [Counter() for _ in LEVELS]
    waiting, next_new, next_published = [], first_new, first_new
    with closing(closing_range.published.load()) as published:
        for window, old in published:
            next_published = old["next_ids"].to_pylist()
            if window not in closing_range.windows:
                continue
            for result in results:
                waiting.append(spill(result))
                if result.window == window:
                    next_new = result.checkpoint["next_ids"].to_pylist()
                    _count_shared_members(old, result.checkpoint, shared)
                    break
    maps = list(
        map(_match_ids, shared, _list_held_ids(checkpoint), first_new, next_new, next_published, strict=True)
    )
    yield from (_renumber_result(restore(result), maps) for result in waiting)
    yield from (_renumber_result(result, maps) for result in results)


def _count_shared_members(
    old: Mapping[str, pa.Array], new: Mapping[str, pa.Array], shared: Iterable[Counter[tuple[int, int]]]
) -> None:
    index = find_indices(new["nodes"], old["nodes"])
    for level, counts in zip(LEVELS, shared, strict=True):
        overlap = Overlap.from_labels(np.append(old[level], NO_GROUP)[index], new[level].to_numpy())
        pairs = zip(overlap.old.tolist(), overlap.new.tolist(), strict=True)
        counts.update(dict(zip(pairs, overlap.shared.tolist(), strict=True)))


def _list_held_ids(checkpoint: Mapping[str, pa.Array] | None) -> list[set[int]]:
    """For each level, the ids of the groups that exist. Any other id in a later window was born there."""
    held: list[set[int]] = [set() for _ in LEVELS]
    for name, array in (checkpoint or {}).items():
        if name in _LEVEL_INDICES:
            held[_LEVEL_INDICES[name]].update(array.unique().to_pylist())
    return held


def _match_ids(
    shared: Counter[tuple[int, int]], held: set[int], first_new: int, next_new: int, next_published: int
) -> _IdMap:
    largest = {old: count for (old, _), count in reversed(shared.most_common())}
    rows = [
        (old, new, count)
        for (old, new), count in sorted(shared.items())
        if old not in held and new >= first_new and 2 * count >= largest[old]
    ]
    old, new, counts = np.array(sorted(rows, key=lambda row: -row[2]), np.int64).reshape(-1, 3).T
    ids = match_overlaps(Overlap(old, new - first_new, counts), next_new - first_new)
    unmatched = np.flatnonzero(ids == NO_GROUP)
    next_id = max(first_new, next_published)
    ids[unmatched] = next_id + np.arange(len(unmatched))
    return _IdMap(first_new, ids, next_id + len(unmatched))


def _renumber_result(result: WindowResult, maps: Sequence[_IdMap]) -> WindowResult:
    def renumber(columns: Mapping[str, Any]) -> dict[str, Any]:
        return {
            name: maps[_LEVEL_INDICES[name]].apply(column) if name in _LEVEL_INDICES else column
            for name, column in columns.items()
        }

    tables = {
        name: pa.table(renumber(dict(zip(rows.column_names, rows.columns, strict=True))))
        for name, rows in result.tables.items()
    }
    links = tables["cluster_links"]
    ends = [
        order(*(links[end] for end in _LINK_ENDS)) for order in (pc.min_element_wise, pc.max_element_wise)
    ]
    tables["cluster_links"] = pa.table(
        dict(zip(links.column_names, links.columns, strict=True)) | dict(zip(_LINK_ENDS, ends, strict=True))
    )
    next_ids = pa.array(map(_IdMap.get_next_id, maps, result.checkpoint["next_ids"].to_pylist(), strict=True))
    return replace(result, tables=tables, checkpoint=renumber(result.checkpoint) | {"next_ids": next_ids})
