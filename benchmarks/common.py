"""Generated records, and clocks."""

import textwrap
import tracemalloc
from statistics import median
from time import perf_counter

import numpy as np
import pandas as pd


def make_records(n_rows, n_columns, *, case_share=0.03, n_text=0, dtype=float, seed=0):
    """Return age, sex and skewed, correlated labs with gaps; and a rare outcome."""
    rng = np.random.default_rng(seed)
    y = (rng.permutation(n_rows) < round(case_share * n_rows)).astype(int)
    health = rng.normal(size=n_rows) + y
    columns = {"age": rng.integers(20, 81, n_rows), "sex": rng.integers(0, 2, n_rows)}
    for j in range(n_columns - 2 - n_text):
        lab = np.exp(0.3 * (rng.normal(size=n_rows) + health * (j % 3 == 0)) + 4).round(
            1
        )
        columns[f"lab{j}"] = np.where(rng.random(n_rows) < 0.05, np.nan, lab).astype(
            dtype
        )
    X = pd.DataFrame(columns, dtype=dtype)
    answers = np.array(["no", "yes", "sometimes"])
    text = {
        f"answer{j}": answers[rng.integers(0, 2 + j % 2, n_rows)] for j in range(n_text)
    }
    return X.assign(**text), y


def seconds(function, *args, budget=0.3):
    """Return the median time of as many calls as fit in the budget, from one to 15."""
    times = []
    while not times or (sum(times) < budget and len(times) < 15):
        start = perf_counter()
        function(*args)
        times.append(perf_counter() - start)
    return median(times)


def peak_bytes(function, *args):
    """Return the most memory that Python and NumPy add during a call."""
    tracemalloc.start()
    try:
        function(*args)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def duration(value):
    if np.isnan(value):
        return "\N{EN DASH}"
    return f"{value * 1000:.3g} ms" if value < 0.9995 else f"{value:.3g} s"


def section(title, method, table, formatter="{:.3f}".format):
    """Return a titled table, after the words that say how it was measured."""
    cells = table.map(lambda cell: cell if isinstance(cell, str) else formatter(cell))
    rows = [[table.index.name or "", *table.columns], *cells.itertuples(name=None)]
    items = ("   * - " + "\n     - ".join(map(str, row)) for row in rows)
    listing = ".. list-table::\n   :header-rows: 1\n\n" + "\n".join(items)
    words = textwrap.fill(" ".join(method.split()), 88)
    return f"{title}\n{'-' * len(title)}\n\n{words}\n\n{listing}\n\n".replace(
        "- \n", "-\n"
    )
