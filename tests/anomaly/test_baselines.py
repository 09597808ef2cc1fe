import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist
from scipy.special import log_softmax
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score
from sklearn.mixture import GaussianMixture
from sklearn.neighbors import KernelDensity, LocalOutlierFactor
from sklearn.svm import OneClassSVM

from skimbalance.anomaly import GOADDetector, OutlierClassifier
from skimbalance.anomaly._goad import _Scorer


@pytest.mark.parametrize(
    "wrapped",
    [
        None,
        IsolationForest(n_estimators=30),
        OneClassSVM(),
        GaussianMixture(),
        KernelDensity(),
        LocalOutlierFactor(novelty=True),
    ],
    ids=repr,
)
def test_wrapped_detectors_score_cases_higher(records, wrapped):
    X, y = records
    model = OutlierClassifier(wrapped, random_state=0).fit(X, y)
    assert roc_auc_score(y, model.decision_function(X)) > 0.7


def test_a_detector_that_cannot_score_new_rows_is_refused(records):
    with pytest.raises(ValueError, match="score new rows"):
        OutlierClassifier(LocalOutlierFactor()).fit(*records)


def test_goad_scores_follow_their_definition():
    rng = np.random.default_rng(0)
    rows, maps, centers = (rng.normal(size=s) for s in [(20, 3), (3, 5, 4), (5, 4)])
    expected = []
    for row in rows:
        embedded = np.array([row @ maps[:, m] for m in range(5)])
        distances = cdist(np.maximum(embedded, 0.2 * embedded), centers, "sqeuclidean")
        expected.append(-np.trace(log_softmax(-distances, axis=1)))
    scorer = _Scorer(3, 5, 4)
    scorer.maps, scorer.centers = torch.tensor(maps), torch.tensor(centers)
    np.testing.assert_allclose(scorer(torch.tensor(rows)), expected)


def test_goad_finds_cases_at_its_defaults(records):
    X, y = records
    assert (
        roc_auc_score(y, GOADDetector(random_state=0).fit(X, y).decision_function(X))
        > 0.8
    )
