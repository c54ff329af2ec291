"""`skyfix urban trace`, `train`, `simulate` and `locate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from skyfix.cli import urban_options as site
from skyfix.cli.common import (
    Force,
    Json,
    Seed,
    Workers,
    no_fix_as_json,
    numbers,
    print_json,
    progress_bar,
)
from skyfix.errors import InputError, NoFixError

if TYPE_CHECKING:
    from skyfix.urban.sites import Site
    from skyfix.urban.training import Emitters

__all__ = ["locate", "simulate", "trace", "train"]

DatabaseFile = Annotated[Path, typer.Argument(help="From `skyfix urban trace`.")]
Waveform = Annotated[
    Path | None, typer.Option(help="A recording of what was sent, if it is known.")
]

_CALIBRATION_SAMPLES = 1 << 16


def _check_output(out: Path, force: bool, *inputs: Path | None) -> None:
    from skyfix.io.files import refuse_inputs, refuse_overwrite, writable_folder

    refuse_inputs([out], inputs)
    writable_folder(out.parent)
    if not force or out.is_dir():
        refuse_overwrite(out)


def trace(
    buildings: site.Buildings,
    sensors: Annotated[
        Path, typer.Option(help="A table of name,east_m,north_m,height_m; or with lat_deg,lon_deg.")
    ],
    carrier_mhz: Annotated[float, typer.Option(help="The emitters' frequency.")],
    out: Annotated[Path, typer.Option(metavar="X.npz", help="The database to write.")],
    frame: site.Frame = "geographic",
    origin: site.Origin = None,
    area_m: site.Area = None,
    step_m: site.Step = 3.0,
    heights_m: site.Heights = "1.5",
    default_height_m: site.DefaultHeight = 10.0,
    worlds: site.Worlds = 4,
    seed: Seed = 0,
    workers: Workers = None,
    force: Force = False,
    json: Json = False,
) -> None:
    """Trace a grid of points to each sensor, and write the fingerprint database."""
    from skyfix.urban.database import fill_database

    _check_output(out, force, buildings, sensors)
    place = site.site_of(
        buildings, sensors, carrier_mhz, frame, origin, area_m, step_m, heights_m, default_height_m
    )
    with progress_bar("Points") as progress:
        database = fill_database(place, worlds, seed, workers, progress)
    database.save(out)
    scene, points = place.scene, database.grid_size
    if json:
        print_json(
            {
                "database": str(out),
                "points": points,
                "buildings": len(scene.buildings),
                "notes": dict(scene.notes),
                "origin_deg": scene.origin_deg,
                "area_m": place.area_m,
            }
        )
        return
    about = " about {:.6f}, {:.6f}".format(*scene.origin_deg) if scene.origin_deg else ""
    print(
        f"{len(scene.buildings):,} buildings{about}",
        *(f"{count:,} {note}" for note, count in scene.notes.items()),
        sep="\n  ",
    )
    print(f"Database: {out}, {points:,} points by {len(place.names)} sensors")


def _emitters(place: "Site", table: Path, waveform: Path | None, bandwidth_hz: float) -> "Emitters":
    import numpy as np

    from skyfix.urban.recordings import read_signals, read_waveform
    from skyfix.urban.sensors import read_places
    from skyfix.urban.training import Emitters

    known, signals = read_places(table, place.scene), []
    for name in known:
        if not (paths := sorted((table.parent / name).glob("*.sigmf*"))):
            raise InputError(f"{table}: the folder {table.parent / name} holds no SigMF recordings")
        signals.append(read_signals(place, paths, bandwidth_hz, _CALIBRATION_SAMPLES))
    if len(rates_hz := {rate_hz for _, rate_hz in signals}) > 1:
        raise InputError(f"{table}: the calibration recordings must all have one sample rate")
    longest, rate_hz = min(iq.shape[1] for iq, _ in signals), rates_hz.pop()
    iq = np.array([each[:, :longest] for each, _ in signals])
    return Emitters(
        list(known.values()), iq, rate_hz, read_waveform(waveform, rate_hz) if waveform else None
    )


def train(
    database: DatabaseFile,
    bandwidth_mhz: site.Bandwidth,
    out: Annotated[Path, typer.Option(metavar="X.npz", help="The model to write.")],
    regressor: Annotated[
        str, typer.Option(help="matcher, network, nine-parameter, linear, knn or forest.")
    ] = "matcher",
    known_emitters: Annotated[
        Path | None,
        typer.Option(help="To calibrate with: a table of folder,east_m,north_m,height_m."),
    ] = None,
    waveform: Waveform = None,
    slices: Annotated[
        int, typer.Option(help="Parts each way, for network, nine-parameter and linear.")
    ] = 4,
    width: Annotated[int, typer.Option(help="The network's hidden layer.")] = 8,
    seed: Seed = 0,
    workers: Workers = None,
    force: Force = False,
    json: Json = False,
) -> None:
    """Train a model that locates signals of one bandwidth."""
    from skyfix.geodesy import LIGHT_M_S
    from skyfix.urban import training
    from skyfix.urban.database import open_database

    _check_output(out, force, database, known_emitters, waveform)
    stored, bandwidth_hz = open_database(database), 1e6 * bandwidth_mhz
    known = (
        _emitters(stored.site, known_emitters, waveform, bandwidth_hz) if known_emitters else None
    )
    locator = training.train(
        stored,
        bandwidth_hz=bandwidth_hz,
        regressor=regressor,
        calibration=known,
        slices=slices,
        width=width,
        seed=seed,
        workers=workers,
    )
    locator.save(out)
    biases = {
        name: {"gain_db": gain_db, "late_ns": 1e9 * late_m / LIGHT_M_S}
        for name, (gain_db, late_m) in zip(
            stored.site.names, locator.arrays["biases"].T.tolist(), strict=True
        )
    }
    if json:
        print_json({"model": str(out), "regressor": regressor, "biases": biases})
        return
    for name, bias in biases.items() if known else ():
        print(f"{name}: {bias['gain_db']:+z.1f} dB, {bias['late_ns']:+z.0f} ns")
    print(f"Model: {out}, {regressor} for {bandwidth_mhz:g} MHz")


def simulate(
    database: DatabaseFile,
    at: Annotated[str, typer.Option(metavar="EAST,NORTH,UP", help="The emitter, in metres.")],
    bandwidth_mhz: site.Bandwidth,
    out: Annotated[Path, typer.Option(help="The folder for the recordings.")],
    snr_db: Annotated[float, typer.Option(help="At each sensor.")] = 20.0,
    seed: Annotated[int, typer.Option(help="Fixes the world, the waveform and the noise.")] = 0,
    force: Force = False,
    json: Json = False,
) -> None:
    """Write what each sensor hears of an emitter, in a world that differs from the map."""
    from skyfix.studies.campus import TRUE_WORLD
    from skyfix.urban import signals
    from skyfix.urban.database import open_database
    from skyfix.urban.recordings import write_recordings
    from skyfix.urban.scenes import as_points

    place, point_m = open_database(database).site, as_points("--at", numbers("--at", [at]))
    world = place.world(seed, TRUE_WORLD)
    place.scene.require_outside(["the emitter"], point_m)
    world.require_outside([f"where --seed {seed} has moved the buildings, the emitter"], point_m)
    paths = place.trace(world, point_m, max_paths=32)
    heard = signals.simulate(
        paths, bandwidth_hz=1e6 * bandwidth_mhz, seed=seed, snr_db=snr_db, errors=place.errors
    )
    truth = dict(zip(("east_m", "north_m", "up_m"), point_m[0].tolist(), strict=True)) | {
        "seed": seed
    }
    write_recordings(place, heard, truth, out, force=force)
    if json:
        print_json({"folder": str(out), **truth})
    else:
        print(
            f"{len(place.names)} recordings in {out}. "
            f"The waveform and the truth are in {out / 'sent'}"
        )


def locate(
    model: Annotated[Path, typer.Argument(help="From `skyfix urban train`.")],
    files: Annotated[
        list[Path],
        typer.Argument(
            metavar="FILE...", help="One SigMF recording for each sensor, named after it."
        ),
    ],
    waveform: Waveform = None,
    out: Annotated[Path | None, typer.Option(help="A folder for the report.")] = None,
    workers: Workers = None,
    json: Json = False,
) -> None:
    """Locate an emitter from its fingerprint and its delays."""
    from skyfix.field.describing import as_position
    from skyfix.urban.locating import Basis
    from skyfix.urban.locators import open_locator
    from skyfix.urban.recordings import locate_recordings

    locator = open_locator(model)
    with no_fix_as_json(json):
        fixes = locate_recordings(locator, files, waveform=waveform, workers=workers)
        if (basis := Basis(fixes.basis[0])) == Basis.NONE:
            raise NoFixError(f"no fix: {basis.reason}")
    fix = dict(zip(("east_m", "north_m", "up_m"), fixes.position_m[0].tolist(), strict=True))
    fix |= zip(
        ("lat_deg", "lon_deg"),
        locator.site.scene.to_degrees(fixes.position_m)[0].tolist(),
        strict=True,
    )
    ellipse = {name: values.item() for name, values in fixes.ellipse95._asdict().items()}
    lines = [
        "Position: {east_m:z.1f} m east, {north_m:z.1f} m north".format(**fix)
        + (f"; {as_position(fix, 6)}" if locator.site.scene.origin_deg else ""),
        "95 % ellipse: semi-axes {major_m:.1f} and {minor_m:.1f} m, "
        "the major at {azimuth_deg:.0f} degrees".format(**ellipse),
        f"Basis: {basis.label} ({basis.reason})",
    ]
    written = {}
    if out:
        from skyfix.report.campus import write_fix_report

        written["report"] = str(write_fix_report(locator.site, fixes, lines, out))
    if json:
        parts = {
            "fingerprint_m": fixes.fingerprint_m[0].tolist(),
            "tdoa_m": fixes.tdoa_m[0].tolist(),
        }
        print_json(
            {
                "fixes": [
                    fix
                    | {"ellipse95": ellipse, "basis": basis.label, "reason": basis.reason}
                    | parts
                ],
                **written,
            }
        )
    else:
        print(*lines, *(f"Report: {path}" for path in written.values()), sep="\n")
