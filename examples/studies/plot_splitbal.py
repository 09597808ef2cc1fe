"""
SplitBal against SMOTE and a moved threshold
============================================

"The effect of data balancing approaches on the prediction of metabolic syndrome using
non-invasive parameters based on random forest" found that balancing doubled a forest's
sensitivity, and that SplitBal did so best. Its AUC did not change, which suggests that
balancing only moves the threshold. We add that as a fourth method.

The records are from NHANES 2017-2018, by the US National Center for Health Statistics.
"""

# %%
N_REPEATS = 5  # Of five-fold cross-validation, as in the paper.

# %%
# The cohort and its labels
# -------------------------
# As in the paper, we keep people aged 20 to 70 with a BMI from 18.5 to 40, complete
# measurements, and no known diabetes, cancer or cardiovascular disease. The table does
# not say who has known hypertension, liver or thyroid disease, so they stay in.
from skimbalance.datasets import label_metabolic_syndrome, load_nhanes

records, had_stroke = load_nhanes("stroke", return_X_y=True)
history = records[["told_diabetes", "told_cancer", "told_heart_attack"]]
records = records[
    records["age"].le(70)
    & records["bmi"].between(18.5, 40)
    & history.ne("yes").all(axis=1)
    & had_stroke.eq(0)
].eval("waist_to_height = waist_cm / height_cm")
non_invasive = [
    *["age", "weight_kg", "height_cm", "bmi", "waist_cm", "waist_to_height"],
    *["systolic_bp", "diastolic_bp", "education", "smoking"],
    *["vigorous_recreation", "moderate_recreation"],
]
records = records.dropna(subset=[*non_invasive, "hdl", "hba1c"])

# %%
# The ATP III rule asks for three of five criteria, and this table lacks two of the
# measurements. **Our label therefore differs from the paper's in two ways.**
#
# - An HbA1c of 5.7% or more stands in for fasting glucose of 100 mg/dL or more. Each is
#   where prediabetes begins on its own scale.
# - Triglycerides count as normal, so a case meets three of the other four criteria.
#   People who meet exactly two are controls here, although some have the syndrome.
#   Leaving them out would remove the hardest rows, and flatter every model.
records = records.assign(fasting_glucose=100 * (records["hba1c"] / 5.7))
records["syndrome"] = label_metabolic_syndrome(records.assign(triglycerides=100))
records["open"] = label_metabolic_syndrome(records, triglycerides=None)
records.groupby("sex").agg(
    people=("syndrome", "size"),
    cases=("syndrome", lambda y: int(y.sum())),
    controls_that_triglycerides_could_change=("open", lambda y: y.isna().sum()),
)

# %%
# Four ways to train one forest
# -----------------------------
# Men and women get separate models. The forest's settings are fixed, where the paper
# tunes two of them. ``calibrate=False`` gives the paper's SplitBal, which flags at a
# mean vote of one half. The moved threshold flags risks above the base rate.
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import FixedThresholdClassifier, RepeatedStratifiedKFold

from skimbalance import SplitBalEnsemble
from skimbalance.evaluation import compare
from skimbalance.preprocessing import RecordEncoder

forest = RandomForestClassifier(min_samples_leaf=10, random_state=0)
cv = RepeatedStratifiedKFold(n_splits=5, n_repeats=N_REPEATS, random_state=0)


def make_models(base_rate):
    moved = FixedThresholdClassifier(forest, threshold=base_rate)
    return {
        "Unbalanced": make_pipeline(RecordEncoder(), forest),
        "SMOTE": make_pipeline(RecordEncoder(), SMOTE(random_state=0), forest),
        "SplitBal": SplitBalEnsemble(forest, calibrate=False, random_state=0),
        "Moved threshold": make_pipeline(RecordEncoder(), moved),
    }


tables = {
    name: (own[non_invasive], own["syndrome"].astype(int))
    for name, own in records.groupby(
        records["sex"].map({"male": "Men", "female": "Women"})
    )
}
comparisons = {
    sex: compare(make_models(y.mean()), X, y, cv=cv, reference="SplitBal")
    for sex, (X, y) in tables.items()
}

