"""One recording's spectrogram, above its clock's errors."""

import numpy as np
from matplotlib.figure import Figure

from skyfix.field.inspection import spectrogram, stamp_errors_s
from skyfix.io.recordings import Recording
from skyfix.report.figures import COLOURS, plain

__all__ = ["recording_figure"]


def recording_figure(recording: Recording) -> Figure:
    times_s, hz, levels_db = spectrogram(recording)
    figure, stamped = Figure(figsize=(11, 6), layout="constrained"), recording.kind == "KiwiSDR"
    panels = figure.subplots(
        1 + stamped, sharex=True, squeeze=False, height_ratios=(3, 1)[: 1 + stamped]
    )[:, 0]
    top_db = np.percentile(levels_db, 99.9)
    drawn = panels[0].pcolormesh(
        times_s,
        hz / 1e3,
        levels_db,
        vmin=max(np.percentile(levels_db, 5), top_db - 80),
        vmax=top_db,
    )
    figure.colorbar(drawn, ax=panels[0], label="dB/Hz")
    centre = "the centre" if recording.centre_hz is None else f"{recording.centre_hz / 1e3:g} kHz"
    panels[0].set(title=plain(recording.path.name), ylabel=f"kHz from {centre}")
    if stamped:
        at_s = recording.block_starts / recording.clip.sample_rate_hz
        errors_us = 1e6 * stamp_errors_s(recording)
        panels[1].plot(at_s, errors_us, ".", color=COLOURS[0], markersize=2)
        panels[1].plot(
            at_s,
            np.where(np.isnan(errors_us), 0, np.nan),
            "x",
            color=COLOURS[1],
            label="Stamp not used",
        )
        panels[1].set(ylabel="Stamp less fit, µs")
        panels[1].legend(loc="upper right", frameon=False)
    panels[-1].set(xlabel="Seconds into the file")
    return figure
