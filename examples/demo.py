"""Find undiagnosed diabetes in real NHANES records, and write ``report.html``."""

from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline

import skimbalance as sk
from skimbalance.anomaly import OutlierClassifier
from skimbalance.datasets import load_nhanes
from skimbalance.evaluation import compare
from skimbalance.preprocessing import RecordEncoder


def tuned(model, **grid):
    """Impute within sex and age band, and choose the settings by cross-validation."""
    imputer = sk.StratifiedMedianImputer(strata=["sex", "age"])
    pipeline = Pipeline([("impute", imputer), ("model", model)])
    return GridSearchCV(pipeline, grid, scoring="average_precision", cv=3)


X, y = load_nhanes("undiagnosed_diabetes", return_X_y=True)
print(X.iloc[:5, :7], end="\n\n")
print(f"{len(X)} adults, {y.sum()} with diabetes that nobody has told them of.")
print(f"{X.shape[1]} columns of numbers and text, with {X.isna().sum().sum()} gaps.\n")

flow = sk.ConditionalFlowDetector(condition_on=["age", "sex"], random_state=0)
logistic = make_pipeline(RecordEncoder(), LogisticRegression())
models = {
    "RareOutcomeClassifier": sk.RareOutcomeClassifier(random_state=0),
    "SplitBal, tuned": tuned(
        sk.SplitBalEnsemble(random_state=0), impute__n_bins=[2, 5]
    ),
    "Flow, tuned": tuned(flow, model__guided=[False, True]),
    "Logistic, tuned": tuned(logistic, model__logisticregression__C=[0.01, 0.1, 1]),
    "Isolation forest": OutlierClassifier(random_state=0),
}
result = compare(models, X, y, subgroups=["sex", "ethnicity"], n_jobs=2)
result.to_html("report.html")
print(result)
print("\nWrote report.html")