# %%
# The ROC curves nearly coincide. What differs is the point on them, marked by a dot, at
# which each model flags.
import matplotlib.pyplot as plt

from skimbalance.evaluation import RocCurveDisplay

names = list(make_models(0.5))
estimates = {
    sex: own.metrics.pivot(index="model", columns="metric", values="estimate")
    for sex, own in comparisons.items()
}
fig, axes = plt.subplots(ncols=2, figsize=(10, 5.2), layout="constrained")
for ax, (sex, own) in zip(axes, comparisons.items(), strict=True):
    scores = {name: own.scores[name] for name in names}
    RocCurveDisplay.from_predictions(
        own.outcomes["is_case"], scores, inset_fpr=None, ax=ax
    )
    points = estimates[sex].loc[names]
    colors = [line.get_color() for line in ax.lines[: len(names)]]
    ax.scatter(1 - points["specificity"], points["sensitivity"], 70, colors, zorder=3)
    ax.set_title(sex)

# %%
# Importances
# -----------
# Waist and blood pressure are two of the rule's own criteria, here as in the paper.
import pandas as pd

fig, axes = plt.subplots(ncols=2, figsize=(10, 4.5), layout="constrained")
importances = {}
for ax, (sex, (X, y)) in zip(axes, tables.items(), strict=True):
    shares = {}
    for name in names[:3]:
        model = make_models(y.mean())[name].fit(X, y)
        if name == "SplitBal":
            shares[name] = pd.Series(model.feature_importances_, X.columns)
            continue
        # A category has a flag for each level, whose importances add up.
        flags = model[0].get_feature_names_out()
        by_flag = pd.Series(model[-1].feature_importances_, flags)
        shares[name] = {c: by_flag.filter(regex=f"^{c}").sum() for c in X}
    importances[sex] = pd.DataFrame(shares).sort_values("SplitBal")
    importances[sex].plot.barh(ax=ax, title=sex, width=0.8, color=colors)
    ax.set_xlabel("Share of importance")

# %%
# The paper's result, and ours
# ----------------------------
paper = pd.DataFrame(
    [
        ["Men", "Unbalanced", 0.371, 0.869, 0.86],
        ["Men", "SMOTE", 0.781, 0.791, 0.86],
        ["Men", "SplitBal", 0.823, 0.791, 0.86],
        ["Women", "Unbalanced", 0.382, 0.794, 0.79],
        ["Women", "SMOTE", 0.734, 0.676, 0.79],
        ["Women", "SplitBal", 0.737, 0.681, 0.79],
    ],
    columns=["sex", "model", "sensitivity", "accuracy", "roc_auc"],
).set_index(["sex", "model"])
ours = pd.concat({sex: own.loc[names, paper.columns] for sex, own in estimates.items()})
both = pd.concat({"Paper": paper.reindex(ours.index), "Ours": ours}, axis=1)
both.style.format(precision=3, na_rep="")

# %%
claims = {
    "raises sensitivity": ("Unbalanced", "sensitivity"),
    "is more sensitive than SMOTE": ("SMOTE", "sensitivity"),
    "is more sensitive than a moved threshold": ("Moved threshold", "sensitivity"),
    "raises the AUC": ("Unbalanced", "roc_auc"),
}
for sex, own in comparisons.items():
    print(f"{sex}. The top column is {importances[sex].index[-1]}, and SplitBal")
    gaps = own.differences.set_index(["model", "metric"])
    for claim, rival in claims.items():
        gap, high, low = -gaps.loc[rival, ["estimate", "low", "high"]]
        verdict = "held" if low > 0 else "reversed" if high < 0 else "not shown"
        print(f"  {claim}: {verdict}, {gap:+.3f} ({low:+.3f}, {high:+.3f})")

# %%
# The first two claims are the paper's; the last two ask whether balancing does more
# than move the threshold.
