"""The events of each row: one between its two nodes, or one for each recipient or participant of an item."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coterie.arrays import Floats, Ints
from coterie.events.codes import encode_jointly
from coterie.events.columns import EventColumns, get_base_role
from coterie.events.group_by import sum_by_key
from coterie.events.identity import combine_ids
from coterie.events.ids import ITEM_PREFIX, find_placeholders, parse_categories, parse_ids
from coterie.events.limits import MAX_PARTICIPANTS
from coterie.events.lists import reject_unsplit_ids, split_cells
from coterie.events.values import ParseErrors, combine_chunks, is_list, to_mask


@dataclass(frozen=True)
class Participants:
    """The two ends of each event in a batch of rows."""

    source: pa.DictionaryArray
    target: pa.DictionaryArray
    rows: Ints | None = None  # of each event, ascending; None if each row is one event
    recipient_count: Ints | None = None  # None if it is 1 throughout
    has_items: bool = False

    def join_rows(self, rows: pa.Table) -> pa.Table:
        """The events, each with the columns of its row."""
        events = rows if self.rows is None else rows.take(self.rows)
        if "id" in events.column_names and (self.has_items or self.recipient_count is not None):
            ids = events["id"].to_numpy()
            own_ids = combine_ids(ids, self.source if self.has_items else self.target)
            if self.recipient_count is not None:
                own_ids = np.where(self.recipient_count > 1, own_ids, ids)
            events = events.set_column(events.column_names.index("id"), "id", [own_ids])
        events = events.add_column(2, "source", self.source).add_column(3, "target", self.target)
        if self.recipient_count is None:
            return events
        return events.append_column("recipient_count", [self.recipient_count])


def parse_participants(
    cells: Mapping[str, pa.Array], columns: EventColumns, errors: ParseErrors
) -> Participants:
    """Parse the columns of nodes and of the item. An id that a row repeats counts once."""
    nodes = [
        (base, cell) for role, cell in cells.items() if (base := get_base_role(role)) in ("source", "target")
    ]
    if "recipient_count" in cells:
        return _restore_participants(cells, errors)
    if "item" in cells:
        items = mark_items(parse_ids(cells["item"], "item", errors, columns.id_format and "text"))
        rows, names, (people,) = _collect_ids(nodes, [], columns, errors)
        errors.add(np.bincount(rows, minlength=len(items)) == 0, "the source is missing")
        return Participants(_decode(people, names), items.take(rows), rows, has_items=True)

    source = parse_ids(cells["source"], "source", errors, columns.id_format)
    if len(nodes) == 2 and not (
        columns.list_separator or columns.id_format == "email" or is_list(cells["target"].type)
    ):
        target = parse_ids(cells["target"], "target", errors, columns.id_format)
        reject_unsplit_ids(source, "source", [target], columns, errors)
        reject_unsplit_ids(target, "target", [source], columns, errors)
        return Participants(source, target)

    reject_unsplit_ids(source, "source", [], columns, errors)
    rows, names, (targets, senders) = _collect_ids(
        [each for each in nodes if each[0] == "target"], [source], columns, errors
    )
    # A mail with blind copies only has no recipient, and counts as one to its sender.
    empty_rows = np.flatnonzero(np.bincount(rows, minlength=len(source)) == 0)
    positions = rows.searchsorted(empty_rows)
    rows, targets = np.insert(rows, positions, empty_rows), np.insert(targets, positions, senders[empty_rows])
    counts = np.bincount(rows[targets != senders[rows]], minlength=len(source)).clip(min=1).astype(np.uint32)
    return Participants(_decode(senders[rows], names), _decode(targets, names), rows, counts[rows])


def compute_pair_share(participant_count: Ints) -> Floats:
    """What one pair of an event counts for: its chance of being among the m - 1 that span m participants."""
    return 2 / participant_count


def mark_items(items: pa.DictionaryArray) -> pa.DictionaryArray:
    return _decode(items.indices, pc.binary_join_element_wise(ITEM_PREFIX, items.dictionary, ""))


def drop_placeholders(events: pa.Table) -> tuple[pa.Table, tuple[str, ...]]:
    """The events between known participants, and the placeholders in the others."""
    is_dropped, names = np.zeros(len(events), bool), set()
    for ids in (combine_chunks(events[role]) for role in ("source", "target")):
        if (is_placeholder := find_placeholders(ids.dictionary)).any():
            is_placeholder = is_placeholder[ids.indices.to_numpy()]
            names.update(ids.dictionary.take(ids.indices.filter(is_placeholder).unique()).to_pylist())
            is_dropped |= is_placeholder
    return events.filter(~is_dropped) if names else events, tuple(sorted({name.strip() for name in names}))


def _collect_ids(
    cells: Sequence[tuple[str, pa.Array]],
    others: Sequence[pa.DictionaryArray],
    columns: EventColumns,
    errors: ParseErrors,
) -> tuple[Ints, pa.Array, list[Ints]]:
    """The distinct ids that each row lists in `cells`, which are (role, column).

    Returns:
        The row of each, ascending; the sorted names; and the indices into them, then those of `others`.
    """
    size, parts = len(cells[0][1]), []
    for role, column in cells:
        (rows, values), own_errors = split_cells(column, columns), ParseErrors()
        ids = parse_ids(values, role, own_errors, columns.id_format, is_optional=True)
        reject_unsplit_ids(ids, role, others, columns, own_errors)
        errors.extend(own_errors, rows, size)
        parts.append((rows, ids))
    encoded = [*(ids for _, ids in parts), *others]
    names, codes = encode_jointly([ids.dictionary for ids in encoded])
    indices = [code.take(ids.indices.to_numpy()) for code, ids in zip(codes, encoded, strict=True)]
    rows, listed = np.concatenate([rows for rows, _ in parts]), np.concatenate(indices[: len(parts)])
    is_named = to_mask(pc.not_equal(names, ""))[listed]
    (rows, listed), _, _ = sum_by_key([rows[is_named], listed[is_named]], [size, len(names)])
    reason = f"the row lists more than the limit of {MAX_PARTICIPANTS:,} participants"
    errors.add(np.bincount(rows, minlength=size) > MAX_PARTICIPANTS, reason)
    return rows, names, [listed, *indices[len(parts) :]]


def _restore_participants(cells: Mapping[str, pa.Array], errors: ParseErrors) -> Participants:
    source = parse_categories(cells["source"], "source", errors)
    if "item" in cells:
        return Participants(
            source, mark_items(parse_categories(cells["item"], "item", errors)), has_items=True
        )
    counts = cells["recipient_count"].fill_null(1).to_numpy().astype(np.uint32)
    return Participants(source, parse_categories(cells["target"], "target", errors), recipient_count=counts)


def _decode(indices: Ints, names: pa.Array) -> pa.DictionaryArray:
    return pa.DictionaryArray.from_arrays(indices, names, safe=False)
