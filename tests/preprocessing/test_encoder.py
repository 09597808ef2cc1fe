import numpy as np
import pandas as pd
import pytest
from scipy.stats import skew
from sklearn.preprocessing import RobustScaler, StandardScaler

from skimbalance.preprocessing import RecordEncoder
from tests.support import assert_same


@pytest.mark.parametrize("scaling", ["standard", "robust", "power", None])
def test_the_inverse_restores_cells_gaps_and_dtypes(records, convert, scaling):
    X = convert(records[0])
    encoder = RecordEncoder(scaling=scaling, add_indicator=True).fit(X)
    restored = encoder.inverse_transform(encoder.transform(X))
    assert type(restored) is type(X)
    assert list(restored.dtypes) == list(X.dtypes)
    assert_same(restored, X)


@pytest.mark.parametrize(
    ("scaling", "oracle"), [("standard", StandardScaler()), ("robust", RobustScaler())]
)
def test_numbers_are_scaled_as_in_scikit_learn(scaling, oracle):
    X = np.random.default_rng(0).lognormal(size=(101, 3))
    X[::7, 0] = np.nan
    expected = oracle.fit_transform(X)
    expected[::7, 0] = np.nanmedian(expected[:, 0])
    np.testing.assert_allclose(
        RecordEncoder(scaling=scaling).fit_transform(X), expected, atol=1e-12
    )


def test_power_scaling_removes_skew_in_any_unit():
    X = np.random.default_rng(0).lognormal(size=(2000, 1))
    encoded = RecordEncoder(scaling="power").fit_transform(X)
    assert abs(skew(encoded[:, 0])) < 0.3
    np.testing.assert_allclose(
        RecordEncoder(scaling="power").fit_transform(18 * X + 5), encoded, atol=1e-9
    )


def test_a_flag_is_the_same_however_it_is_stored():
    flag = np.arange(50) < 3
    X = pd.DataFrame(
        {"a": flag, "b": flag.astype(int), "c": np.where(flag, "yes", "no")}
    )
    np.testing.assert_allclose(RecordEncoder().fit_transform(X).T, [flag - 0.06] * 3)


def test_rare_levels_are_pooled():
    X = pd.DataFrame({"ward": [*"aaabbcd"]})
    encoded = (
        RecordEncoder(scaling=None, max_categories=3)
        .set_output(transform="pandas")
        .fit_transform(X)
    )
    assert encoded.sum().to_dict() == {"ward_a": 3, "ward_b": 2, "ward_infrequent": 2}


@pytest.mark.parametrize(
    ("cells", "n_columns"),
    [
        (["1", "2", "3 or more"], 3),
        (["<18.5", "18.5-25", ">25"], 3),
        (["18.5-24.9", "25.0-29.9", "30.0-34.9"], 3),
        (["01234", "05678", "09999"], 3),
        ([" 1", "2.5", "?"], 1),
        (pd.cut([1, 5, 9], 3), 3),
    ],
)
def test_bands_and_codes_are_levels_and_numbers_as_text_are_numbers(cells, n_columns):
    assert (
        RecordEncoder().fit_transform(pd.DataFrame({"x": cells})).shape[1] == n_columns
    )


@pytest.mark.parametrize("declared", [["code"], [0], [True, False], "code"])
def test_numbers_can_be_declared_categories(declared):
    X = pd.DataFrame({"code": [10, 20, 30], "age": [1, 2, 3]})
    encoder = RecordEncoder(categorical_features=declared).fit(X)
    assert encoder.get_feature_names_out().tolist() == [
        "age",
        "code_10",
        "code_20",
        "code_30",
    ]
    np.testing.assert_array_equal(
        encoder.transform(X.astype(float)), encoder.transform(X)
    )
