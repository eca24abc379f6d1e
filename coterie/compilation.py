"""The numba decorator of every compiled function."""

import logging
from collections.abc import Callable
from functools import cache
from typing import Any

import numba


def compile_kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """`numba.njit(nogil=True, **options)`, cached on disk if numba finds a writable cache directory."""

    def decorate(function: Callable[..., Any]) -> Any:
        try:
            return numba.njit(function, cache=True, nogil=True, **options)
        except RuntimeError:
            # No fallback to the temporary directory: numba unpickles its cache, and other users write there.
            _warn_no_cache()
            return numba.njit(function, nogil=True, **options)

    return decorate


@cache
def _warn_no_cache() -> None:
    logging.getLogger(__name__).warning(
        "numba has no writable cache directory, so every run compiles Coterie's kernels again; "
        "set NUMBA_CACHE_DIR to a directory that only this user can write to"
    )
