"""How measures are named and written, in text, figures and the report."""

import numpy as np
import pandas as pd

_TITLES = {
    "roc_auc": "ROC AUC",
    "ppv": "PPV",
    "npv": "NPV",
    "f1": "F1",
    "brier": "Brier score",
}
NOT_AVAILABLE = "n/a"


def metric_title(metric: str, fpr: float) -> str:
    if metric == "tpr_at_fpr":
        return f"Sensitivity at {percent(fpr)} FPR"
    return _TITLES.get(metric, metric.replace("_", " ").capitalize())


def percent(share: float) -> str:
    return f"{100 * share:.3g}%"


def write_intervals(table: pd.DataFrame) -> list[str]:
    """Write each row of a tidy table as "estimate (low to high)"."""
    columns = table[["metric", "estimate", "low", "high"]]
    return [_write_interval(*row) for row in columns.itertuples(index=False)]


def name_subgroups(table: pd.DataFrame) -> list[str]:
    return [
        f"{row.variable}: {row.level} ({row.n_cases:,}/{row.n_rows:,})"
        for row in table.itertuples()
    ]


def write_p_value(p_value: float) -> str:
    if np.isnan(p_value):
        return NOT_AVAILABLE
    return "<0.001" if p_value < 0.001 else f"{p_value:.3f}"


def _write_interval(metric: str, estimate: float, low: float, high: float) -> str:
    if np.isnan(estimate):
        return NOT_AVAILABLE
    digits = 2 if metric.startswith("calibration") else 3
    if metric in ("brier", "net_benefit"):
        # Both scale with the base rate.
        digits = 4 if max(abs(estimate), abs(high)) > 0.002 else 6
    spec = f"z.{digits}f"
    if np.isnan(low):
        return f"{estimate:{spec}}"
    return f"{estimate:{spec}} ({low:{spec}} to {high:{spec}})"
