"""The compile policy that every kernel shares: caching, the GIL and fast-math."""

import hashlib
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba
import platformdirs

from skyfix.kernels import lanes_codegen  # noqa: F401 (registers the vector types)

__all__ = ["borrowing", "inline", "kernel"]

Function = TypeVar("Function", bound=Callable[..., Any])

# No fast-math, not even fused multiply-adds: a helper is optimised anew in each kernel that calls
# it, the copies would fuse differently, and which one runs depends on what came from the cache.
# Lanes fuse, and so does `fused`.
_OPTIONS = {"nogil": True, "error_model": "numpy"}


def _cache_folder() -> str:
    """Name the folder after all kernel sources: Numba alone misses edits to a callee's file.

    Where it cannot be written the name is empty, or Numba would turn to folders with no such name.
    """
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    root = numba.config.CACHE_DIR or platformdirs.user_cache_dir("skyfix")
    folder = Path(root, hashlib.sha256(sources).hexdigest()[:16])
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        warnings.warn(
            f"skyfix cannot keep its kernels in {root} ({error.strerror}), so it compiles them in "
            "every run; set NUMBA_CACHE_DIR to a folder that can be written",
            stacklevel=1,
        )
        return ""
    return str(folder)


_CACHE_FOLDER = _cache_folder()


def kernel(function: Function) -> Function:
    """Compile a function on first use, and keep the machine code on disk."""
    # Numba reads the setting once, while decorating, so the user's own value can go back.
    users_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, _CACHE_FOLDER
    try:
        return numba.njit(cache=bool(_CACHE_FOLDER), **_OPTIONS)(function)
    finally:
        numba.config.CACHE_DIR = users_folder


def borrowing(function: Function) -> Function:
    """Compile a helper that makes no array, and so need not count references to those it is lent.

    Counting is atomic, and threads that share an array would queue for it at every call.
    """
    return numba.njit(_nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)(
        function
    )


def inline(function: Function) -> Function:
    """Compile a small helper into the kernels that call it. Python cannot call it."""
    return numba.njit(forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)(
        function
    )
