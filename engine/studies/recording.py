"""One trial of a scenario as files: a SigMF recording for each receiver, and the truth."""

import json
from collections.abc import Callable, Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from skyfix.channel.signals import read
from skyfix.checks import as_count, as_seed
from skyfix.io.files import file_stems, refuse_overwrite, require_space, staged
from skyfix.io.sigmf_files import files_of, geolocation, write_sigmf
from skyfix.kernels.arrays import Complex64
from skyfix.parallel import run_chunks
from skyfix.studies.scenario import Scenario
from skyfix.studies.scenario_files import to_table
from skyfix.studies.trials import Truth, draw_setting, draw_trials

__all__ = ["record_trial"]

_FORMAT = 1
_CHUNK = 1 << 18


def _number(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None


def _described(truth: Truth, scenario: Scenario) -> dict[str, Any]:
    paths = {
        name[5:]: values[0] for name, values in vars(truth).items() if name.startswith("path_")
    }
    receivers = [
        {
            "name": name,
            "arrival_s": _number(truth.arrival_s[0, link]),
            "tdoa_s": _number(truth.arrival_s[0, link] - truth.arrival_s[0, 0]),
            **{
                key: getattr(truth, key)[0, link].item()
                for key in ("offset_hz", "clock_error_ppm", "clock_offset_s")
            },
            "paths": [
                {key: values[link, path].item() for key, values in paths.items()}
                for path in np.flatnonzero(paths["power"][link] > 0)
            ],
        }
        for link, name in enumerate(scenario.names)
    ]
    return {
        "time": f"{truth.time[0]}Z",
        "lat_deg": _number(truth.transmitter_deg[0, 0]),
        "lon_deg": _number(truth.transmitter_deg[0, 1]),
        **{key: _number(getattr(truth, key)[0]) for key in ("carrier_hz", "snr_db", "f107")},
        "receivers": receivers,
    }


def record_trial(
    scenario: Scenario,
    folder: Path,
    *,
    seed: int,
    trial: int,
    force: bool,
    workers: int | None,
    progress: Callable[[int, int], None],
) -> dict[str, Any]:
    """Write the files in constant memory, and return what `truth.json` holds."""
    seed, trials = as_seed(seed), np.array([as_count("trial", trial, maximum=2**62)])
    names = [f"{stem}.sigmf-meta" for stem in file_stems(scenario.names)]
    if not force:
        refuse_overwrite(
            folder / "truth.json", *(path for name in names for path in files_of(folder / name))
        )
    total = len(names) * scenario.samples
    require_space(folder, 8 * total)
    truth = _described(
        draw_trials(scenario, draw_setting(scenario, seed, trials)).truth(), scenario
    )

    def chunks(link: int) -> Iterator[Complex64]:
        signal = draw_trials(
            scenario, draw_setting(scenario, seed, trials, np.array([[link]]))
        ).signal()
        for start in range(0, scenario.samples, _CHUNK):
            yield read(signal, start, count := min(_CHUNK, scenario.samples - start))[0]
            progress(count, total)

    def write(links: slice) -> None:
        capture = {"core:datetime": truth["time"], "core:frequency": truth["carrier_hz"]}
        if scenario.receivers:
            capture |= geolocation(scenario.stations_deg[links.start].tolist())
        about = f"Simulated: what {scenario.names[links.start]} hears"
        write_sigmf(
            scratch / names[links.start],
            chunks(links.start),
            scenario.sample_rate_hz,
            about,
            {0: capture},
        )

    for receiver, name in zip(truth["receivers"], names, strict=True):
        receiver["file"] = name
    result = {"skyfix_truth": _FORMAT, "skyfix": version("skyfix"), "seed": seed, "trial": trial}
    result |= truth | {"scenario": to_table(scenario)}
    with staged(folder) as scratch:
        run_chunks(write, len(names), chunk=1, workers=workers)
        (scratch / "truth.json").write_text(json.dumps(result, indent=1) + "\n", encoding="utf-8")
    return result
