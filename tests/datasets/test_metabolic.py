from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from skimbalance.datasets import label_metabolic_syndrome
from skimbalance.exceptions import DataWarning

# Values on and just beside every limit.
VALUES = {
    "sex": ["female", "male"],
    "waist_cm": [88, 88.1, 102, 102.1],
    "fasting_glucose": [99.9, 100],
    "hdl": [39.9, 40, 49.9, 50],
    "triglycerides": [149.9, 150],
    "systolic_bp": [129.9, 130],
    "diastolic_bp": [84.9, 85],
}


def has_syndrome(sex, waist, glucose, hdl, triglycerides, systolic, diastolic):
    met = [
        waist > {"female": 88, "male": 102}[sex],
        glucose >= 100,
        hdl < {"female": 50, "male": 40}[sex],
        triglycerides >= 150,
        systolic >= 130 or diastolic >= 85,
    ]
    return met.count(True) >= 3


def try_every_completion(row):
    options = [
        values if cell is None else [cell]
        for cell, values in zip(row, VALUES.values(), strict=True)
    ]
    verdicts = {has_syndrome(*complete) for complete in product(*options)}
    return float(verdicts.pop()) if len(verdicts) == 1 else np.nan


@pytest.fixture(scope="module")
def grid():
    """Every combination of values and gaps, with its diagnosis."""
    rows = list(product(*([*values, None] for values in VALUES.values())))
    return pd.DataFrame(rows, columns=list(VALUES)), [*map(try_every_completion, rows)]


def test_a_row_is_labelled_only_if_all_its_completions_agree(grid, convert):
    X, expected = grid
    assert_array_equal(label_metabolic_syndrome(convert(X)), expected)


def test_an_array_is_read_by_position_with_its_own_codes(grid):
    X, expected = grid
    array = X.assign(sex=X["sex"].map({"male": 1, "female": 2})).to_numpy(float)
    names = ["sex", "waist", "glucose", "hdl", "triglycerides", "systolic", "diastolic"]
    positions = {name: position for position, name in enumerate(names)}
    y = label_metabolic_syndrome(array, male=1, female=2, **positions)
    assert_array_equal(y, expected)


@pytest.mark.parametrize("column", ["sex", "hdl", "triglycerides"])
def test_an_unrecorded_column_counts_as_gaps(grid, column):
    X, expected = grid
    lacks = X[column].isna()
    y = label_metabolic_syndrome(X[lacks].drop(columns=column), **{column: None})
    assert_array_equal(y, np.array(expected)[lacks])


def test_other_columns_are_not_read(grid):
    X, expected = grid
    X = X.assign(seen=pd.Timestamp("2020-01-01"), name=X.index.map("p{}".format))
    assert_array_equal(label_metabolic_syndrome(X), expected)


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({}, {"waist": "girth"}, "waist names 'girth'"),
        ({}, {"female": "male"}, "female and male are both 'male'"),
        ({"sex": "F"}, {}, "'sex' holds 'F', which is neither"),
        ({"hdl": -9}, {}, "'hdl' holds -9"),
        ({"hdl": np.inf}, {}, "'hdl' holds inf"),
        ({"hdl": "low"}, {}, "'hdl' holds numbers, but 'low'"),
    ],
)
def test_bad_input_is_named(grid, changes, options, message):
    with pytest.raises(ValueError, match=message):
        label_metabolic_syndrome(grid[0].assign(**changes), **options)


def test_other_units_draw_a_warning(grid):
    X = grid[0].assign(fasting_glucose=5.5)
    with pytest.warns(DataWarning, match="'fasting_glucose' has a median of 5.5"):
        label_metabolic_syndrome(X)
