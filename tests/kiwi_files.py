"""Made-up KiwiSDR recordings, written from the format's description."""

import struct

import numpy as np

from tests import signals, twins

BLOCK = 512
STATIONS = {
    "north": (53.5, 8.0),
    "west": (47.0, 0.5),
    "south": (44.5, 10.0),
    "far_east-2": (51.0, 17.0),
    "isle": (52.5, -1.5),
}
TRANSMITTER_DEG = (49.5, 8.5)


def kiwi_bytes(iq, stamps_s, rate_hz=12001, age=2):
    """A file of whole blocks; a block whose stamp is NaN is lost."""
    body = b"WAVEfmt " + struct.pack("<IHHIIHH", 16, 1, 2, rate_hz, 4 * rate_hz, 4, 16)
    for block, stamp_s in zip(iq.reshape(-1, BLOCK), stamps_s, strict=True):
        if np.isfinite(stamp_s):
            seconds, nanoseconds = divmod(round(stamp_s % 604_800 * 1e9), 10**9)
            data = np.column_stack((block.real, block.imag)).round().astype("<i2").tobytes()
            body += b"kiwi" + struct.pack("<IBBII", 10, age, 0, seconds, nanoseconds)
            body += b"data" + struct.pack("<I", len(data)) + data
    return b"RIFF" + struct.pack("<I", len(body)) + body


def write_campaign(
    folder, names, *, centre_hz=77_500, start_s=300_000.0, faults=None, rates_hz=None
):
    """Three seconds from each receiver, each with its own rate and start, and a position file."""
    rng = np.random.default_rng(7)
    source = signals.band_noise(rng, 60_000, band=(-0.2, 0.2))  # at 12 kHz
    paths = []
    for name in names:
        fault = (faults or {}).get(name)
        rate_hz = (rates_hz or {}).get(name, 12_001) + rng.uniform(-0.4, 0.4)
        path_m = twins.paths_m([STATIONS[name]], TRANSMITTER_DEG, hops=int(centre_hz > 500e3))[0]
        times_s = rng.uniform(0.1, 0.6) + np.arange(BLOCK * int(3 * rate_hz / BLOCK)) / rate_hz
        iq = twins.read_at(source, (times_s - path_m / twins.LIGHT_M_S) * 12_000)
        iq = 3000 * (iq * (fault != "noise") + 0.3 * signals.noise(rng, iq.size))
        stamps_s = start_s + times_s[::BLOCK] + (100 if fault == "late" else 0)
        stamps_s[:2] = 0, stamps_s[1] - 11_616
        if fault == "gap":
            stamps_s[30:35] = np.nan
        paths.append(folder / f"20240624T091500Z_{centre_hz}_{name}_iq.wav")
        age = 255 if fault == "no-gnss" else 2
        paths[-1].write_bytes(kiwi_bytes(iq, stamps_s, round(rate_hz), age))
        (folder / f"{name}.txt").write_text(
            f"d.x = struct('coord', {list(STATIONS[name])}, 'host', 'example.org', 'port', 8073);"
        )
    return paths
