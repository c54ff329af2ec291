"""Scenarios as TOML files and as plain tables. The built-in ones are such files."""

import dataclasses
import tomllib
from collections.abc import Callable, Mapping
from datetime import datetime
from importlib.resources import files
from os import PathLike
from pathlib import Path
from typing import Any, get_args

import numpy as np

from skyfix.channel.clips import Clip
from skyfix.channel.noises import Noise
from skyfix.channel.sources import SOURCES, Source
from skyfix.checks import as_times, choose
from skyfix.errors import InputError, require_format
from skyfix.io.calibrations import read_calibration
from skyfix.io.files import read_text
from skyfix.io.settings import build
from skyfix.io.signals import open_signal
from skyfix.io.space_weather import read_space_weather
from skyfix.io.stations import read_stations
from skyfix.studies.scenario import Scenario
from skyfix.studies.worlds import World

__all__ = [
    "BUILT_IN",
    "AnyScenario",
    "from_table",
    "load_scenario",
    "read_settings",
    "resolved",
    "scenario_text",
    "to_table",
]

AnyScenario = Scenario | str | PathLike[str]

FORMAT = 1
BUILT_IN = {
    each.name.removesuffix(".toml"): each
    for each in sorted(files("skyfix.studies").joinpath("scenarios").iterdir(), key=str)
}

_KINDS = {
    key: {kind.kind: kind for kind in get_args(kinds)}
    for key, kinds in (("source", Source), ("noise", Noise), ("channel", World))
}
_KINDS["source"] |= {name: type(source) for name, source in SOURCES.items()}
_READERS: dict[str, Callable[[Path], Any]] = {
    "receivers": read_stations,
    "calibration": read_calibration,
}


def scenario_text(name: str | PathLike[str]) -> str:
    """A built-in scenario's TOML, or a file's."""
    if str(name) in BUILT_IN or not (Path(name).suffix or Path(name).exists()):
        return choose("scenario", str(name), BUILT_IN).read_text(encoding="utf-8")
    return read_text(Path(name), limit_mb=10)


def _opened(place: str, table: dict[str, Any], folder: Path) -> Clip:
    if not isinstance(table.get("file"), str):
        raise InputError(f"{place}.file is missing")
    layout = {name: table.pop(name, None) for name in ("iq", "sample_rate_hz")}
    clip = open_signal(folder / table.pop("file"), **layout)
    if not np.isclose(table.pop("power", None) or clip.power, clip.power, rtol=1e-9, atol=0):
        raise InputError(f"{clip.name} has changed since this scenario was stored")
    return clip


def _of_kind(place: str, table: dict[str, Any], folder: Path) -> Any:
    """The source, noise or channel that a table's `kind` names."""
    kinds = _KINDS[place.rpartition(".")[2]]
    if "kind" not in table:
        raise InputError(f"{place}.kind is missing; choose from {', '.join(kinds)}")
    name = str(table.pop("kind")).lower()
    kind = choose(f"{place}.kind", name, kinds)
    if name == "recorded":
        table["clip"] = _opened(place, table, folder)
    return build(kind, to_table(SOURCES[name]) | table if name in SOURCES else table, place)


def resolved(place: str, value: Any, folder: Path) -> Any:
    """A setting, with its kinds built and the files that it names read."""
    key = place.rpartition(".")[2]
    if isinstance(value, list):
        numbered = [f".{i + 1}" * isinstance(each, dict) for i, each in enumerate(value)]
        return [resolved(place + i, each, folder) for i, each in zip(numbered, value, strict=True)]
    if isinstance(value, bool) and key not in ("reduced", "iq"):
        return str(value).lower()  # or it would pass for a number
    if isinstance(value, str):
        if key in _KINDS:
            return _of_kind(place, {"kind": value}, folder)
        if key == "coefficients" and value.lower() not in ("ccir", "ursi"):
            return str((folder / value).absolute())
        return _READERS[key](folder / value) if key in _READERS else value
    if not isinstance(value, dict) or key in _READERS:
        return value
    table = {
        name: resolved(f"{place}.{name}".lstrip("."), each, folder) for name, each in value.items()
    }
    return _of_kind(place, table, folder) if key in _KINDS else table


def _with_space_weather(table: dict[str, Any], folder: Path) -> dict[str, Any]:
    channel = table.get("channel")
    if not isinstance(channel, dict) or "space_weather" not in channel:
        return table
    if "time" not in table or channel.keys() & {"f107", "kp"}:
        raise InputError("channel.space_weather needs a time, and takes the place of f107 and kp")
    channel = dict(channel)
    indices = read_space_weather(folder / str(channel.pop("space_weather"))).at(table["time"])
    return table | {"channel": channel | {"f107": float(indices[0]), "kp": float(indices[1])}}


def from_table(table: Mapping[str, Any], source: str, folder: Path) -> Scenario:
    """Check a scenario's settings. Files that they name are sought from `folder`."""
    settings = dict(table)
    require_format(source, settings.pop("format", FORMAT), FORMAT)
    try:
        if "time" in settings:
            settings["time"] = as_times("time", settings["time"]).item()
        return build(Scenario, resolved("", _with_space_weather(settings, folder), folder))
    except InputError as error:
        raise InputError(f"{source}: {error}") from error


def to_table(value: Any) -> Any:
    """A scenario as JSON's kinds of value, with every default spelt out. `from_table` reads it."""
    if dataclasses.is_dataclass(value):
        table = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        if isinstance(clip := table.pop("clip", None), Clip):
            table |= {
                "file": clip.name,
                "iq": not clip.is_audio,
                "sample_rate_hz": clip.sample_rate_hz,
                "power": clip.power,
            }
        return to_table({"format": FORMAT} | table if isinstance(value, Scenario) else table)
    if isinstance(value, Mapping):
        return {key: to_table(each) for key, each in value.items() if each is not None}
    if isinstance(value, tuple | list | np.ndarray):
        return [to_table(each) for each in value]
    if isinstance(value, float) and np.isinf(value):
        return str(value)
    return (
        value.isoformat()
        if isinstance(value, datetime)
        else value.item()
        if isinstance(value, np.generic)
        else value
    )


def read_settings(name: str | PathLike[str]) -> dict[str, Any]:
    """The tables of a built-in scenario, or of a file."""
    if not isinstance(name, str | PathLike):
        raise InputError(f"scenario={name!r} must be a name, a TOML file or a skyfix.Scenario")
    try:
        return tomllib.loads(scenario_text(name))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{name} is not valid TOML: {error}") from error


def load_scenario(scenario: AnyScenario) -> Scenario:
    """A scenario from its built-in name or its TOML file; a `Scenario` is returned as it is."""
    if isinstance(scenario, Scenario):
        return scenario
    settings = {key: value for key, value in read_settings(scenario).items() if key != "study"}
    return from_table(settings, str(scenario), Path(scenario).parent)
