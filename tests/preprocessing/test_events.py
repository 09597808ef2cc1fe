import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from hypothesis import given
from hypothesis import strategies as st
from sklearn.pipeline import make_pipeline

from skimbalance.exceptions import DataWarning
from skimbalance.preprocessing import EventHistoryFeaturizer, RecordEncoder
from tests.support import assert_same

START = pd.Timestamp("2020-01-01")


def make_log(seed=0):
    rng = np.random.default_rng(seed)

    def dates(low, size):
        return START + pd.to_timedelta(rng.integers(low, 400, size), "D")

    X = pd.DataFrame(
        {"patient": rng.integers(0, 8, 10), "index_date": dates(200, 10), "age": 50}
    )
    events = {
        "patient": rng.integers(1, 10, 80),
        "code": rng.choice([*"abc"], 80),
        "date": dates(0, 80),
    }
    return X, pd.DataFrame(events)


@given(st.integers(0, 999))
def test_it_agrees_with_a_loop_over_patients(seed):
    X, events = make_log(seed)
    expected = []
    for patient, index_date, _ in X.itertuples(index=False):
        earlier = events[(events["patient"] == patient) & (events["date"] < index_date)]
        years = max(30, (index_date - earlier["date"].min()).days) / 365.25
        row = {}
        for code in "abc":
            dates = earlier["date"][earlier["code"] == code]
            row[f"{code}_count"], row[f"{code}_frequency"] = (
                len(dates),
                len(dates) / years,
            )
            row[f"{code}_span"] = (dates.max() - dates.min()).days
        expected.append(row)
    expected = pd.DataFrame(expected)
    actual = EventHistoryFeaturizer().fit(X, events=events).transform(X, events=events)
    assert list(actual) == ["age", *expected]
    np.testing.assert_allclose(
        actual.iloc[:, 1:], expected.fillna(expected.max()), rtol=1e-6
    )


@pytest.mark.parametrize(
    "write",
    [
        lambda d: d,
        lambda d: d.dt.date,
        lambda d: d.astype(str),
        lambda d: (d - START).dt.days,
        lambda d: d.dt.tz_localize("Asia/Tokyo"),
    ],
)
def test_containers_and_kinds_of_date_agree(convert, write):
    X, events = make_log()
    expected = EventHistoryFeaturizer().fit_transform(X, events=events)
    X = convert(X.assign(index_date=write(X["index_date"])))
    events = convert(
        events.assign(date=write(events["date"]), patient=events["patient"].astype(str))
    )
    actual = EventHistoryFeaturizer().fit_transform(X, events=events)
    assert type(actual) is type(X)
    assert_same(actual, expected)


def test_events_on_or_after_the_index_date_change_nothing():
    X, events = make_log()
    X = X.drop_duplicates("patient")
    diagnoses = pd.DataFrame(
        {"patient": X["patient"], "code": "leak", "date": X["index_date"]}
    )
    featurizer = EventHistoryFeaturizer()
    with_diagnoses = featurizer.fit_transform(X, events=pd.concat([events, diagnoses]))
    pd.testing.assert_frame_equal(
        with_diagnoses, featurizer.fit_transform(X, events=events)
    )


def test_choosing_codes():
    X, events = make_log()
    events.loc[80] = X["patient"].max(), "rare", START
    assert "rare" in EventHistoryFeaturizer().fit(X, events=events).codes_
    assert EventHistoryFeaturizer(min_patients=4).fit(X, events=events).codes_ == [
        *"abc"
    ]
    chosen = EventHistoryFeaturizer(codes=["b", "never"]).fit_transform(
        X, events=events
    )
    assert chosen.shape[1] == 7
    assert not chosen.filter(like="never").any(axis=None)


def test_a_pipeline_routes_the_events_and_does_not_keep_them():
    X, events = make_log()
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(EventHistoryFeaturizer(), RecordEncoder()).fit(
            X, events=events
        )
        assert pipeline.transform(X, events=events).shape == (10, 10)
    assert len(pickle.dumps(pipeline[0])) < 1000


def test_bad_logs_are_named():
    X, events = make_log()
    for table, log, message in [
        (
            X.assign(index_date=X["index_date"].shift()),
            events,
            "'index_date' has a gap",
        ),
        (X, events.assign(date="01/02/2020"), "'date' holds '01/02/2020'"),
        (X, events.assign(date=3), "both hold dates"),
        (X, events.assign(date=20200101), "neither a number of days"),
        (X, events[:0], "0 codes"),
        (X, events.drop(columns="code"), "code names 'code'"),
        (X, None, "events="),
    ]:
        with pytest.raises(ValueError, match=message):
            EventHistoryFeaturizer().fit(table, events=log)


def test_times_and_zones_never_move_an_event_before_the_index_day(convert):
    X = pd.DataFrame({"patient": [1], "index_date": [pd.Timestamp("2021-01-02 09:00")]})
    dates = pd.date_range("2021-01-01", periods=2, tz="Europe/Berlin")
    events = pd.DataFrame({"patient": 1, "code": 250.0, "date": dates})
    features = EventHistoryFeaturizer(codes=[250.0]).fit_transform(
        convert(X), events=convert(events)
    )
    assert features["250_count"][0] == 1


def test_patients_without_a_history():
    X, events = make_log()
    featurizer = EventHistoryFeaturizer().fit(X, events=events)
    assert not featurizer.transform(X, events=events[:0])["a_count"].any()
    with pytest.warns(DataWarning, match="No event belongs"):
        featurizer.transform(X, events=events.assign(patient="007"))
