"""Timing what is too long for `race`: whole calls, and whole commands."""

import os
import subprocess
import sys
import timeit
from typing import NamedTuple

from threadpoolctl import threadpool_limits

# A child's peak memory starts from its parent's size, so the command reports its own.
_SCRIPT = """
import atexit, re, sys
status = lambda: re.search(r"VmHWM:\\s+(\\d+)", open("/proc/self/status").read())[1]
atexit.register(lambda: print("", status(), file=sys.stderr))
from skyfix.cli import main
main()
"""


class Run(NamedTuple):
    seconds: float
    gigabytes: float
    output: str


def seconds(call, rounds=3):
    """Each of a few calls' times, with BLAS on one thread."""
    with threadpool_limits(1):
        return timeit.repeat(call, number=1, repeat=rounds)


def command(*arguments, **environment):
    """Run `skyfix` in a new process."""
    began = timeit.default_timer()
    done = subprocess.run(
        [sys.executable, "-c", _SCRIPT, *map(str, arguments)],
        capture_output=True,
        text=True,
        env=os.environ | environment,
    )
    assert done.returncode == 0, done.stderr
    return Run(timeit.default_timer() - began, int(done.stderr.split()[-1]) / 1e6, done.stdout)
