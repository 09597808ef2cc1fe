"""A comparison as text, as a notebook's table and as a page."""

from base64 import b64encode
from textwrap import shorten
from typing import TYPE_CHECKING, Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from skimbalance.evaluation._measures import RANKING_METRICS
from skimbalance.evaluation._plot.discrimination import (
    PrecisionRecallDisplay,
    RiskDistributionDisplay,
    RocCurveDisplay,
)
from skimbalance.evaluation._plot.forest import RankingDisplay, SubgroupDisplay
from skimbalance.evaluation._plot.risks import CalibrationDisplay, DecisionCurveDisplay
from skimbalance.evaluation._wording import (
    NOT_AVAILABLE,
    metric_title,
    name_subgroups,
    percent,
    write_intervals,
    write_p_value,
)

if TYPE_CHECKING:
    from skimbalance.evaluation._comparison import Comparison

_DECISIONS = ["sensitivity", "specificity", "ppv", "npv", "f1"]
_RISKS = ["calibration_slope", "calibration_intercept", "brier", "net_benefit"]
_BY_SUBGROUP = ["roc_auc", "sensitivity", "specificity", "calibration_intercept"]
_TEMPLATES = Environment(
    loader=PackageLoader(__package__, ""),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def write_text(comparison: "Comparison") -> str:
    table = _ranking_table(comparison)
    # A terminal has room for the intervals of the ranking measure only.
    for metric in set(RANKING_METRICS) - {comparison.metric}:
        title = metric_title(metric, comparison.fpr)
        table[title] = table[title].str.split().str[0]
    long, short = metric_title("tpr_at_fpr", comparison.fpr), percent(comparison.fpr)
    table = table.drop(columns="Difference").rename(columns={long: f"TPR@{short}FPR"})
    failures = [
        f"{name} failed. {shorten(error, 200)}"
        for name, error in comparison.errors.items()
    ]
    body = table.rename_axis(None).to_string()
    return "\n".join([_headline(comparison), "", body, "", _key(comparison), *failures])


def write_summary(comparison: "Comparison") -> str:
    return _TEMPLATES.get_template("summary.html").render(_summary(comparison))


def write_page(comparison: "Comparison") -> str:
    displays: dict[str, Any] = {
        "ranking": RankingDisplay,
        "roc": RocCurveDisplay,
        "precision_recall": PrecisionRecallDisplay,
        "distributions": RiskDistributionDisplay,
    }
    if not comparison.risks.empty:
        displays |= {"calibration": CalibrationDisplay, "benefit": DecisionCurveDisplay}
    if not comparison.subgroups.empty:
        displays["subgroups"] = SubgroupDisplay
    figures = {
        name: b64encode(display._of(comparison)._to_svg()).decode()
        for name, display in displays.items()
    }
    return _TEMPLATES.get_template("report.html").render(
        _summary(comparison),
        figures=figures,
        decisions=_widen(comparison, comparison.metrics, "model", _DECISIONS),
        risks=_widen(comparison, comparison.metrics, "model", _RISKS),
        subgroups=_subgroup_tables(comparison),
        level=percent(comparison.confidence),
        base_rate=percent(comparison.outcomes["is_case"].mean()),
        pos_label=comparison.pos_label,
    )


def _summary(comparison: "Comparison") -> dict[str, Any]:
    return {
        "headline": _headline(comparison),
        "ranking": _ranking_table(comparison),
        "key": _key(comparison),
        "errors": comparison.errors,
    }


def _headline(comparison: "Comparison") -> str:
    outcomes = comparison.outcomes.reset_index()
    rows = outcomes.drop_duplicates("row")
    n_patients, n_splits = rows["patient"].nunique(), outcomes["split"].nunique()
    patients = f" from {n_patients:,} groups" if n_patients < len(rows) else ""
    return (
        f"{rows['is_case'].sum():,} cases in {len(rows):,} rows{patients}, tested in "
        f"{n_splits} split{'s' * (n_splits > 1)} at a base rate of "
        f"{percent(outcomes['is_case'].mean())}."
    )


def _key(comparison: "Comparison") -> str:
    key = f"{percent(comparison.confidence)} intervals from resampling patients."
    if comparison.differences.empty:
        return key
    return f"{key} p: paired test against {comparison.reference}."


def _ranking_table(comparison: "Comparison") -> pd.DataFrame:
    """Lay out the measures, the difference, its p-value and the time, as text."""
    metrics = sorted(RANKING_METRICS, key=lambda metric: metric != comparison.metric)
    table = _widen(comparison, comparison.metrics, "model", metrics)
    gaps = comparison.differences
    gaps = gaps[gaps["metric"] == comparison.metric].set_index("model")
    table["Difference"] = pd.Series(write_intervals(gaps), gaps.index, dtype=object)
    table["p"] = gaps["p_value"].map(write_p_value).astype(object)
    table["Fit (s)"] = comparison.ranking["fit_time"].map("{:.2f}".format)
    chance = [f"{comparison.chance[metric]:.3f}" for metric in metrics]
    table.loc["(chance)"] = [*chance, "", "", ""]
    return table.fillna("")


def _subgroup_tables(comparison: "Comparison") -> dict[str, pd.DataFrame]:
    key, table = "subgroup (cases/rows)", comparison.subgroups
    named = table.assign(**{key: name_subgroups(table)})
    return {
        model: _widen(comparison, own, key, _BY_SUBGROUP)
        for model in comparison.scores
        if not (own := named[named["model"] == model]).empty
    }


def _widen(
    comparison: "Comparison", tidy: pd.DataFrame, key: str, metrics: list[str]
) -> pd.DataFrame:
    """Write a tidy table with a column per metric, keeping the order of its rows."""
    tidy = tidy[tidy["metric"].isin(metrics)]
    cells = tidy.assign(text=write_intervals(tidy))
    wide = cells.pivot(index=key, columns="metric", values="text")
    wide = wide.reindex(tidy[key].unique(), columns=[m for m in metrics if m in wide])
    wide.columns = [metric_title(metric, comparison.fpr) for metric in wide]
    return wide.fillna(NOT_AVAILABLE)
