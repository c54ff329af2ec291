"""The exceptions that skyfix raises on purpose."""

__all__ = ["InputError", "NoFixError", "SkyfixError", "SolverUnavailableError", "require_format"]


class SkyfixError(Exception):
    """The base of every exception here. Its message is written for the user."""


class InputError(SkyfixError, ValueError):
    """An argument or a file is not what was asked for."""


class NoFixError(SkyfixError):
    """The input is well formed, but it does not support a position."""


class SolverUnavailableError(SkyfixError):
    """The solver that was asked for is not installed, or has no licence."""


def require_format(file: object, found: object, known: int) -> None:
    """Refuse a stored file of another format version."""
    if found != known:
        raise InputError(f"{file} has format {found!r}, and this skyfix reads {known}; upgrade it")
