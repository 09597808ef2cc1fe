"""Whether risks and thresholds hold on unseen patients of the bundled records."""

import numpy as np
import pandas as pd
from imblearn.pipeline import make_pipeline

import skimbalance as sk
from benchmarks import peers
from benchmarks.common import section
from benchmarks.quality import draws, make_detectors
from skimbalance.metrics import calibration_summary

CONTROLS_PER_CASE = 24


def risk_models(seed):
    return {
        "**RareOutcomeClassifier**": sk.RareOutcomeClassifier(random_state=seed),
        "… after ActGANSampler": make_pipeline(
            sk.ActGANSampler(random_state=seed),
            sk.RareOutcomeClassifier(prevalence=0.04, random_state=seed),
        ),
        "**SplitBalEnsemble**": sk.SplitBalEnsemble(random_state=seed),
        "LightGBM": peers.lightgbm(seed),
        "Balanced forest": peers.balanced_forest(seed),
    }


def quartiles(values):
    return "{1:.2f} ({0:.2f} to {2:.2f})".format(
        *np.nanpercentile(values, [25, 50, 75])
    )


def calibration():
    records = []
    for n_cases in (5, 70):
        for _, (X, y, test, _, seed), truth in draws(
            n_cases, CONTROLS_PER_CASE * n_cases
        ):
            for name, model in risk_models(seed).items():
                risks = model.fit(X, y).predict_proba(test)[:, 1]
                slope = calibration_summary(truth, risks).slope
                records += [
                    (name, f"Level, {n_cases} cases", risks.mean() / truth.mean()),
                    (name, f"Slope, {n_cases} cases", slope),
                ]
    table = pd.DataFrame(records).pivot_table(2, 0, 1, quartiles, sort=False)
    return table.rename_axis(None)


def false_alarms():
    records = []
    for _, (X, _, test, _, seed), truth in draws(0, 1000):
        controls = test[truth == 0].dropna(subset="age")
        thirds = pd.qcut(controls["age"], 3, ["Youngest", "Middle", "Oldest"])
        for name, model in make_detectors(seed).items():
            flags = model.fit(X).predict(controls)
            records += zip([name] * len(flags), thirds, flags, strict=True)
    table = pd.DataFrame(records).pivot_table(2, 0, 1, sort=False).rename_axis(None)
    return table[list(thirds.cat.categories)]


def page():
    return section(
        "Calibration",
        """The median and quartiles over outcomes and draws, with 4% cases in training
        and test. The level is the mean risk over the true rate. Both it and the slope
        are ideally 1. The peers balance their classes.""",
        calibration(),
    ) + section(
        "False alarms by age",
        """The share of unseen controls flagged in each third, at ``target_fpr=0.05``,
        after training on 1,000 controls.""",
        false_alarms(),
        "{:.1%}".format,
    )
