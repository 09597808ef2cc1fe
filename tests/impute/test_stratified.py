import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skimbalance import StratifiedMedianImputer
from tests.support import make_records


@given(
    st.integers(0, 999),
    st.integers(8, 120),
    st.integers(1, 4),
    st.sampled_from([0, 1, 8]),
)
def test_it_agrees_with_a_pandas_groupby(seed, n_rows, min_samples, decimals):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "sex": rng.choice(["f", "m"], n_rows),
            "age": rng.integers(20, 80, n_rows).astype(float),
            "lab": rng.lognormal(0, 2, n_rows).round(decimals),
        }
    )
    X[1:] = X[1:].mask(rng.random((n_rows - 1, 3)) < 0.25)
    band = pd.cut(X["age"], [0, 40, 60, 100], right=False)
    expected = X["lab"]
    for keys in [[X["sex"], band], X["sex"], band]:
        groups = X["lab"].groupby(keys, observed=True)
        is_thick = groups.transform("count") >= min_samples
        expected = expected.fillna(groups.transform("median").where(is_thick))
    imputer = StratifiedMedianImputer(
        strata=["sex", "age"], bin_edges={"age": [40, 60]}, min_samples=min_samples
    )
    np.testing.assert_allclose(
        imputer.fit_transform(X)["lab"], expected.fillna(X["lab"].median())
    )
    pd.testing.assert_frame_equal(imputer.transform(X), imputer.fit_transform(X))


def test_the_label_never_picks_a_fill_value():
    X = pd.DataFrame(
        {"sex": [*"fffmmm", None], "lab": [1, 3, None, 10, 30, None, None]}
    )
    for y in ([0, 1, 1, 0, 1, 0, 1], [1, 0, 0, 1, 0, 1, 0]):
        filled = StratifiedMedianImputer(strata="sex").fit_transform(X, y)
        assert filled["lab"][[2, 5, 6]].tolist() == [2, 20, 6.5]


def test_categories_get_the_mode_of_their_stratum(convert):
    X = pd.DataFrame(
        {"sex": [*"ffffmmmmm"], "ward": ["a", "a", "b", None, "b", "b", "b", "a", None]}
    )
    filled = StratifiedMedianImputer(strata="sex").fit_transform(convert(X))
    assert [filled["ward"][3], filled["ward"][8]] == ["a", "b"]


def test_an_unseen_combination_falls_back_to_the_first_stratum():
    X = pd.DataFrame({"sex": [*"ffmm"], "ward": [*"aabb"], "lab": [1, 3, 10, 30]})
    imputer = StratifiedMedianImputer(strata=["sex", "ward"]).fit(X)
    new = pd.DataFrame({"sex": ["f", None], "ward": ["b", "b"], "lab": np.nan})
    assert imputer.transform(new)["lab"].tolist() == [2, 20]


def test_bands_follow_the_outcome_or_else_the_quantiles():
    X = pd.DataFrame({"age": np.repeat(np.arange(20.0, 80), 5)})
    imputer = StratifiedMedianImputer(strata="age", n_bins=2)
    assert imputer.fit(X, X["age"] >= 63).bin_edges_["age"][1] == 63
    assert imputer.fit(X).bin_edges_["age"][1] == 50
    assert imputer.medians_["age"].to_dict() == {
        "any": 49.5,
        "[-inf, 50)": 34.5,
        "[50, inf)": 64.5,
    }


@pytest.mark.parametrize("seed", range(5))
def test_bands_stay_useful_with_five_cases(seed):
    X, y = make_records(1000, case_share=0.005, seed=seed)
    edges = StratifiedMedianImputer(strata=["sex", "age"]).fit(X, y).bin_edges_["age"]
    sizes = np.histogram(X["age"], edges)[0]
    assert len(sizes) == 5
    assert sizes.min() >= 100


