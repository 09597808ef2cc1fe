"""How well each method ranks unseen patients, on the bundled records."""

from collections import defaultdict

import numpy as np
import pandas as pd
from imblearn.over_sampling import SMOTENC
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.mixture import GaussianMixture
from sklearn.neighbors import LocalOutlierFactor
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, QuantileTransformer
from sklearn.svm import OneClassSVM

import skimbalance as sk
from benchmarks import peers
from benchmarks.common import section
from skimbalance.anomaly import OutlierClassifier
from skimbalance.datasets import load_nhanes, load_thyroid

OUTCOMES = {
    "Diabetes": "undiagnosed_diabetes",
    "Stroke": "stroke",
    "Heart attack": "heart_attack",
    "Obesity": "obesity",
    "High BP": "hypertension",
    "Low HDL": "low_hdl",
}
TASKS = {
    name: load_nhanes(target, return_X_y=True) for name, target in OUTCOMES.items()
}
TASKS["Thyroid"] = load_thyroid(return_X_y=True)
CONDITIONS = ["age", "sex"]
SCARCE = ["**RareOutcomeClassifier**", "**Guided flow**", "LightGBM", "Balanced forest"]


def draws(n_cases, n_controls, n_seeds=3):
    """Yield a task, the arguments of a study, and the test rows' labels."""
    for task, (X, y) in TASKS.items():
        for seed in range(n_seeds):
            order = np.random.default_rng(seed).permutation(len(y))
            cases, controls = (order[y.to_numpy()[order] == label] for label in (1, 0))
            test = np.r_[cases[:50], controls[:1200]]
            train = np.r_[cases[50:][:n_cases], controls[1200:][:n_controls]]
            spare = np.setdiff1d(order, np.r_[test, train])
            tables = X.iloc[train], y.iloc[train], X.iloc[test], X.iloc[spare]
            yield task, (*tables, seed), y.iloc[test]


def tabulate(run, *sizes):
    """Average over seeds what ``run`` yields: pairs of a name and test scores."""
    results = defaultdict(lambda: defaultdict(list))
    for task, arguments, truth in draws(*sizes):
        for name, scores in run(*arguments):
            results[task][name].append(average_precision_score(truth, scores))
    table = pd.DataFrame(results).map(np.mean)
    return table.assign(Mean=np.exp(np.log(table).mean(axis=1)))


def scores_of(model, X):
    if hasattr(model, "decision_function"):
        return model.decision_function(X)
    return model.predict_proba(X)[:, 1]


def make_classifiers(seed):
    return {
        "**RareOutcomeClassifier**": sk.RareOutcomeClassifier(random_state=seed),
        "**SplitBalEnsemble**": sk.SplitBalEnsemble(random_state=seed),
        "**Guided flow**": sk.ConditionalFlowDetector(
            condition_on=CONDITIONS, guided=True, random_state=seed
        ),
        "LightGBM": peers.lightgbm(seed),
        "XGBoost": peers.xgboost(seed),
        "Tuned ridge": peers.ridge(seed),
        "Balanced forest": peers.balanced_forest(seed),
    }


def classifiers(X, y, test, _, seed):
    for name, model in make_classifiers(seed).items():
        yield name, scores_of(model.fit(X, y), test)
        if isinstance(model, sk.RareOutcomeClassifier):
            yield from ablations(model, test)


def ablations(rare, test):
    weights = rare.weights_
    for member, is_kept in zip(rare.member_shares_, 1 - np.eye(3), strict=True):
        rare.weights_ = weights * is_kept
        yield f"… without {member}", scores_of(rare, test)


def scarce(X, y, test, _, seed):
    models = make_classifiers(seed)
    for name in SCARCE:
        yield name, scores_of(models[name].fit(X, y), test)


def make_detectors(seed):
    options = {"condition_on": CONDITIONS, "random_state": seed}
    models = {
        "**ConditionalFlowDetector**": sk.ConditionalFlowDetector(**options),
        "… with equalize=False": sk.ConditionalFlowDetector(equalize=False, **options),
        "… as published": sk.ConditionalFlowDetector.published(**options),
    }
    for name, wrapped in {
        "Isolation forest": None,
        "One-class SVM": OneClassSVM(),
        "Gaussian mixture": GaussianMixture(2, reg_covar=0.01),
        "Local outlier factor": LocalOutlierFactor(novelty=True),
    }.items():
        models[name] = OutlierClassifier(wrapped, random_state=seed)
    return models


