"""Cutting a numeric stratum into bands that are large enough for a median."""

from itertools import pairwise

import numpy as np

from skimbalance.preprocessing._chimerge import chimerge_edges


def band_edges(
    column: np.ndarray, classes: np.ndarray | None, n_bins: int
) -> np.ndarray:
    """Return inner edges: by ChiMerge if there are ``classes``, else by quantiles."""
    known = np.sort(column[~np.isnan(column)]).astype(float)
    steps = known[1:][known[1:] > known[:-1]]
    if len(steps) < n_bins:
        return steps
    if classes is None:
        edges = np.unique(
            np.quantile(known, np.arange(1, n_bins) / n_bins, method="higher")
        )
        return edges[edges > known[0]]
    min_share = 0.5 / n_bins
    edges = chimerge_edges(column, classes, n_bins, min_share)
    # With few cases ChiMerge sees few differences, but the medians may still differ.
    while len(edges) < n_bins - 1:
        widest = max(np.split(known, np.searchsorted(known, edges)), key=len)
        middle = widest[len(widest) // 2]
        if np.searchsorted(widest, middle) < min_share * len(known):
            break
        edges = np.union1d(edges, middle)
    return edges


def band_names(edges: np.ndarray) -> list[str]:
    return [f"[{low:g}, {high:g})" for low, high in pairwise(edges)]
