"""The options that describe a path and its ionosphere."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from skyfix.errors import InputError

if TYPE_CHECKING:
    from skyfix.ionosphere import Ionosphere

__all__ = [
    "F107",
    "CalibrationFile",
    "Coefficients",
    "Kp",
    "SpaceWeatherFile",
    "SporadicE",
    "ionosphere_of",
    "megahertz",
    "position",
]

F107 = Annotated[float | None, typer.Option(help="The 81-day mean solar flux; 120 by default.")]
Kp = Annotated[float | None, typer.Option(help="Scales the disturbance; 2 by default.")]
SpaceWeatherFile = Annotated[
    Path | None, typer.Option(help="A CelesTrak file, such as SW-All.csv, for F10.7 and Kp.")
]
Coefficients = Annotated[
    str, typer.Option(help="ccir, ursi, or a folder of files in their format.")
]
CalibrationFile = Annotated[Path | None, typer.Option(help="A file from `skyfix calibrate`.")]
SporadicE = Annotated[float, typer.Option(help="The critical frequency of a sporadic E layer.")]

_ANGLE = r"([-+]?(?:\d+\.?\d*|\.\d+))\s*°?\s*"
_POSITION = re.compile(rf"\(?\s*{_ANGLE}([NS]?)\s*[,;\s]\s*{_ANGLE}([EW]?)\s*\)?")


def position(option: str, text: str) -> tuple[float, float]:
    """Latitude and longitude from `34.3,108.9` or `34.3N 108.9E`."""
    found = _POSITION.fullmatch(text.strip().upper().replace("\N{MINUS SIGN}", "-"))
    if not found or any("-" in found[i] and found[i + 1] for i in (1, 3)):
        raise InputError(f"{option} {text!r} is not LAT,LON in decimal degrees, such as 34.3,108.9")
    lat_deg, lon_deg = (float(found[i]) * (-1 if found[i + 1] in ("S", "W") else 1) for i in (1, 3))
    if abs(lat_deg) > 90 or abs(lon_deg) > 360:
        raise InputError(f"{option} {text!r} is off the globe; the latitude comes first")
    return lat_deg, lon_deg


def megahertz(option: str, value: float, *, minimum: float = 0.5, maximum: float = 100.0) -> float:
    """An option in MHz, as Hz."""
    if not minimum <= value <= maximum:
        raise InputError(f"{option} {value:g} must be from {minimum:g} to {maximum:g}, in MHz")
    return 1e6 * value


def ionosphere_of(
    time: str,
    f107: float | None,
    kp: float | None,
    space_weather: Path | None,
    coefficients: str,
    calibration: Path | None,
    sporadic_e_mhz: float,
) -> "Ionosphere":
    """The ionosphere of these options. `--f107` and `--kp` take the place of a file's values."""
    from skyfix.ionosphere.model import DEFAULT_F107, DEFAULT_KP, Ionosphere

    usual, correction = (DEFAULT_F107, DEFAULT_KP), None
    if space_weather:
        from skyfix.io.space_weather import read_space_weather

        flux, index = read_space_weather(space_weather).at(time)
        usual = float(flux), float(index)
    if calibration:
        from skyfix.io.calibrations import read_calibration

        correction = read_calibration(calibration)
    return Ionosphere(
        f107=usual[0] if f107 is None else f107,
        kp=usual[1] if kp is None else kp,
        coefficients=coefficients,
        calibration=correction,
        sporadic_e_hz=sporadic_e_mhz
        and megahertz("--sporadic-e-mhz", sporadic_e_mhz, minimum=0.1, maximum=50),
    )