def detectors(X, _, test, __, seed):
    for name, model in make_detectors(seed).items():
        yield name, scores_of(model.fit(X), test)


def samplers(X, y, test, _, seed):
    imputer = sk.StratifiedMedianImputer()
    X, test = imputer.fit_transform(X), imputer.transform(test)
    options = {"sampling_strategy": {1: 1000}, "random_state": seed}
    text = X.columns.difference(X.select_dtypes("number").columns).tolist()
    for name, sampler in {
        "**ActGANSampler**": sk.ActGANSampler(**options),
        "… with n_steps=1": sk.ActGANSampler(n_steps=1, **options),
        "SMOTE-NC": SMOTENC(text, **options),
        "No resampling": None,
    }.items():
        resampled = (X, y) if sampler is None else sampler.fit_resample(X, y)
        yield name, scores_of(peers.lightgbm(seed).fit(*resampled), test)


def semi_supervised(X, y, test, spare, seed):
    everyone, labels = pd.concat([X, spare]), np.r_[y, np.full(len(spare), -1)]
    for name, model in {
        "**SSLGANClassifier**": sk.SSLGANClassifier(random_state=seed),
        "… with skip_path=False": sk.SSLGANClassifier(
            skip_path=False, random_state=seed
        ),
        "**RareOutcomeClassifier**": sk.RareOutcomeClassifier(random_state=seed),
    }.items():
        yield name, scores_of(model.fit(everyone, labels), test)
    for name, model in {
        "… without unlabelled rows": sk.RareOutcomeClassifier(random_state=seed),
        "MLP": peers.encoded(MLPClassifier((64, 64), max_iter=60, random_state=seed)),
        "Random forest": peers.encoded(RandomForestClassifier(random_state=seed)),
        "Tuned ridge": peers.ridge(seed),
    }.items():
        yield name, scores_of(model.fit(X, y), test)


def formulas(X, y, test, _, seed):
    imputer = sk.StratifiedMedianImputer()
    X = imputer.fit_transform(X.select_dtypes("number").to_numpy())
    test = imputer.transform(test.select_dtypes("number").to_numpy())
    last_three = FunctionTransformer(lambda table: table[:, -3:])
    for name, steps in {
        "**GeneticFeatureSynthesizer**": [
            sk.GeneticFeatureSynthesizer(random_state=seed),
            last_three,
        ],
        "gplearn": [peers.gplearn(seed)],
        "Three best columns": [QuantileTransformer(n_quantiles=200), SelectKBest(k=3)],
    }.items():
        normal = QuantileTransformer(n_quantiles=200, output_distribution="normal")
        yield (
            name,
            scores_of(
                make_pipeline(*steps, normal, LogisticRegression()).fit(X, y), test
            ),
        )


def page():
    studies = [
        ("Two cases", (scarce, 2, 500), "Training on 2 cases and 500 controls."),
        ("Five cases", (scarce, 5, 500), "Training on 5 cases and 500 controls."),
        (
            "Ten cases",
            (classifiers, 10, 500),
            """Training on 10 cases and 500 controls. "Without" rows set one member's
            weight to zero after fitting.""",
        ),
        (
            "A hundred cases",
            (classifiers, 100, 1800),
            "Training on 100 cases and 1,800 controls.",
        ),
        (
            "No cases",
            (detectors, 0, 1000),
            """Training on 1,000 controls. The first row's score is standardised by age
            and sex, which costs it wherever they predict the outcome.""",
        ),
        (
            "Over-sampling",
            (samplers, 100, 1800),
            """LightGBM, after raising 100 cases to 1,000 beside 1,800 controls, with
            gaps filled first.""",
        ),
        (
            "Few labels",
            (semi_supervised, 50, 150),
            """50 cases and 150 controls. The first three rows also get all remaining
            training rows, unlabelled.""",
        ),
        (
            "Three formulas",
            (formulas, 100, 1800, 1),
            """Logistic regression on three features made from the numeric columns of
            100 cases and 1,800 controls; one draw.""",
        ),
    ]
    return "".join(
        section(title, method, tabulate(*run)) for title, run, method in studies
    )
