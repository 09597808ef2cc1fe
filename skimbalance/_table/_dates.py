"""Reading a column of dates."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from skimbalance._table._base import Table
from skimbalance._table._cells import is_gap

# No count of days is this large, and every date written as 20201231 is larger.
_MAX_DAYS = 1e6


def read_days(table: Table, position: int) -> tuple[np.ndarray, bool]:
    """Return a column as days, and whether it held dates rather than numbers.

    A date counts as its calendar day where it was recorded, whatever the time.
    """
    name, column = table.names[position], table.column(position)
    if isinstance(column, nw.Series):
        has_time = column.dtype == nw.Datetime
        column = (column.dt.replace_time_zone(None) if has_time else column).to_numpy()
    codes, cells = pd.factorize(pd.Series(column).infer_objects())
    if not (is_date := cells.dtype.kind not in "iuf"):
        days = np.asarray(cells, float)
        for cell in cells[np.abs(days) > _MAX_DAYS][:1]:
            raise _not_a_date(name, cell)
    elif cells.dtype.kind == "M":
        days = _since_1970(pd.DatetimeIndex(cells).tz_localize(None))
    else:
        starts = [str(cell).strip()[:10] for cell in cells]
        days = _since_1970(pd.to_datetime(starts, format="%Y-%m-%d", errors="coerce"))
        for cell in cells[np.isnan(days)]:
            if not is_gap(cell):
                raise _not_a_date(name, cell)
    return np.append(days, np.nan)[codes], is_date


def _since_1970(dates: pd.DatetimeIndex) -> np.ndarray:
    return np.asarray((dates - pd.Timestamp(0)).days, float)


def _not_a_date(name: str, cell: Any) -> ValueError:
    return ValueError(
        f"Column {name!r} holds {cell!r}, which is neither a number of days nor a date "
        "in the form 2020-12-31. Parse the column with its own format first."
    )
