"""Choosing the kind of table."""

from importlib import import_module
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from sklearn.utils import check_array

from skimbalance._table._base import (
    Layout,
    Table,
)
from skimbalance._table._narwhals import FrameTable
from skimbalance._table._numpy import ArrayTable
from skimbalance._table._pandas import PandasTable

_VAGUE_DTYPES = ("Decimal", "Object", "Unknown")


def open_table(X: Any) -> Table:
    """Wrap an array, a list of rows or a dataframe."""
    if isinstance(X, pd.DataFrame) and not X.columns.is_unique:
        repeated = X.columns[X.columns.duplicated()].unique().tolist()
        raise ValueError(f"X has several columns named {repeated}. Rename them.")
    frame = nw.from_native(X, pass_through=True)
    if isinstance(frame, nw.LazyFrame) or type(X) is dict:
        raise TypeError(
            f"X is a {type(X).__name__}, not a table. Call collect() on a lazy frame, "
            "and wrap one patient's dict as pandas.DataFrame([row])."
        )
    if not isinstance(frame, nw.DataFrame):
        if np.ma.is_masked(X):
            X = np.where(X.mask, np.nan if X.dtype.kind in "biuf" else None, X.data)
        if isinstance(X, list | tuple) and np.asarray(X).dtype.kind in "US":
            X = np.array(X, dtype=object)
        return ArrayTable(check_array(X, dtype=None, ensure_all_finite=False))
    if 0 in frame.shape:
        raise ValueError(f"X has shape {frame.shape}, but needs a row and a column.")
    return PandasTable(frame) if frame.implementation.is_pandas() else FrameTable(frame)


def empty_table(layout: Layout) -> Table:
    """Rebuild a table with no rows, to write rows like the training table's."""
    dtypes: list[Any] = list(layout["dtypes"])
    if layout["container"] == "numpy":
        return ArrayTable(np.empty((0, len(dtypes)), dtypes[0]))
    if layout["container"] == "pandas":
        for j, categories in layout["categories"].items():
            dtypes[j] = pd.CategoricalDtype(categories, j in layout["ordered"])
        empty = {
            c: pd.Series(dtype=d) for c, d in zip(layout["labels"], dtypes, strict=True)
        }
        return PandasTable(nw.from_native(pd.DataFrame(empty), eager_only=True))
    schema = {
        label: nw.Enum(layout["categories"][j])
        if name == "Enum"
        else getattr(nw, "Float64" if name in _VAGUE_DTYPES else name)()
        for j, (label, name) in enumerate(zip(layout["labels"], dtypes, strict=True))
    }
    backend = import_module(layout["container"])
    return FrameTable(nw.from_dict({c: [] for c in schema}, schema, backend=backend))
