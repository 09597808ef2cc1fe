import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import ks_2samp, spearmanr

from skimbalance.metrics import fidelity_summary


def test_numbers_match_scipy():
    rng = np.random.default_rng(0)
    real, synthetic = rng.normal(size=(40, 3)).cumsum(axis=1), rng.normal(size=(60, 3))
    fidelity = fidelity_summary(real, synthetic)
    np.testing.assert_allclose(
        fidelity.columns["distance"], ks_2samp(real, synthetic).statistic
    )
    gaps = np.abs(spearmanr(real).statistic - spearmanr(synthetic).statistic)
    assert fidelity.correlation_gap == pytest.approx(gaps.sum() / 6)
    distances = cdist(np.r_[synthetic, real], real, "seuclidean", V=real.var(axis=0))
    assert fidelity.nearest_distance == pytest.approx(np.median(distances[:60].min(1)))
    second_nearest = np.sort(distances[60:])[:, 1]
    assert fidelity.real_nearest_distance == pytest.approx(np.median(second_nearest))
    assert fidelity.copy_rate == 0


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_categories_gaps_and_copies(frame):
    real = frame({"âge": [1.0, 2.0, 3.0, None], "sex": ["f", "f", "m", "m"]})
    synthetic = frame({"âge": [None, None, 3.0, 2.0], "sex": ["f", "m", "m", "new"]})
    fidelity = fidelity_summary(real, synthetic)
    assert fidelity.columns.loc["sex"].tolist() == [0.25, 0, 0]
    assert fidelity.columns.loc["âge"].tolist() == pytest.approx([1 / 3, 0.25, 0.5])
    # The first row differs from a real one only by a gap where the median stands.
    assert fidelity.copy_rate == 0.5
    assert fidelity_summary(real, real)[1:4] == (0, 0, 0)


def test_other_columns_are_named():
    with pytest.raises(ValueError, match=r"only one has \['a', 'b'\]"):
        fidelity_summary(pd.DataFrame({"a": [1, 2]}), pd.DataFrame({"b": [1, 2]}))
