"""What a cell holds: a gap, a number or a level."""

import re
import unicodedata
from collections.abc import Sequence
from decimal import Decimal
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

Level: TypeAlias = str | bool | int | float

# "None" and "-" are left out: in health records they are findings.
_GAP_WORDS = {"", "?", ".", "NA", "na", "N/A", "n/a", "#N/A", "<NA>"}
_GAP_WORDS |= {"NaN", "nan", "NAN", "NULL", "null"}
# A leading zero makes a code, such as a postcode, rather than a number.
_NUMBER = re.compile(r"[-+]?((0|[1-9]\d*)(\.\d*)?|\.\d+)(e[-+]?\d+)?|[-+]?inf", re.I)
_DECIMAL = re.compile(r"[-+]?\d*[.,]\d+")
# Anything that starts with a decimal number, or a whole one with a unit; but no range.
_MEASUREMENT = re.compile(
    r"[<>=~≤≥$€£\" ]*[-+\N{MINUS SIGN}]?(?![\d.]*\s*(-|\N{EN DASH}|to)\s*\d)"
    r"(\d*[.,]\d.*|(?!0\d)\d[\d'\"/\s]*([%a-zµ/ ]*\d?|.*[/°*].*))",
    re.I,
)
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = re.compile(
    r"(\d{4}|\d\d?)([-/.])\d\d?\2\d{1,4}(\b|T)|\d\d?:\d\d\b"
    rf"|\d\d?[- ]?{_MONTH}[- ]?\d\d|{_MONTH} \d\d?,? \d{{4}}",
    re.I,
)
_FEW_LEVELS = 10


def is_gap(cell: Any) -> bool:
    if isinstance(cell, str):
        return cell.strip() in _GAP_WORDS
    return pd.isna(cell) is True


def to_level(cell: Any, column: str) -> Level | None:
    """Return the plain Python value that a cell stands for, or None for a gap."""
    # As Python values, nanosecond times would pass for integers.
    if isinstance(cell, np.datetime64 | np.timedelta64):
        raise unsupported(cell, column)
    if isinstance(cell, np.generic):
        cell = cell.item()
    if isinstance(cell, bytes):
        cell = cell.decode(errors="backslashreplace")
    if is_gap(cell):
        return None
    if isinstance(cell, str | pd.Interval):
        return " ".join(unicodedata.normalize("NFC", str(cell)).split())
    if isinstance(cell, int):
        return cell
    if isinstance(cell, Real | Decimal):
        return int(float(cell)) if float(cell).is_integer() else float(cell)
    raise unsupported(cell, column)


def unsupported(cell: Any, column: str) -> Exception:
    if isinstance(cell, dict | list | set | np.ndarray):
        return TypeError(
            f"Column {column!r} holds {cell!r}, but each cell of the argument must be "
            "a string, a boolean or a number. Give each value a column of its own."
        )
    return ValueError(
        f"Column {column!r} holds {cell!r}, which is not a number or a category. Turn "
        "dates and times into numbers, such as an age in years, or drop the column."
        + " If it holds codes, name it in categorical_features."
        * isinstance(cell, str)
    )


def is_number(level: Level) -> bool:
    return not isinstance(level, str) or _NUMBER.fullmatch(level) is not None


def to_numbers(levels: Sequence[Level | None], column: str) -> np.ndarray:
    try:
        return np.array([np.nan if v is None else float(v) for v in levels])
    except ValueError:
        raise _not_numbers(levels, column) from None


def holds_numbers(levels: Sequence[Level], column: str) -> bool:
    """Tell numbers kept as text from real categories, and refuse what is neither."""
    if levels and all(isinstance(level, bool) for level in levels):
        return False
    if all(map(is_number, levels)):
        return True
    texts = [str(level) for level in levels]
    dates = list(filter(_DATE.match, texts))
    if len(dates) > len(texts) / 2:
        raise unsupported(dates[0], column)
    # A few bands such as "1", "2", "3 or more" are levels; "5,4" never is.
    is_varied = len(texts) > _FEW_LEVELS or any(map(_DECIMAL.fullmatch, texts))
    if (
        is_varied
        and sum(map(bool, map(_MEASUREMENT.fullmatch, texts))) > len(texts) / 2
    ):
        raise _not_numbers(levels, column)
    return False


def _not_numbers(levels: Sequence[Level | None], column: str) -> ValueError:
    example = next(v for v in levels if v is not None and not is_number(v))
    return ValueError(
        f"Column {column!r} holds numbers, but {example!r} is not one. Correct such "
        "values (for decimal commas, read the file with decimal=','), or name the "
        "column in categorical_features if it holds codes."
    )
