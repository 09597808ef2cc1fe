"""Reading the columns of an event log, which hold identifiers and dates."""

import numpy as np
import pandas as pd

from skimbalance._table._base import Table
from skimbalance._table._cells import is_gap


def read_days(table: Table, position: int) -> np.ndarray:
    """Return dates, or ISO 8601 text, as days since 1970; numbers are days already."""
    if table.has_number_dtype[position]:
        return table.numbers([position])[:, 0].astype(float)
    column = table.column(position)
    codes, cells = pd.factorize(
        column if hasattr(column, "factorize") else np.asarray(column)
    )
    dates = pd.to_datetime(cells, format="ISO8601", utc=True, errors="coerce")
    for cell in cells[np.asarray(pd.isna(dates))]:
        if not is_gap(cell):
            raise ValueError(
                f"Column {table.names[position]!r} holds {cell!r}, which is not a date "
                "in the form 2020-12-31. Parse the column with its own format first."
            )
    days = (dates - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1)
    return np.append(np.asarray(days, float), np.nan)[codes]
