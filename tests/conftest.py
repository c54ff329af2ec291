import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

from skyfix.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture
def rng():
    return np.random.default_rng(2027)


def real_data(name):
    """Real measurements, which their licences keep out of this repository."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data" / name
    if not folder.is_dir():
        pytest.skip(f"the real measurements are not in ../shared/data/{name}")
    return folder


@pytest.fixture
def real_kiwi():
    return real_data("kiwi")


@pytest.fixture
def real_ionosondes():
    return real_data("ionosonde")


@pytest.fixture
def run_cli(monkeypatch, capsys):
    """Run the command in this process: its exit status, output and error output."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["skyfix", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run