def test_indicators_and_dropped_columns(records):
    X, _ = records
    X["rare lab"] = X["glucose"].where(X.index < 20)
    imputer = StratifiedMedianImputer(add_indicator=True, max_missing=0.5)
    filled = imputer.fit_transform(X)
    assert imputer.dropped_features_ == ["rare lab"]
    assert list(filled) == imputer.get_feature_names_out().tolist()
    assert list(filled)[8:] == [
        f"{c}_missing" for c in ["BMI [kg/m2]", "visits", "insured", "stage"]
    ]
    assert filled["visits_missing"].equals(X["visits"].isna())
    assert not filled.isna().any(axis=None)


def test_known_cells_and_the_input_are_untouched():
    X = np.asfortranarray([[1, np.nan], [2, 5], [4, 7]])
    assert StratifiedMedianImputer().fit_transform(X).tolist() == [
        [1, 6],
        [2, 5],
        [4, 7],
    ]
    assert np.isnan(X[0, 1])
    table = pd.DataFrame({"id": [2**62 + 1, 2**62 + 3], "lab": [1.0, 2.0]})
    filled = StratifiedMedianImputer().fit_transform(table)
    pd.testing.assert_frame_equal(filled, table)
    filled.iloc[0] = 0
    assert table["lab"][0] == 1


def test_a_fill_value_joins_a_dtype_that_lacks_it():
    imputer = StratifiedMedianImputer().fit(pd.DataFrame({"ward": [*"aab"]}))
    one_row = pd.DataFrame({"ward": pd.Categorical([None], categories=["b"])})
    assert imputer.transform(one_row)["ward"].tolist() == ["a"]
    for dtype in (pl.Enum(["b"]), pl.Null):
        as_polars = pl.DataFrame({"ward": pl.Series([None], dtype=dtype)})
        assert imputer.transform(as_polars)["ward"].to_list() == ["a"]


def test_too_many_strata_are_refused(records):
    X, _ = records
    with pytest.raises(ValueError, match="at most 6 columns"):
        StratifiedMedianImputer(strata=list(X)).fit(X)


def test_numbers_kept_as_text_or_long_integers_keep_their_spelling(convert):
    X = pd.DataFrame(
        {
            "text": ["250.00", "250.10", "?"],
            "long": pd.array([2**62 + 1, 2**62 + 1, None], "Int64"),
        }
    )
    filled = StratifiedMedianImputer().fit_transform(convert(X))
    assert filled["text"].to_list() == ["250.00", "250.10", "250.05"]
    assert filled["long"][0] == 2**62 + 1


@pytest.mark.parametrize("gap", [None, np.nan])
@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_one_patient_of_nothing_but_gaps(frame, gap):
    X = pd.DataFrame(
        {"flag": [True, False, True], "lab": [5.4, 5.3, 5.5], "sex": [*"ffm"]}
    )
    filled = StratifiedMedianImputer().fit(X).transform(frame([dict.fromkeys(X, gap)]))
    assert [filled[name][0] for name in X] == [True, 5.4, "f"]


@pytest.mark.parametrize(
    "make", [pl.DataFrame, lambda columns: pd.DataFrame(columns).convert_dtypes()]
)
@pytest.mark.parametrize(("known", "fill"), [([0.25, 0.5, 0.75], 0.5), ([1, 2], 2)])
def test_a_fill_does_not_depend_on_the_other_rows(make, known, fill):
    imputer = StratifiedMedianImputer().fit(make({"crp": [*known, None]}))
    for other in (1, 1.5):
        filled = imputer.transform(make({"crp": [other, None]}))
        assert list(filled["crp"]) == [other, fill]


def test_integer_labels_keep_their_names():
    X = pd.DataFrame({250: [1, None, 3], 401: [4, 5, 6]})
    imputer = StratifiedMedianImputer(add_indicator=True)
    assert list(imputer.fit_transform(X)) == ["250", "401", "250_missing"]
    assert list(imputer.get_feature_names_out()) == ["250", "401", "250_missing"]
