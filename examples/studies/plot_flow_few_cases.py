"""
The conditional flow as cases become scarce
===========================================

"A machine learning approach using conditional normalizing flow to address extreme class
imbalance problems in personal health records" also thinned the cases of common
conditions. With many cases LightGBM led; with very few the flow did, and no resampling
method helped LightGBM back.

We do the same for obesity and hypertension in NHANES 2017-2018, from the US National
Center for Health Statistics. Each table keeps all its controls, and enough cases for a
base rate of 5%. Training sets have about 500 controls, close to the paper's.
"""

# %%
N_REPEATS = 1  # Of five-fold cross-validation. The paper has 50 splits.

from imblearn.under_sampling import RandomUnderSampler
from sklearn.model_selection import RepeatedStratifiedKFold

from skimbalance.datasets import load_nhanes
from skimbalance.model_selection import CaseControlSplit, CaseThinningSplit


def load_rare(outcome):
    X, y = load_nhanes(outcome, return_X_y=True)
    n_cases = int((y == 0).sum()) // 19
    return RandomUnderSampler(
        sampling_strategy={1: n_cases}, random_state=0
    ).fit_resample(X, y)


tables = {outcome: load_rare(outcome) for outcome in ("obesity", "hypertension")}
folds = RepeatedStratifiedKFold(n_splits=5, n_repeats=N_REPEATS, random_state=0)
cv = CaseControlSplit(folds, controls_per_case=3.5)

# %%
# Fewer and fewer cases
# ---------------------
# Only the training cases are thinned. The test rows stay the same along each curve, so
# the published and default flows, which learn from no case, have nearly level ones.
# Here every model reads the raw table;
# :ref:`sphx_glr_auto_examples_studies_plot_flow_baselines.py` has the paper's
# preprocessing.
import matplotlib.pyplot as plt
from imblearn.pipeline import make_pipeline
from lightgbm import LGBMClassifier

from skimbalance import ConditionalFlowDetector
from skimbalance.evaluation import CaseCurveDisplay
from skimbalance.preprocessing import RecordEncoder

lightgbm = LGBMClassifier(
    num_leaves=8, class_weight="balanced", random_state=0, verbose=-1
)
conditions = {"condition_on": ["age", "sex"], "random_state": 0}
models = {
    "LightGBM": make_pipeline(RecordEncoder(), lightgbm),
    "Published flow": ConditionalFlowDetector.published(**conditions),
    "Default flow": ConditionalFlowDetector(**conditions),
    "Guided flow": ConditionalFlowDetector(guided=True, **conditions),
}

fig, axes = plt.subplots(ncols=2, figsize=(10, 4.8), layout="constrained")
curves = {}
for ax, (outcome, (X, y)) in zip(axes, tables.items(), strict=True):
    display = CaseCurveDisplay.from_estimators(
        models, X, y, n_cases=[5, 10, 30, 100], cv=cv, ax=ax
    )
    ax.set_title(outcome.capitalize(), pad=32)
    curves[outcome] = display.table

# %%
# Resampling
# ----------
# The paper's example is obesity with 5% of its cases left, which is about ten. We give
# LightGBM ten, and resample them in three ways. They are another draw than the curve's
# ten, and the gap between the two results shows how much that draw matters.
from imblearn.over_sampling import ADASYN, SMOTE
from imblearn.under_sampling import TomekLinks

from skimbalance.evaluation import RankingDisplay, compare

samplers = {
    "Tomek links": TomekLinks(),
    "SMOTE": SMOTE(random_state=0),
    "ADASYN": ADASYN(random_state=0),
}
resampled = {
    name: make_pipeline(RecordEncoder(), sampler, lightgbm)
    for name, sampler in samplers.items()
}
X, y = tables["obesity"]
comparison = compare(
    models | resampled, X, y, cv=CaseThinningSplit(cv, n_cases=10), reference="LightGBM"
)
RankingDisplay.from_comparison(comparison, metrics=["average_precision", "roc_auc"])

# %%
# The latent space
# ----------------
# The method assumes that unseen controls map to a standard normal, and that cases land
# farther out. In the last panel the two groups overlap widely, and many controls are
# far out themselves: being unusual is a weak sign of obesity in this table.
from skimbalance.evaluation import LatentDisplay

train, test = next(folds.split(X, y))
flow = models["Published flow"].fit(X.iloc[train], y.iloc[train])
LatentDisplay.from_estimator(flow, X.iloc[test], y.iloc[test])

# %%
# The paper's result, and ours
# ----------------------------
# Obesity, with about ten cases. The paper's base rate is 2%, and ours is 5%.
import pandas as pd

ranking = comparison.ranking
pd.DataFrame(
    {
        "Paper's AP": pd.Series({"LightGBM": 0.20, "Published flow": 0.30}),
        "Our AP": ranking["average_precision"],
        "Paper's AUC": pd.Series({"LightGBM": 0.75, "Published flow": 0.74}),
        "Our AUC": ranking["roc_auc"],
    },
    index=[*models, *resampled],
).style.format(precision=3, na_rep="")

# %%
gaps = comparison.differences.query("metric == 'average_precision'").set_index("model")
print("With ten cases of obesity:")
for name in ["Published flow", "Default flow", "Guided flow"]:
    gap, low, high = gaps.loc[name, ["estimate", "low", "high"]]
    verdict = "held" if low > 0 else "reversed" if high < 0 else "not shown"
    print(f"  {name} beats LightGBM: {verdict}, {gap:+.3f} ({low:+.3f}, {high:+.3f})")
for name in resampled:
    gap, low, high = gaps.loc[name, ["estimate", "low", "high"]]
    verdict = "it helps" if low > 0 else "no gain shown, as in the paper"
    print(f"  {name}: {verdict}, {gap:+.3f} ({low:+.3f}, {high:+.3f})")

claims = {5: ["Published flow", "LightGBM"], 100: ["LightGBM", "Published flow"]}
for n_cases, (winner, loser) in claims.items():
    print(f"With {n_cases} cases, {winner} beats {loser}:")
    for outcome, table in curves.items():
        point = table[table["n_cases"] == n_cases].set_index("model")
        gap = point.loc[winner, "estimate"] - point.loc[loser, "estimate"]
        p = point.loc["Published flow", "p_value"]
        verdict = "not shown" if p >= 0.05 else "held" if gap > 0 else "reversed"
        print(f"  {outcome}: {verdict}, {gap:+.3f} (p = {p:.3f})")
