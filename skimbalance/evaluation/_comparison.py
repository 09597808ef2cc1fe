"""The result of a comparison."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from skimbalance.evaluation import _report
from skimbalance.evaluation._measures import RANKING_METRICS


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Comparison:
    """What :func:`compare` found. Models are listed best first.

    Attributes
    ----------
    metrics : DataFrame
        The ``estimate``, ``low`` and ``high`` of each ``model`` and ``metric``. Every
        model has "average_precision", "roc_auc" and "tpr_at_fpr". Its own ``predict``
        gives "sensitivity", "specificity", "ppv", "npv", "f1" and "accuracy". Its risks
        give "brier", "calibration_slope", "calibration_intercept", and "net_benefit" at
        the base rate.
    differences : DataFrame
        The same for each other model minus ``reference``, paired, with a ``p_value``.
    subgroups : DataFrame
        The same for each ``variable`` and ``level``, with its ``n_rows`` and
        ``n_cases``. With a single case, the interval is NaN.
    timings : DataFrame
        The ``fit_time`` and ``score_time`` of each ``model`` and ``split``, in seconds.
    outcomes : DataFrame
        ``is_case`` and a ``patient`` number for each test row, indexed by its ``split``
        and its position in X, ``row``.
    scores : DataFrame
        Each model's out-of-fold scores for those rows; higher is more like a case.
        Where a model's scores of controls differ between splits beyond chance, each
        split's are shifted and stretched to a common mean and spread.
    risks : DataFrame
        The out-of-fold probabilities, untouched, of the models that give them.
    chance : dict of str to float
        What a random ranking would reach.
    errors : dict of str to str
        The first error of each model that failed.
    reference : str
        The model from which differences are taken.
    metric : str
        What the models are ranked by.
    fpr : float
        The false positive rate of "tpr_at_fpr".
    pos_label : label
        The cases' label.
    confidence : float
        The intervals' level.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from skimbalance.evaluation import compare
    >>> y = np.arange(200) < 20
    >>> X = np.random.default_rng(0).normal(size=(200, 2)) + y[:, None]
    >>> comparison = compare({"bayes": GaussianNB()}, X, y)
    >>> comparison.metrics.columns.tolist()
    ['model', 'metric', 'estimate', 'low', 'high']
    >>> comparison.scores.shape
    (200, 1)
    """

    metrics: pd.DataFrame
    differences: pd.DataFrame
    subgroups: pd.DataFrame
    timings: pd.DataFrame
    outcomes: pd.DataFrame
    scores: pd.DataFrame
    risks: pd.DataFrame
    chance: dict[str, float]
    errors: dict[str, str]
    reference: str
    metric: str
    fpr: float
    pos_label: Any
    confidence: float

    @property
    def ranking(self) -> pd.DataFrame:
        """A row per model, best first, and failed models last.

        It has each ranking measure with its ``_low`` and ``_high``, the ``difference``
        in ``metric`` from the reference and its ``p_value``, the mean ``fit_time``, and
        any ``error``.
        """
        columns = {}
        for metric in RANKING_METRICS:
            own = self.metrics[self.metrics["metric"] == metric].set_index("model")
            columns[metric] = own["estimate"]
            columns |= {f"{metric}_{end}": own[end] for end in ("low", "high")}
        is_ranked = self.differences["metric"] == self.metric
        gaps = self.differences[is_ranked].set_index("model")
        columns |= {
            "difference": gaps["estimate"].astype(float),
            "p_value": gaps["p_value"].astype(float),
            "fit_time": self.timings.groupby("model")["fit_time"].mean(),
            "error": pd.Series(self.errors, dtype=object),
        }
        models = pd.Index([*self.scores, *self.errors], name="model")
        return pd.DataFrame(columns, index=models)

    def to_html(self, path: str | PathLike[str] | None = None) -> str:
        """Write the report: one page that needs no other file, and no network.

        Parameters
        ----------
        path : str or path-like, default=None
            Where to save the page, if anywhere.

        Returns
        -------
        html : str
            The page.
        """
        page = _report.write_page(self)
        if path is not None:
            Path(path).write_text(page, encoding="utf-8")
        return page

    def __repr__(self) -> str:
        return _report.write_text(self)

    def _repr_html_(self) -> str:
        return _report.write_summary(self)
