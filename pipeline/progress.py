"""Show the progress of a run that takes more than a moment."""

import logging
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import cast

from transforms.progress import LOGGER

_TERMINAL_SECONDS, _LOG_SECONDS = 1.0, 10.0  # between lines; a log keeps them all


class _Progress(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.line = "running"
        self._done: Counter[str] = Counter()
        self._total: Counter[str] = Counter()

    def emit(self, record: logging.LogRecord) -> None:
        activity, more_done, more_to_do = cast(tuple[str, int, int], record.args)
        self._done[activity] += more_done
        self._total[activity] += more_to_do
        done, total = self._done[activity], self._total[activity]
        self.line = (
            f"{done:,} of {total:,} {activity}" if total else f"{done:,} {activity}" if done else activity
        )


@contextmanager
def show_progress() -> Iterator[None]:
    handler, finished, started = _Progress(), threading.Event(), time.monotonic()
    terminal = sys.stderr.isatty()
    erase, end = ("\r\033[K", "") if terminal else ("", "\n")

    def show() -> None:
        while not finished.wait(_TERMINAL_SECONDS if terminal else _LOG_SECONDS):
            print(
                f"{erase}{time.monotonic() - started:.0f} s: {handler.line}",
                end=end,
                file=sys.stderr,
                flush=True,
            )

    LOGGER.setLevel(logging.DEBUG)
    LOGGER.propagate = False
    LOGGER.addHandler(handler)
    ticker = threading.Thread(target=show, daemon=True)
    ticker.start()
    try:
        yield
    finally:
        finished.set()
        ticker.join()
        LOGGER.removeHandler(handler)
        LOGGER.setLevel(logging.NOTSET)
        print(erase, end="", file=sys.stderr, flush=True)
