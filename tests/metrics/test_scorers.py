import pickle

import numpy as np
import pytest
from sklearn.ensemble import IsolationForest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss, recall_score, roc_auc_score
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB

from skimbalance.metrics import (
    make_case_scorer,
    sensitivity_at_accuracy,
    sensitivity_at_accuracy_scorer,
    tpr_at_fpr,
    tpr_at_fpr_scorer,
)

y = (np.arange(300) < 30).astype(int)
X = np.random.default_rng(0).normal(size=(300, 2)) + 1.5 * y[:, None]


@pytest.mark.parametrize("coding", [[0, 1], [1, 0], [1, 2], ["healthy", "diabetes"]])
@pytest.mark.parametrize("model", [LogisticRegression(), GaussianNB()])
def test_scorers_are_right_with_any_labels(model, coding):
    risk, flags = model.fit(X, y).predict_proba(X)[:, 1], model.predict(X)
    expected = {
        tpr_at_fpr_scorer(0.1): tpr_at_fpr(y, risk, fpr=0.1),
        sensitivity_at_accuracy_scorer(0.9): sensitivity_at_accuracy(
            y, risk, accuracy=0.9
        ),
        make_case_scorer(recall_score, response="decision"): recall_score(y, flags),
        make_case_scorer(
            brier_score_loss, response="risk", greater_is_better=False
        ): -brier_score_loss(y, risk),
    }
    labels = np.array(coding)[y]
    model.fit(X, labels)
    for scorer, value in expected.items():
        assert scorer(model, X, labels) == pytest.approx(value, 1e-3)


@pytest.mark.parametrize(
    "model", [IsolationForest(n_estimators=20, random_state=0), GaussianMixture()]
)
def test_one_class_models_get_the_right_sign(model):
    assert make_case_scorer(roc_auc_score)(model.fit(X[y == 0]), X, y) > 0.7


def test_a_search_tunes_and_pickles():
    search = GridSearchCV(
        LogisticRegression(), {"C": [0.1, 1]}, scoring=tpr_at_fpr_scorer(0.2), cv=2
    )
    search = pickle.loads(pickle.dumps(search.fit(X, y)))
    assert search.score(X, y) == tpr_at_fpr(y, search.decision_function(X), fpr=0.2)
