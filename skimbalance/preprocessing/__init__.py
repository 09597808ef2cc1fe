"""Turning records into what a model can learn from."""

from skimbalance.preprocessing._chimerge import ChiMergeDiscretizer
from skimbalance.preprocessing._encoder import RecordEncoder

__all__ = ["ChiMergeDiscretizer", "RecordEncoder"]
