"""Confidence intervals from resampling patients."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.stats import t as student

from skimbalance._parameters import Seed, make_rng

# Patients are dealt at random into at most this many blocks, which are then resampled.
# Such blocks are independent and alike, so the variance is that of resampling patients,
# at a cost that does not grow with their number.
MAX_BLOCKS = 2000


class Measure(NamedTuple):
    """An estimate, its values in the resamples, and how many patients it rests on."""

    estimate: Any
    resampled: np.ndarray
    n_patients: Any
    is_share: bool
    unseen_variance: float = 0.0


@dataclass(frozen=True)
class Resamples:
    """Bootstrap resamples, held as the number of times each block is drawn.

    The first row of ``weights`` is all ones: the sample itself.
    """

    patients: np.ndarray
    blocks: np.ndarray
    weights: np.ndarray
    confidence: float

    @classmethod
    def draw(
        cls,
        patients: np.ndarray,
        *,
        n_resamples: int = 1000,
        confidence: float = 0.95,
        random_state: Seed = 0,
    ) -> Self:
        rng = make_rng(random_state)
        distinct, patients = np.unique(patients, return_inverse=True)
        n_blocks = min(len(distinct), MAX_BLOCKS)
        blocks = (rng.permutation(len(distinct)) % n_blocks)[patients]
        draws = rng.integers(n_blocks, size=(n_resamples, n_blocks))
        counts = [np.bincount(drawn, minlength=n_blocks) for drawn in draws]
        return cls(patients, blocks, np.vstack([np.ones(n_blocks), counts]), confidence)

    def __getitem__(self, rows: np.ndarray) -> Self:
        return replace(self, patients=self.patients[rows], blocks=self.blocks[rows])

    def count_patients(self) -> int:
        return int(np.count_nonzero(np.bincount(self.patients)))

    def tally(self, bins: np.ndarray, n_bins: int) -> np.ndarray:
        """Count the rows in each bin, in the sample and in each resample."""
        n_blocks = self.weights.shape[1]
        cells = np.bincount(self.blocks * n_bins + bins, minlength=n_blocks * n_bins)
        return self.weights @ cells.reshape(n_blocks, n_bins).astype(float)

    def total(self, values: np.ndarray) -> np.ndarray:
        """Add up a value per row, in the sample and in each resample."""
        return self.weights @ np.bincount(self.blocks, values, self.weights.shape[1])

    def mean(self, values: np.ndarray) -> np.ndarray:
        return divide(self.total(values), self.total(np.ones(len(values))))

    def interval(self, measure: Measure) -> tuple[Any, Any, Any]:
        """Return the estimate and its interval, from the variance over the resamples.

        Percentiles would give 20 cases out of 20 the interval [1, 1]. So a share gets
        Wilson's interval, at the sample size that has the resampled variance.
        """
        estimate = measure.estimate
        variance = _variance(measure.resampled) + measure.unseen_variance
        reach = student.ppf((1 + self.confidence) / 2, _freedom(measure))
        if not measure.is_share:
            margin = reach * np.sqrt(variance)
            return estimate, estimate - margin, estimate + margin
        spread = estimate * (1 - estimate)
        per_size = np.where(
            spread > 1e-12, divide(variance, spread), divide(1, measure.n_patients)
        )
        pull = reach**2 * per_size
        center = (estimate + pull / 2) / (1 + pull)
        margin = np.sqrt(np.maximum(pull * spread, 0) + pull**2 / 4) / (1 + pull)
        low, high = center - margin, center + margin
        return estimate, np.clip(low, 0, estimate), np.clip(high, estimate, 1)

    def contrast(self, first: Measure, second: Measure) -> tuple[float, ...]:
        """Return the paired difference, its interval and its two-sided p-value."""
        difference = Measure(
            first.estimate - second.estimate,
            first.resampled - second.resampled,
            min(first.n_patients, second.n_patients),
            is_share=False,
        )
        error = max(np.sqrt(_variance(difference.resampled)), 1e-12)
        tail = student.sf(abs(difference.estimate) / error, _freedom(difference))
        return *self.interval(difference), 2 * tail


def as_measure(values: np.ndarray, n_patients: Any, *, is_share: bool) -> Measure:
    """Split values whose first is that of the sample itself."""
    return Measure(values[0], values[1:], n_patients, is_share)


def divide(numerator: Any, denominator: Any) -> np.ndarray:
    """Divide, with NaN where there is nothing to divide by."""
    return numerator / np.where(denominator > 0, denominator, np.nan)


def _freedom(measure: Measure) -> Any:
    return np.minimum(measure.n_patients, MAX_BLOCKS) - 1


def _variance(resampled: np.ndarray) -> np.ndarray:
    """Skip the resamples in which the measure is undefined, as without a case."""
    n_known = np.sum(~np.isnan(resampled), axis=0)
    mean = divide(np.nansum(resampled, axis=0), n_known)
    return divide(np.nansum((resampled - mean) ** 2, axis=0), n_known - 1)
