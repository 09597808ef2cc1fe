"""Turning records into what a model can learn from."""

from skimbalance.preprocessing._chimerge import ChiMergeDiscretizer
from skimbalance.preprocessing._encoder import RecordEncoder
from skimbalance.preprocessing._events import EventHistoryFeaturizer

__all__ = ["ChiMergeDiscretizer", "EventHistoryFeaturizer", "RecordEncoder"]
