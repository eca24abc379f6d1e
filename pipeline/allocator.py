"""Make the command's process reuse freed memory.

Each close frees and allocates arrays of about the same sizes. By default glibc and Arrow return those to the
system, and page faults then take up to a fifth of a large run. Separate heaps also raise the peak by a third.
"""

import ctypes
import os
import platform

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8  # the parameters of mallopt(3)


def configure_allocator() -> None:
    """Call it before Arrow's first allocation. It affects the whole process, so no library code may."""
    if platform.libc_ver()[0] == "glibc":
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
        for parameter, value in ((_M_TRIM_THRESHOLD, 1 << 30), (_M_MMAP_MAX, 0), (_M_ARENA_MAX, 1)):
            ctypes.CDLL(None).mallopt(parameter, value)
