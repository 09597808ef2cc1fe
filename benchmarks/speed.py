"""Speed beside the peers, and the package's own budgets."""

import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter

import numpy as np
import pandas as pd
import polars as pl
from imblearn.ensemble import BalancedRandomForestClassifier, EasyEnsembleClassifier
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.model_selection import GridSearchCV

import skimbalance as sk
from benchmarks import peers
from benchmarks.common import duration, make_records, peak_bytes, seconds, section
from skimbalance.datasets import load_nhanes
from skimbalance.evaluation import compare
from skimbalance.preprocessing import EventHistoryFeaturizer, RecordEncoder


def races():
    """Yield a task, our call, and the peer's name and call."""
    X, y = make_records(1_000_000, 40)
    as_polars, labs = pl.from_pandas(X), X.columns[2:].tolist()
    imputer = sk.StratifiedMedianImputer(strata=["sex", "age"])
    strata = pl.col("sex"), pl.col("age").qcut(5)
    task = "Impute 1,000,000 x 40"
    yield (
        task,
        lambda: imputer.fit_transform(X, y),
        "pandas",
        lambda: X.fillna(
            X.groupby([X["sex"], pd.qcut(X["age"], 5)])[labs].transform("median")
        ),
    )
    yield (
        task,
        lambda: imputer.fit_transform(as_polars, y),
        "polars",
        lambda: as_polars.with_columns(
            pl.col(labs).fill_null(pl.col(labs).median().over(strata))
        ),
    )

    wide, is_case = make_records(100_000, 30, case_share=0.0015)
    matrix = RecordEncoder().fit_transform(wide)
    ours = sk.SplitBalEnsemble(n_estimators=700, random_state=0)
    forest = BalancedRandomForestClassifier(700, random_state=0)
    task, name = "700 trees on 100,000 x 30", "Balanced forest"
    for peer_name, peer in [
        (name, forest),
        ("EasyEnsemble", EasyEnsembleClassifier(14)),
    ]:
        yield (
            f"Fit {task}",
            lambda: ours.fit(matrix, is_case),
            peer_name,
            lambda peer=peer: peer.fit(matrix, is_case),
        )
    for label, rows in [("Score them", matrix), ("Score one row", matrix[:1])]:
        yield (
            label,
            lambda rows=rows: ours.predict_proba(rows),
            name,
            lambda rows=rows: forest.predict_proba(rows),
        )

    records, diabetes = load_nhanes(return_X_y=True)
    records = sk.StratifiedMedianImputer().fit_transform(records)
    flow = sk.ConditionalFlowDetector(condition_on=["age", "sex"], random_state=0)
    for rows in (records[:565], records):
        yield (
            f"Fit a flow on {len(rows):,} rows",
            lambda rows=rows: flow.fit(rows),
            "FrEIA",
            lambda rows=rows: peers.fit_freia(rows, ["age", "sex"]),
        )
    sampler = sk.ActGANSampler(random_state=0)
    yield (
        "1,000 rows from 190 cases",
        lambda: sampler.fit(records, diabetes).sample(1000),
        "CTGAN",
        lambda: peers.ctgan_sample(records[diabetes == 1], 1000),
    )
    numbers = records.select_dtypes("number").to_numpy()
    synthesizer = sk.GeneticFeatureSynthesizer(random_state=0)
    yield (
        "Evolve formulas on 4,210 rows",
        lambda: synthesizer.fit(numbers, diabetes),
        "gplearn",
        lambda: peers.gplearn(0).fit(numbers, diabetes),
    )


def beside_peers():
    rows = []
    for task, ours, name, peer in races():
        ours()
        mine, theirs = seconds(ours, budget=2), seconds(peer, budget=2)
        rows.append(
            (task, duration(mine), name, duration(theirs), f"{theirs / mine:.1f}x")
        )
    return pd.DataFrame(
        rows, columns=["Task", "Ours", "Peer", "Its time", "Speed-up"]
    ).set_index("Task")


