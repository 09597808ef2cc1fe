"""Every estimator's methods, from each container, on small and large tables."""

from functools import partial

import numpy as np
import pandas as pd
import polars as pl

import skimbalance as sk
from benchmarks.common import duration, make_records, peak_bytes, seconds, section
from skimbalance import anomaly, neural_network, preprocessing

ESTIMATORS = [
    preprocessing.RecordEncoder,
    preprocessing.ChiMergeDiscretizer,
    partial(sk.StratifiedMedianImputer, strata=[1, 0]),
    sk.GeneticFeatureSynthesizer,
    partial(sk.ActGANSampler, sampling_strategy=0.06),
    sk.RareOutcomeClassifier,
    sk.SplitBalEnsemble,
    partial(sk.ConditionalFlowDetector, condition_on=[0, 1]),
    sk.SSLGANClassifier,
    anomaly.OutlierClassifier,
    anomaly.GOADDetector,
    neural_network.SELUClassifier,
    neural_network.TabNetClassifier,
    neural_network.FTTransformerClassifier,
]
METHODS = [
    "transform",
    "decision_function",
    "predict_proba",
    "predict",
    "explain",
    "score_samples",
    "latent",
]
CONTAINERS = {
    "array": np.ascontiguousarray,
    "pandas": lambda X: X,
    "polars": pl.from_pandas,
}
SIZES = {"narrow": (30, [700, 50_000, 1_000_000]), "wide": (800, [700, 50_000])}
MAX_SECONDS = 12
TOO_NARROW = "FTTransformerClassifier"
SLOW_SCORERS = {"FTTransformerClassifier", "GOADDetector", "TabNetClassifier"}


def calls(model):
    """Return the model's methods by name, each taking a table and its labels."""
    scorers = {name: getattr(model, name) for name in METHODS if hasattr(model, name)}
    fit = getattr(model, "fit_resample", model.fit)
    return {"fit": fit} | {name: lambda X, y, f=f: f(X) for name, f in scorers.items()}


def measure(model, tables):
    """Yield the rows, container, method and seconds of each quick enough call."""
    X, y = tables[700]
    for container, convert in CONTAINERS.items():
        model.fit(convert(X), y)  # This also loads whatever is loaded on first use.
        for name, call in list(calls(model).items())[1:]:
            call(convert(X[:1]), y)
            yield 1, container, name, seconds(call, convert(X[:1]), y, budget=0.05)

    latest = {}
    for n_rows, (X, y) in tables.items():
        for position, (name, call) in enumerate(calls(model).items()):
            rows_before, time_before = latest.get(name, (n_rows, 0))
            # Most fits sample their rows, so their time says nothing about growth.
            estimate = time_before * (1 if name == "fit" else n_rows / rows_before)
            if estimate > MAX_SECONDS:
                continue
            for container, convert in CONTAINERS.items():
                # Containers differ only in reading, which every method shares.
                if container == "pandas" or (
                    position < 2 and estimate < MAX_SECONDS / 4
                ):
                    time = seconds(call, convert(X), y)
                    latest[name] = n_rows, time
                    yield n_rows, container, name, time


def timings():
    records = []
    for shape, (n_columns, sizes) in SIZES.items():
        tables = {n_rows: make_records(n_rows, n_columns) for n_rows in sizes}
        for model in (make() for make in ESTIMATORS):
            if (name := type(model).__name__) != TOO_NARROW or shape == "narrow":
                records += [(name, shape, *row) for row in measure(model, tables)]
    columns = ["estimator", "shape", "rows", "container", "method", "seconds"]
    return pd.DataFrame(records, columns=columns)


def memory():
    X, y = make_records(1_000_000, 30)
    peaks = {}
    for model in (make() for make in ESTIMATORS):
        fit, *scorers = calls(model).values()
        is_slow = type(model).__name__ in SLOW_SCORERS
        steps = [fit, *scorers[: not is_slow]]
        peaks[type(model).__name__] = max(peak_bytes(step, X, y) for step in steps)
    return pd.Series(peaks) / X.memory_usage().sum()


def page():
    times = timings()
    times["kind"] = np.where(times["method"] == "fit", "Fit", "Score")
    is_extra = times["method"].isin(["explain", "score_samples", "latent"])
    times["label"] = times["estimator"].mask(
        is_extra, times["estimator"] + "." + times["method"]
    )
    text = ""
    for shape, (n_columns, _) in SIZES.items():
        own = times[(times["shape"] == shape) & (times["container"] == "pandas")]
        table = own.pivot_table("seconds", "label", ["kind", "rows"], "max", sort=False)
        table = table.sort_index(axis=1).rename_axis(None)
        table.columns = [f"{kind} {rows:,}" for kind, rows in table.columns]
        method = f"""From pandas, by number of rows. "Score" is the slowest of
            ``transform``, ``predict``, ``predict_proba`` and ``decision_function``. A
            dash marks a call that does not exist, or would take over
            {MAX_SECONDS} s at the rate of the size before."""
        text += section(
            f"Every estimator, {n_columns} columns", method, table, duration
        )

    calls_ = times.pivot_table(
        "seconds", ["estimator", "shape", "method", "rows"], "container"
    )
    rows = calls_.index.get_level_values("rows")
    cost = calls_[["pandas", "polars"]].max(axis=1) / calls_["array"]
    narrow = calls_["pandas"].xs("narrow", level="shape").unstack()
    summary = pd.DataFrame(
        {
            "One row (10 ms)": calls_[rows == 1]
            .max(axis=1)
            .groupby("estimator")
            .max()
            .map(duration),
            "Frame / array (1.5)": cost[rows == 1_000_000].groupby("estimator").max(),
            "Growth (12)": (narrow[1_000_000] / narrow[50_000])
            .groupby("estimator")
            .max()
            ** np.emath.logn(20, 10),
            "Memory (3)": memory(),
        }
    ).fillna("\N{EN DASH}")
    method = """Each estimator's worst case over methods and containers, with the goal
        in brackets: one row at either width; the cost of a dataframe over an array at
        a million rows; the time for ten times the rows, from 50,000 to a million; and
        peak memory over the input's, at a million rows. Large calls are timed once, so
        their ratios are noisy."""
    return text + section("Worst cases", method, summary, "{:.1f}".format)
