"""The model to try first."""

from skimbalance.screening._rare import RareOutcomeClassifier

__all__ = ["RareOutcomeClassifier"]
