import polars as pl
import pytest
from sklearn.base import clone

from tests.support import make_records


@pytest.fixture
def estimator(request):
    return clone(request.param)


@pytest.fixture
def records():
    return make_records()


@pytest.fixture(params=["pandas", "nullable", "arrow", "polars", "enum"])
def convert(request):
    """Turn a pandas table into each kind that users bring."""
    return {
        "pandas": lambda X: X,
        "nullable": lambda X: X.convert_dtypes(),
        "arrow": lambda X: X.convert_dtypes(dtype_backend="pyarrow"),
        "polars": pl.from_pandas,
        "enum": lambda X: pl.from_pandas(X).with_columns(
            pl.col(c).cast(pl.String).cast(pl.Enum(X[c].cat.categories.tolist()))
            for c in X.select_dtypes("category")
        ),
    }[request.param]
