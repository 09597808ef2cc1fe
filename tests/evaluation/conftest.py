import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def cohort():
    """A table of numbers, in which the first column matters most, and 30 cases."""
    rng = np.random.default_rng(0)
    y = rng.permutation(np.arange(400) < 30).astype(int)
    values = rng.normal(size=(400, 3)) + np.outer(y, [2, 0.7, 0])
    return pd.DataFrame(values, columns=["glucose", "âge", "noise"]), y
