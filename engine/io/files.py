"""Reading a user's file, with an error that names it."""

from pathlib import Path

from skyfix.errors import InputError

__all__ = ["read_bytes"]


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
