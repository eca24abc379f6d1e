"""The range of windows that a graph's events cover, and the check for outlying dates."""

import warnings
from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from coterie.errors import CoterieError
from coterie.events.calendar import WEEK, YEAR, Calendar
from coterie.events.limits import MAX_SILENT_YEARS, MAX_WINDOWS
from coterie.events.times import format_instant
from coterie.events.values import combine_chunks

_MAX_IGNORED_GAP = 12  # so few empty windows are no burden, however long each is
_MIN_STRAY_GAP, _MIN_STRAY_GAP_WINDOWS = 8 * WEEK, 2
_MAX_STRAY_SHARE = 0.05  # of the events in an average week, or in a window if that is longer


class WindowExtent(NamedTuple):
    """The event count of one window."""

    window: int
    events: int
    example: str  # the location of one event


class Span(NamedTuple):
    windows: range  # from the first event to the last, stray ones aside
    warnings: list[str]  # one for each run of stray events, which names a row


def find_span(
    extents: Iterable[WindowExtent],
    calendar: Calendar,
    since: int | None = None,
    until: int | None = None,
    published: range = range(0),
) -> Span:
    """Compute the range of a graph's windows, without a few stray events far before or after the others.

    Args:
        extents: Those of one graph, in any order; a window may occur repeatedly.
        calendar: Numbers the windows.
        since: The user's lower bound on times. It permits a long gap after the earliest events, and those
            within a window of it are not stray.
        until: The same for the latest events.
        published: Windows that have been closed, and so are neither stray nor a gap.

    Raises:
        CoterieError: If a gap exceeds `MAX_SILENT_YEARS`, or the range exceeds `MAX_WINDOWS`.
    """
    runs = _split_at_gaps(sorted(extents), calendar)
    if not runs:
        return Span(range(0), [])
    main = max(runs, key=_count_events)
    weeks = len({extent.window for extent in main}) * min(calendar.length / WEEK, 1)
    limit = _MAX_STRAY_SHARE * _count_events(main) / max(weeks, 1)
    bounds = calendar.index([bound for bound in (since, until) if bound is not None])

    def is_stray(run: list[WindowExtent]) -> bool:
        first, last = run[0].window, run[-1].window
        is_published = bool(published) and first < published.stop and published.start <= last
        is_requested = any(first - 1 <= bound <= last + 1 for bound in bounds)
        return _count_events(run) <= limit and not (is_published or is_requested)

    kept = [index for index, run in enumerate(runs) if run is main or not is_stray(run)]
    ordered = [extent for run in runs[kept[0] : kept[-1] + 1] for extent in run]
    _check_gaps(ordered, calendar, since, until, published)
    check_length(ordered[0], ordered[-1], calendar)
    windows = range(ordered[0].window, ordered[-1].window + 1)
    strays = [*runs[: kept[0]], *runs[kept[-1] + 1 :]]
    return Span(windows, [_describe_stray_run(run, windows, calendar) for run in strays])


def check_span(
    extents: Iterable[WindowExtent], calendar: Calendar, since: int | None = None, until: int | None = None
) -> range:
    """The windows of `find_span`, with a Python warning for each run of stray events."""
    span = find_span(extents, calendar, since, until)
    for message in span.warnings:
        warnings.warn(message, stacklevel=3)
    return span.windows


def is_stray_gap(empty_windows: int, calendar: Calendar) -> bool:
    """Whether a gap is long enough to set stray events apart."""
    return empty_windows >= _MIN_STRAY_GAP_WINDOWS and empty_windows * calendar.length >= _MIN_STRAY_GAP


def check_length(first: WindowExtent, last: WindowExtent, calendar: Calendar) -> None:
    """Raise `CoterieError` if `first` to `last` exceeds `MAX_WINDOWS` windows."""
    if (windows := last.window - first.window + 1) > MAX_WINDOWS:
        raise CoterieError(
            f"the events from {first.example} to {last.example} span {windows:,} windows of "
            f"{calendar.window}, and the limit is {MAX_WINDOWS:,}; "
            "use `since` and `until`, or a longer `window`"
        )


def check_batch_length(events: pa.Table, calendar: Calendar, locate_row: Callable[[int], str]) -> None:
    """Apply `check_length` to each graph in the output of `parse_events`, before it is aggregated."""
    times, rows = events["time"].to_numpy(), events["row"].to_numpy()
    if len(times) == 0 or np.ptp(times) < MAX_WINDOWS * calendar.length:
        return
    graphs = np.zeros(len(times), np.int32)
    if "graph" in events.column_names:
        graphs = combine_chunks(events["graph"]).indices.to_numpy()
    order = np.lexsort((times, graphs))
    for members in np.split(order, np.flatnonzero(np.diff(graphs[order])) + 1):
        first, last = (
            WindowExtent(int(calendar.index([times[at]])[0]), 1, locate_row(rows[at]))
            for at in members[[0, -1]]
        )
        check_length(first, last, calendar)


def _split_at_gaps(ordered: list[WindowExtent], calendar: Calendar) -> list[list[WindowExtent]]:
    runs: list[list[WindowExtent]] = []
    for extent in ordered:
        if not runs or is_stray_gap(extent.window - runs[-1][-1].window - 1, calendar):
            runs.append([])
        runs[-1].append(extent)
    return runs


def _count_events(extents: Iterable[WindowExtent]) -> int:
    return sum(extent.events for extent in extents)


def _describe_stray_run(run: list[WindowExtent], windows: range, calendar: Calendar) -> str:
    first, others = run[0], _count_events(run) - 1
    start = format_instant(calendar.start(first.window))
    if first.window < windows.start:
        distance, advice = f"{windows.start - first.window:,} windows before", f"`since` {start}"
    else:
        end = format_instant(calendar.end(run[-1].window))
        distance, advice = f"{first.window - windows[-1]:,} windows after", f"`until` {end} for one run"
    return (
        f"{first.example}: this event, in the window of {start}, lies {distance} the others, and is set "
        f"aside{f' with {others:,} near it' if others else ''}. If its date is right, give {advice}"
    )


def _check_gaps(
    ordered: list[WindowExtent], calendar: Calendar, since: int | None, until: int | None, published: range
) -> None:
    total, before = _count_events(ordered), 0
    for earlier, later in pairwise(ordered):
        before += earlier.events
        empty = later.window - earlier.window - 1
        if earlier.window in published and later.window in published:
            continue
        is_outlier_early = 2 * before <= total
        is_long_gap = empty > _MAX_IGNORED_GAP and empty * calendar.length > MAX_SILENT_YEARS * YEAR
        if (is_long_gap and (since if is_outlier_early else until) is None) or empty > MAX_WINDOWS:
            raise _build_outlier_error(earlier, later, is_outlier_early, calendar)


def _build_outlier_error(
    earlier: WindowExtent, later: WindowExtent, is_outlier_early: bool, calendar: Calendar
) -> CoterieError:
    outlier, side = (earlier, "before") if is_outlier_early else (later, "after")
    # The bound is next to the outlier, so that it leaves out nothing that later runs may read.
    if is_outlier_early:
        bound = f"`since` {format_instant(calendar.end(earlier.window))}"
    else:
        bound = f"`until` {format_instant(calendar.start(later.window))}"
    return CoterieError(
        f"{outlier.example}: this event, in the window of {format_instant(calendar.start(outlier.window))}, "
        f"lies {later.window - earlier.window:,} windows {side} the others. Give the period that you mean "
        f"with `since` and `until` ({bound} leaves it out), or a longer `window`"
    )
