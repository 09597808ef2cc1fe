"""The warning that skimbalance issues."""

import inspect
import warnings

__all__ = ["DataWarning"]

_LIBRARIES = ("skimbalance.", "sklearn.", "imblearn.", "joblib.")


class DataWarning(UserWarning):
    """The table or its labels are usable, but probably not what was meant.

    Examples
    --------
    >>> import warnings
    >>> from skimbalance.preprocessing import RecordEncoder
    >>> encoder = RecordEncoder().fit([["male"], ["female"]])
    >>> with warnings.catch_warnings(record=True, action="always") as caught:
    ...     _ = encoder.transform([["unknown"]])
    >>> caught[0].category.__name__
    'DataWarning'
    """


def warn(message: str) -> None:
    """Issue a ``DataWarning`` that points at the user's line, not at one of ours."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith(_LIBRARIES):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, DataWarning, stacklevel=level)
