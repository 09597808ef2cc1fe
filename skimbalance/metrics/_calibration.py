"""Whether risks can be taken at face value."""

from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

from skimbalance.metrics._inputs import read_scores

_MAX_LOG_ODDS = 18.0
_WIDEST_SHIFT = 60.0


class Calibration(NamedTuple):
    """The calibration slope, ideally 1, and intercept, ideally 0.

    Examples
    --------
    >>> from skimbalance.metrics import Calibration
    >>> slope, intercept = Calibration(0.9, -0.1)
    """

    slope: float
    intercept: float


def calibration_summary(
    y_true: Any, y_prob: Any, *, pos_label: Any = None
) -> Calibration:
    """Compute the calibration slope and intercept.

    The slope is that of a logistic regression of the outcome on the predicted log-odds:
    below 1, the risks are too extreme. The intercept is fitted with the slope held at
    1 ("calibration in the large"): below 0, the risks are too high.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        Two labels. Unlabelled rows are left out.
    y_prob : array-like of shape (n_samples,)
        The probability of ``pos_label`` or, without it, of the greater label. Log-odds
        are held within 18 of zero. For the slope, a forest's risk of exactly 0 counts
        as half its lowest other risk, and likewise 1.
    pos_label : label, default=None
        The cases' label; by default the rarer one.

    Returns
    -------
    calibration : Calibration
        ``(slope, intercept)``. The slope is NaN if the risks are constant or separate
        the classes completely, as it then has no finite estimate.

    Examples
    --------
    >>> import numpy as np
    >>> from skimbalance.metrics import calibration_summary
    >>> rng = np.random.default_rng(0)
    >>> risk = rng.beta(1, 20, size=200_000)
    >>> y = rng.random(200_000) < risk / 2
    >>> np.round(calibration_summary(y, risk), 1)
    array([ 1. , -0.7])
    """
    is_case, risks = read_scores(y_true, y_prob, pos_label, name="y_prob", is_risk=True)
    slope, _ = fit_slope(is_case, risks)
    intercept, _ = fit_intercept(is_case, risks)
    return Calibration(slope, intercept)


def fit_intercept(is_case: np.ndarray, risks: np.ndarray) -> tuple[float, np.ndarray]:
    """Return the intercept, and how far each row moves it."""
    log_odds, n_cases = logit(risks).clip(-_MAX_LOG_ODDS, _MAX_LOG_ODDS), is_case.sum()
    intercept = brentq(
        lambda shift: expit(log_odds + shift).sum() - n_cases,
        -_WIDEST_SHIFT,
        _WIDEST_SHIFT,
    )
    fitted = expit(log_odds + intercept)
    return float(intercept), (is_case - fitted) / np.sum(fitted * (1 - fitted))


def fit_slope(is_case: np.ndarray, risks: np.ndarray) -> tuple[float, np.ndarray]:
    """Return the slope, and how far each row moves it."""
    log_odds = finite_log_odds(risks).clip(-_MAX_LOG_ODDS, _MAX_LOG_ODDS)
    cases, controls = log_odds[is_case], log_odds[~is_case]
    if cases.min() >= controls.max() or cases.max() <= controls.min():
        return np.nan, np.full(len(risks), np.nan)
    standard = ((log_odds - log_odds.mean()) / log_odds.std())[:, np.newaxis]
    line = LogisticRegression(C=1e10, tol=1e-9, max_iter=1000).fit(standard, is_case)
    fitted = expit(line.decision_function(standard))
    weights = fitted * (1 - fitted)
    centred = log_odds - np.average(log_odds, weights=weights)
    influence = (is_case - fitted) * centred / np.sum(weights * centred**2)
    return float(line.coef_.item() / log_odds.std()), influence


def finite_log_odds(risks: np.ndarray) -> np.ndarray:
    """Place risks of 0 and 1 just beyond the others, where they cannot dominate."""
    log_odds = logit(risks)
    is_finite = np.isfinite(log_odds)
    low = log_odds.min(where=is_finite, initial=0) - np.log(2)
    high = log_odds.max(where=is_finite, initial=0) + np.log(2)
    return log_odds.clip(low, high)
