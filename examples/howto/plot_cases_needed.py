"""
How many cases does each model need?
====================================

Confirmed cases are the costly part of a rare-outcome study. Here every model keeps all
the controls, learns from more and more cases, and is tested on the same rows.

The outcome is undiagnosed diabetes in NHANES 2017-2018, from the US National Center for
Health Statistics.
"""

# %%
N_REPEATS = 2  # Of five-fold cross-validation.

from lightgbm import LGBMClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, RepeatedStratifiedKFold
from sklearn.pipeline import make_pipeline
from xgboost import XGBClassifier

from skimbalance import RareOutcomeClassifier
from skimbalance.datasets import load_nhanes
from skimbalance.evaluation import CaseCurveDisplay
from skimbalance.preprocessing import RecordEncoder

X, y = load_nhanes("undiagnosed_diabetes", return_X_y=True)

# %%
# The rivals
# ----------
# The boosted trees are shallow, slow and randomised, which suits few cases. The ridge
# is a logistic regression whose penalty is tuned inside each training set.
gentle = {"max_depth": 3, "learning_rate": 0.05, "colsample_bytree": 0.3}
rivals = {
    "LightGBM": LGBMClassifier(random_state=0, verbose=-1, **gentle),
    "XGBoost": XGBClassifier(random_state=0, **gentle),
    "Tuned ridge": GridSearchCV(
        LogisticRegression(max_iter=1000),
        {"C": [0.003, 0.01, 0.03, 0.1, 0.3]},
        scoring="neg_log_loss",
        cv=3,
    ),
}
models = {"RareOutcomeClassifier": RareOutcomeClassifier(random_state=0)} | {
    name: make_pipeline(RecordEncoder(), rival) for name, rival in rivals.items()
}

cv = RepeatedStratifiedKFold(n_splits=5, n_repeats=N_REPEATS, random_state=0)
display = CaseCurveDisplay.from_estimators(
    models, X, y, n_cases=[5, 10, 20, 40, 80, 150], cv=cv
)

# %%
curves = display.table.pivot(index="n_cases", columns="model", values="estimate")
curves[list(models)].round(3)

# %%
# Cases needed to match it
# ------------------------
# We read off where each rival's curve first reaches ``RareOutcomeClassifier``'s average
# precision, interpolating on the logarithmic axis. The bands are wide and the curves
# are shallow, so these counts are rough, and they are for this one outcome. On it, the
# tuned ridge keeps pace.
import numpy as np
import pandas as pd


def cases_to_reach(curve, target):
    if curve.max() < target:
        return f"over {curve.index[-1]}"
    first = np.argmax(curve >= target)
    if first == 0:
        return f"{curve.index[0]} or fewer"
    ends = curve.iloc[first - 1 : first + 1]
    return f"{np.exp(np.interp(target, ends, np.log(ends.index))):.0f}"


targets = curves.loc[[5, 10, 20, 40, 80], "RareOutcomeClassifier"]
pd.DataFrame(
    {name: [cases_to_reach(curves[name], t) for t in targets] for name in rivals},
    index=[f"To match it at {n_cases} cases" for n_cases in targets.index],
)
