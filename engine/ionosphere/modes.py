"""A link's modes, its maximum usable frequency and its skip distance."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from skyfix.checks import as_count, as_number
from skyfix.ionosphere.model import Ionosphere, Links
from skyfix.kernels.arrays import Float64, Int64
from skyfix.kernels.muf import find_lowest_mufs, find_mufs, find_skips
from skyfix.kernels.sky_modes import KINDS, MODE, find_modes, ray_track

__all__ = [
    "LAYER_NAMES",
    "SkyModes",
    "lowest_muf_hz",
    "muf_hz",
    "ray_tracks",
    "skip_distance_m",
    "trace_link",
]

LAYER_NAMES = np.array(["E", "F1", "F2", "Es"])

_MOST_HOPS = 20
_TRACK_POINTS = 60


@dataclass(frozen=True)
class SkyModes:
    """Each array's last axis is a link's modes, earliest first, padded with `hops` 0 and NaN.

    Attributes:
        code: Tells a mode from any other, at any time; the properties read it.
        delay_s: The group delay.
        power_db: The gain between isotropic antennas, for one wave; -inf in the padding.
        doppler_hz: The shift from the ionosphere's motion.
        elevation_deg: At the transmitter.
        phase_path_m: The carrier's phase falls by a turn for each wavelength of this.
        apex_m: The true height of the highest turning point.
        absorption_db: The part of the loss that is the D region's.
    """

    code: Int64
    delay_s: Float64
    power_db: Float64
    doppler_hz: Float64
    elevation_deg: Float64
    phase_path_m: Float64
    apex_m: Float64
    absorption_db: Float64

    @property
    def hops(self) -> Int64:
        return self.code // KINDS

    @property
    def count(self) -> Int64:
        """How many modes each link has."""
        return np.count_nonzero(self.code, axis=-1)

    @property
    def layer(self) -> NDArray[np.str_]:
        """E, F1, F2 or Es."""
        return np.where(self.code, LAYER_NAMES[self.code % KINDS // 4], "")

    @property
    def ray(self) -> NDArray[np.str_]:
        """The low ray, or the high (Pedersen) ray."""
        return np.where(self.code, np.where(self.code & 2, "high", "low"), "")

    @property
    def wave(self) -> NDArray[np.str_]:
        """O or X."""
        return np.where(self.code, np.where(self.code & 1, "X", "O"), "")


def _as_hops(max_hops: int | None) -> int:
    return 0 if max_hops is None else as_count("max_hops", max_hops, minimum=1, maximum=_MOST_HOPS)


def trace_link(
    from_deg: ArrayLike,
    to_deg: ArrayLike,
    *,
    time: object,
    carrier_hz: ArrayLike,
    ionosphere: Ionosphere | None = None,
    seed: int | None = None,
    trial: ArrayLike = 0,
    max_hops: int | None = None,
    max_modes: int = 24,
    within_db: float = 60.0,
    workers: int | None = None,
) -> SkyModes:
    """Find the skywave modes of links. Places, times, carriers and trials broadcast.

    Args:
        from_deg, to_deg: Latitude and longitude, on the last axis.
        time: ISO text, `datetime` or `datetime64`; UTC unless it has a zone.
        carrier_hz: From 0.5 to 100 MHz.
        ionosphere: By default, CCIR's at an F10.7 of 120.
        seed, trial: These fix the random term, which links with one trial number share. With no
            seed, the ionosphere is the monthly median.
        max_hops: By default, two more than the range needs in hops of 2,000 km.
        max_modes, within_db: So many of the strongest modes are kept, down to so far below the
            strongest.
        workers: Threads; None uses every core. The result does not depend on it.
    """
    links = Links.of(ionosphere, from_deg, to_deg, time, carrier_hz, seed, trial)
    shape = (as_count("max_modes", max_modes, minimum=1, maximum=KINDS * _MOST_HOPS),)
    options = _as_hops(max_hops), as_number("within_db", within_db, minimum=0)
    modes = links.run(find_modes, shape, MODE, workers, *options)
    np.degrees(modes["elevation"], out=modes["elevation"])
    return SkyModes(*(modes[name] for name in MODE.names or ()))


def muf_hz(
    from_deg: ArrayLike,
    to_deg: ArrayLike,
    *,
    time: object,
    ionosphere: Ionosphere | None = None,
    seed: int | None = None,
    trial: ArrayLike = 0,
    max_hops: int | None = None,
    workers: int | None = None,
) -> Float64:
    """The highest frequency at which each link has a mode, to 2 kHz; 0 if it has none at any.

    The arguments are those of `trace_link`.
    """
    links = Links.of(ionosphere, from_deg, to_deg, time, 10e6, seed, trial)
    return links.run(find_mufs, (), np.float64, workers, _as_hops(max_hops))


def lowest_muf_hz(networks: Links) -> Float64:
    """The lowest one-hop MUF among the links on the last axis."""
    ends = networks.records["start"], networks.records["end"]
    shortest_first = np.argsort(-np.sum(ends[0] * ends[1], axis=-1), kind="stable")
    ordered = replace(networks, records=np.take_along_axis(networks.records, shortest_first, -1))
    return ordered.run(find_lowest_mufs, (), np.float64, 1, grouped=True)


def skip_distance_m(
    from_deg: ArrayLike,
    to_deg: ArrayLike,
    *,
    time: object,
    carrier_hz: ArrayLike,
    ionosphere: Ionosphere | None = None,
    seed: int | None = None,
    trial: ArrayLike = 0,
    workers: int | None = None,
) -> Float64:
    """The shortest hop under the sky of each link's first hop; infinite if no ray returns.

    The arguments are those of `trace_link`.
    """
    links = Links.of(ionosphere, from_deg, to_deg, time, carrier_hz, seed, trial)
    return links.run(find_skips, (), np.float64, workers)


def ray_tracks(link: Links, codes: Int64) -> list[Float64]:
    """Ground range and height, (point, 2), along each of these modes of one link."""
    records = link.records.reshape(1)
    sky, tracks = link.sky(link.epochs.item(), records["month"]), []
    for code in codes.tolist():
        rising = np.empty((code // KINDS, _TRACK_POINTS, 2))
        ray_track(sky, records, code, rising)
        falling = rising[:, ::-1] * (-1, 1) + 2 * rising[:, -1:] * (1, 0)
        tracks.append(np.concatenate((rising, falling), axis=1).reshape(-1, 2))
    return tracks
