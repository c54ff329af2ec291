import json
import re
import subprocess
import sys

import numpy as np
import pytest
from scipy import signal

from tests import scenarios
from tests.signals import RATE_HZ


def test_the_demo_writes_a_self_contained_report_whatever_the_workers(tmp_path, run_cli):
    out = tmp_path / "new" / "folder"
    status, text, progress = run_cli("demo", "--out", out, "--trials", 1, "--json", "--workers", 1)
    page, result = (out / "report.html").read_text("utf-8"), json.loads(text)
    assert status == 0
    assert "100%" in progress
    assert result["map"]["median_km"] < 25
    assert [source[:15] for source in re.findall(r'(?:src|href)="(.*?)"', page)] == [
        "data:image/png;"
    ] * 3
    assert "Median, km" in run_cli("demo", "--out", out, "--trials", 1, "--workers", 2)[1]
    assert (out / "report.html").read_text("utf-8") == page


@pytest.mark.parametrize(
    ("option", "value"), [("out", __file__), ("trials", 0), ("seed", -1), ("solver", "best")]
)
def test_a_bad_option_is_named(option, value, tmp_path, run_cli):
    status, text, message = run_cli("demo", "--out", tmp_path, f"--{option}", value)
    assert (status, text) == (2, "")
    assert (value if option == "out" else option) in message.splitlines()[-1]


def test_the_scenarios_snr_is_sideband_power_over_all_the_noise():
    iq, _ = scenarios.pairs(3.0, 300, seed=79)
    hz, density = signal.welch(
        iq.reshape(600, -1), RATE_HZ, nperseg=1024, return_onesided=False, detrend=False
    )
    hz, powers = np.abs(hz), density.mean(axis=0) * RATE_HZ / 1024
    noise = powers[hz > 2600].mean()
    sidebands, carrier = np.sum(powers[hz > 70] - noise), np.sum(powers[hz <= 70] - noise)
    assert sidebands / (1024 * noise) == pytest.approx(10**0.3, rel=0.06)  # 600 fading links
    assert np.sqrt(sidebands / carrier) == pytest.approx(0.3, rel=0.02)


def test_help_imports_nothing_heavy():
    script = "import sys, skyfix.cli; print({'numpy', 'numba', 'matplotlib'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_a_study_runs_on_the_papers_solver_through_cvxpy(tmp_path, run_cli):
    ours, theirs = (
        json.loads(run_cli("demo", "--out", tmp_path, "--trials", 1, "--solver", name, "--json")[1])
        for name in ("sdp", "sdp-clarabel")
    )
    assert theirs["map"]["median_km"] == pytest.approx(ours["map"]["median_km"], rel=0.05)
