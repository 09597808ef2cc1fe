"""Operating points of a ranking, and what a random ranking achieves."""

from typing import Any

import numpy as np
from scipy.special import digamma
from sklearn.metrics import roc_curve

from skimbalance._parameters import check_parameters, real, whole
from skimbalance.metrics._inputs import read_scores

RATE = real(0, 1, "[]")
#: A rate that equals its limit must not miss it through rounding.
ROUNDING = 1e-12


def tpr_at_fpr(
    y_true: Any, y_score: Any, *, fpr: float = 0.05, pos_label: Any = None
) -> float:
    """Compute the highest sensitivity that flags at most a given share of controls.

    Only real thresholds count: tied scores stay together, and nothing is interpolated.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        Two labels. Unlabelled rows are left out.
    y_score : array-like of shape (n_samples,)
        Scores that rise with ``pos_label`` or, without it, with the greater label.
    fpr : float, default=0.05
        The highest acceptable false positive rate.
    pos_label : label, default=None
        The cases' label; by default the rarer one.

    Returns
    -------
    tpr : float
        The share of cases flagged.

    Examples
    --------
    >>> from skimbalance.metrics import tpr_at_fpr
    >>> y, score = [0, 0, 0, 1, 0, 1], [1, 2, 3, 4, 5, 6]
    >>> tpr_at_fpr(y, score, fpr=0.1), tpr_at_fpr(y, score, fpr=0.25)
    (0.5, 1.0)
    """
    check_parameters({"fpr": fpr}, {"fpr": RATE})
    is_case, scores = read_scores(y_true, y_score, pos_label)
    fprs, tprs, _ = roc_curve(is_case, scores, drop_intermediate=False)
    return float(highest_tpr(tprs, fprs <= fpr + ROUNDING))


def sensitivity_at_accuracy(
    y_true: Any, y_score: Any, *, accuracy: float = 0.8, pos_label: Any = None
) -> float:
    """Compute the highest sensitivity among thresholds with an acceptable accuracy.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        Two labels. Unlabelled rows are left out.
    y_score : array-like of shape (n_samples,)
        Scores that rise with ``pos_label`` or, without it, with the greater label.
    accuracy : float, default=0.8
        The lowest acceptable accuracy.
    pos_label : label, default=None
        The cases' label; by default the rarer one.

    Returns
    -------
    sensitivity : float
        The share of cases flagged; 0 if no threshold is accurate enough.

    Examples
    --------
    >>> from skimbalance.metrics import sensitivity_at_accuracy
    >>> sensitivity_at_accuracy([0, 1, 0, 0, 0, 1], [1, 2, 3, 4, 5, 6], accuracy=0.8)
    0.5
    """
    check_parameters({"accuracy": accuracy}, {"accuracy": RATE})
    is_case, scores = read_scores(y_true, y_score, pos_label)
    fprs, tprs, _ = roc_curve(is_case, scores, drop_intermediate=False)
    accuracies = is_case.mean() * tprs + (1 - is_case.mean()) * (1 - fprs)
    return float(highest_tpr(tprs, accuracies >= accuracy - ROUNDING))


def chance_average_precision(n_cases: int, n_samples: int) -> float:
    r"""Compute the expected average precision of a random ranking.

    With P cases in N rows it is :math:`h + (1 - h)(P - 1)/(N - 1)`, where :math:`h` is
    the N-th harmonic number over N. With few cases, that is well above the base rate.

    Parameters
    ----------
    n_cases : int
        The number of cases scored.
    n_samples : int
        The number of rows scored, cases included.

    Returns
    -------
    average_precision : float
        The level that a model has to beat.

    Examples
    --------
    >>> from skimbalance.metrics import chance_average_precision
    >>> round(chance_average_precision(3, 142), 3), round(3 / 142, 3)
    (0.053, 0.021)
    """
    check_parameters({"n_samples": n_samples}, {"n_samples": whole(2)})
    check_parameters({"n_cases": n_cases}, {"n_cases": whole(1, n_samples)})
    h = (digamma(n_samples + 1) + np.euler_gamma) / n_samples
    return float(h + (1 - h) * (n_cases - 1) / (n_samples - 1))


def highest_tpr(tprs: np.ndarray, is_acceptable: np.ndarray) -> np.ndarray:
    """Reduce the last axis, of thresholds. Flagging nobody is always possible."""
    return np.max(tprs * is_acceptable, axis=-1)
