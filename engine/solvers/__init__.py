"""From delays to positions, and the bounds on how well that can be done."""

from skyfix.kernels.status import Status
from skyfix.solvers.arrivals import Arrivals
from skyfix.solvers.batch import SOLVERS, solve
from skyfix.solvers.bounds import cramer_rao, gdop
from skyfix.solvers.fixes import Fixes
from skyfix.solvers.single_mode import GroundWave, OneHop

__all__ = [
    "SOLVERS",
    "Arrivals",
    "Fixes",
    "GroundWave",
    "OneHop",
    "Status",
    "cramer_rao",
    "gdop",
    "solve",
]
