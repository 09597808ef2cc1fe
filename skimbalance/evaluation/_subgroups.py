"""Dividing the rows into named subgroups."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from skimbalance._table import Table, find_columns, is_number, open_table, to_numbers
from skimbalance.metrics._inputs import read_vector

_MAX_LEVELS = 10
_N_BANDS = 3


def read_subgroups(subgroups: Any, X: Any, n_rows: int) -> dict[str, pd.Categorical]:
    """Return each row's level of each variable."""
    if subgroups is None:
        return {}
    # A list of columns names none twice.
    if np.ndim(subgroups) == 1 and (
        len(subgroups) == n_rows or len(set(subgroups)) < len(subgroups)
    ):
        subgroups = {getattr(subgroups, "name", None) or "subgroup": subgroups}
    if isinstance(subgroups, Mapping):
        return {
            str(name): _divide(_as_table(values, f"subgroups[{name!r}]", n_rows), 0)
            for name, values in subgroups.items()
        }
    if np.ndim(subgroups) == 2:
        table = open_table(subgroups)
        positions = list(range(len(table.names)))
    else:
        table = open_table(X)
        positions = find_columns(table.names, subgroups, "subgroups")
    if len(table) != n_rows:
        raise ValueError(f"subgroups has {len(table)} rows, but X has {n_rows}.")
    return {table.names[j]: _divide(table, j) for j in positions}


def _as_table(values: Any, name: str, n_rows: int) -> Table:
    cells = read_vector(values, name, n_rows, object)
    # A series may have a dtype that orders its levels.
    return open_table(
        values.to_frame() if hasattr(values, "to_frame") else cells[:, None]
    )


def _divide(table: Table, position: int) -> pd.Categorical:
    codes, cells = table.factorize(position)
    levels = list(dict.fromkeys(cell for cell in cells if cell is not None))
    is_numeric = all(map(is_number, levels))
    if not table.is_category(position):
        if is_numeric and len(levels) > _MAX_LEVELS:
            numbers = to_numbers(cells, table.names[position])
            return _name_gaps(_bands(numbers[codes]))
        levels.sort(key=float if is_numeric else str)
    names = list(dict.fromkeys(map(str, levels)))
    recoded = pd.Index(names).get_indexer([c if c is None else str(c) for c in cells])
    return _name_gaps(_pool_rare(pd.Categorical.from_codes(recoded[codes], names)))


def _bands(numbers: np.ndarray) -> pd.Categorical:
    """Cut at the tertiles."""
    shares = np.arange(1, _N_BANDS) / _N_BANDS
    tertiles = np.nanquantile(numbers, shares, method="lower")
    # A cut at the highest value would leave nobody above it.
    cuts = np.unique(tertiles.clip(max=numbers[numbers < np.nanmax(numbers)].max()))
    edges = [f"{cut:g}" if abs(cut) < 1e5 else f"{cut:.15g}" for cut in cuts]
    inner = [f"over {low} to {high}" for low, high in pairwise(edges)]
    names = np.array([f"up to {edges[0]}", *inner, f"over {edges[-1]}"])
    codes = np.where(np.isnan(numbers), -1, cuts.searchsorted(numbers))
    return pd.Categorical.from_codes(codes, names)


def _pool_rare(levels: pd.Categorical) -> pd.Categorical:
    if len(levels.categories) <= _MAX_LEVELS:
        return levels
    rare = levels.value_counts().sort_values(kind="stable").index[: 1 - _MAX_LEVELS]
    return _relabel(levels, levels.isin(rare), "(other)")


def _name_gaps(levels: pd.Categorical) -> pd.Categorical:
    return _relabel(levels, levels.isna(), "(missing)")


def _relabel(levels: pd.Categorical, rows: np.ndarray, name: str) -> pd.Categorical:
    names = list(dict.fromkeys([*levels.categories, name]))
    codes = np.where(rows, np.intp(names.index(name)), levels.codes)
    return pd.Categorical.from_codes(codes, names).remove_unused_categories()
