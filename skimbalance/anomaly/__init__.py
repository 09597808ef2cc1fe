"""Detectors that learn what is normal from the controls alone."""

from skimbalance.anomaly._conditional_flow import ConditionalFlowDetector
from skimbalance.anomaly._goad import GOADDetector
from skimbalance.anomaly._outlier import OutlierClassifier

__all__ = ["ConditionalFlowDetector", "GOADDetector", "OutlierClassifier"]
