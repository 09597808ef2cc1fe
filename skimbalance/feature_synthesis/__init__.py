"""New columns from readable formulas."""

from skimbalance.feature_synthesis._genetic import GeneticFeatureSynthesizer

__all__ = ["GeneticFeatureSynthesizer"]
