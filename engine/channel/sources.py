"""Transmitted waveforms, by name or by their settings."""

from collections.abc import Mapping
from types import MappingProxyType

import numpy as np

from skyfix.channel.modems import Carrier, Chirp, Cw, Fsk, Ofdm, Psk
from skyfix.channel.programmes import Am, Recorded, Ssb
from skyfix.channel.signals import read
from skyfix.channel.transmitter import Takes, Transmitter
from skyfix.checks import as_count, as_sample_rate, as_seed, choose
from skyfix.kernels.arrays import Complex64
from skyfix.parallel import rows_per_chunk, run_chunks

__all__ = ["SOURCES", "Source", "as_source", "make_signal"]

Source = Am | Ssb | Cw | Fsk | Psk | Ofdm | Chirp | Carrier | Recorded

SOURCES: Mapping[str, Source] = MappingProxyType(
    {
        "am": Am(),
        "ssb": Ssb(),
        "cw": Cw(),
        "fsk": Fsk(),
        "mfsk": Fsk(tones=8, baud=125.0, spacing_hz=250.0),
        "psk": Psk(),
        "ofdm": Ofdm(),
        "chirp": Chirp(),
        "carrier": Carrier(),
    }
)

_MOST_SAMPLES = 2**33
_CHUNK = 1 << 18


def as_source(source: str | Source) -> Source:
    """A source from its name, or the user's own settings."""
    return source if isinstance(source, Transmitter) else choose("source", source, SOURCES)


def make_signal(
    source: str | Source,
    *,
    sample_rate_hz: float,
    samples: int,
    seed: int,
    batch: int | None = None,
    first_trial: int = 0,
    start: int = 0,
    workers: int | None = None,
) -> Complex64:
    """Draw transmissions, (batch, samples), or (samples,) with no `batch`.

    `source` is a name in `skyfix.SOURCES`, or settings such as `skyfix.Psk(baud=1200)`. A row
    depends only on the seed and its trial number, and `start` continues it from that sample.
    """
    kind, rate_hz, seed = as_source(source), as_sample_rate(sample_rate_hz), as_seed(seed)
    count = as_count("samples", samples, minimum=1, maximum=_MOST_SAMPLES)
    rows = 1 if batch is None else as_count("batch", batch, maximum=_MOST_SAMPLES // count)
    trials = np.arange(rows) + as_count("first_trial", first_trial, maximum=2**62)
    start, out = as_count("start", start, maximum=2**48), np.empty((rows, count), np.complex64)

    def work(part: slice) -> None:
        signal = kind.signal(Takes(seed, trials[part]), rate_hz)
        for n in range(0, count, _CHUNK):
            out[part, n : n + _CHUNK] = read(signal, start + n, min(_CHUNK, count - n))

    run_chunks(work, rows, chunk=rows_per_chunk(count + 16_384), workers=workers)
    return out[0] if batch is None else out
