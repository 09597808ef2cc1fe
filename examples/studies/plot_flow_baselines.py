"""
The conditional flow against ten baselines
==========================================

"A machine learning approach using conditional normalizing flow to address extreme class
imbalance problems in personal health records" had 13 people with diabetes among 706. A
flow trained on the controls alone doubled LightGBM's average precision, and beat every
other model.

We look for undiagnosed diabetes in NHANES 2017-2018, from the US National Center for
Health Statistics. Each training set is cut down to the paper's size, 10 cases and 550
controls. The test sets stay whole, so that 190 cases judge the models.
"""

# %%
N_REPEATS = 2  # Of five-fold cross-validation. The paper has 50 splits.

from sklearn.model_selection import RepeatedStratifiedKFold

from skimbalance.datasets import load_nhanes
from skimbalance.model_selection import CaseControlSplit, CaseThinningSplit

X, y = load_nhanes("undiagnosed_diabetes", return_X_y=True)
folds = RepeatedStratifiedKFold(n_splits=5, n_repeats=N_REPEATS, random_state=0)
cv = CaseControlSplit(CaseThinningSplit(folds, n_cases=10), controls_per_case=55)

# %%
# The paper's preprocessing
# -------------------------
# Skewed columns are logged, gaps are imputed iteratively, everything is scaled by its
# median and quartiles, and each group of related columns is reduced by PCA. The steps
# are fitted inside each split, and cached so that the models share them.
from tempfile import TemporaryDirectory

import numpy as np
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, RobustScaler

from skimbalance.preprocessing import RecordEncoder

body = ["weight_kg", "bmi", "waist_cm"]
diet = ["energy_kcal", "protein_g", "carbohydrate_g", "sugar_g", "fiber_g", "fat_g"]
skewed = [*diet, "alcohol_g", "depression_score", *X.filter(like="blood_")]
preprocessing = make_pipeline(
    make_column_transformer(
        (FunctionTransformer(np.log1p), skewed),
        (RecordEncoder(scaling=None), make_column_selector(dtype_exclude="number")),
        remainder="passthrough",
        verbose_feature_names_out=False,
    ),
    IterativeImputer(
        n_nearest_features=10, skip_complete=True, tol=0.1, random_state=0
    ),
    RobustScaler(),
    make_column_transformer((PCA(1), body), (PCA(2), diet), remainder="passthrough"),
).set_output(transform="pandas")
cache = TemporaryDirectory()

# %%
# The models
# ----------
# The four classifiers have class weights, and are tuned by five-fold cross-validation
# on small grids. The other baselines are not tuned, and the FT-Transformer is cut to
# one block to save time.
from lightgbm import LGBMClassifier
from sklearn.ensemble import IsolationForest, RandomForestClassifier
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC, OneClassSVM
from xgboost import XGBClassifier

from skimbalance import ConditionalFlowDetector
from skimbalance.anomaly import GOADDetector, OutlierClassifier
from skimbalance.neural_network import FTTransformerClassifier, TabNetClassifier


def tuned(model, **grid):
    return GridSearchCV(model, grid, scoring="average_precision", cv=5)


weighted = {"class_weight": "balanced", "random_state": 0}
as_in_the_paper = {
    "SVM": tuned(SVC(**weighted), C=[0.1, 1]),
    "Random forest": tuned(
        RandomForestClassifier(50, **weighted), min_samples_leaf=[5, 20]
    ),
    "LightGBM": tuned(LGBMClassifier(verbose=-1, **weighted), num_leaves=[2, 8]),
    "XGBoost": tuned(XGBClassifier(scale_pos_weight=55), max_depth=[1, 3]),
    "One-class SVM": OutlierClassifier(OneClassSVM(), random_state=0),
    "Isolation forest": OutlierClassifier(IsolationForest(), random_state=0),
    "Gaussian mixture": OutlierClassifier(
        GaussianMixture(2, reg_covar=0.01), random_state=0
    ),
    "GOAD": GOADDetector(n_transforms=64, random_state=0),
    "TabNet": TabNetClassifier(random_state=0),
    "FT-Transformer": FTTransformerClassifier(n_blocks=1, n_steps=60, random_state=0),
    "Published flow": ConditionalFlowDetector.published(
        condition_on=["remainder__age", "remainder__sex_male"], random_state=0
    ),
}
models = {
    name: make_pipeline(preprocessing, model, memory=cache.name)
    for name, model in as_in_the_paper.items()
}

# %%
# Two more flows take the table as it is: this library's default, and the guided one,
# which lets the ten cases choose the direction that is scored.
from skimbalance.evaluation import RankingDisplay, compare

conditions = {"condition_on": ["age", "sex"], "random_state": 0}
models["Default flow"] = ConditionalFlowDetector(**conditions)
models["Guided flow"] = ConditionalFlowDetector(guided=True, **conditions)

comparison = compare(models, X, y, cv=cv, reference="LightGBM")
cache.cleanup()
comparison

# %%
RankingDisplay.from_comparison(comparison, metrics=["average_precision", "roc_auc"])

# %%
# The paper's test sets for detectors
# -----------------------------------
# The paper scores its detectors on test sets of about 3 cases among 142 people, and
# averages the results. :class:`~skimbalance.model_selection.ControlOnlySplit` draws
# such sets. In one so small, even a random ranking has an average precision well above
# the base rate, which the paper takes for chance.
import pandas as pd
from sklearn.model_selection import cross_val_score

from skimbalance.metrics import chance_average_precision
from skimbalance.model_selection import ControlOnlySplit

cohort = pd.concat(
    [X[y == 1].sample(15, random_state=0), X[y == 0].sample(695, random_state=0)]
)
scores = cross_val_score(
    ConditionalFlowDetector.published(**conditions),
    cohort,
    y[cohort.index],
    cv=ControlOnlySplit(n_repeats=N_REPEATS),
    scoring="average_precision",
)
print(f"Base rate:      {3 / 142:.3f}")
print(f"Random ranking: {chance_average_precision(3, 142):.3f}")
print(f"Published flow: {scores.mean():.3f}")

# %%
# The paper's result, and ours
# ----------------------------
# The base rates differ, 1.8% there and 4.5% here, so compare the models within a
# column.
ranking = comparison.ranking
shown = ["LightGBM", "Published flow", "Default flow", "Guided flow"]
pd.DataFrame(
    {
        "Paper's AP": pd.Series({"LightGBM": 0.16, "Published flow": 0.34}),
        "Our AP": ranking["average_precision"],
        "Paper's AUC": pd.Series({"LightGBM": 0.82, "Published flow": 0.83}),
        "Our AUC": ranking["roc_auc"],
    },
    index=shown,
).style.format(precision=3, na_rep="")

# %%
gaps = comparison.differences.query("metric == 'average_precision'").set_index("model")
for name in shown[1:]:
    gap, low, high = gaps.loc[name, ["estimate", "low", "high"]]
    verdict = "held" if low > 0 else "reversed" if high < 0 else "not shown"
    print(f"{name} beats LightGBM: {verdict}, AP {gap:+.3f} ({low:+.3f}, {high:+.3f})")

place = ranking.drop(shown[2:]).index.get_loc("Published flow") + 1
print(f"The published flow, first in the paper, is number {place} of its 11 models.")
