"""Learning what each column holds, and reading tables as a matrix of values."""

import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import Any, TypedDict

import numpy as np

from skimbalance._table._base import Layout, Table
from skimbalance._table._batches import BATCH_CELLS
from skimbalance._table._cells import Level, holds_numbers, is_number, to_numbers
from skimbalance._table._numpy import ArrayTable
from skimbalance.exceptions import DataWarning

MAX_LEVELS = 100_000
_MIN_IDENTIFIER_ROWS = 20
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
        counts = _count_levels(codes, cells)
        is_category = position in declared or table.is_category(position)
        if is_category or not holds_numbers(list(counts), name):
            _check_levels(counts, name, is_declared=position in declared)
            levels[position] = _in_order(counts)
        values[:, position] = _cell_values(codes, cells, levels.get(position), name)
    low, high = _checked_range(values, table.names)
    if empty := [table.names[j] for j in np.flatnonzero(np.isnan(low))]:
        _warn(
            f"Columns {empty} are empty in training, so nothing is learned from them."
        )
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
    values, remaining = _copy_numbers(table, skip=schema["levels"])
    for position in remaining:
        codes, cells = table.factorize(position)
        levels, name = schema["levels"].get(position), schema["names"][position]
        if np.isnan(schema["low"][position]) and not all(
            map(is_number, filter(None, cells))
        ):
            levels = []  # Empty in training, so its kind was a guess.
        values[:, position] = _cell_values(codes, cells, levels, name)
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


def find_columns(names: Sequence[str], wanted: Any, parameter: str) -> list[int]:
    """Resolve one column, or several given by name, position or mask, to positions."""
    if wanted is None:
        return []
    is_many = isinstance(wanted, Iterable) and not isinstance(wanted, str)
    keys = list(wanted) if is_many else [wanted]
    if len(keys) == len(names) and all(isinstance(k, bool | np.bool_) for k in keys):
        return np.flatnonzero(keys).tolist()
    positions = []
    for key in keys:
        is_label = isinstance(key, Integral) and str(key) in names
        if is_label and names.index(str(key)) != key:
            raise ValueError(
                f"{parameter} names {key!r}, which is both a position and another "
                f"column's label. Write {str(key)!r} for the label."
            )
        if isinstance(key, Integral) and -len(names) <= int(key) < len(names):
            positions.append(int(key) % len(names))
        elif isinstance(key, str) and key in names:
            positions.append(names.index(key))
        else:
            raise ValueError(
                f"{parameter} names {key!r}, which is not a column. Use a position"
                f" below n_features={len(names)}, or a name such as {list(names[:8])}."
            )
    return list(dict.fromkeys(positions))


def unique_names(names: Iterable[str]) -> list[str]:
    """Add underscores to each name that an earlier one has taken."""
    taken: dict[str, None] = {}
    for name in names:
        while name in taken:
            name += "_"
        taken[name] = None
    return list(taken)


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


def _count_levels(codes: np.ndarray, cells: list[Level | None]) -> Counter[Level]:
    counts: Counter[Level] = Counter()
    per_cell = np.bincount(codes.astype(np.intp) + 1, minlength=len(cells))[1:]
    for cell, count in zip(cells, per_cell.tolist(), strict=False):
        if cell is not None and count:
            counts[cell] += count
    return counts


def _in_order(counts: Counter[Level]) -> list[Level]:
    """Put the commonest first; but False before True, as if they were 0 and 1."""
    if all(isinstance(level, bool) for level in counts):
        return sorted(counts)
    return sorted(counts, key=lambda level: (-counts[level], str(level)))


def _check_levels(counts: Counter[Level], name: str, is_declared: bool) -> None:
    n_rows = counts.total()
    is_identifier = n_rows >= _MIN_IDENTIFIER_ROWS and len(counts) > 0.95 * n_rows
    if (is_identifier and not is_declared) or len(counts) > MAX_LEVELS:
        raise ValueError(
            f"Column {name!r} has {len(counts)} distinct values in {n_rows} rows, such "
            f"as {next(iter(counts))!r}, like an identifier or free text. Drop it or "
            f"group its values; a category may have up to {MAX_LEVELS} levels."
        )
    for spellings in _by_lower_case(counts).values():
        if len(spellings) > 1:
            _warn(
                f"Column {name!r} has levels that differ only by case: "
                f"{sorted(map(str, spellings))}. They are kept apart."
            )


def _by_lower_case(levels: Iterable[Level]) -> dict[Level, list[Level]]:
    groups = defaultdict(list)
    for level in levels:
        groups[_loosely(level)].append(level)
    return groups


def _loosely(level: Level) -> Level:
    """Ignore letter case, and whether a number or a boolean was read as text."""
    if not isinstance(level, str):
        return level
    if is_number(level):
        return float(level)
    return {"true": True, "false": False}.get(level.casefold(), level.casefold())


def _cell_values(
    codes: np.ndarray, cells: list[Level | None], levels: list[Level] | None, name: str
) -> np.ndarray:
    """Give each row its number or, in a category, the position of its level."""
    if levels is None:
        return to_numbers(cells, name)[codes]
    known: dict[Level | None, float] = {level: i for i, level in enumerate(levels)}
    known[None] = np.nan
    if strangers := [cell for cell in cells if cell is not None and cell not in known]:
        similar = _by_lower_case(levels)
        for cell in strangers:
            if len(matches := similar.get(_loosely(cell), [])) == 1:
                known[cell] = known[matches[0]]
        present = _count_levels(codes, cells)
        if unseen := [cell for cell in present if cell not in known]:
            _warn(
                f"Column {name!r} has levels that were not seen in training, which "
                f"are treated as missing: {unseen[:5]}."
            )
    return np.array([known.get(cell, np.nan) for cell in cells], dtype=float)[codes]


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
        _warn(
            f"Most values of column {schema['names'][j]!r}, such as "
            f"{some[is_outside[:, j], j][0]:g}, lie outside its training range of "
            f"{schema['low'][j]:g} to {schema['high'][j]:g}. Check its units."
        )
    for j in np.flatnonzero(
        (n_known < 0.1 * len(some)) & (schema["known_share"] > 0.8)
    )[:5]:
        _warn(
            f"Column {schema['names'][j]!r} is missing in nearly every row, but was "
            "known in training. These rows are scored without it."
        )


def _thinned(values: np.ndarray) -> np.ndarray:
    return values[:: 1 + len(values) // 500]


def _warn(message: str) -> None:
    warnings.warn(message, DataWarning, stacklevel=2)
