"""Passing a user's signals through a channel."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from skyfix.channel.modes import Mode, taps_of
from skyfix.channel.presets import PRESETS
from skyfix.checks import as_batch, as_count, as_number, as_sample_rate, as_samples, as_seed, choose
from skyfix.errors import InputError
from skyfix.kernels.arrays import Complex64
from skyfix.kernels.delay_line import receive
from skyfix.parallel import rows_per_chunk, run_chunks

__all__ = ["apply_channel"]


def _as_modes(preset: str | Sequence[Mode]) -> Sequence[Mode]:
    if isinstance(preset, str):
        return choose("preset", preset, PRESETS)
    modes = [m for m in preset if isinstance(m, Mode)] if isinstance(preset, Sequence) else []
    if not modes or len(modes) < len(preset):
        raise InputError(f"preset={preset!r} must be a name such as 'ccir-poor', or a list of Mode")
    return modes


def apply_channel(
    iq: ArrayLike,
    *,
    sample_rate_hz: float,
    preset: str | Sequence[Mode],
    seed: int,
    snr_db: float | None = None,
    first_trial: int = 0,
    workers: int | None = None,
) -> Complex64:
    """Pass each signal through its own draw of a fading multipath channel.

    Args:
        iq: Complex baseband, (batch, time) or (time,). It is taken as zero outside the array.
        sample_rate_hz: Its sample rate.
        preset: A name in `skyfix.PRESETS`, or a list of `skyfix.Mode`.
        seed: With the trial number, this fixes a row's fading and noise.
        snr_db: Mean received power over white noise in the sampled band; None adds no noise.
        first_trial: The trial number of row 0, to replay or continue a batch.
        workers: Threads; None uses every core. The result does not depend on it.

    Returns:
        complex64, shaped like `iq`.
    """
    batch = as_batch("iq", iq, "time")
    taps = taps_of(_as_modes(preset), as_sample_rate(sample_rate_hz))
    seed = as_seed(seed)
    trials = np.arange(len(batch)) + as_count("first_trial", first_trial, maximum=2**62)
    noise_share = 0.0
    if snr_db is not None:
        gain = np.sum(np.abs(taps["steady"]) ** 2 + taps["scatter"] ** 2)
        noise_share = gain * 10 ** (-as_number("snr_db", snr_db, minimum=-200, maximum=200) / 10)
    out = np.empty((len(batch), 1, batch.shape[1]), np.complex64)

    def work(rows: slice) -> None:
        sources = as_samples("iq", batch, rows)
        noise = np.zeros((len(sources), 1))
        if noise_share:
            parts = sources.view(np.float32)
            energies = np.einsum("ij,ij->i", parts, parts, dtype=np.float64)
            noise[:, 0] = np.sqrt(noise_share * energies / sources.shape[1])
        links = taps[np.newaxis, np.newaxis].repeat(len(sources), axis=0)
        receive(sources, links, noise, seed, trials[rows], 0, out[rows])

    run_chunks(work, len(batch), chunk=rows_per_chunk(batch.shape[1]), workers=workers)
    return out.reshape(np.shape(iq))
