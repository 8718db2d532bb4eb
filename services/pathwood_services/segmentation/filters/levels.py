"""What a sample of pixels says about a frame's brightness, noise and edges."""

import math
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

_PERCENTILES = (1, 50, 99)
_RUN = 16
# The largest differences between neighbours are edges, not noise.
_QUIET_SHARE = 0.8


class Levels(NamedTuple):
    """The intensities of one channel of one frame."""

    low: float = 0
    median: float = 0
    high: float = 0
    mean: float = 0
    deviation: float = 0
    noise: float = 0
    """The usual difference between neighbours."""
    darkest: float = 0
    brightest: float = 0
    """Lone pixels, which may be dead or hot, count for neither."""
    usual_step: float = 0
    large_step: float = 0
    greatest_step: float = 0
    """The median, 95th percentile and greatest difference between the halves of a run of pixels.

    Edges make these, and uneven light hardly does.
    """

    @classmethod
    def measure(cls, rows: NDArray[Any]) -> Self:
        """From a sample of (rows, neighbouring pixels), leaving out those that are not finite."""
        values = rows.astype(np.float64)
        values[~np.isfinite(values)] = np.nan
        if not len(ordered := np.sort(_known(values))):
            return cls()
        low, median, high = (ordered[round(at / 100 * (len(ordered) - 1))] for at in _PERCENTILES)
        calm = _without_lone_pixels(values)
        darkest = np.fmin.reduce(calm, None, initial=low)
        brightest = np.fmax.reduce(calm, None, initial=high)
        if low == high:
            low, high = darkest, brightest
        jitter = np.sort(_known(np.abs(np.diff(values[:, :_RUN]))))
        noise = jitter[: round(_QUIET_SHARE * len(jitter))].mean() if len(jitter) else 0
        usual = (low, median, high, ordered.mean(), ordered.std(), noise)
        return cls(*map(float, (*usual, darkest, brightest, *_steps(calm))))

    @property
    def contrast(self) -> float:
        """How far the strongest edge stands out from the noise. About 3 if there is none."""
        if not self.noise:
            return math.inf if self.low < self.high else 0
        return self.greatest_step / self.noise

    @property
    def marks(self) -> NDArray[np.float64]:
        return np.array([self.darkest, self.low, self.median, self.high, self.brightest])


def _known(values: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.asarray(values[~np.isnan(values)])


def _without_lone_pixels(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """The median of each three neighbours."""
    if values.shape[1] < 3:
        return values
    before, own, after = values[:, :-2], values[:, 1:-1], values[:, 2:]
    return np.asarray(own.clip(np.minimum(before, after), np.maximum(before, after)))


def _steps(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Zeros if the rows are too few or too short to tell."""
    length = values.shape[1] // _RUN * _RUN
    # From both ends, so that no pixel is left out.
    halves = np.stack([values[:, :length], values[:, ::-1][:, :length]]).reshape(-1, 2, _RUN // 2)
    steps = _known(np.abs(np.diff(halves.mean(axis=2))))
    return np.percentile(steps, (50, 95, 100)) if len(steps) >= _RUN else np.zeros(3)
