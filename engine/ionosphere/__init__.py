"""The ionosphere over any place and time, and the rays that it returns."""

from skyfix.ionosphere.calibration import Calibration
from skyfix.ionosphere.fitting import Soundings, calibrate
from skyfix.ionosphere.model import Ionosphere, Layers
from skyfix.ionosphere.modes import SkyModes, muf_hz, skip_distance_m, trace_link
from skyfix.ionosphere.rays import Rays, trace_rays

__all__ = [
    "Calibration",
    "Ionosphere",
    "Layers",
    "Rays",
    "SkyModes",
    "Soundings",
    "calibrate",
    "muf_hz",
    "skip_distance_m",
    "trace_link",
    "trace_rays",
]
