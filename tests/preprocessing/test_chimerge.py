from fractions import Fraction
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn.datasets import load_iris

from skimbalance.exceptions import DataWarning
from skimbalance.preprocessing import ChiMergeDiscretizer


def chi_square(pair):
    total = int(pair.sum())
    expected = np.outer(pair.sum(axis=1), pair.sum(axis=0)).ravel().tolist()
    cells = zip(
        pair.ravel().tolist(), (Fraction(e, total) for e in expected), strict=True
    )
    return sum((o - e) ** 2 / max(e, Fraction(1, 2)) for o, e in cells)


@given(st.integers(0, 999), st.integers(1, 6), st.integers(2, 3))
def test_it_agrees_with_the_textbook_algorithm(seed, n_bins, n_classes):
    rng = np.random.default_rng(seed)
    x, y = rng.integers(0, 12, 400), rng.integers(0, n_classes, 400)
    starts = sorted(set(x))
    counts = [np.bincount(y[x == start], minlength=n_classes) for start in starts]
    while len(starts) > n_bins:
        statistics = [chi_square(np.array(pair)) for pair in pairwise(counts)]
        assume(min(statistics) == 0 or statistics.count(min(statistics)) == 1)
        left = statistics.index(min(statistics))
        counts[left] += counts.pop(left + 1)
        starts.pop(left + 1)
    binner = ChiMergeDiscretizer(n_bins=n_bins, min_bin_share=0).fit(x[:, None], y)
    assert binner.bin_edges_["x0"][1:-1].tolist() == starts[1:]


def test_the_published_bins_of_iris():
    X, y = load_iris(return_X_y=True)
    binner = ChiMergeDiscretizer(n_bins=1, min_bin_share=0, threshold=4.6).fit(X, y)
    assert binner.bin_edges_["x0"].tolist() == [-np.inf, 5.5, 5.8, 6.3, 7.1, np.inf]


@pytest.mark.parametrize("n_rows", [200, 1_000_000])
def test_the_bin_count_and_the_least_share_both_hold(n_rows):
    rng = np.random.default_rng(0)
    X = rng.random((n_rows, 1))
    y = rng.random(n_rows) < 0.06 * X[:, 0]
    bins = ChiMergeDiscretizer(n_bins=5, min_bin_share=0.04).fit_transform(X, y)
    sizes = np.bincount(bins[:, 0].astype(int))
    assert 2 <= len(sizes) <= 5
    assert sizes.min() >= 0.04 * n_rows


def test_gaps_and_categories_pass_through(records):
    X, y = records
    binned = ChiMergeDiscretizer().fit_transform(X, y)
    assert binned.isna().equals(X.isna())
    assert binned[["sex", "stage"]].equals(X[["sex", "stage"]])


def test_a_continuous_outcome_is_grouped():
    X = np.arange(100.0)[:, None]
    edges = ChiMergeDiscretizer().fit(X, np.sqrt(X[:, 0])).bin_edges_["x0"]
    assert edges[1:-1].tolist() == [20, 40, 60, 80]


def test_an_uncommon_risk_factor_is_not_erased_silently():
    X, y = (np.arange(1000)[:, None] < 30) * 1, np.arange(1000) < 20
    np.testing.assert_array_equal(ChiMergeDiscretizer().fit_transform(X, y), X)
    with pytest.warns(DataWarning, match="'x0' ends in a single bin"):
        ChiMergeDiscretizer().fit(X.cumsum(axis=0), y)
