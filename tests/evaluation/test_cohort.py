import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats

from skimbalance.evaluation import cohort_table
from skimbalance.exceptions import DataWarning

y = np.arange(200) < 40
X = pd.DataFrame(
    {
        "âge": np.where(np.arange(200) == 0, np.nan, np.arange(200.0) % 70),
        "sex": np.where(np.arange(200) % 3, "m", "f"),
        "rare": np.isin(np.arange(200), [1, 2, 3, 100]).astype(int),
    }
)


def test_cells_and_tests_match_scipy():
    table = cohort_table(X, y)
    cases, controls = X["âge"][y].dropna(), X["âge"][~y]
    assert table.loc[("n", ""), ["cases", "controls"]].tolist() == ["40", "160"]
    age = table.loc[("âge", "mean (SD)")]
    assert age["cases"] == f"{cases.mean():.1f} ({cases.std():.1f})"
    assert age["missing"] == 1
    assert table.loc[("sex", "f"), "cases"] == "14 (35.0%)"
    tested = table.dropna(subset="p_value")
    assert tested["test"].tolist() == ["Welch's t", "chi-square", "Fisher's exact"]
    assert tested["p_value"].tolist() == pytest.approx(
        [
            stats.ttest_ind(cases, controls, equal_var=False).pvalue,
            stats.chi2_contingency(pd.crosstab(y, X["sex"]), correction=False).pvalue,
            stats.fisher_exact(pd.crosstab(y, X["rare"])).pvalue,
        ]
    )


def test_polars_text_labels_and_unlabelled_rows():
    longer = pl.from_pandas(pd.concat([X, X[:9]]))
    labels = [*np.where(y, "diabetes", "healthy"), *[None] * 9]
    pd.testing.assert_frame_equal(cohort_table(longer, labels), cohort_table(X, y))


def test_levels_keep_the_order_of_their_dtype():
    grade = pd.Categorical(["mid", "low", "high", "mid"] * 50, ["low", "mid", "high"])
    levels = cohort_table(pd.DataFrame({"grade": grade}), y).index.get_level_values(1)
    assert levels.tolist() == ["", "low", "mid", "high"]


def test_columns_with_nothing_to_test():
    odd = {"constant": 2.5, "one": "a", "empty": np.nan, "late": X["âge"].mask(y)}
    with pytest.warns(DataWarning, match="empty"):
        table = cohort_table(pd.DataFrame(odd), y)
    assert table["p_value"].isna().all()
    assert table.loc[("late", "mean (SD)"), "cases"] == "n/a (n/a)"


def test_a_sparse_table_gets_an_exact_p_value():
    counts = [19, 0, 1, 1779, 200, 1]
    levels = pd.DataFrame({"level": np.repeat([*"abcabc"], counts)})
    tables = [(20 - b - c, b, c) for c in range(3) for b in range(21 - c)]
    chances = stats.multivariate_hypergeom([1798, 200, 2], 20).pmf(tables)
    exact = chances[chances <= chances[tables.index((19, 0, 1))]].sum()
    p_value = cohort_table(levels, np.arange(2000) < 20)["p_value"].dropna().item()
    assert p_value == pytest.approx(exact, abs=0.003)
