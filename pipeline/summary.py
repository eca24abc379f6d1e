"""The few lines with which a batch run ends."""

from collections.abc import Collection
from datetime import datetime
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.compute as pc

from coterie.answers.news import describe_window, escape_controls, pluralize
from coterie.answers.tables import Window
from pipeline.flags import show_flags
from schemas.manifest import RunSummary
from schemas.settings import Settings
from transforms.io.directory import open_directory
from transforms.io.loading import open_tables
from transforms.io.output import read_table, read_timezone
from transforms.io.store.manifest import load_manifest

_MAX_NOTES = 5
_MAX_NODES = 10
_MAX_GRAPHS = 3


def format_summary(output: str, settings: Settings, report: bool) -> str:
    run = load_manifest(open_directory(output)).last_run
    lines = [f"Note: {show_flags(note)}." for note in run.notes[:_MAX_NOTES]]
    if len(run.notes) > _MAX_NOTES:
        lines.append(f"Note: {len(run.notes) - _MAX_NOTES:,} more like these are in the store's manifest.")
    lines += [_describe_reading(run), _describe_closing(run)]
    windows = read_table(output, "windows")
    if settings.cluster.known and windows.num_rows and "labels" not in windows["estimated_from"].to_pylist():
        lines.append(
            "Note: no window had enough of the nodes in --labels to use it. Do its ids match the log's?"
        )
    if (listed := settings.cluster.attributes) and windows.num_rows:
        members = read_table(
            output, "memberships", windows=[pc.max(windows["window_start"]).as_py()], columns=["node"]
        )
        if not pc.any(pc.is_in(members["node"], listed.table["node"])).as_py():
            lines.append(
                "Note: --nodes lists no node of the latest window. Is its column of ids called node?"
            )
    if windows.num_rows:
        lines += _describe_broadcasters(output, pc.max(windows["window_start"]).as_py())
        lines.append(_describe_latest(windows, ZoneInfo(read_timezone(output))))
        lines += _describe_news(output)
    lines.append(f"Tables: {output}" + (f"   Report: {output.rstrip('/')}/report.html" if report else ""))
    return "\n".join(lines)


def format_erasure(output: str, nodes: Collection[str]) -> str:
    manifest = load_manifest(open_directory(output))
    run, databases = manifest.last_run, [manifest.sinks.get(name) for name in ("postgres", "bigquery")]
    lines = [
        f"Erased {pluralize(len(nodes), 'node')} with {pluralize(run.removed_events, 'event')}, and closed "
        f"{pluralize(run.windows_closed, 'window')} again. Later runs leave their events out.",
        *(f"Updated {database}." for database in databases if database),
    ]
    if not run.removed_events:
        lines.append("Note: no counted event named them. Are the ids written as in the log?")
    return "\n".join(lines)


def _describe_reading(run: RunSummary) -> str:
    counts = run.counts
    others = (
        f" {pluralize(run.files_unchanged, 'file')} had been counted before." if run.files_unchanged else ""
    )
    if run.files_gone:
        others += f" The events of {pluralize(run.files_gone, 'file')} no longer in the input are kept."
    if not run.files_read:
        return f"No new or changed input.{others}"
    causes = {
        "from a node to itself": counts.self_events,
        "outside --since and --until": counts.out_of_range,
        "of erased nodes or expired windows": counts.excluded,
        "with a placeholder": counts.placeholders,
    }
    skipped = ", ".join(f"{count:,} {cause}" for cause, count in causes.items() if count)
    events = f" with {counts.read + counts.extra_recipients:,} events" if counts.extra_recipients else ""
    return (
        f"Read {pluralize(counts.read, 'row')}{events} from {pluralize(run.files_read, 'file')}: "
        f"{counts.used:,} new, {pluralize(counts.duplicates, 'duplicate')}, "
        f"{counts.skipped:,} skipped{skipped and f' ({skipped})'}, {counts.rejected:,} rejected.{others}"
    )


def _describe_closing(run: RunSummary) -> str:
    sentences = [
        (run.removed_events, f"Removed {pluralize(run.removed_events, 'event')} that had been counted."),
        (True, f"Closed {pluralize(run.windows_closed, 'window')}."),
        (run.windows_expired, f"Deleted {pluralize(run.windows_expired, 'window')} older than --retention."),
        (run.held_events, f"Kept {pluralize(run.held_events, 'event')} for windows that have not ended."),
    ]
    return " ".join(sentence for is_shown, sentence in sentences if is_shown)


def _describe_broadcasters(output: str, window_start: datetime) -> list[str]:
    rows = read_table(output, "memberships", windows=[window_start], columns=["node", "broadcaster"])
    if not (nodes := rows["node"].filter(rows["broadcaster"]).unique().to_pylist()):
        return []
    others = f" and {len(nodes) - _MAX_NODES:,} more" if len(nodes) > _MAX_NODES else ""
    return [
        "Note: these reach far more nodes than others do, and so count for little: "
        f"{', '.join(map(repr, nodes[:_MAX_NODES]))}{others}. --exclude leaves out bots and placeholders."
    ]


def _describe_news(output: str) -> list[str]:
    """The sentences with which the report opens, for the busiest graphs of the latest window."""
    tables, lines = open_tables(output), []
    latest = tables.windows.filter(pc.field("window_start") == tables.windows["window_start"][-1])
    for row in latest.sort_by([("events", "descending")])[:_MAX_GRAPHS].to_pylist():
        prefix = f"{row['graph']}: " if row["graph"] else ""
        lines += [escape_controls(prefix + sentence) for sentence in describe_window(Window(tables, row))]
    if len(latest) > _MAX_GRAPHS:
        lines.append(f"For the other graphs: coterie summary {output} --graph NAME")
    return lines


def _describe_latest(windows: pa.Table, zone: ZoneInfo) -> str:
    start = pc.max(windows["window_start"])
    rows = windows.filter(pc.equal(windows["window_start"], start))
    groups, nodes = (pc.sum(rows[column], min_count=0).as_py() for column in ("clusters", "nodes"))
    when = f"{start.as_py().astimezone(zone):%Y-%m-%d %H:%M:%S}".removesuffix(":00").removesuffix(" 00:00")
    graphs = f" of {rows.num_rows:,} graphs" if rows.num_rows > 1 else ""
    if not groups:
        return f"Latest window, from {when}: no group structure among {pluralize(nodes, 'node')}{graphs}."
    found = f"{pluralize(groups, 'group')} among {pluralize(nodes, 'node')}{graphs}"
    return f"Latest window, from {when}: {found}, {_describe_bound(rows)}."


def _describe_bound(windows: pa.Table) -> str:
    """The weakest claim among the rows, one for each graph, that have a bound."""
    bounded = windows.filter(windows["gap"].is_valid())
    if not bounded.num_rows:
        return "with no bound on optimality"
    scope = f" in {pluralize(bounded.num_rows, 'graph')}" if bounded.num_rows < windows.num_rows else ""
    if pc.all(bounded["certified"]).as_py():
        return f"certified optimal{scope}"
    return f"within {max(pc.max(bounded['gap']).as_py(), 1e-4):.2%} of optimal{scope}"
