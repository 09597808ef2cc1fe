"""Learning what each column holds, and reading tables as a matrix of values."""

import re
from collections.abc import Iterable
from typing import Any, TypedDict

import numpy as np

from skimbalance._table._base import Layout, Table
from skimbalance._table._batches import BATCH_CELLS
from skimbalance._table._cells import Level, holds_numbers, is_number
from skimbalance._table._columns import find_columns
from skimbalance._table._levels import cell_values, check_levels, count_levels, in_order
from skimbalance._table._numpy import ArrayTable, RowTable
from skimbalance.exceptions import warn

_MIN_ROWS_TO_COMPARE = 5


class Schema(TypedDict):
    """What was learned of a table's columns."""

    names: list[str]
    levels: dict[int, list[Level]]
    low: np.ndarray
    high: np.ndarray
    known_share: np.ndarray
    layout: Layout


def learn_schema(
    table: Table, categorical_features: Any = "auto"
) -> tuple[Schema, np.ndarray]:
    """Infer each column's kind; return the schema and the table's values."""
    is_auto = isinstance(categorical_features, str) and categorical_features == "auto"
    chosen = None if is_auto else categorical_features
    declared = find_columns(table.names, chosen, "categorical_features")
    if len(table.names) == 1 and len(re.findall("[;\t|]", table.names[0])) > 1:
        raise ValueError(
            f"X has the single column {table.names[0]!r}. Read the file again with "
            "its own separator."
        )
    values, remaining = _copy_numbers(table, skip=declared)
    levels = {}
    for position in remaining:
        name = table.names[position]
        codes, cells = table.factorize(position)
        counts = count_levels(codes, cells)
        is_category = position in declared or table.is_category(position)
        if is_category or not holds_numbers(list(counts), name):
            check_levels(counts, name, is_declared=position in declared)
            levels[position] = in_order(counts)
        values[:, position] = cell_values(codes, cells, levels.get(position), name)
    low, high = _checked_range(values, table.names)
    if empty := [table.names[j] for j in np.flatnonzero(np.isnan(low))]:
        warn(f"Columns {empty} are empty in training, so nothing is learned from them.")
    schema = Schema(
        names=table.names,
        levels=levels,
        low=low,
        high=high,
        known_share=np.mean(~np.isnan(_thinned(values)), axis=0),
        layout=table.layout(),
    )
    return schema, values


def read_values(table: Table, schema: Schema) -> np.ndarray:
    """Return the table as numbers, level codes and NaN. It may be the user's array."""
    # scikit-learn compares only labels that are strings.
    has_labels = bool(schema["layout"]["labels"]) and not isinstance(table, ArrayTable)
    if has_labels and table.names != schema["names"] and table.names[0].isdigit():
        raise ValueError(
            f"X has the columns {table.names[:8]}, but training had "
            f"{schema['names'][:8]}. Give the same columns, in the same order."
        )
    if len(table) == 1 and not table.has_number_dtype.all():
        table = RowTable(table)
    values, remaining = _copy_numbers(table, skip=schema["levels"])
    for position in remaining:
        codes, cells = table.factorize(position)
        levels, name = schema["levels"].get(position), schema["names"][position]
        if np.isnan(schema["low"][position]) and not all(
            map(is_number, filter(None, cells))
        ):
            levels = []  # Empty in training, so its kind was a guess.
        values[:, position] = cell_values(codes, cells, levels, name)
    _checked_range(values, schema["names"])
    _warn_if_unlike_training(values, schema)
    return values


def write_columns(
    table: Table,
    schema: Schema,
    values: np.ndarray,
    positions: Iterable[int] | None = None,
) -> list[Any]:
    """Turn columns of values back into columns with ``table``'s dtypes."""
    positions = range(values.shape[1]) if positions is None else positions
    return [table.cast(j, values[:, j], schema["levels"].get(j)) for j in positions]


def numeric_columns(schema: Schema) -> np.ndarray:
    return np.setdiff1d(np.arange(len(schema["names"])), list(schema["levels"]))


def _copy_numbers(table: Table, skip: Iterable[int]) -> tuple[np.ndarray, list[int]]:
    """Fill in the columns that already are numbers; list those that are left."""
    is_ready = table.has_number_dtype.copy()
    is_ready[list(skip)] = False
    positions = np.flatnonzero(is_ready).tolist()
    if is_ready.all():
        block = table.numbers(positions)
        return (block.astype(float) if block.dtype == object else block), []
    values = np.empty((len(table), len(is_ready)), order="F")
    step = max(1, BATCH_CELLS // len(table))
    for start in range(0, len(positions), step):
        some = positions[start : start + step]
        values[:, some] = table.numbers(some)
    return values, np.flatnonzero(~is_ready).tolist()


def _checked_range(
    values: np.ndarray, names: list[str]
) -> tuple[np.ndarray, np.ndarray]:
    low, high = (f.reduce(values, axis=0).astype(float) for f in (np.fmin, np.fmax))
    for j in np.flatnonzero(np.isinf(low) | np.isinf(high)):
        raise ValueError(
            f"Column {names[j]!r} holds inf, but values must be finite. Replace it, "
            "with NaN if it is unknown."
        )
    return low, high


def _warn_if_unlike_training(values: np.ndarray, schema: Schema) -> None:
    if len(values) < _MIN_ROWS_TO_COMPARE:
        return
    some = _thinned(values)
    n_known = np.sum(~np.isnan(some), axis=0)
    is_outside = (some < schema["low"]) | (some > schema["high"])
    is_odd = (is_outside.sum(axis=0) > n_known / 2) & (n_known >= _MIN_ROWS_TO_COMPARE)
    for j in np.flatnonzero(is_odd)[:5]:
        warn(
            f"Most values of column {schema['names'][j]!r}, such as "
            f"{some[is_outside[:, j], j][0]:g}, lie outside its training range of "
            f"{schema['low'][j]:g} to {schema['high'][j]:g}. Check its units."
        )
    for j in np.flatnonzero(
        (n_known < 0.1 * len(some)) & (schema["known_share"] > 0.8)
    )[:5]:
        warn(
            f"Column {schema['names'][j]!r} is missing in nearly every row, but was "
            "known in training. These rows are scored without it."
        )


def _thinned(values: np.ndarray) -> np.ndarray:
    return values[:: 1 + len(values) // 500]
