"""The HF paper's (29) as written, in CVXPY, for Clarabel or MOSEK."""

import threading
from functools import lru_cache
from itertools import combinations
from typing import Any

import cvxpy as cp
import numpy as np

from skyfix.errors import SolverUnavailableError
from skyfix.kernels.arrays import Float64

__all__ = ["Relaxation", "solve_literally"]

_OPTIONS: dict[str, dict[str, Any]] = {
    "clarabel": {"max_threads": 1},
    "mosek": {"mosek_params": {"MSK_IPAR_NUM_THREADS": 1}},
}


class Relaxation:
    """(29) for one network, with the delays as parameters, and the speed of light as 1.

    Two rescalings leave the minimiser where it is, and bring it within a solver's tolerance. The
    slack s is counted in units of sqrt(lambda / w), and the objective's square root is minimised.
    """

    def __init__(self, stations: Float64, gives: Float64, margin: float) -> None:
        count = len(stations)
        self.t, self.t_squared = cp.Parameter(count), cp.Parameter(count)
        self.position = cp.Variable((4, 4), PSD=True)  # (23)
        self.time = cp.Variable((2, 2), PSD=True)  # (26)
        p, o, t0, q = self.position[:3, 3], self.position[3, 3], self.time[0, 1], self.time[1, 1]
        u, s = cp.Variable(len(gives), nonneg=True), cp.Variable(len(gives), nonneg=True)
        h = o - 2 * stations @ p + np.sum(stations**2, axis=1)  # (24)
        g = (self.t_squared + q - 2 * self.t * t0 - h)[count - len(gives) :] - u  # (27)
        first, second = np.transpose(list(combinations(range(count), 2)))
        baselines = np.linalg.norm(stations[first] - stations[second], axis=1)
        self.problem = cp.Problem(
            cp.Minimize(cp.norm(cp.hstack([s, u]))),
            [
                self.t >= t0,
                cp.SOC(self.t - t0 - margin, cp.vstack([p] * count) - stations, axis=1),
                self.t[first] + self.t[second] - 2 * t0 >= baselines + margin,
                self.position[:3, :3][np.triu_indices(3)] == np.eye(3)[np.triu_indices(3)],
                self.time[0, 0] == 1,
                g <= cp.multiply(np.sqrt(gives), s),
                -g <= cp.multiply(np.sqrt(gives), s),
            ],
        )
        self.lock = threading.Lock()

    def compile(self, backend: str, paths: Float64) -> Any:
        """The solver's data for one row. Only the first call for a back end does real work."""
        self.t.value, self.t_squared.value = paths, paths**2
        return self.problem.get_problem_data(
            backend.upper(), solver_opts=_OPTIONS[backend], enforce_dpp=True
        )

    def solve(self, backend: str, paths: Float64) -> list[float]:
        """-c t0, p, c^2 q - o and the iterations taken. Threads share all but the solve itself."""
        with self.lock:
            data, chain, inverse = self.compile(backend, paths)
        raw = chain.solver.solve_via_data(data, False, False, dict(_OPTIONS[backend]))
        with self.lock:
            solution = chain.invert(raw, inverse)
        if solution.status not in (cp.OPTIMAL, cp.OPTIMAL_INACCURATE):
            return [np.nan] * 5 + [0]
        position, time = (solution.primal_vars[block.id] for block in (self.position, self.time))
        return [
            -time[0, 1],
            *position[:3, 3],
            time[1, 1] - position[3, 3],
            solution.attr["num_iters"],
        ]


@lru_cache(maxsize=32)
def _relaxation(stations: bytes, gives: bytes, margin: float) -> Relaxation:
    return Relaxation(np.frombuffer(stations).reshape(-1, 3), np.frombuffer(gives), margin)


def _require_mosek() -> None:
    try:
        import mosek
    except ImportError as error:
        raise SolverUnavailableError(
            "sdp-mosek needs MOSEK, which is not installed: install skyfix with its `mosek` extra. "
            f"It needs a licence too. {_LICENCE_HELP}"
        ) from error
    try:
        with mosek.Env() as environment:
            environment.checkoutlicense(mosek.feature.pts)
    except mosek.Error as error:
        raise SolverUnavailableError(
            f"MOSEK has no usable licence: {error} {_LICENCE_HELP}"
        ) from error


_LICENCE_HELP = (
    "Get a trial, academic or commercial licence from mosek.com, and save it as "
    "mosek/mosek.lic in your home folder, or name the file in MOSEKLM_LICENSE_FILE. "
    "The methods sdp and sdp-clarabel solve the same problem without one."
)


def solve_literally(
    backend: str, stations: Float64, paths: Float64, gives: Float64, margin: float
) -> Float64:
    """What `kernels.relaxation.solve_relaxation` writes, from the same arguments."""
    if backend == "mosek":
        _require_mosek()
    relaxation = _relaxation(stations.tobytes(), gives.tobytes(), margin)
    return np.array([relaxation.solve(backend, row) for row in paths])
