"""
Explaining one patient's risk
=============================

``explain`` splits each row's score among the columns that you gave. It describes the
model, and not what would happen if the patient changed.

The records are from NHANES 2017-2018, by the US National Center for Health Statistics.
"""

# %%
from sklearn.model_selection import train_test_split

from skimbalance import RareOutcomeClassifier
from skimbalance.datasets import load_nhanes
from skimbalance.evaluation import ExplanationDisplay

X, y = load_nhanes("undiagnosed_diabetes", return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)
model = RareOutcomeClassifier(random_state=0).fit(X_train, y_train)

risk = model.predict_proba(X_test)[:, 1]
patient = X_test.iloc[[risk.argmax()]]
ExplanationDisplay.from_estimator(model, patient)

# %%
# The contributions add up
# ------------------------
# They are log-odds, measured from the average control's, which is the ``baseline``.
from scipy.special import expit

contributions = model.explain(patient).iloc[0]
print(f"From the contributions: {expit(contributions.sum()):.4f}")
print(f"From predict_proba:     {risk.max():.4f}")

# %%
# Over all patients
# -----------------
# Related columns, such as waist, weight and BMI, share their credit.
import matplotlib.pyplot as plt
import pandas as pd

importances = pd.Series(model.feature_importances_, X.columns).nlargest(10)
fig, ax = plt.subplots(figsize=(6, 3.5), layout="constrained")
importances[::-1].plot.barh(ax=ax, xlabel="Share of the mean absolute contribution")

# %%
# What is unusual about a patient
# -------------------------------
# A detector needs no cases, and answers another question: which values are odd for a
# control of this age and sex? These are the Garvan Institute's thyroid records, from
# the UCI Machine Learning Repository.
from skimbalance import ConditionalFlowDetector
from skimbalance.datasets import load_thyroid

X, y = load_thyroid(return_X_y=True)
detector = ConditionalFlowDetector(condition_on=["age", "sex"], random_state=0)
detector.fit(X[y == 0])
ExplanationDisplay.from_estimator(detector, X[y == 1], row=0, max_features=6)
