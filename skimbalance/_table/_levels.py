"""The levels of a category: counting them in training, and matching them later."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable

import numpy as np

from skimbalance._table._cells import Level, is_number, to_numbers
from skimbalance.exceptions import warn

MAX_LEVELS = 100_000
_MIN_IDENTIFIER_ROWS = 20


def count_levels(codes: np.ndarray, cells: list[Level | None]) -> Counter[Level]:
    counts: Counter[Level] = Counter()
    per_cell = np.bincount(codes.astype(np.intp) + 1, minlength=len(cells))[1:]
    for cell, count in zip(cells, per_cell.tolist(), strict=False):
        if cell is not None and count:
            counts[cell] += count
    return counts


def in_order(counts: Counter[Level]) -> list[Level]:
    """Put the commonest first; but False before True, as if they were 0 and 1."""
    if all(isinstance(level, bool) for level in counts):
        return sorted(counts)
    return sorted(counts, key=lambda level: (-counts[level], str(level)))


def check_levels(counts: Counter[Level], name: str, is_declared: bool) -> None:
    n_rows = counts.total()
    is_identifier = n_rows >= _MIN_IDENTIFIER_ROWS and len(counts) > 0.95 * n_rows
    if (is_identifier and not is_declared) or len(counts) > MAX_LEVELS:
        raise ValueError(
            f"Column {name!r} has {len(counts)} distinct values in {n_rows} rows, such "
            f"as {next(iter(counts))!r}, like an identifier or free text. Drop it or "
            f"group its values; a category may have up to {MAX_LEVELS} levels."
        )
    for spellings in _by_loose_spelling(counts).values():
        if len(spellings) > 1:
            warn(
                f"Column {name!r} has levels that differ only by case or form: "
                f"{sorted(map(str, spellings))}. They are kept apart."
            )


def cell_values(
    codes: np.ndarray, cells: list[Level | None], levels: list[Level] | None, name: str
) -> np.ndarray:
    """Give each row its number or, in a category, the position of its level."""
    if levels is None:
        return to_numbers(cells, name)[codes]
    known: dict[Level | None, float] = {level: i for i, level in enumerate(levels)}
    known[None] = np.nan
    if strangers := [cell for cell in cells if cell is not None and cell not in known]:
        similar = _by_loose_spelling(levels)
        for cell in strangers:
            if len(matches := similar.get(_loosely(cell), [])) == 1:
                known[cell] = known[matches[0]]
        present = count_levels(codes, cells)
        if unseen := [cell for cell in present if cell not in known]:
            warn(
                f"Column {name!r} has levels that were not seen in training, which "
                f"are treated as missing: {unseen[:5]}."
            )
    return np.array([known.get(cell, np.nan) for cell in cells], dtype=float)[codes]


def _by_loose_spelling(levels: Iterable[Level]) -> dict[Level, list[Level]]:
    groups = defaultdict(list)
    for level in levels:
        groups[_loosely(level)].append(level)
    return groups


def _loosely(level: Level) -> Level:
    """Ignore case, width and a full stop, and whether a value was read as text."""
    if not isinstance(level, str):
        return level
    if is_number(level):
        return float(level)
    text = unicodedata.normalize("NFKC", level).casefold().removesuffix(".")
    return {"true": True, "false": False}.get(text, text)
