"""From dated codes, such as diagnoses and prescriptions, to one row per patient."""

from collections.abc import Sequence, Sized
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.base import TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from skimbalance._base import TableEstimator, fit_method
from skimbalance._parameters import Rule, optional, whole
from skimbalance._table import (
    Table,
    find_columns,
    open_table,
    read_days,
    similar_levels,
    to_level,
    unique_names,
)
from skimbalance.exceptions import warn

MAX_CODES = 1500
_DAYS_PER_YEAR = 365.25
# One event on the eve of the index date is not 365 a year.
_MIN_OBSERVED_DAYS = 30


class _History(NamedTuple):
    """Each earlier event's row of patients, code and days before the index date."""

    row: np.ndarray
    code: np.ndarray
    days_before: np.ndarray
    codes: list[Any]


def _positions(
    cells: list[Any], known: list[Any], unknown: int = -1, respell: bool = True
) -> np.ndarray:
    """Find each cell among those ``known``, so that 17 in one file matches "017"."""
    place = {level: i for i, level in enumerate(known)}
    strangers = [cell for cell in cells if cell is not None and cell not in place]
    for cell, matches in similar_levels(strangers, known, respell=respell).items():
        if len(matches) > 1:
            raise ValueError(
                f"The events hold {cell!r}, which could be any of {matches}. Read "
                "identifiers and codes as text, as they were written."
            )
        place[cell] = place[matches[0]] if matches else unknown
    return np.array([place.get(cell, unknown) for cell in cells])


