"""
Tuning a pipeline on a raw DataFrame
====================================

Every step here takes a table with text and gaps, and the first two give one back. So
they chain with no ``ColumnTransformer``, and later steps can still name columns.

The records are from NHANES 2017-2018, by the US National Center for Health Statistics.
"""

# %%
from sklearn.model_selection import train_test_split

from skimbalance.datasets import load_nhanes

X, y = load_nhanes("undiagnosed_diabetes", return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)
X_train[["age", "sex", "smoking", "waist_cm", "hdl", "sugar_g"]].head()

# %%
# The search
# ----------
# Score by average precision. Accuracy would favour flagging nobody. Setting a step to
# ``"passthrough"`` asks whether it earns its place.
import pandas as pd
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline

from skimbalance import (
    GeneticFeatureSynthesizer,
    SplitBalEnsemble,
    StratifiedMedianImputer,
)

synthesizer = GeneticFeatureSynthesizer(random_state=0)
pipeline = Pipeline(
    [
        ("impute", StratifiedMedianImputer()),
        ("formulas", synthesizer),
        ("model", SplitBalEnsemble(random_state=0)),
    ]
)
grid = {
    "impute__strata": [None, ["age", "sex"]],
    "formulas": ["passthrough", synthesizer],
}
search = GridSearchCV(pipeline, grid, scoring="average_precision")
search.fit(X_train, y_train)

results = pd.DataFrame(search.cv_results_).sort_values("rank_test_score")
results.filter(regex="param_|(mean|std)_test").round(3)

# %%
# The winner on unseen rows
# -------------------------
# The best of several scores is too hopeful, so test on rows that the search never saw.
# With a few dozen cases, the interval is wider than the gaps between the candidates.
from sklearn.metrics import average_precision_score

from skimbalance.evaluation import PrecisionRecallDisplay
from skimbalance.metrics import bootstrap_interval

risk = search.predict_proba(X_test)[:, 1]
interval = bootstrap_interval(average_precision_score, y_test, risk)
print("Average precision {:.3f} ({:.3f} to {:.3f})".format(*interval))
PrecisionRecallDisplay.from_predictions(y_test, {"Best pipeline": risk})
