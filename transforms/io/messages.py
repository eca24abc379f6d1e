"""The messages of a stream, and the rows that they become."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coterie.events.calendar import DAY
from coterie.events.columns import EventColumns
from coterie.events.ids import ITEM_PREFIX
from coterie.events.times import format_instant
from coterie.readers.messages import parse_messages
from coterie.readers.options import ReadOptions
from coterie.readers.rows import join_cells
from schemas.tables import LATE, REJECTED

MAX_AHEAD = DAY  # more than any wrong time zone explains
_ROLES = ("source", "target", "item", "weight", "label", "graph")


class Message(NamedTuple):
    id: str  # unique in the stream, and the same at every delivery
    published: int  # microseconds; the same at every delivery
    payload: bytes


class MessageBatch(NamedTuple):
    """Both tables also have the `published` time of each row's message."""

    events: pa.Table  # the columns of LATE, and the index of the `window`
    rejected: pa.Table  # the columns of REJECTED

    def list_ids(self) -> list[str]:
        rejected = (name.rpartition("/")[2] for name in self.rejected["file"].to_pylist())
        return [*self.events["message"].to_pylist(), *rejected]


def classify_messages(
    messages: Sequence[Message], options: ReadOptions, stream: str, now: int
) -> MessageBatch:
    """Every message becomes a row for each of its events, or one rejected row."""
    ids, times, payloads = zip(*messages, strict=True)
    published = np.array(times, np.int64)
    events, unreadable = parse_messages(payloads, options)

    is_future = events["time"].to_numpy() > np.minimum(published[events["row"].to_numpy()], now) + MAX_AHEAD
    rejections = [(row["line"] - 1, row["reason"], row["text"]) for row in unreadable.to_pylist()]
    for event in {event["row"]: event for event in events.filter(is_future).to_pylist()}.values():
        reason = f"the time {format_instant(event['time'])} is more than a day in the future"
        rejections.append((event["row"], reason, _format_event(event, event["time"])))
    rejected = _build_rejected_table(
        stream, [(ids[row], times[row], reason, text) for row, reason, text in rejections]
    )

    events = events.filter(~is_future)
    rows = events["row"].to_numpy()
    windows = options.calendar.index(events["time"].to_numpy())
    distinct, inverse = np.unique(windows, return_inverse=True)
    columns = {
        "graph": pa.repeat("", len(rows)),
        "weight": pa.nulls(len(rows)),
        "label": pa.nulls(len(rows)),
        **dict(zip(events.column_names, events.columns, strict=True)),
        "window_start": np.array([options.calendar.start(window) for window in distinct], np.int64)[inverse],
        "message": pa.array(ids).take(rows),
    }
    if options.columns.item is not None:
        columns["item"] = pc.ascii_ltrim(columns.pop("target").cast(pa.string()), ITEM_PREFIX)
    table = LATE.conform(pa.table(columns)).append_column("window", [windows])
    return MessageBatch(table.append_column("published", [published[rows]]), rejected)


def get_late_columns(columns: EventColumns) -> EventColumns:
    """How to read the table `late` of a log with `columns`."""
    names: dict[str, Any] = {
        role: role for role in ("weight", "label", "graph", "item") if role in columns.roles
    }
    return EventColumns(**names, id_format=columns.id_format, recipient_count="recipient_count")


def to_event_table(rows: pa.Table, columns: EventColumns) -> pa.Table:
    """Rows of LATE as `EventBatch.events` has them, without `row`."""
    events = {role: rows[role] for role in get_late_columns(columns).roles}
    if "item" in events:
        events["target"] = pc.binary_join_element_wise(ITEM_PREFIX, events.pop("item"), "")
    events["time"] = rows["time"].cast(pa.int64())
    events["recipient_count"] = rows["recipient_count"].fill_null(1)
    return pa.table(
        {
            role: each.dictionary_encode() if each.type == pa.string() else each
            for role, each in events.items()
        }
    )


def reject_events(events: pa.Table, stream: str, reason: str) -> pa.Table:
    """Rows of `MessageBatch.events` as rows of `MessageBatch.rejected`."""
    rejections = [
        (event["message"], event["published"], reason, _format_event(event, time))
        for event, time in zip(events.to_pylist(), events["time"].cast(pa.int64()).to_pylist(), strict=True)
    ]
    return _build_rejected_table(stream, rejections)


def _format_event(event: dict[str, Any], time: int) -> str:
    cells = (str(event[role]) for role in _ROLES if event.get(role) not in (None, ""))
    return join_cells([format_instant(time), *cells])


def _build_rejected_table(stream: str, rejections: list[tuple[str, int, str, str]]) -> pa.Table:
    rows = [
        {"file": f"{stream}/{message}", "published": published, "reason": reason, "text": text}
        for message, published, reason, text in rejections
    ]
    return pa.Table.from_pylist(rows, REJECTED.schema.append(pa.field("published", pa.int64())))