class ColumnScore(ClassifierMixin, BaseEstimator):
    """Costs nothing, so that ``compare``'s own work can be timed."""

    def __init__(self, column=0):
        self.column = column

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict_proba(self, X):
        return np.column_stack([1 - X[:, self.column], X[:, self.column]])

    def predict(self, X):
        return (X[:, self.column] > 0.5).astype(int)


def budgets():
    """Yield a task, its goal and what was measured."""
    timer = "from time import perf_counter as now; t = now(); import skimbalance"
    timer += "; print(now() - t)"
    yield (
        "``import skimbalance``",
        "0.1 s",
        duration(float(subprocess.check_output([sys.executable, "-c", timer]))),
    )

    model = sk.RareOutcomeClassifier(random_state=0)
    X, y = make_records(5000, 60, n_text=20)
    yield (
        "RareOutcomeClassifier fits 5,000 x 60",
        "3 s",
        duration(seconds(model.fit, X, y, budget=3)),
    )
    yield "… scores one patient", "10 ms", duration(seconds(model.predict_proba, X[:1]))

    search = GridSearchCV(
        model, {"random_state": range(4)}, scoring="average_precision", refit=False
    )
    serial = seconds(search.fit, X, y)
    start = perf_counter()
    search.set_params(n_jobs=2).fit(X, y)
    cold = serial / (perf_counter() - start)
    gains = (
        f"{serial / seconds(search.fit, X, y):.2f}x ({cold:.2f}x while workers start)"
    )
    yield "… 20 fits in ``GridSearchCV(n_jobs=2)``, against serial", "1.6x", gains

    X, y = make_records(1_000_000, 60, n_text=20)
    yield "… fits 1,000,000 x 60", "60 s", duration(seconds(model.fit, X, y))

    rng = np.random.default_rng(0)
    risks = rng.beta(1 + y[:, None], 30, (len(y), 5))
    models = {f"model {j}": ColumnScore(j) for j in range(5)}
    yield (
        "``compare``'s own work, 1,000,000 rows, five models",
        "30 s",
        duration(seconds(compare, models, risks, y)),
    )

    patients = pd.DataFrame(
        {"patient": np.arange(100_000), "index_date": pd.Timestamp("2025")}
    )
    who, what, when = rng.integers(0, [[100_000], [265], [3000]], (3, 10_000_000))
    events = pd.DataFrame(
        {"patient": who, "code": what, "date": pd.to_datetime(when + 17_500, unit="D")}
    )
    featurize = EventHistoryFeaturizer().fit_transform
    yield (
        "Ten million events, 265 codes",
        "seconds",
        duration(seconds(lambda: featurize(patients, events=events))),
    )

    with tempfile.TemporaryDirectory() as folder:
        table = np.lib.format.open_memmap(
            Path(folder) / "X.npy", "w+", np.float32, (1_190_000, 797)
        )
        for block in np.array_split(table, 100):
            block[:] = rng.random(block.shape, np.float32)
        labels = np.full(len(table), -1)
        labels[:23_692] = table[:23_692, :2].sum(axis=1) > 1.3
        start = perf_counter()
        peak = peak_bytes(sk.SSLGANClassifier(random_state=0).fit, table, labels)
        cost = f"{peak / 1e9:.2f} GB, in {duration(perf_counter() - start)}"
    yield "SSLGANClassifier fits a memory-mapped 1,190,000 x 797", "1 GB", cost


def page():
    own = pd.DataFrame(budgets(), columns=["Task", "Goal", "Measured"]).set_index(
        "Task"
    )
    return section(
        "Speed beside the peers",
        """One thread each, after a first call. The peers run at their defaults or their
        paper's settings, so they need not do the same arithmetic: FrEIA trains for 200
        full-batch epochs, and CTGAN for 300.""",
        beside_peers(),
    ) + section(
        "Budgets",
        """On generated records, with one thread unless stated. Memory is the peak that
        ``tracemalloc`` sees, which covers NumPy but not torch's or Arrow's buffers.""",
        own,
    )
