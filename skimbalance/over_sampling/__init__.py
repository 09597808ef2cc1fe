"""Adding synthetic cases to a training set."""

from skimbalance.over_sampling._actgan import ActGANSampler

__all__ = ["ActGANSampler"]
