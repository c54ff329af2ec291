"""From I/Q to a fix: arrays, or recordings on disk."""

from skyfix.field.recordings import locate_recordings
from skyfix.field.signals import locate

__all__ = ["locate", "locate_recordings"]
