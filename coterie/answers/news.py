"""One window in plain sentences: what changed, and whether to trust it. All interfaces show these."""

from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from coterie.answers.tables import GroupNames, Window, describe_period
from coterie.closing.reliability import DOUBTFUL, MAX_SURGE, RELIABLE, TOLERANCE
from coterie.events.calendar import Calendar
from coterie.tracking.attributes import NodeAttributes

MAX_SENTENCES = 6
MAX_NAMED_NODES = 4

_TEMPLATES = {
    "split": "{to} split from {origin}, with {people}",
    "merge": "{origin} merged into {to}, with {people}",
    "birth": "{to} formed, with {people}",
    "death": "{origin} dissolved; it had {people}",
    "move": "{people} moved from {origin} to {to}",
}


def describe_window(window: Window) -> list[str]:
    """The sentences of `describe_changes` and of `describe_reliability`."""
    tables = window.tables
    changes = describe_changes(
        window.row, window.read("changes"), window.group_names, tables.attributes, tables.calendar
    )
    return [*changes, *filter(None, [" ".join(describe_reliability(window.row)[1:]).strip()])]


def describe_changes(
    row: Mapping[str, Any],
    changes: pa.Table,
    names: GroupNames,
    attributes: NodeAttributes,
    calendar: Calendar,
) -> list[str]:
    """A sentence for each change of a group and for each set of like moves, the largest first.

    Args:
        row: That of the window in `windows`.
        changes: Its rows in `changes`.
        names: Those of its groups, and of those that have just ended.
        attributes: Give the display names.
        calendar: That of the windows.
    """
    period = describe_period(row["window_start"], calendar)
    if not row["events"]:
        return [f"There were no events in {period}, so no group changed."]
    if not len(changes):
        return [f"No group changed in {period}." if row["clusters"] else f"There are no groups in {period}."]

    is_move = pc.equal(changes["change"], "move")
    moves = changes.filter(is_move).sort_by([("probability", "descending"), ("node", "ascending")])
    flows = moves.group_by(["from_cluster", "to_cluster"], use_threads=False).aggregate(
        [("node", "list"), ("size", "sum"), ("onset_start", "min"), ("probability", "mean")]
    )
    flows = flows.rename_columns(
        {"size_sum": "size", "onset_start_min": "onset_start", "probability_mean": "probability"}
    )
    items = changes.filter(pc.invert(is_move)).sort_by([("size", "descending")]).to_pylist()
    ends = {(item["from_cluster"], item["to_cluster"]): item for item in items}
    for flow in flows.sort_by([("size", "descending")]).to_pylist():
        origin, to = flow["from_cluster"], flow["to_cluster"]
        if whole := ends.get((origin, to)) or ends.get((None, to)) or ends.get((origin, None)):
            whole.setdefault("node_list", []).extend(flow["node_list"])
        else:
            items.append(flow | {"change": "move"})

    def describe_item(item: Mapping[str, Any]) -> str:
        people = list_people(attributes.get_labels(item.get("node_list", [])[:MAX_NAMED_NODES]), item["size"])
        text = _TEMPLATES[item["change"]].format(
            origin=names[item["from_cluster"]], to=names[item["to_cluster"]], people=people
        )
        if item["probability"] is None:  # closed by store format 1
            return f"{text}."
        onset = describe_period(item["onset_start"], calendar)
        return f"{text}. It began in {onset}, and is {format_share(item['probability'])} sure."

    sentences = [*map(describe_item, items[:MAX_SENTENCES])]
    if others := items[MAX_SENTENCES:]:
        node_count = sum(item["size"] for item in others)
        sentences.append(f"Further changes: {len(others):,}, of {pluralize(node_count, 'node')} in all.")
    return sentences


def describe_reliability(row: Mapping[str, Any]) -> tuple[str, str, str]:
    """For a row of `windows`: a level (`high`, `medium` or `low`), a verdict and its cause; "" if unknown."""
    if (reliability := row["reliability"]) is None:
        return "", "", ""
    level, verdict = ("low", "Do not rely on this window.")
    if reliability >= DOUBTFUL:
        level, verdict = (
            ("high", "This window is reliable.")
            if reliability >= RELIABLE
            else ("medium", "Read this window with care.")
        )
    cause = f"It has {pluralize(row['events'], 'event')} among {pluralize(row['active_nodes'], 'node')}"
    causes = []
    if usual := row["usual_events"]:
        cause += f"; the usual is {usual:,.0f} among {row['usual_active_nodes']:,.0f}"
        causes = [
            row["events"] / usual / TOLERANCE,
            row["active_nodes"] / row["usual_active_nodes"] / TOLERANCE,
        ]
        causes.append(MAX_SURGE * usual / max(row["events"], 1))
    is_weak = row["events"] and level != "high" and min(causes, default=1) >= RELIABLE
    return (
        level,
        verdict,
        f"{cause}." + (" The history holds too little evidence on the groups." if is_weak else ""),
    )


def list_people(labels: Sequence[str], total: int) -> str:
    """Such as "Ann, Bo and 3 others"."""
    if not labels:
        return pluralize(total, "member")
    *firsts, last = [*labels, *([pluralize(total - len(labels), "other")] if total > len(labels) else [])]
    return f"{', '.join(firsts)} and {last}" if firsts else last


def format_share(share: float) -> str:
    return "over 99%" if share > 0.99 else f"{share:.0%}"


def pluralize(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def escape_controls(text: str) -> str:
    """Users' text must not reach a terminal as line breaks or escape sequences."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)
