"""From delays to positions, and the bounds on how well that can be done."""

from skyfix.kernels.link_modes import LinkMode
from skyfix.kernels.status import Status
from skyfix.solvers.arrivals import Arrivals
from skyfix.solvers.batch import SOLVERS, solve
from skyfix.solvers.bounds import cramer_rao, gdop
from skyfix.solvers.fixes import Fixes
from skyfix.solvers.sdp import Sdp
from skyfix.solvers.single_mode import GroundWave, OneHop
from skyfix.solvers.skywave import Skywave
from skyfix.solvers.straight import LocalFixes, solve_local

__all__ = [
    "SOLVERS",
    "Arrivals",
    "Fixes",
    "GroundWave",
    "LinkMode",
    "LocalFixes",
    "OneHop",
    "Sdp",
    "Skywave",
    "Status",
    "cramer_rao",
    "gdop",
    "solve",
    "solve_local",
]
