"""Figures about delay estimators: learning curves, and scores against SNR."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from skyfix.report.figures import Panel, curves
from skyfix.studies.evaluation import DelayScore

if TYPE_CHECKING:
    from skyfix.models.training import Epoch

__all__ = ["learning_curve", "score_curves"]


def learning_curve(history: Sequence["Epoch"]) -> Figure:
    epochs, train, validation, mean, rms, _ = zip(*history, strict=True)
    figure = curves(
        [
            Panel(
                "Loss", {"Training": (epochs, train), "Validation": (epochs, validation)}, log=False
            ),
            Panel(
                "Validation error, lags", {"RMS": (epochs, rms), "Mean": (epochs, mean)}, log=False
            ),
        ],
        x_label="Epoch",
    )
    for axes in figure.axes:
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return figure


def score_curves(scores: Sequence[DelayScore]) -> Figure:
    by_name: dict[str, list[DelayScore]] = {}
    for each in scores:
        if not math.isnan(each.snr_db):
            by_name.setdefault(each.estimator, []).append(each)
    fields = (
        ("MAE, km", "mae_km", 1),
        ("RMSE, km", "rmse_km", 1),
        ("Within 30 km, %", "within_30_km", 100),
    )
    panels = [
        Panel(
            title,
            {
                name: ([r.snr_db for r in rows], [scale * getattr(r, field) for r in rows])
                for name, rows in by_name.items()
            },
            log=scale == 1,
        )
        for title, field, scale in fields
    ]
    return curves(panels, x_label="SNR, dB")
