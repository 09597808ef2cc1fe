import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import norm
from sklearn.metrics import roc_auc_score

from skimbalance.metrics import delong_test, roc_auc_interval

quick = settings(derandomize=True, deadline=None, max_examples=30)
pairs = st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), min_size=2)


def delong_by_pairs(cases, controls):
    """Areas and their covariance, from the full table of case-control pairs."""
    wins = (np.sign(cases[:, None] - controls[None, :]) + 1) / 2
    covariance = np.cov(wins.mean(axis=1).T) / len(cases)
    covariance += np.cov(wins.mean(axis=0).T) / len(controls)
    return wins.mean(axis=(0, 1)), covariance


@quick
@given(pairs, pairs)
def test_interval_and_test_match_the_quadratic_formula(cases, controls):
    y = np.repeat([1, 0], [len(cases), len(controls)])
    first, second = np.array(cases + controls).T
    areas, covariance = delong_by_pairs(np.array(cases), np.array(controls))

    margin = norm.ppf(0.95) * covariance[0, 0] ** 0.5
    expected = np.clip(areas[0] + np.array([0, -margin, margin]), 0, 1)
    interval = roc_auc_interval(y, first, confidence=0.9)
    np.testing.assert_allclose(interval, expected, atol=1e-7)
    assert interval.estimate == pytest.approx(roc_auc_score(y, first))

    result = delong_test(y, first, second)
    error = max([1, -1] @ covariance @ [1, -1], 0) ** 0.5
    assert result.difference == pytest.approx(areas[0] - areas[1])
    assert result.high - result.low == pytest.approx(3.919928 * error, abs=1e-5)
    if error > 1e-6:
        z = (areas[0] - areas[1]) / error
        assert result[3:] == pytest.approx((z, 2 * norm.sf(abs(z))), abs=1e-9)


@pytest.mark.parametrize(("method", "shift"), [("wald", 1.2), ("logit", 1.7)])
def test_intervals_cover_the_truth_with_twenty_cases(method, shift):
    rng, y = np.random.default_rng(0), np.arange(1000) < 20
    truth = norm.cdf(shift / np.sqrt(2))
    intervals = [
        roc_auc_interval(y, rng.normal(shift * y), method=method) for _ in range(500)
    ]
    assert np.mean([low <= truth <= high for _, low, high in intervals]) >= 0.88


def test_a_difference_without_variance_is_certain():
    assert delong_test([0, 0, 1, 1], [1, 2, 3, 4], [4, 3, 2, 1]).pvalue == 0


@pytest.mark.parametrize(
    ("y", "score", "message"),
    [
        ([0, 0, 1], [1, 2, 3], r"1 case\(s\)"),
        ([0, 0, 1, 1], [1, 2, 3], r"y_score has shape \(3,\)"),
        ([0, 0, 1, 1], [1, np.nan, 3, 4], "y_score holds nan"),
        ([0, 0, 1, 1], list("abcd"), "y_score must hold a number"),
    ],
)
def test_bad_input(y, score, message):
    with pytest.raises(ValueError, match=message):
        roc_auc_interval(y, score)
