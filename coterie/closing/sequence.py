"""Close consecutive windows of one graph, overlapping their steps. The results equal `close_window`'s."""

import threading
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import chain
from typing import Protocol

import pyarrow as pa

from coterie.closing.checkpoint import Checkpoint
from coterie.closing.close import (
    State,
    UpdatedHistory,
    build_result,
    fit_history,
    solve_partition,
    update_history,
)
from coterie.closing.fit import FitResult
from coterie.closing.grouping import Grouping
from coterie.closing.options import ClusterOptions
from coterie.closing.result import Result, redate_tables
from coterie.closing.state import FitState
from coterie.convex.solve import DENSE_LIMIT, Solution
from coterie.events.snapshot import WindowSummary
from coterie.model.history import History, merge_histories
from coterie.model.pair_transitions import PairTransitions
from coterie.model.saved import SavedModel
from coterie.threads import THREADS, map_in_threads, prefetch_items

MIN_THREADED_NODES = 200  # a smaller graph's close is mostly Python, which threads only slow down
_SOLVER_SLOTS = threading.Semaphore(THREADS)  # bounds memory when one process closes several graphs

type _Fitted = tuple[UpdatedHistory, FitResult]


class PublishedCheckpoints(Protocol):
    def load(self) -> Generator[tuple[int, Mapping[str, pa.Array]]]:
        """Yield the calendar index and the checkpoint of each window, in order."""


@dataclass(frozen=True)
class ClosingRange:
    """The windows of a graph to close.

    Attributes:
        graph: The graph's name.
        windows: Consecutive calendar indices.
        checkpoint: That of the window before them; None if they are the graph's first.
        published: The ids that an earlier run gave the groups of some of them, which are to stay.
    """

    graph: str
    windows: range
    checkpoint: Mapping[str, pa.Array] | None = None
    published: PublishedCheckpoints | None = None


@dataclass(frozen=True)
class WindowResult:
    """The outcome of one close.

    Attributes:
        graph: The graph's name.
        window: The calendar index.
        tables: The window's rows, by the name of the published table.
        checkpoint: With the history, all that the next close needs.
        model: The fitted distributions; None without groups.
    """

    graph: str
    window: int
    tables: dict[str, pa.Table]
    checkpoint: dict[str, pa.Array]
    model: SavedModel | None

    @property
    def nbytes(self) -> int:
        """Of the tables."""
        return sum(rows.get_total_buffer_size() for rows in self.tables.values())


def cluster_windows(
    spans: Iterable[PairTransitions], closing_range: ClosingRange, options: ClusterOptions, pairs: str
) -> Generator[WindowResult]:
    """The Beam-free twin of `CloseWindows`, for one graph. Batch runs and streams both resume through it.

    Args:
        spans: All pairs, in the order of their windows, from the first of the checkpoint's history. A window
            that no span has is empty. Another thread may consume them until the generator is closed.
        closing_range: The windows to close, and the checkpoint to resume from.
        options: Those with which the checkpoint was made.
        pairs: Which windows get the table `pairs`: the `latest`, `all` or `none`.

    Yields:
        A result for each window, in order.

    Raises:
        CoterieError: If a history has too many labels, or none that the saved model knows.
    """
    windows = closing_range.windows
    checkpoint, updates = _resume_updates(iter(spans), closing_range, options)
    # Only an empty window's result is kept for the next close: a large one holds gigabytes.
    repeatable: tuple[Result, dict[str, pa.Array]] | None = None

    def solve(item: _Fitted) -> tuple[_Fitted, Solution | None]:
        with _SOLVER_SLOTS:
            return item, solve_partition(item[1], options)

    def finish(item: tuple[_Fitted, Solution | None]) -> WindowResult:
        nonlocal checkpoint, repeatable
        (updated, fitted), solution = item
        if updated.is_repeat and repeatable:
            result, arrays = repeatable
        else:
            state, result = build_result(checkpoint, updated, fitted, solution, options)
            checkpoint, arrays = state.checkpoint, state.checkpoint.to_arrays()
        repeatable = None if updated.summary.extent.events else (result, arrays)
        window, tables = updated.summary.window, result.tables
        if pairs == "all" or (pairs == "latest" and window == windows[-1]):
            tables = tables | {"pairs": result.build_pairs()}
        if updated.is_repeat:
            tables = redate_tables(tables, options.calendar, window)
        return WindowResult(closing_range.graph, window, tables, arrays, result.model)

    with (
        closing(prefetch_items(updates, _is_large)) as updated_histories,
        closing(
            prefetch_items(
                _fit_histories(checkpoint.fit, updated_histories, options), lambda item: _is_large(item[0])
            )
        ) as fits,
        closing(map_in_threads(solve, fits, _has_costly_bound)) as solutions,
    ):
        yield from map(finish, solutions)


