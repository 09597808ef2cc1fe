import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, logit
from scipy.stats import binomtest, norm
from sklearn.metrics import average_precision_score, roc_auc_score

from skimbalance.evaluation._folds import Predictions
from skimbalance.evaluation._measures import measure_all, measure_ranking
from skimbalance.evaluation._resampling import Resamples, as_measure
from skimbalance.metrics import delong_test, roc_auc_interval, tpr_at_fpr

scores = st.lists(st.integers(0, 6), min_size=1, max_size=12)


@settings(derandomize=True, deadline=None, max_examples=30)
@given(scores, scores)
def test_each_resample_equals_the_measure_of_its_repeated_rows(cases, controls):
    score = np.array(cases + controls, float)
    y = np.arange(len(score)) < len(cases)
    resamples = Resamples.draw(np.arange(len(y)), n_resamples=3)
    measures = measure_ranking(resamples, y, score, fpr=0.25).values()
    found = np.transpose([[m.estimate, *m.resampled] for m in measures])
    for values, weights in zip(found, resamples.weights.astype(int), strict=True):
        rows = np.repeat(np.arange(len(y)), weights[resamples.blocks])
        if len(set(y[rows])) == 2:
            assert values.tolist() == pytest.approx(
                [
                    average_precision_score(y[rows], score[rows]),
                    roc_auc_score(y[rows], score[rows]),
                    tpr_at_fpr(y[rows], score[rows], fpr=0.25, pos_label=True),
                ]
            )


def test_blocks_and_coarse_thresholds_keep_delongs_widths():
    rng, y = np.random.default_rng(0), np.arange(30_000) < 1500
    first = rng.normal(y)
    second = rng.normal(first, 0.2)
    resamples = Resamples.draw(np.arange(len(y)))
    a, b = (measure_ranking(resamples, y, s, 0.05)["roc_auc"] for s in (first, second))
    width = np.ptp(roc_auc_interval(y, first))
    assert np.ptp(resamples.interval(a)) == pytest.approx(width, rel=0.1)
    difference, low, high, _ = resamples.contrast(a, b)
    paired = delong_test(y, first, second)
    assert difference == pytest.approx(paired.difference)
    assert high - low == pytest.approx(paired.high - paired.low, rel=0.1)


@pytest.mark.parametrize("n_hits", [0, 30, 200])
def test_shares_get_wilsons_interval(n_hits):
    resamples = Resamples.draw(np.arange(200))
    share = as_measure(resamples.mean(np.arange(200) < n_hits), 200, is_share=True)
    wilson = binomtest(n_hits, 200).proportion_ci(method="wilson")
    assert resamples.interval(share)[1:] == pytest.approx(wilson, abs=0.004)


@pytest.mark.parametrize("shift", [1.0, 2.0])
def test_intervals_cover_the_truth_with_twenty_cases(shift):
    rng, base_rate = np.random.default_rng(0), 0.04
    cuts = shift + norm.ppf(np.linspace(0, 1, 10_001)[1:-1])
    found, alarms = base_rate * norm.sf(cuts - shift), (1 - base_rate) * norm.sf(cuts)
    truth = {
        "average_precision": np.mean(found / (found + alarms)),
        "roc_auc": norm.cdf(shift / np.sqrt(2)),
        "tpr_at_fpr": norm.sf(norm.isf(0.05) - shift),
        "sensitivity": norm.cdf(shift / 2),
        "calibration_slope": 1,
        "calibration_intercept": 0,
        "net_benefit": base_rate * (2 * norm.cdf(shift / 2) - 1),
    }
    resamples, covered = Resamples.draw(np.arange(500), n_resamples=200), []
    for _ in range(200):
        y = rng.random(500) < base_rate
        risks = expit(logit(base_rate) + shift * (rng.normal(shift * y) - shift / 2))
        predictions = Predictions(risks, risks >= base_rate, risks)
        measures = measure_all(resamples, y, predictions, fpr=0.05)
        _, low, high = np.transpose([resamples.interval(measures[m]) for m in truth])
        covered.append((low <= [*truth.values()]) & (high >= [*truth.values()]))
    coverage = dict(zip(truth, np.mean(covered, axis=0), strict=True))
    assert min(coverage.values()) >= 0.88, coverage
