"""DeLong's interval and paired test for the area under the ROC curve."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, logit
from scipy.stats import norm

from skimbalance._parameters import SHARE, check_parameters, one_of
from skimbalance.metrics._inputs import read_scores


class Interval(NamedTuple):
    """An estimate and the ends of its confidence interval.

    Examples
    --------
    >>> from skimbalance.metrics import Interval
    >>> estimate, low, high = Interval(0.82, 0.75, 0.90)
    """

    estimate: float
    low: float
    high: float


class PairedTest(NamedTuple):
    """A difference, the ends of its confidence interval, Z and the two-sided p-value.

    Examples
    --------
    >>> from skimbalance.metrics import delong_test
    >>> delong_test([0, 0, 1, 1], [1, 2, 3, 4], [1, 2, 3, 4]).pvalue
    1.0
    """

    difference: float
    low: float
    high: float
    statistic: float
    pvalue: float


def roc_auc_interval(
    y_true: Any,
    y_score: Any,
    *,
    confidence: float = 0.95,
    method: str = "wald",
    pos_label: Any = None,
) -> Interval:
    """Compute the area under the ROC curve, with DeLong's confidence interval.

    It takes O(n log n) time. Rows must be independent: for several rows per patient,
    use :func:`bootstrap_interval` with ``groups``.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        Two labels, each on at least two rows. Unlabelled rows are left out.
    y_score : array-like of shape (n_samples,)
        Scores that rise with ``pos_label``.
    confidence : float, default=0.95
        The interval's level.
    method : {"wald", "logit"}, default="wald"
        "wald" is the usual, symmetric interval. With a few dozen cases and an area
        above 0.85 it is too narrow, and "logit", symmetric in log-odds, does better.
    pos_label : label, default=None
        By default the greater label, as in :func:`sklearn.metrics.roc_auc_score`.

    Returns
    -------
    interval : Interval
        The named tuple ``(estimate, low, high)``, clipped to [0, 1].

    References
    ----------
    DeLong, DeLong and Clarke-Pearson (1988), "Comparing the areas under two or more
    correlated receiver operating characteristic curves: a nonparametric approach".

    Examples
    --------
    >>> from skimbalance.metrics import roc_auc_interval
    >>> roc_auc_interval([0, 0, 0, 1, 0, 1, 1], [1, 2, 3, 4, 5, 6, 7])
    Interval(estimate=0.916..., low=0.685..., high=1.0)
    """
    check_parameters({"method": method}, {"method": one_of("wald", "logit")})
    of_cases, of_controls = _placements(y_true, y_score, pos_label, "y_score")
    area = float(of_cases.mean())
    margin = _normal_quantile(confidence) * _standard_error(of_cases, of_controls)
    if method == "logit" and margin > 0:
        reach = margin / (area * (1 - area))
        return Interval(area, *expit(logit(area) + np.array([-reach, reach])).tolist())
    return Interval(area, max(area - margin, 0.0), min(area + margin, 1.0))


def delong_test(
    y_true: Any,
    y_score_a: Any,
    y_score_b: Any,
    *,
    confidence: float = 0.95,
    pos_label: Any = None,
) -> PairedTest:
    """Test whether two scores of the same patients differ in area under the ROC curve.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        Two labels, each on at least two rows. Unlabelled rows are left out.
    y_score_a, y_score_b : array-like of shape (n_samples,)
        Scores that rise with ``pos_label``.
    confidence : float, default=0.95
        The level of the difference's interval.
    pos_label : label, default=None
        By default the greater label, as in :func:`sklearn.metrics.roc_auc_score`.

    Returns
    -------
    result : PairedTest
        ``(difference, low, high, statistic, pvalue)`` for the first area minus the
        second.

    Examples
    --------
    >>> from skimbalance.metrics import delong_test
    >>> y = [0, 0, 0, 1, 0, 1, 1]
    >>> result = delong_test(y, [1, 2, 3, 4, 5, 6, 7], [4, 2, 6, 1, 3, 5, 7])
    >>> round(result.difference, 2), round(result.pvalue, 2)
    (0.33, 0.2)
    """
    first = _placements(y_true, y_score_a, pos_label, "y_score_a")
    second = _placements(y_true, y_score_b, pos_label, "y_score_b")
    of_cases, of_controls = (a - b for a, b in zip(first, second, strict=True))
    difference = float(of_cases.mean())
    error = _standard_error(of_cases, of_controls)
    with np.errstate(divide="ignore"):
        statistic = float(np.divide(difference, error)) if difference else 0.0
    margin = _normal_quantile(confidence) * error
    pvalue = float(2 * norm.sf(abs(statistic)))
    return PairedTest(
        difference, difference - margin, difference + margin, statistic, pvalue
    )


def _placements(
    y_true: Any, y_score: Any, pos_label: Any, name: str
) -> tuple[np.ndarray, np.ndarray]:
    """Return the share of the other class below each case, and each control."""
    is_case, scores = read_scores(
        y_true, y_score, pos_label, name=name, is_symmetric=True
    )
    cases, controls = scores[is_case], scores[~is_case]
    if min(len(cases), len(controls)) < 2:
        raise ValueError(
            f"y_true has {len(cases)} case(s) and {len(controls)} control(s), but "
            "DeLong's variance needs at least 2 of each."
        )
    return _share_below(cases, controls), _share_below(controls, cases)


def _share_below(scores: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Count a tie as a half."""
    ordered = np.sort(others)
    twice = ordered.searchsorted(scores, "left") + ordered.searchsorted(scores, "right")
    return twice / (2 * len(others))


def _standard_error(*placements: np.ndarray) -> float:
    return float(np.sqrt(sum(p.var(ddof=1) / len(p) for p in placements)))


def _normal_quantile(confidence: float) -> float:
    check_parameters({"confidence": confidence}, {"confidence": SHARE})
    return float(norm.ppf((1 + confidence) / 2))
