"""The warning that skimbalance issues."""

__all__ = ["DataWarning"]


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
