"""Finding columns by name or position, and naming new ones."""

from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import Any

import numpy as np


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
