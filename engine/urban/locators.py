"""A trained model of one site and bandwidth, and its estimate from fingerprints alone."""

from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skyfix.io.archives import read_archive, write_archive
from skyfix.parallel import gather_chunks
from skyfix.urban.coarse import Coarse
from skyfix.urban.features import Scaling
from skyfix.urban.matching import Covariances, Estimates, Shortlists, shortlists
from skyfix.urban.observing import Observed
from skyfix.urban.regressors import BASELINES
from skyfix.urban.responses import Responses
from skyfix.urban.sites import Site

__all__ = ["DEFAULT_REGRESSOR", "REGRESSORS", "Locator", "open_locator"]

DEFAULT_REGRESSOR = "matcher"
REGRESSORS = (DEFAULT_REGRESSOR, *BASELINES)

_KIND = "fingerprint model"


@dataclass(frozen=True, eq=False)
class Locator:
    """What `train` gives.

    Beside the regressor's own, the arrays hold the sensors' `biases`; and, with a known waveform
    and without, the `weights`, `scales` and `limits` that were learned on simulated emitters.
    """

    site: Site
    bandwidth_hz: float
    regressor: str
    arrays: Mapping[str, NDArray[Any]]

    def save(self, path: str | PathLike[str]) -> None:
        about = {
            "site": self.site.described(),
            "bandwidth_hz": self.bandwidth_hz,
            "regressor": self.regressor,
        }
        write_archive(path, _KIND, about, self.arrays)

    @property
    def _coarse(self) -> Coarse:
        return Coarse(self.arrays["means"], self.arrays["sigmas"])

    def shortlists(self, responses: Responses) -> Shortlists:
        covariances = Covariances(self.arrays["columns"], self.arrays["log_dets"])
        return shortlists(
            self._coarse,
            covariances,
            self.arrays["points_m"],
            int(self.arrays["grid_size"]),
            responses,
            self.bandwidth_hz,
        )

    def _coarse_evidence(self, responses: Responses) -> list[float]:
        """For the grid, and for the halo."""
        parts = np.split(self._coarse.scores(responses).sum(axis=0), [self.arrays["grid_size"]])
        return [
            (top := each.max(initial=-1e4)) + np.log(np.exp(each - top).sum() + 1e-30)
            for each in parts
        ]

    def estimate(self, observed: Observed) -> Estimates:
        """NaN for an emitter that under three sensors heard."""
        count, rows = len(observed.heard), observed.usable
        out = Estimates(*(np.full((count, *shape), np.nan) for shape in ((3,), (2, 2), (), ())))

        def matched(part: slice) -> Estimates:
            lists = self.shortlists(observed.responses.rows(rows[part]))
            return lists.posteriors(self.arrays["weights"][int(observed.blind)], self.site.step_m)

        if not rows.size:
            return out
        if self.regressor == DEFAULT_REGRESSOR:
            found = gather_chunks(matched, len(rows), chunk=8, workers=observed.workers)
        else:
            prints = Scaling(self.arrays["feature_means"], self.arrays["feature_scales"])(
                observed.prints[rows]
            )
            inside, beyond = np.transpose(
                [self._coarse_evidence(observed.responses.rows([row])) for row in rows]
            )
            found = Estimates(
                BASELINES[self.regressor].predict(self.arrays, prints),
                np.eye(2),
                inside,
                beyond - inside,
            )
        out.outside[rows] = found.outside
        out.position_m[rows], out.covariance_m2[rows] = found.position_m, found.covariance_m2
        out.match[rows] = found.match / (observed.heard[rows] - 1)
        return out


def open_locator(path: str | PathLike[str]) -> Locator:
    """Read what `Locator.save` wrote."""
    about, arrays = read_archive(path, _KIND)
    return Locator(Site.restored(about["site"]), about["bandwidth_hz"], about["regressor"], arrays)
