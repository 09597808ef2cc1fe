"""A million rows by 800 columns. This part needs 16 GB of memory."""

from time import perf_counter

import numpy as np
import pandas as pd

from benchmarks.common import duration, make_records, peak_bytes, section
from benchmarks.interfaces import ESTIMATORS, TOO_NARROW, calls


def page():
    X, y = make_records(1_000_000, 800, dtype=np.float32)
    rows = {}
    for model in (make() for make in ESTIMATORS):
        if (name := type(model).__name__) == TOO_NARROW:
            continue
        model.fit(*make_records(700, 30, dtype=np.float32))
        times, peaks = {}, []
        for method, call in calls(model).items():
            if method in ("fit", "transform"):
                start = perf_counter()
                peaks.append(peak_bytes(call, X, y) / X.memory_usage().sum())
                times[method.capitalize()] = duration(perf_counter() - start)
        rows[name] = times | {"Memory (3)": max(peaks)}
    table = pd.DataFrame.from_dict(rows, orient="index").fillna("\N{EN DASH}")
    method = """From a float32 pandas table of 3.2 GB, each timed once while its memory
        is traced. Memory is the peak over the input's, with the goal in brackets.
        Classifiers score in batches, so their scoring is timed only above."""
    return section("A million rows by 800 columns", method, table, "{:.1f}".format)
