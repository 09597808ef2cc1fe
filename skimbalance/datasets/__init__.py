"""Real health records that ship with the package."""

from skimbalance.datasets._loaders import load_nhanes, load_thyroid
from skimbalance.datasets._metabolic import label_metabolic_syndrome

__all__ = ["label_metabolic_syndrome", "load_nhanes", "load_thyroid"]
