"""Ensembles of models that each see balanced classes."""

from skimbalance.ensemble._splitbal import SplitBalEnsemble

__all__ = ["SplitBalEnsemble"]
