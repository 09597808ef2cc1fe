"""Filling gaps from similar patients."""

from skimbalance.impute._stratified import StratifiedMedianImputer

__all__ = ["StratifiedMedianImputer"]
