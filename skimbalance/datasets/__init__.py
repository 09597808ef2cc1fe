"""Real health records that ship with the package."""

from skimbalance.datasets._loaders import load_nhanes, load_thyroid

__all__ = ["load_nhanes", "load_thyroid"]
