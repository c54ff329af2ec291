"""Settings of glibc's allocator, for processes that are skyfix's own. Elsewhere they do nothing."""

import ctypes
import os
import platform
from functools import cache

__all__ = ["keep_all_memory", "undo_dask_trimming"]

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _MMAP_MAX, _ARENA_MAX = -1, -3, -4, -8


def _set(settings: dict[int, int]) -> None:
    for setting in settings.items() if platform.libc_ver()[0] == "glibc" else ():
        ctypes.CDLL(None).mallopt(*setting)


@cache
def undo_dask_trimming() -> None:
    """Dask has glibc hand every freed array back to the system, which costs a third of our speed.

    These are the thresholds that glibc would have settled on by itself.
    """
    if "MALLOC_TRIM_THRESHOLD_" in os.environ:
        _set({_MMAP_THRESHOLD: 32 << 20, _TRIM_THRESHOLD: 64 << 20})


def keep_all_memory() -> None:
    """A CPU's step of the HF paper's network frees gigabytes, and getting them anew doubles it.

    Call this before JAX starts its threads.
    """
    _set({_MMAP_MAX: 0, _TRIM_THRESHOLD: -1, _ARENA_MAX: 1})
