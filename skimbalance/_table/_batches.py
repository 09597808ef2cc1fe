"""Working through a matrix in pieces, so that memory does not grow with its rows."""

from collections.abc import Callable, Iterator

import numpy as np

#: Small enough to stay in the CPU's cache.
BATCH_CELLS = 2**18
_MIN_BATCH_ROWS = 1024


def row_slices(n_rows: int, step: int) -> Iterator[slice]:
    return (slice(start, start + step) for start in range(0, n_rows, step))


def map_batches(
    function: Callable[[np.ndarray], np.ndarray],
    values: np.ndarray,
    rows: np.ndarray | None = None,
) -> np.ndarray:
    """Apply a row-wise function to all of ``values``, or to the given row numbers."""
    n_rows = len(values if rows is None else rows)
    result = np.empty(0)
    step = max(_MIN_BATCH_ROWS, BATCH_CELLS // max(values.shape[1], 32))
    for batch in row_slices(n_rows, step):
        part = function(values[batch if rows is None else rows[batch]])
        if batch.start == 0:
            result = np.empty((n_rows, *part.shape[1:]), part.dtype)
        result[batch] = part
    return result


def sample_rows(rows: np.ndarray, limit: int, rng: np.random.Generator) -> np.ndarray:
    """Return at most ``limit`` of the row numbers, in their original order."""
    return rows if len(rows) <= limit else np.sort(rng.choice(rows, limit, False))
