"""
Tuning SSLGANClassifier with unlabelled rows
============================================

Ordinary cross-validation would score the unlabelled rows as if -1 were a class.
:class:`~skimbalance.model_selection.SemiSupervisedSplit` keeps them in every training
set and out of every test set.

The records are from NHANES 2017-2018, by the US National Center for Health Statistics.
We hide two thirds of the training labels.
"""

# %%
from sklearn.model_selection import train_test_split

from skimbalance.datasets import load_nhanes

X, y = load_nhanes("undiagnosed_diabetes", return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)
few_labels = y_train.where(y_train.index % 3 == 0, -1)
few_labels.value_counts().to_frame()

# %%
# The search
# ----------
# ``skip_path=False`` is the paper's network. The default adds an additive model to it.
import pandas as pd
from sklearn.model_selection import GridSearchCV

from skimbalance import SSLGANClassifier
from skimbalance.model_selection import SemiSupervisedSplit

search = GridSearchCV(
    SSLGANClassifier(n_steps=150, random_state=0),
    {"skip_path": [True, False], "noise": [0.15, 0.5]},
    scoring="average_precision",
    cv=SemiSupervisedSplit(3),
)
search.fit(X_train, few_labels)

results = pd.DataFrame(search.cv_results_).sort_values("rank_test_score")
results.filter(regex="param_|(mean|std)_test").round(3)

# %%
# Each fold tests about fifteen cases, so small differences are noise. Keep the grid
# small, and test the winner on rows that the search never saw.
from sklearn.metrics import average_precision_score

from skimbalance.metrics import bootstrap_interval, chance_average_precision

risk = search.predict_proba(X_test)[:, 1]
interval = bootstrap_interval(average_precision_score, y_test, risk, n_resamples=300)
print("Average precision {:.3f} ({:.3f} to {:.3f})".format(*interval))
print(f"Chance            {chance_average_precision(y_test.sum(), len(y_test)):.3f}")

# %%
# Loss curves
# -----------
# The two networks work against each other, so neither loss need reach zero. If one runs
# away, lower ``learning_rate``.
from skimbalance.evaluation import LossCurveDisplay

LossCurveDisplay.from_estimator(search.best_estimator_)
