"""Arrow, numpy and the kernels release the interpreter's lock, so threads put all cores to work."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

THREADS = min(os.process_cpu_count() or 1, 8)  # no more, since each holds an item in memory


def map_in_threads[T, U](
    function: Callable[[T], U],
    items: Iterable[T],
    needs_thread: Callable[[T], bool] = lambda _: True,
    threads: int = THREADS,
) -> Generator[U]:
    """As `Executor.map` with a `buffersize`, but items that fail `needs_thread` run in this thread."""
    with ThreadPoolExecutor(threads) as pool:
        running: deque[Future[U]] = deque()
        for item in items:
            if threaded := needs_thread(item):
                running.append(pool.submit(function, item))
            while len(running) > (threads if threaded else 0):
                yield running.popleft().result()
            if not threaded:
                yield function(item)
            del item  # or it would stay in memory while the next is computed
        while running:
            yield running.popleft().result()


def run_together[T, U](first: Callable[[], T], second: Callable[[], U], in_threads: bool) -> tuple[T, U]:
    """Call two independent functions, at the same time if `in_threads` and there is more than one core."""
    if not in_threads or THREADS == 1:
        return first(), second()
    with ThreadPoolExecutor(1) as thread:
        future = thread.submit(second)
        return first(), future.result()


def prefetch_items[T](items: Iterator[T], needs_thread: Callable[[T], bool]) -> Generator[T]:
    """Yield `items`, none of which is None. While one that `needs_thread` is in use, compute the next."""
    with ThreadPoolExecutor(1) as thread:
        item = next(items, None)
        while item is not None:
            following = thread.submit(next, items, None) if needs_thread(item) else None
            yield item
            del item
            item = following.result() if following else next(items, None)