def refit_window(
    spans: Iterable[PairTransitions], closing_range: ClosingRange, options: ClusterOptions
) -> Grouping | None:
    """The fit with which `cluster_windows` closes the last window of `closing_range`, without any bound."""
    checkpoint, updates = _resume_updates(iter(spans), closing_range, options)
    return deque(_fit_histories(checkpoint.fit, updates, options), maxlen=1)[0][1].grouping


def _resume_updates(
    spans: Iterator[PairTransitions], closing_range: ClosingRange, options: ClusterOptions
) -> tuple[Checkpoint, Iterator[UpdatedHistory]]:
    """The checkpoint before the first window of `closing_range`, and the history at each of its windows."""
    history, spans = _collect_history(spans, closing_range.windows.start)
    state = State.resume(history, closing_range.checkpoint) if closing_range.checkpoint else State()
    return state.checkpoint, _update_histories(state.history, spans, closing_range, options)


def _collect_history(
    spans: Iterator[PairTransitions], stop: int
) -> tuple[History, Iterator[PairTransitions]]:
    """The history before window `stop`, and the spans that have later windows."""
    histories = []
    for span in spans:
        histories.append(span.history)
        if span.windows.stop > stop:
            spans = chain(iter([span]), spans)
            break
    return merge_histories(histories, end=stop), spans


def _update_histories(
    history: History, spans: Iterator[PairTransitions], closing_range: ClosingRange, options: ClusterOptions
) -> Iterator[UpdatedHistory]:
    span = next(spans, None)
    updated: UpdatedHistory | None = None
    for window in closing_range.windows:
        while span and span.windows.stop <= window:
            span = next(spans, None)
        summaries = (each for each in span.summaries if each.window == window) if span else iter(())
        summary = next(summaries, WindowSummary(closing_range.graph, window))
        if updated and _is_repeat(updated, summary, options):
            updated = replace(updated, summary=summary, is_repeat=True)
        else:
            added = span.history.select_windows(range(window, window + 1)) if span else History()
            updated = update_history(history, summary, added, options)
            history = updated.view.history
        yield updated


def _is_repeat(previous: UpdatedHistory, summary: WindowSummary, options: ClusterOptions) -> bool:
    """Whether the close of `summary` differs from the `previous` one only in its date."""
    if summary.extent.events or previous.summary.extent.events:
        return False
    # The checkpoint of an empty history depends on the window.
    windows = previous.view.history.windows.tolist()
    return bool(windows) and options.get_first_window(windows, summary.window) <= windows[0]


def _fit_histories(
    state: FitState, updates: Iterable[UpdatedHistory], options: ClusterOptions
) -> Iterator[_Fitted]:
    fitted: FitResult | None = None
    for updated in updates:
        if not (fitted and updated.is_repeat):
            del fitted  # before the next takes as much memory
            fitted = fit_history(state, updated, options)
            state = fitted.state
        yield updated, fitted


def _is_large(updated: UpdatedHistory) -> bool:
    return not updated.is_repeat and len(updated.previous_index) >= MIN_THREADED_NODES


def _has_costly_bound(item: _Fitted) -> bool:
    """Beyond the dense limit the bound is cheap, and a waiting close would hold much memory."""
    return _is_large(item[0]) and len(item[0].previous_index) <= DENSE_LIMIT
