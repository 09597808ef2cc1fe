"""Dealing the majority class into bins, one for each member."""

import warnings
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from sklearn.cluster import MiniBatchKMeans
from sklearn.exceptions import ConvergenceWarning

from skimbalance._parameters import draw_seed
from skimbalance._threads import single_threaded


class Draw(NamedTuple):
    """One member's training rows and seed, and every row that had a part in it."""

    cases: np.ndarray
    controls: np.ndarray
    seed: int
    seen: tuple[np.ndarray, np.ndarray]


def count_bins(cases: np.ndarray, controls: np.ndarray) -> int:
    minority, majority = sorted([len(cases), len(controls)])
    return round(majority / minority)


def split_majority(
    matrix: np.ndarray,
    majority: np.ndarray,
    n_bins: int,
    split: str,
    rng: np.random.Generator,
) -> list[np.ndarray]:
    """Partition ``majority`` into at most ``n_bins`` bins, none of them empty."""
    if split == "random":
        return np.array_split(rng.permutation(majority), n_bins)
    kmeans = MiniBatchKMeans(n_bins, n_init=1, max_iter=10, random_state=draw_seed(rng))
    # Identical rows leave some clusters empty, which only means fewer bins.
    with (
        single_threaded(),
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
    ):
        cluster = kmeans.fit_predict(matrix[majority])
    bins = np.split(
        majority[np.argsort(cluster, kind="stable")], np.cumsum(np.bincount(cluster))
    )
    return [rows for rows in bins if len(rows)]


def draw_members(
    matrix: np.ndarray,
    cases: np.ndarray,
    controls: np.ndarray,
    *,
    split: str,
    leave_out: bool,
    n_members: int | None,
    at_least: int,
    rng: np.random.Generator,
) -> list[Draw]:
    """Split repeatedly: to ``n_members`` exactly, or in whole rounds to ``at_least``.

    With ``leave_out``, members take turns to go without a third of the minority, and
    there are two bins or more, so that every row has members that never saw it.
    Clusters are not alike, so they only stand for the ensemble as a whole round; there,
    each round goes without a third of both classes.
    """
    is_swapped = len(cases) > len(controls)
    minority, majority = (controls, cases) if is_swapped else (cases, controls)
    n_bins = max(count_bins(cases, controls), 1 + leave_out)
    shares, pools = (_leave_out_in_turn(rows, rng) for rows in (minority, majority))
    by_round = leave_out and split == "kmeans"
    draws: list[Draw] = []
    while len(draws) < (n_members or max(at_least, by_round * (n_bins + 1))):
        rare, pool = (next(shares), next(pools)) if by_round else (minority, majority)
        for rows in split_majority(matrix, pool, min(n_bins, len(pool)), split, rng):
            if leave_out and not by_round:
                rare = next(shares)
            pair = (rows, rare) if is_swapped else (rare, rows)
            seen = rare, pool if by_round else rows
            draws.append(Draw(*pair, draw_seed(rng), seen))
    return draws[:n_members]


def _leave_out_in_turn(
    rows: np.ndarray, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    n_parts = min(3, len(rows))
    while True:
        part = rng.permutation(len(rows)) % n_parts
        for left_out in range(n_parts):
            yield rows[part != left_out] if n_parts > 1 else rows
