"""Learning from records whose outcome is unknown."""

from skimbalance.semi_supervised._sslgan import SSLGANClassifier

__all__ = ["SSLGANClassifier"]
