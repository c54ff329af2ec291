"""A file through a channel, in constant memory."""

import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skyfix.channel.apply import Channel, Preset
from skyfix.channel.clips import Clip, analytic
from skyfix.channel.impairments import Impairments
from skyfix.channel.signals import read
from skyfix.checks import as_number
from skyfix.errors import InputError
from skyfix.io.files import refuse_overwrite, replaced_input, require_space, staged
from skyfix.io.signals import encoding_for, outputs_of, write_signal

__all__ = ["transmit_file"]

_CHUNK = 1 << 18
_FULL_SCALE = 0.98


def _whole_band_snr_db(
    clip: Clip, snr_db: float | None, bandwidth_hz: float | None
) -> float | None:
    if snr_db is None:
        return None
    if not clip.power:
        raise InputError(f"{clip.name} is silent, so an SNR sets no level of noise")
    # Audio is the real part, in which the noise of negative frequencies joins the signal's band.
    whole_hz = clip.sample_rate_hz / (1 + clip.is_audio)
    own_hz = whole_hz if bandwidth_hz is None else bandwidth_hz
    return snr_db + 10 * math.log10(
        as_number("noise_bandwidth_hz", own_hz, above=0, maximum=whole_hz) / whole_hz
    )


def transmit_file(
    clip: Clip,
    target: Path,
    *,
    preset: Preset,
    seed: int,
    snr_db: float | None,
    noise_bandwidth_hz: float | None,
    impairments: Impairments,
    force: bool,
    progress: Callable[[int, int], None],
) -> float:
    """Write the clip as received. Return the gain in dB that kept whole numbers from clipping."""
    rate_hz, passes = clip.sample_rate_hz, 1 + encoding_for(target, clip).startswith("PCM")
    if replaced_input(outputs_of(target), [Path(clip.name)]):
        raise InputError(f"{target} is the input; choose another name")
    if not force:
        refuse_overwrite(*outputs_of(target))
    require_space(target.parent, clip.size * (2 - clip.is_audio) * 4 // passes)
    channel = Channel.of(
        rate_hz, preset, seed, _whole_band_snr_db(clip, snr_db, noise_bandwidth_hz), impairments
    )
    source = analytic(clip.once(), rate_hz) if clip.is_audio else clip.once()
    power = clip.power * (1 + clip.is_audio) if channel.needs_power else 0.0
    received = channel.received(source, np.zeros(1, np.int64), np.array([power]))

    def chunks(gain: float) -> Iterator[NDArray[Any]]:
        for start in range(0, clip.size, _CHUNK):
            iq = read(received, start, count := min(_CHUNK, clip.size - start))[0]
            yield (iq.real if clip.is_audio else iq) * gain
            progress(count, passes * clip.size)

    peak = (
        max(float(np.abs(each.view(np.float32)).max()) for each in chunks(1.0))
        if passes > 1
        else 0.0
    )
    gain = _FULL_SCALE / peak if peak >= 1 else 1.0
    with staged(target.parent) as scratch:
        write_signal(
            scratch / target.name, chunks(gain), clip, "Simulated: through a skyfix channel"
        )
    return 20 * math.log10(gain)
