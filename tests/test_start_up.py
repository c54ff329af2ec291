"""What a new process imports, compiles and writes."""

import json
import os
import subprocess
import sys

import pytest

SCRIPT = """
import atexit, json, sys
atexit.register(lambda: print(json.dumps(list(sys.modules))))
from skyfix.cli import main
main()
"""
HEAVY = {"jax", "cvxpy", "matplotlib", "scipy.signal"}


def run(script, *arguments, **environment):
    done = subprocess.run(
        [sys.executable, "-c", script, *map(str, arguments)],
        capture_output=True,
        text=True,
        env=os.environ | environment,
    )
    assert done.returncode == 0, done.stderr
    return done


def imported(*arguments):
    return set(json.loads(run(SCRIPT, *arguments).stdout.splitlines()[-1]))


def test_help_imports_no_numbers():
    assert "numpy" not in imported("--help")


@pytest.mark.parametrize(
    "line",
    [
        "scenario paper",
        "evaluate pair --count 4 --snr-db 10 --estimator gcc-phat",
        "study paper --depth bound --no-report --out {}",
    ],
)
def test_a_command_imports_only_what_it_uses(line, tmp_path):
    assert not HEAVY & imported(*(word.format(tmp_path) for word in line.split()))


def test_a_second_run_compiles_nothing():
    line = ["evaluate", "pair", "--count", 4, "--snr-db", 10, "--estimator", "lag-net"]
    run(SCRIPT, *line)
    again = run(SCRIPT, *line, NUMBA_DEBUG_CACHE="1", JAX_LOG_COMPILES="1")
    assert "data loaded" in again.stdout
    assert "data saved" not in again.stdout
    assert "Persistent compilation cache hit for 'jit_run'" in again.stderr


def test_kernels_run_where_no_cache_can_be_written(tmp_path):
    (tmp_path / "file").touch()
    script = "from skyfix.kernels.arrays import scratch; print(scratch(5).size, scratch.stats)"
    done = run(script, NUMBA_CACHE_DIR=str(tmp_path / "file" / "cache"))
    assert done.stdout.startswith("5 ")
    assert "cache_path=None" in done.stdout
    assert "set NUMBA_CACHE_DIR" in done.stderr
