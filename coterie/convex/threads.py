"""One BLAS thread, because a sum split among threads rounds differently for each thread count."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import scipy.linalg  # noqa: F401  (loads the BLAS that the controller must find)
from threadpoolctl import LibController, OpenBLASController, ThreadpoolController

_lock = threading.Lock()
_caller_count = 0
_previous_counts: list[int] = []


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Limit BLAS to one thread. The limit is process-wide: the first caller sets it, the last restores it."""
    global _caller_count, _previous_counts
    with _lock:
        if _caller_count == 0:
            _previous_counts = [library.num_threads for library in _find_blas_libraries()]
            _set_thread_counts([1] * len(_previous_counts))
        _caller_count += 1
    try:
        yield
    finally:
        with _lock:
            _caller_count -= 1
            if _caller_count == 0:
                _set_thread_counts(_previous_counts)


@cache
def _find_blas_libraries() -> list[LibController]:
    return ThreadpoolController().select(user_api="blas").lib_controllers


def _set_thread_counts(counts: list[int]) -> None:
    for library, count in zip(_find_blas_libraries(), counts, strict=True):
        library.set_num_threads(count)
    # threadpoolctl ties a limit to the thread that set it, but another thread may restore it.
    OpenBLASController.clear_controlling_thread()
