"""Every measure of a model's predictions, in the sample and in each resample."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from skimbalance.evaluation._folds import Predictions
from skimbalance.evaluation._resampling import Measure, Resamples, as_measure, divide
from skimbalance.metrics import chance_average_precision
from skimbalance.metrics._calibration import fit_intercept, fit_slope
from skimbalance.metrics._decisions import screening_fractions, weigh_decisions
from skimbalance.metrics._ranking import ROUNDING, highest_tpr

RANKING_METRICS = ("average_precision", "roc_auc", "tpr_at_fpr")
# Estimates use every threshold. Their variance is settled by far fewer.
_MAX_RESAMPLED_THRESHOLDS = 500


def measure_all(
    resamples: Resamples, is_case: np.ndarray, predictions: Predictions, fpr: float
) -> dict[str, Measure]:
    """Take the measures that apply. With one class alone, only the decisions' do."""
    has_both = is_case.any() and not is_case.all()
    measures: dict[str, Measure] = {}
    if has_both:
        measures |= measure_ranking(resamples, is_case, predictions.scores, fpr)
    if predictions.flags is not None:
        measures |= _measure_decisions(resamples, is_case, predictions.flags)
    if has_both and predictions.risks is not None:
        measures |= _measure_risks(resamples, is_case, predictions.risks)
    return measures


def measure_ranking(
    resamples: Resamples, is_case: np.ndarray, scores: np.ndarray, fpr: float
) -> dict[str, Measure]:
    cases = np.sort(scores[is_case])
    bins, n_bins = _bin_by_thresholds(scores, np.unique(cases))
    counts = (np.bincount(bins[rows], minlength=n_bins) for rows in (is_case, ~is_case))
    estimates = _summarize_ranking(*counts, fpr=fpr)

    step = 1 + len(cases) // _MAX_RESAMPLED_THRESHOLDS
    bins, n_bins = _bin_by_thresholds(scores, np.unique(cases[::step]))
    tallies = (resamples[r].tally(bins[r], n_bins)[1:] for r in (is_case, ~is_case))
    resampled = _summarize_ranking(*tallies, fpr=fpr)

    n_patients = _count_rarer(resamples, is_case)
    # Near 1, the area's variance comes from the odd case that scores like a control,
    # which a few cases often lack. Allow for one that is a quarter of the way down.
    unseen = {"roc_auc": (0.25 / n_patients) ** 2}
    return {
        name: Measure(float(estimate), values, n_patients, True, unseen.get(name, 0))
        for name, estimate, values in zip(
            RANKING_METRICS, estimates, resampled, strict=True
        )
    }


def measure_net_benefit(
    resamples: Resamples, is_case: np.ndarray, risks: np.ndarray, thresholds: np.ndarray
) -> Measure:
    """Measure the net benefit at each of some increasing thresholds."""
    n_reached = thresholds.searchsorted(risks, "right")
    tp, fp = (
        resamples[rows].tally(n_reached[rows], len(thresholds) + 1)[:, ::-1].cumsum(1)
        for rows in (is_case, ~is_case)
    )
    benefit = weigh_decisions(tp[:, -2::-1], fp[:, -2::-1], thresholds)
    values = divide(benefit, tp[:, -1:] + fp[:, -1:])
    return as_measure(values, _count_rarer(resamples, is_case), is_share=False)


def chance_levels(
    is_case: np.ndarray, rows: np.ndarray, fpr: float
) -> dict[str, float]:
    """A row that is tested in several splits still counts once."""
    n_cases = len(np.unique(rows[is_case]))
    n_samples = max(round(n_cases / is_case.mean()), n_cases + 1)
    precision = chance_average_precision(n_cases, n_samples)
    return dict(zip(RANKING_METRICS, (precision, 0.5, fpr), strict=True))


def tabulate(
    resamples: Resamples, measures: Mapping[str, Mapping[str, Measure]]
) -> pd.DataFrame:
    records = [
        (model, metric, *map(float, resamples.interval(measure)))
        for model, own in measures.items()
        for metric, measure in own.items()
    ]
    return pd.DataFrame(records, columns=["model", "metric", "estimate", "low", "high"])


def tabulate_differences(
    resamples: Resamples, measures: Mapping[str, Mapping[str, Measure]], reference: str
) -> pd.DataFrame:
    records = [
        (model, metric, *map(float, resamples.contrast(own[metric], benchmark)))
        for model, own in measures.items()
        for metric, benchmark in measures[reference].items()
        if model != reference and metric in own
    ]
    columns = ["model", "metric", "estimate", "low", "high", "p_value"]
    return pd.DataFrame(records, columns=columns)


def _count_rarer(resamples: Resamples, is_case: np.ndarray) -> int:
    return min(resamples[rows].count_patients() for rows in (is_case, ~is_case))


def _bin_by_thresholds(
    scores: np.ndarray, thresholds: np.ndarray
) -> tuple[np.ndarray, int]:
    """Number from the top down the thresholds and the stretches around them."""
    below = thresholds.searchsorted(scores)
    is_tied = thresholds[np.minimum(below, len(thresholds) - 1)] == scores
    return 2 * (len(thresholds) - below) - is_tied, 2 * len(thresholds) + 1


def _summarize_ranking(
    cases: np.ndarray, controls: np.ndarray, *, fpr: float
) -> tuple[np.ndarray, ...]:
    """Reduce counts by score, highest first on the last axis, to RANKING_METRICS."""
    tp, fp = cases.cumsum(axis=-1), controls.cumsum(axis=-1)
    gain = divide(cases, tp[..., -1:])
    precision = tp / np.maximum(tp + fp, 1)
    outranked = 1 - divide(fp - controls / 2, fp[..., -1:])
    is_within = fp <= (fpr + ROUNDING) * fp[..., -1:]
    return (
        np.sum(gain * precision, axis=-1).clip(max=1),
        np.sum(gain * outranked, axis=-1).clip(max=1),
        highest_tpr(divide(tp, tp[..., -1:]), is_within),
    )


def _measure_decisions(
    resamples: Resamples, is_case: np.ndarray, flags: np.ndarray
) -> dict[str, Measure]:
    cells = 2 * is_case + flags
    fractions = screening_fractions(*resamples.tally(cells, 4).T)
    patients = screening_fractions(
        *(resamples[cells == cell].count_patients() for cell in range(4))
    )
    return {
        name: as_measure(divide(*fraction), patients[name][1], is_share=True)
        for name, fraction in fractions.items()
    }


def _measure_risks(
    resamples: Resamples, is_case: np.ndarray, risks: np.ndarray
) -> dict[str, Measure]:
    n_patients = _count_rarer(resamples, is_case)
    errors = resamples.mean((risks - is_case) ** 2)
    measures = {"brier": as_measure(errors, n_patients, is_share=True)}
    # Adding up the rows' influences stands in for a regression in every resample.
    for name, fit in [("slope", fit_slope), ("intercept", fit_intercept)]:
        estimate, influence = fit(is_case, risks)
        resampled = estimate + resamples.total(influence)[1:]
        measures[f"calibration_{name}"] = Measure(
            estimate, resampled, n_patients, is_share=False
        )
    base_rate = is_case.mean()
    gains = weigh_decisions(is_case, ~is_case, base_rate) * (risks >= base_rate)
    benefit = as_measure(resamples.mean(gains), n_patients, is_share=False)
    return measures | {"net_benefit": benefit}