def _join(
    patients: tuple[np.ndarray, list[Any]], events: tuple[np.ndarray, list[Any]]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the row of patients and the row of events, for each pair that match."""
    known = [cell for cell in dict.fromkeys(patients[1]) if cell is not None]
    of_patients, of_events = (
        _positions(cells, known, unknown, respell=False)[codes]
        for (codes, cells), unknown in ((patients, -1), (events, -2))
    )
    order = np.argsort(of_patients, kind="stable")
    starts = np.searchsorted(of_patients[order], np.arange(-2, len(patients[1]) + 1))
    sizes = np.diff(starts)[of_events + 2]
    offsets = starts[of_events + 2] - (np.cumsum(sizes) - sizes)
    matches = np.repeat(np.arange(len(sizes)), sizes)
    return order[offsets[matches] + np.arange(len(matches))], matches


class EventHistoryFeaturizer(TransformerMixin, TableEstimator):
    """Summarise each patient's earlier events as a count, frequency and span per code.

    These are the features of "Semi-supervised Rare Disease Detection Using Generative
    Adversarial Network". ``X`` has a row per patient, and the long table of events
    goes to each method as ``events``, so that no fitted model holds it.

    Only events on days before a row's index date count. Controls need index dates
    too: cutting only the cases' histories would give the label away.

    Parameters
    ----------
    patient : str or int, default="patient"
        The identifier's column, in both tables. A patient may have several rows in
        ``X``, each with its own index date.
    index_date : str or int, default="index_date"
        The column of ``X`` with the date of prediction.
    code : str or int, default="code"
        The column of ``events`` that says what happened.
    date : str or int, default="date"
        The column of ``events`` that says when. Dates may be datetimes, ISO 8601 text,
        or numbers of days in both tables. An event without one is left out. Times with
        a zone are moved to that of the index dates; numbers keep their fractions.
    codes : list, default=None
        The codes to summarise, up to 1,500. None takes those seen in ``fit``.
    min_patients : int, default=1
        Without ``codes``, leave out those that fewer rows of ``X`` have.

    Attributes
    ----------
    codes_ : list
        The codes that are summarised, in order.
    longest_spans_ : ndarray of shape (n_codes,)
        The longest span in training, which a patient without the code gets.

    Examples
    --------
    >>> import pandas as pd
    >>> from skimbalance.preprocessing import EventHistoryFeaturizer
    >>> X = pd.DataFrame({"patient": [1, 2], "index_date": ["2021-01-01"] * 2})
    >>> dates = ["2019-01-01", "2019-01-31", "2021-06-01"]
    >>> events = pd.DataFrame({"patient": [1, 1, 2], "code": "anemia", "date": dates})
    >>> EventHistoryFeaturizer().fit_transform(X, events=events).round(1)
       anemia_count  anemia_frequency  anemia_span
    0           2.0               1.0         30.0
    1           0.0               0.0         30.0
    """

    _rules: ClassVar[dict[str, Rule]] = {
        "codes": optional(Rule(lambda v: np.ndim(v) == 1, "a list of codes")),
        "min_patients": whole(1),
    }
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"events": True}
    __metadata_request__transform: ClassVar[dict[str, bool]] = {"events": True}

    def __init__(
        self,
        *,
        patient: str | int = "patient",
        index_date: str | int = "index_date",
        code: str | int = "code",
        date: str | int = "date",
        codes: Sequence[Any] | None = None,
        min_patients: int = 1,
    ) -> None:
        self.patient = patient
        self.index_date = index_date
        self.code = code
        self.date = date
        self.codes = codes
        self.min_patients = min_patients

    def fit(self, X: Any, y: Any = None, *, events: Any = None) -> Self:
        """Learn the codes, and the longest span of each.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            The patients, with their index dates.
        y : None
            Ignored.
        events : array-like or DataFrame of shape (n_events, n_columns)
            Their events, in any order. Those of other patients are left out.

        Returns
        -------
        self : EventHistoryFeaturizer
            The fitted featurizer.
        """
        self._fit(X, events)
        return self

    def fit_transform(self, X: Any, y: Any = None, *, events: Any = None) -> Any:
        """Fit and summarise, reading the events only once.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            The patients, with their index dates.
        y : None
            Ignored.
        events : array-like or DataFrame of shape (n_events, n_columns)
            Their events.

        Returns
        -------
        table : ndarray or DataFrame
            As from :meth:`transform`.
        """
        return self._assemble(*self._fit(X, events))

    def transform(self, X: Any, *, events: Any = None) -> Any:
        """Summarise each patient's history.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            The patients, with their index dates.
        events : array-like or DataFrame of shape (n_events, n_columns)
            Their events.

        Returns
        -------
        table : ndarray or DataFrame
            ``X`` without the identifier and the index date, then each code's count,
            its count per year since the patient's first event, and the days from its
            first date to its last.
        """
        check_is_fitted(self)
        table = open_table(X)
        validate_data(self, table.native, reset=False, skip_check_array=True)
        return self._assemble(
            table, self._summarise(self._history(table, events), len(table))
        )

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the output columns.

        Parameters
        ----------
        input_features : array-like of str, default=None
            The input names, if they are not those seen in ``fit``.

        Returns
        -------
        names : ndarray of str
            The other columns of ``X``, then three for each code.
        """
        return np.array(self._names_out(self._names_in(input_features)), dtype=object)

    @fit_method
    def _fit(self, X: Any, events: Any) -> tuple[Table, np.ndarray]:
        table = open_table(X)
        validate_data(self, table.native, reset=True, skip_check_array=True)
        used = self._column(table, "patient"), self._column(table, "index_date")
        self.names_ = table.names
        self.kept_ = [j for j in range(len(table.names)) if j not in used]
        history = self._history(table, events)
        self.codes_ = self._choose_codes(history)
        self.other_codes_ = self._leave_out(history)
        features = self._summarise(history, len(table))
        self.longest_spans_ = np.nan_to_num(np.fmax.reduce(features[:, 2], axis=1))
        return table, features

    def _column_names(self) -> list[str]:
        return self.names_

    def _column(self, table: Table, parameter: str) -> int:
        return find_columns(table.names, [getattr(self, parameter)], parameter)[0]

    def _history(self, table: Table, events: Any) -> _History:
        if events is None:
            raise ValueError("Pass the table of patient, code and date as events=.")
        if isinstance(events, Sized) and not len(events):
            return _History(np.empty(0, int), np.empty(0, int), np.empty(0), [None])
        log = open_table(events)
        index_days, has_dates, zone = read_days(
            table, self._column(table, "index_date")
        )
        event_days, log_has_dates, _ = read_days(log, self._column(log, "date"), zone)
        if has_dates != log_has_dates:
            raise ValueError(
                f"Columns {self.index_date!r} and {self.date!r} must both hold dates, "
                "or both hold numbers of days."
            )
        for row in np.flatnonzero(np.isnan(index_days))[:1]:
            raise ValueError(
                f"Column {self.index_date!r} has a gap in row {row}. Controls need an "
                "index date too, or the length of a history reveals the label."
            )
        ids, log_ids = (t.factorize(self._column(t, "patient")) for t in (table, log))
        for row in np.flatnonzero(np.array([c is None for c in ids[1]])[ids[0]])[:1]:
            raise ValueError(
                f"Column {self.patient!r} has a gap in row {row}, whose events cannot "
                "be found. Fill in the identifier, or drop the row."
            )
        rows, matches = _join(ids, log_ids)
        if not len(rows):
            warn(
                f"No event belongs to any {self.patient!r} in X. Check that both "
                "tables write their identifiers alike."
            )
        code, codes = log.factorize(self._column(log, "code"))
        days_before = index_days[rows] - event_days[matches]
        is_earlier = days_before > 0
        earlier = rows[is_earlier], code[matches[is_earlier]], days_before[is_earlier]
        return _History(*earlier, codes)

    def _choose_codes(self, history: _History) -> list[Any]:
        if self.codes is not None:
            chosen = list(dict.fromkeys(to_level(c, "codes") for c in self.codes))
        else:
            code, levels = pd.factorize(np.array(history.codes, dtype=object))
            n = len(levels) + 1
            pairs = pd.unique(history.row * n + code[history.code] + 1)
            is_common = np.bincount(pairs % n, minlength=n)[1:] >= self.min_patients
            chosen = sorted(levels[is_common].tolist(), key=str)
        if not 0 < len(chosen) <= MAX_CODES:
            raise ValueError(
                f"Column {self.code!r} has {len(chosen)} codes before the index dates, "
                f"but 1 to {MAX_CODES} are needed. Check the identifiers and dates, or "
                "set codes or min_patients."
            )
        return chosen

    def _leave_out(self, history: _History) -> list[Any]:
        """List the codes not chosen, so that "h33" is never taken for "H33"."""
        seen = set(history.codes) - {None}
        absent = [code for code in self.codes_ if code not in seen]
        others = sorted(seen - set(self.codes_), key=str)
        stands_for = _positions(others, absent)
        if never := [c for i, c in enumerate(absent) if i not in stands_for]:
            warn(f"No event has any of the codes {never[:5]}. Check their spelling.")
        return [code for code, i in zip(others, stands_for, strict=True) if i < 0]

    def _summarise(self, history: _History, n_rows: int) -> np.ndarray:
        """Return (n_codes, 3, n_rows) features, with NaN for an absent code's span."""
        observed = np.full(n_rows, float(_MIN_OBSERVED_DAYS))
        np.maximum.at(observed, history.row, history.days_before)
        code = _positions(history.codes, self.codes_ + self.other_codes_)[history.code]
        is_chosen = (code >= 0) & (code < len(self.codes_))
        cells = (code * n_rows + history.row)[is_chosen]
        days = history.days_before[is_chosen]
        shape = len(self.codes_), n_rows
        earliest, latest = np.zeros(np.prod(shape)), np.full(np.prod(shape), np.inf)
        np.maximum.at(earliest, cells, days)
        np.minimum.at(latest, cells, days)
        counts = np.bincount(cells, minlength=np.prod(shape)).reshape(shape)
        spans = np.where(counts > 0, (earliest - latest).reshape(shape), np.nan)
        return np.stack(
            [counts, counts * (_DAYS_PER_YEAR / observed), spans],
            axis=1,
            dtype=np.float32,
            casting="unsafe",
        )

    def _assemble(self, table: Table, features: np.ndarray) -> Any:
        spans = features[:, 2]
        np.copyto(spans, self.longest_spans_[:, None], where=np.isnan(spans))
        added = dict(enumerate(features.reshape(-1, len(table)), len(table.names)))
        return table.edit([*self.kept_, *added], added, self._names_out(table.names))

    def _names_out(self, names: list[str]) -> list[str]:
        added = [
            f"{c}_{kind}"
            for c in self.codes_
            for kind in ("count", "frequency", "span")
        ]
        return unique_names([*(names[j] for j in self.kept_), *added])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        # Like a text vectoriser, this cannot be fitted on a bare numeric matrix.
        tags.input_tags.two_d_array = False
        return tags
