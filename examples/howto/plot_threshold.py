"""
Choosing a threshold
====================

``predict_proba`` gives a risk, and ``predict`` says whom to examine. With a rare
outcome almost nobody's risk reaches one half, so the threshold has to come from
elsewhere: the base rate, the clinic's capacity, or what a missed case costs.

The records are from NHANES 2017-2018, by the US National Center for Health Statistics.
"""

# %%
from skimbalance import RareOutcomeClassifier
from skimbalance.datasets import load_nhanes

X, y = load_nhanes("undiagnosed_diabetes", return_X_y=True)

# %%
# Four rules for one model
# ------------------------
# - By default, ``predict`` flags anyone whose risk is at least the base rate.
# - ``target_fpr`` flags a given share of the controls, which suits a fixed capacity.
# - If finding a case is worth nine needless examinations, act at a risk of
#   1 / (1 + 9). scikit-learn's ``FixedThresholdClassifier`` does that.
# - A threshold of one half is the usual default elsewhere.
from sklearn.model_selection import FixedThresholdClassifier

from skimbalance.evaluation import compare

model = RareOutcomeClassifier(random_state=0)
rules = {
    "Base rate": model,
    "5% of controls": RareOutcomeClassifier(target_fpr=0.05, random_state=0),
    "Risk of 10%": FixedThresholdClassifier(model, threshold=0.1),
    "Risk of 50%": FixedThresholdClassifier(model, threshold=0.5),
}
comparison = compare(rules, X, y)
table = comparison.metrics.pivot(index="model", columns="metric", values="estimate")
table.loc[list(rules), ["sensitivity", "specificity", "ppv", "accuracy"]].round(3)

# %%
# The last rule has the best accuracy, and finds next to no one.
#
# Can the risks be taken at face value?
# -------------------------------------
# A threshold set by costs needs calibrated risks, which lie on the diagonal on the
# left. On the right, the model is worth using at any threshold where its net benefit is
# above those of examining everyone and no one.
import matplotlib.pyplot as plt

from skimbalance.evaluation import CalibrationDisplay, DecisionCurveDisplay

is_case = comparison.outcomes["is_case"]
risks = {"RareOutcomeClassifier": comparison.risks["Base rate"]}
fig, (left, right) = plt.subplots(ncols=2, figsize=(10, 4.8), layout="constrained")
CalibrationDisplay.from_predictions(is_case, risks, ax=left)
DecisionCurveDisplay.from_predictions(is_case, risks, ax=right)
