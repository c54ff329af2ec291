"""A campaign's position errors, summed up as in the HF paper's Table 6."""

import numpy as np

from skyfix.kernels.arrays import Float64

__all__ = ["ERROR_COLUMNS", "error_statistics"]

ERROR_COLUMNS = ("Mean", "Deviation", "Median", "90 %", "Most", "No fix, %")


def error_statistics(errors_km: Float64) -> dict[str, float]:
    """The figures under `ERROR_COLUMNS`. A segment with no fix counts only in the last."""
    found = errors_km[np.isfinite(errors_km)]
    kept = found if found.size else np.array([np.nan])
    figures = (
        kept.mean(),
        kept.std(),
        *np.percentile(kept, (50, 90, 100)),
        100 * (1 - found.size / errors_km.size),
    )
    return dict(
        zip(
            ("mean_km", "std_km", "median_km", "p90_km", "max_km", "no_fix_percent"),
            map(float, figures),
            strict=True,
        )
    )
