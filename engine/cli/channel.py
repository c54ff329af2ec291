"""`skyfix channel`."""

import math
from pathlib import Path
from typing import Annotated

import typer

from skyfix.cli import sky_options as sky
from skyfix.cli.common import Force, Json, Seed, numbers, print_json, progress_bar
from skyfix.errors import InputError

__all__ = ["channel"]


def _numbers(option: str, text: str, form: str) -> tuple[float, float]:
    if len(found := numbers(option, [text])) != 2:
        raise InputError(f"{option} {text!r} is not two numbers, as {form}")
    return found[0], found[1]


def channel(
    source: Annotated[
        Path, typer.Argument(metavar="IN", help="Audio or I/Q: WAV, FLAC, SigMF or raw.")
    ],
    target: Annotated[Path, typer.Argument(metavar="OUT", help="Its ending chooses the format.")],
    preset: Annotated[
        str | None, typer.Option(help="Such as itu-mid-moderate or ccir-poor; awgn has no fading.")
    ] = None,
    from_: Annotated[
        str | None, typer.Option("--from", metavar="LAT,LON", help="A real path's start.")
    ] = None,
    to: Annotated[str | None, typer.Option(metavar="LAT,LON", help="Its end.")] = None,
    time: Annotated[str | None, typer.Option(metavar="ISO", help="When IN starts on it.")] = None,
    carrier_mhz: Annotated[float | None, typer.Option(help="Its frequency.")] = None,
    reduced: Annotated[bool, typer.Option("--reduced", help="Keep two components of it.")] = False,
    f107: sky.F107 = None,
    kp: sky.Kp = None,
    space_weather: sky.SpaceWeatherFile = None,
    coefficients: sky.Coefficients = "ccir",
    calibration: sky.CalibrationFile = None,
    sporadic_e_mhz: sky.SporadicE = 0.0,
    snr_db: Annotated[
        float | None, typer.Option(help="Adds noise, against the mean power of IN.")
    ] = None,
    noise_bandwidth_hz: Annotated[
        float | None, typer.Option(help="The band that the SNR is stated in; by default all of it.")
    ] = None,
    noise: Annotated[
        str, typer.Option(help="white, coloured, impulsive, or a recording.")
    ] = "white",
    tone: Annotated[
        list[str] | None,
        typer.Option(metavar="HZ,DB", help="An interfering carrier; may be repeated."),
    ] = None,
    offset_hz: Annotated[float, typer.Option(help="Mistuning.")] = 0.0,
    clock_error_ppm: Annotated[
        float, typer.Option(help="How fast the receiver's clock runs.")
    ] = 0.0,
    passband_hz: Annotated[
        str | None, typer.Option(metavar="LOW,HIGH", help="The receiver's filter.")
    ] = None,
    iq: Annotated[bool | None, typer.Option("--iq/--audio", help="What two channels hold.")] = None,
    sample_rate_hz: Annotated[float | None, typer.Option(help="For raw samples.")] = None,
    seed: Seed = 0,
    force: Force = False,
    json: Json = False,
) -> None:
    """Pass audio or I/Q of any length through a preset channel, or through a real path."""
    from skyfix.channel.apply import Preset
    from skyfix.channel.impairments import Impairments, Interferer
    from skyfix.channel.link import describe_link, headline
    from skyfix.channel.modes import Mode
    from skyfix.channel.noises import Coloured, Impulsive, Noise, RecordedNoise, White
    from skyfix.channel.skypath import SkyPath
    from skyfix.checks import choose
    from skyfix.io.signals import open_signal
    from skyfix.io.transmit import transmit_file

    route: Preset
    if from_ and to and time and carrier_mhz is not None and not preset:
        route = SkyPath(
            from_deg=sky.position("--from", from_),
            to_deg=sky.position("--to", to),
            time=time,
            carrier_hz=sky.megahertz("--carrier-mhz", carrier_mhz),
            ionosphere=sky.ionosphere_of(
                time, f107, kp, space_weather, coefficients, calibration, sporadic_e_mhz
            ),
            reduced=reduced,
        )
    elif preset and not any(
        (
            from_,
            to,
            time,
            carrier_mhz,
            reduced,
            f107,
            kp,
            space_weather,
            calibration,
            sporadic_e_mhz,
        )
    ):
        route = [Mode(k_factor=math.inf)] if preset == "awgn" else preset
    else:
        raise InputError(
            "give either --preset NAME, or a path: --from, --to, --time and --carrier-mhz"
        )
    if snr_db is None and (noise != "white" or noise_bandwidth_hz is not None):
        raise InputError("--noise and --noise-bandwidth-hz need --snr-db, which sets the level")
    kinds: dict[str, Noise] = {"white": White(), "coloured": Coloured(), "impulsive": Impulsive()}
    kind = (
        RecordedNoise(clip=open_signal(noise, iq=iq))
        if Path(noise).suffix
        else choose("noise", noise, kinds)
    )
    tones = [_numbers("--tone", text, "1500,-6") for text in tone or ()]
    impairments = Impairments(
        noise=kind,
        interferers=tuple(Interferer(offset_hz=hz, level_db=db) for hz, db in tones),
        offset_hz=offset_hz,
        clock_error_ppm=clock_error_ppm,
        passband_hz=_numbers("--passband-hz", passband_hz, "300,2700") if passband_hz else None,
    )
    clip = open_signal(source, iq=iq, sample_rate_hz=sample_rate_hz)
    with progress_bar("Samples") as progress:
        gain_db = transmit_file(
            clip,
            target,
            preset=route,
            seed=seed,
            snr_db=snr_db,
            noise_bandwidth_hz=noise_bandwidth_hz,
            impairments=impairments,
            force=force,
            progress=progress,
        )
    link = describe_link(route, seed) if isinstance(route, SkyPath) else None
    content = "audio" if clip.is_audio else "I/Q"
    if json:
        about = {
            "out": str(target),
            "content": content,
            "samples": clip.size,
            "sample_rate_hz": clip.sample_rate_hz,
        }
        print_json(about | {"gain_db": gain_db, "seed": seed, "link": link})
        return
    if link:
        print(f"At the start: {headline(link)}")
    lowered = f", lowered by {-gain_db:.1f} dB so that no peak clips" if gain_db else ""
    print(f"Wrote {target}: {clip.size / clip.sample_rate_hz:.1f} s of {content}{lowered}")
