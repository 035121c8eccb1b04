"""Prediction intervals from out-of-fold residuals, scaled by the spread of a row's neighbours."""

from dataclasses import dataclass

import numpy as np

from knn_core.runtime.arrays import Floats

COVERAGE = 0.9
_ROWS_PER_BAND = 300
_MAX_BANDS = 5


@dataclass(frozen=True)
class Calibration:
    """The quantiles of the scaled residuals, for each band of predicted values."""

    band_centers: list[float]
    lower_quantiles: list[float]
    upper_quantiles: list[float]
    spread_offset: float  # Added to each spread, because a spread can be 0 by chance.
    lower_limit: float | None  # 0 for a target that is never negative.
    is_valid_for_future: bool = True  # Time series only: `is_valid_for` on the test period.

    def compute_bounds(self, y_pred: Floats, spreads: Floats) -> tuple[Floats, Floats]:
        scales = spreads + self.spread_offset
        lower = y_pred + scales * np.interp(y_pred, self.band_centers, self.lower_quantiles)
        upper = y_pred + scales * np.interp(y_pred, self.band_centers, self.upper_quantiles)
        return lower if self.lower_limit is None else np.maximum(lower, self.lower_limit), upper

    def is_valid_for(self, y_true: Floats, y_pred: Floats, spreads: Floats) -> bool:
        """Return whether the coverage is sufficient and the residual signs indicate no trend."""
        lower, upper = self.compute_bounds(y_pred, spreads)
        coverage = np.mean((lower <= y_true) & (y_true <= upper))
        return bool(coverage >= COVERAGE - 0.05 and abs(np.sign(y_true - y_pred).mean()) < 0.5)


def fit_calibration(
    y_true: Floats, y_pred: Floats, spreads: Floats, is_nonnegative: bool
) -> Calibration:
    spread_offset = float(0.2 * spreads.mean()) or 1.0
    scaled_residuals = (y_true - y_pred) / (spreads + spread_offset)
    band_count = np.clip(len(y_true) // _ROWS_PER_BAND, 1, _MAX_BANDS)
    bands = np.array_split(np.argsort(y_pred, kind="stable"), band_count)
    tail_probability = (1 - COVERAGE) / 2
    # With method="weibull", a new residual is below the q-quantile with probability exactly q.
    lower, upper = np.array(
        [
            np.quantile(
                scaled_residuals[band], [tail_probability, 1 - tail_probability], method="weibull"
            )
            for band in bands
        ]
    ).T
    return Calibration(
        band_centers=[float(np.median(y_pred[band])) for band in bands],
        lower_quantiles=np.minimum(lower, 0).tolist(),
        upper_quantiles=np.maximum(upper, 0).tolist(),
        spread_offset=spread_offset,
        lower_limit=0.0 if is_nonnegative else None,
    )
