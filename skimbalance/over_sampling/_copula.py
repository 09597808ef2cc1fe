"""Normal scores of each column, and their correlation: the generator's first guess."""

import numpy as np
from scipy.special import ndtr, ndtri
from scipy.stats import rankdata

_MAX_DECIMALS = 6


def normal_scores(
    matrix: np.ndarray, rng: np.random.Generator | None = None
) -> np.ndarray:
    """Give each value its place on a standard normal curve; gaps stay gaps.

    Tied values share a stretch of the curve. They get its mean or, with ``rng``, a
    random point in it.
    """
    n_known = np.maximum(np.sum(~np.isnan(matrix), axis=0), 1)
    filled = np.where(np.isnan(matrix), np.inf, matrix)
    low = (rankdata(filled, "min", axis=0) - 1) / n_known
    high = rankdata(filled, "max", axis=0) / n_known
    low, high = (np.where(np.isnan(matrix), np.nan, edge) for edge in (low, high))
    if rng is not None:
        share = low + rng.random(matrix.shape) * (high - low)
        return ndtri(share.clip(0.5 / n_known, 1 - 0.5 / n_known))
    density_low, density_high = (
        np.exp(-(ndtri(edge) ** 2) / 2) for edge in (low, high)
    )
    return (density_low - density_high) / (high - low) / np.sqrt(2 * np.pi)


def latent_correlation(matrix: np.ndarray) -> np.ndarray:
    """Estimate the correlation of the normal variables that lie behind the columns."""
    scores = np.nan_to_num(normal_scores(matrix))
    covariance = scores.T @ scores / len(scores)
    # Ties and gaps weaken a covariance by the share of variance that they hide.
    shown = np.maximum(np.diag(covariance), 0.15)
    correlation = (covariance / np.outer(shown, shown)).clip(-1, 1)
    np.fill_diagonal(correlation, 1)
    return correlation


def mixing_matrix(correlation: np.ndarray) -> np.ndarray:
    """Return the map that gives white noise this correlation, or one near it."""
    variances, axes = np.linalg.eigh(correlation)
    root = axes * np.sqrt(variances.clip(1e-4)) @ axes.T
    return root / np.linalg.norm(root, axis=0)


def from_normal_scores(scores: np.ndarray, sorted_values: np.ndarray) -> np.ndarray:
    """Invert ``normal_scores`` for one column, interpolating between its values."""
    if not len(sorted_values):
        return np.full(len(scores), np.nan)
    position = ndtr(scores) * len(sorted_values) - 0.5
    return np.interp(position, np.arange(len(sorted_values)), sorted_values)


def recorded_decimals(known: np.ndarray) -> int:
    """Return the decimals to which a column was recorded; -1 if not rounded."""
    for decimals in range(_MAX_DECIMALS + 1):
        # The tolerance is that of a float32.
        if np.allclose(known.round(decimals), known, rtol=2e-7, atol=0):
            return decimals
    return -1
