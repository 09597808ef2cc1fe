"""The levels of a category: counting them in training, and matching them later."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from skimbalance._table._cells import Level, to_numbers
from skimbalance.exceptions import warn

MAX_LEVELS = 100_000
# From so many rows up, a larger share of distinct values is no category.
_IDENTIFIER_SHARES = {20: 0.95, 2000: 0.5}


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
    is_identifier = any(
        n_rows >= least and len(counts) > share * n_rows
        for least, share in _IDENTIFIER_SHARES.items()
    )
    if (is_identifier and not is_declared) or len(counts) > MAX_LEVELS:
        raise ValueError(
            f"Column {name!r} has {len(counts)} distinct values in {n_rows} rows, such "
            f"as {next(iter(counts))!r}, like an identifier or free text. Drop it or "
            f"group its values; a category may have up to {MAX_LEVELS} levels."
        )
    for spellings in _grouped(counts, _spelling).values():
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
        for cell, matches in similar_levels(strangers, levels).items():
            if len(matches) == 1:
                known[cell] = known[matches[0]]
        present = count_levels(codes, cells)
        if unseen := [cell for cell in present if cell not in known]:
            warn(
                f"Column {name!r} has levels that were not seen in training, which "
                f"are treated as missing: {unseen[:5]}."
            )
    return np.array([known.get(cell, np.nan) for cell in cells], dtype=float)[codes]


def similar_levels(
    cells: Sequence[Level], levels: Sequence[Level], *, respell: bool = True
) -> dict[Level, list[Level]]:
    """List, for each cell, the levels that it may be another reading of.

    One file's "0250.10" is another's 250.1, but two such texts are different codes.
    With ``respell``, texts match if they differ only in case, width or a full stop.
    """
    texts = [level for level in levels if isinstance(level, str)]
    others = _grouped((v for v in levels if not isinstance(v, str)), _value)
    by_value = _grouped(
        texts if any(not isinstance(c, str) for c in cells) else [], _value
    )
    by_spelling = _grouped(texts if respell else [], _spelling)
    return {
        cell: others[_value(cell)] + by_spelling[_spelling(cell)]
        if isinstance(cell, str)
        else by_value[cell]
        for cell in cells
    }


def _grouped(
    levels: Iterable[Level], key: Callable[[Level], Level]
) -> defaultdict[Level, list[Level]]:
    groups = defaultdict(list)
    for level in levels:
        groups[key(level)].append(level)
    return groups


def _spelling(level: Level) -> Level:
    if not isinstance(level, str):
        return level
    return unicodedata.normalize("NFKC", level).casefold().removesuffix(".")


def _value(level: Level) -> Level:
    """Return what a file reader would make of a text."""
    if not isinstance(level, str):
        return level
    if level.isdecimal():
        return int(level)  # A float would merge long identifiers.
    try:
        return float(level)
    except ValueError:
        return {"true": True, "false": False}.get(level.casefold(), level)
