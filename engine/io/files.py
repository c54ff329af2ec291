"""Reading and writing a user's files, with errors that name them."""

import mmap
import os
import re
import shutil
import tempfile
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from skyfix.errors import InputError

__all__ = [
    "file_stems",
    "read_bytes",
    "read_text",
    "refuse_foreign",
    "refuse_inputs",
    "refuse_overwrite",
    "replaced_input",
    "require_space",
    "staged",
    "total_memory",
    "writable_folder",
    "write_uncached",
]

_PIECE, _BLOCK = 1 << 23, 1 << 12
_LOCAL = threading.local()


def read_bytes(path: Path, *, limit_mb: int) -> bytes:
    """The whole of a file that is no larger than a limit."""
    limit = limit_mb * 10**6
    try:
        with path.open("rb") as file:
            # A pipe has no size to look at beforehand.
            content = b"" if (large := path.stat().st_size > limit) else file.read(limit + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    if large or len(content) > limit:
        raise InputError(f"{path} is larger than the limit of {limit_mb} MB for such a file")
    return content


def read_text(path: Path, *, limit_mb: int) -> str:
    """The same, as UTF-8 text."""
    try:
        return read_bytes(path, limit_mb=limit_mb).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from error


def writable_folder(folder: Path) -> None:
    """Make a folder if it is missing, and find out now if it cannot be written."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(
            f"{folder} is not a folder that can be written: {error.strerror}"
        ) from error


def write_uncached(path: Path, content: memoryview) -> None:
    """Write past the system's cache where it allows that: filling it costs more than the disk."""
    size = content.nbytes
    pages = _LOCAL.pages = getattr(_LOCAL, "pages", None) or mmap.mmap(-1, _PIECE)
    with path.open("wb", buffering=0) as file:
        with suppress(OSError, ImportError, AttributeError):
            import fcntl

            fcntl.fcntl(file, fcntl.F_SETFL, os.O_DIRECT)
        for start in range(0, size, _PIECE):
            piece = content[start : start + _PIECE]
            pages[: len(piece)] = piece
            left = memoryview(pages)[: len(piece) + -len(piece) % _BLOCK]
            while left:
                left = left[file.write(left) :]
        file.truncate(size)


def file_stems(names: Sequence[str]) -> list[str]:
    """Receivers' names, made safe for files."""
    stems = [re.sub(r"[^\w-]+", "_", name)[:50] or "_" for name in names]
    if len({stem.casefold() for stem in stems}) < len(stems):
        raise InputError(
            f"the names {', '.join(names)} must differ in more than punctuation and letter case"
        )
    return stems


def refuse_overwrite(*paths: Path, remedy: str = "choose another name, or pass --force") -> None:
    """Raise if any of these exists."""
    for path in paths:
        if path.exists():
            raise InputError(f"{path} exists already; {remedy}")


def replaced_input(outputs: Iterable[Path], inputs: Sequence[Path | None]) -> Path | None:
    """An input that is one of these outputs, by whatever name."""
    there = [path for path in outputs if path.exists()]
    return next(
        (each for each in inputs if each and each.exists() and any(map(each.samefile, there))), None
    )


def refuse_inputs(outputs: Iterable[Path], inputs: Sequence[Path | None]) -> None:
    """Raise if there is one."""
    if clash := replaced_input(outputs, inputs):
        raise InputError(
            f"--out would replace {clash.resolve()}, which is an input; choose another"
        )


def refuse_foreign(folder: Path, names: Iterable[str], *, beside: str) -> None:
    """Raise if a folder has files of these names, but not the one that skyfix writes with them."""
    if not (folder / beside).exists():
        remedy = "this command did not write it, so choose another folder"
        refuse_overwrite(*(folder / name for name in names), remedy=remedy)


def total_memory() -> float:
    """This machine's, in bytes."""
    return (
        os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") if hasattr(os, "sysconf") else 16e9
    )


def require_space(folder: Path, size: int) -> None:
    """Raise unless so many bytes can be written to a folder, which is made if it is missing."""
    writable_folder(folder)
    if (free := shutil.disk_usage(folder).free) < size:
        raise InputError(
            f"{folder} has {free / 1e9:.1f} GB free, and this needs {size / 1e9:.1f} GB"
        )


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """A scratch folder, whose files move into `folder` only if the block ends well."""
    writable_folder(folder)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".skyfix-") as scratch:
        yield Path(scratch)
        for path in sorted(Path(scratch).iterdir()):
            path.replace(folder / path.name)
