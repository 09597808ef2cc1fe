"""Whether risks are right, and whether acting on them helps."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from skimbalance._parameters import check_parameters, optional, whole
from skimbalance.evaluation._measures import measure_net_benefit
from skimbalance.evaluation._plot.base import GUIDE, add_legend_below
from skimbalance.evaluation._plot.scores import ScoreDisplay
from skimbalance.evaluation._resampling import Resamples, as_measure
from skimbalance.evaluation._wording import percent
from skimbalance.metrics._decisions import read_thresholds, weigh_decisions

_CASES_PER_BIN = 5


class CalibrationDisplay(ScoreDisplay):
    """Observed against predicted risk, with intervals.

    The axes are on a square-root scale, so that small risks can be told apart. Make one
    with :meth:`from_comparison` or :meth:`from_predictions`.

    Parameters
    ----------
    is_case : ndarray of bool of shape (n_samples,)
        The outcomes.
    scores : dict of str to ndarray of shape (n_samples,)
        Each model's risks.
    n_bins : int, default=None
        The number of groups of equal size; by default 3 to 10, as the cases allow.
    **options
        ``patients``, the number of each row's patient, and ``confidence``.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from skimbalance.evaluation import CalibrationDisplay
    >>> y, risk = [0, 0, 0, 0, 1, 0, 1, 0], [0.1] * 4 + [0.4] * 4
    >>> display = CalibrationDisplay.from_predictions(y, risk, ax=Figure().gca())
    >>> display.ax_.lines[0].get_xydata().round(2).tolist()
    [[0.1, 0.0], [0.4, 0.5]]
    """

    _needs_risks = True

    def __init__(
        self,
        is_case: np.ndarray,
        scores: Mapping[str, np.ndarray],
        *,
        n_bins: int | None = None,
        **options: Any,
    ) -> None:
        check_parameters({"n_bins": n_bins}, {"n_bins": optional(whole(1))})
        super().__init__(is_case, scores, **options)
        self.n_bins = n_bins

    def _draw(self, *panels: Any) -> None:
        (ax,) = panels
        resamples, entries, top = self._resample(), {}, 0.0
        for name, risks in self.scores.items():
            predicted, observed, low, high = self._group(resamples, risks)
            style = self._line_style(name) | self._styles[name] | {"linewidth": 1.2}
            (entries[name],) = ax.plot(predicted, observed, markersize=4, **style)
            ax.vlines(predicted, low, high, style["color"], alpha=0.4, linewidth=1)
            top = np.nanmax([top, *predicted, *observed, *high])
        top = 1.0 if top > 0.75 else 1.1 * top
        diagonal = np.linspace(0, top)
        (entries["Perfect calibration"],) = ax.plot(diagonal, diagonal, **GUIDE)
        ticks = _root_ticks(top)
        names = list(map(percent, ticks))
        ax.set_xscale("function", functions=(_root, _square))
        ax.set_yscale("function", functions=(_root, _square))
        ax.set_xticks(ticks, names)
        ax.set_yticks(ticks, names)
        limits = (-top / 4000, top)
        ax.set(
            xlim=limits, xlabel="Predicted risk", ylim=limits, ylabel="Observed risk"
        )
        add_legend_below(ax, entries)

    def _group(self, resamples: Resamples, risks: np.ndarray) -> np.ndarray:
        """Return the groups' mean risks, and their shares of cases with intervals."""
        n_bins = self.n_bins or np.clip(self.is_case.sum() // _CASES_PER_BIN, 3, 10)
        bins = np.quantile(risks, np.arange(1, n_bins) / n_bins).searchsorted(risks)
        points = []
        for rows in (bins == number for number in np.unique(bins)):
            some = resamples[rows]
            shares = some.mean(self.is_case[rows])
            observed = as_measure(shares, some.count_patients(), is_share=True)
            points.append([risks[rows].mean(), *some.interval(observed)])
        return np.transpose(points)


class DecisionCurveDisplay(ScoreDisplay):
    """Net benefit against the risk at which one acts, with confidence bands.

    Make one with :meth:`from_comparison` or :meth:`from_predictions`.

    Parameters
    ----------
    is_case : ndarray of bool of shape (n_samples,)
        The outcomes.
    scores : dict of str to ndarray of shape (n_samples,)
        Each model's risks.
    thresholds : array-like of float, default=None
        The risks to show; by default up to six times the base rate.
    **options
        ``patients``, the number of each row's patient, and ``confidence``.

    See Also
    --------
    skimbalance.metrics.net_benefit : The measure itself.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from skimbalance.evaluation import DecisionCurveDisplay
    >>> display = DecisionCurveDisplay.from_predictions(
    ...     [0, 0, 0, 1], [0.1, 0.1, 0.3, 0.6], thresholds=[0.2, 0.5], ax=Figure().gca()
    ... )
    >>> display.ax_.lines[0].get_ydata()
    array([0.1875, 0.25  ])
    """

    _needs_risks = True

    def __init__(
        self,
        is_case: np.ndarray,
        scores: Mapping[str, np.ndarray],
        *,
        thresholds: Any = None,
        **options: Any,
    ) -> None:
        super().__init__(is_case, scores, **options)
        if thresholds is None:
            thresholds = np.linspace(0, min(0.8, 6 * is_case.mean()), 80)
        self.thresholds = np.unique(read_thresholds(thresholds, "thresholds"))

    def _draw(self, *panels: Any) -> None:
        (ax,) = panels
        resamples, thresholds, entries = self._resample(), self.thresholds, {}
        for name, risks in self.scores.items():
            measure = measure_net_benefit(resamples, self.is_case, risks, thresholds)
            benefit, low, high = resamples.interval(measure)
            style = self._line_style(name)
            (entries[name],) = ax.plot(thresholds, benefit, **style)
            ax.fill_between(
                thresholds, low, high, color=style["color"], alpha=0.1, lw=0
            )
        base_rate = self.is_case.mean()
        everyone = weigh_decisions(base_rate, 1 - base_rate, thresholds)
        (entries["Examine everyone"],) = ax.plot(thresholds, everyone, **GUIDE)
        entries["Examine no one"] = ax.axhline(0, color="black", linewidth=0.8)
        ax.margins(x=0)
        ax.xaxis.set_major_formatter(lambda risk, _: percent(risk))
        ax.set(xlabel="Risk threshold", ylabel="Net benefit")
        ax.set_ylim(-0.25 * base_rate, 1.15 * base_rate)
        add_legend_below(ax, entries)


def _root(values: np.ndarray) -> np.ndarray:
    return np.sign(values) * np.sqrt(np.abs(values))


def _square(values: np.ndarray) -> np.ndarray:
    return values * np.abs(values)


def _root_ticks(top: float) -> list[float]:
    """Choose round risks that lie well apart on a square-root axis."""
    ticks = [0.0]
    for tick in np.outer(10.0 ** np.arange(-6, 1), [1, 2, 5]).ravel():
        if tick <= top and tick**0.5 - ticks[-1] ** 0.5 > 0.11 * top**0.5:
            ticks.append(tick)
    return ticks
