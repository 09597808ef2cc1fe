"""Putting the scores of several splits on one scale, so that they rank together.

Each split has its own fitted model. If their scores lie at different levels, as after a
search or under a strong penalty, ranking them together understates every one of them.
"""

import numpy as np
from scipy import stats
from scipy.special import expit

from skimbalance.metrics._calibration import finite_log_odds

_MIN_CONTROLS, _SIGNIFICANCE = 20, 0.01


def align_splits(
    scores: np.ndarray, splits: np.ndarray, is_case: np.ndarray, are_risks: bool
) -> np.ndarray:
    """Give each split's controls the same mean and spread, if these really differ."""
    own = splits[~is_case]
    sizes = np.bincount(own, minlength=splits.max() + 1)
    if len(sizes) < 2 or sizes.min() < _MIN_CONTROLS:
        return scores
    line = finite_log_odds(scores) if are_risks else scores
    controls = line[~is_case]
    centered = line - (np.bincount(own, controls) / sizes)[splits]
    # Rounding must not rank the rows of a split that scores them all alike.
    centered[np.abs(centered) < 1e-9 * np.abs(line)] = 0
    distances = np.abs(centered[~is_case])
    if not (_means_differ(controls, own) or _means_differ(distances, own)):
        return scores
    spreads = np.bincount(own, distances) / sizes
    stretch = np.divide(spreads.mean(), spreads, np.ones(len(sizes)), where=spreads > 0)
    aligned = controls.mean() + centered * stretch[splits]
    return expit(aligned) if are_risks else aligned


def _means_differ(values: np.ndarray, splits: np.ndarray) -> bool:
    """Run a one-way analysis of variance that, unlike SciPy's, allows constants."""
    means = (np.bincount(splits, values) / np.bincount(splits))[splits]
    between, within = splits.max(), len(values) - splits.max() - 1
    limit = stats.f.isf(_SIGNIFICANCE, between, within) * between / within
    return bool(means.var() > limit * (values - means).var())
