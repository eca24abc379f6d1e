"""What every benchmark needs: the real logs, a clock and a table."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
PAIR_COUNT = 5


def check_real_data(subject: str) -> bool:
    """Whether the real data is present. If not, report that `subject` is skipped."""
    if not DATA.is_dir():
        print(f"Skipped {subject}: {DATA} does not exist (see docs/development.md)", file=sys.stderr)
    return DATA.is_dir()


def timed[T](work: Callable[[], T], repeats: int = 1) -> tuple[float, T]:
    """The shortest wall time in seconds, and the last result."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - started)
    return min(times), result


class Comparison(NamedTuple):
    seconds: float  # the median of each side
    peer_seconds: float
    ratios: list[float]  # the peer's time over Coterie's, for each pair of runs

    def format_cells(self) -> tuple[float, float, str]:
        return self.seconds, self.peer_seconds, format_ratios(self.ratios)


def format_ratios(ratios: Sequence[float]) -> str:
    return f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"


def compare_paired[T](
    work: T, peer: T, measure_seconds: Callable[[T], float] = lambda function: timed(function)[0]
) -> Comparison:
    """Time `PAIR_COUNT` alternating pairs of runs, so that a change in the machine's speed affects both.

    By default `work` and `peer` are functions, and the whole call is timed.
    """
    times = [(measure_seconds(work), measure_seconds(peer)) for _ in range(PAIR_COUNT)]
    seconds, peer_seconds = map(statistics.median, zip(*times, strict=True))
    return Comparison(seconds, peer_seconds, [theirs / ours for ours, theirs in times])


class Cost(NamedTuple):
    seconds: float
    gigabytes: float  # peak resident memory of the process and its children together


def command(module: str, *arguments: object) -> Cost:
    """Run `python -m module` in a new process."""
    started = time.perf_counter()
    line = [sys.executable, "-W", "ignore", "-m", module, *map(str, arguments)]
    with ThreadPoolExecutor(1) as watcher, psutil.Popen(line, stdout=subprocess.DEVNULL) as process:
        peak = watcher.submit(_peak_bytes, process)
        _, status = os.waitpid(process.pid, 0)
        seconds = time.perf_counter() - started
    if status:
        raise subprocess.CalledProcessError(status, line)
    return Cost(seconds, peak.result() / 1e9)


def _peak_bytes(process: psutil.Process) -> int:
    peak = 0
    while process.is_running():
        with suppress(psutil.Error):
            peak = max(peak, sum(each.memory_info().rss for each in [process, *process.children()]))
        time.sleep(0.1)
    return peak


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print Markdown, each row as soon as it is known."""
    print("| " + " | ".join(header) + " |\n|" + "---|" * len(header))
    for row in rows:
        cells = (f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in row)
        print("| " + " | ".join(cells) + " |", flush=True)
