"""From measurements to a fix: arrays of I/Q, recordings on disk, or tables of delays."""

from skyfix.field.recordings import locate_recordings
from skyfix.field.signals import locate
from skyfix.field.tables import locate_table

__all__ = ["locate", "locate_recordings", "locate_table"]
