"""The supervised networks that the five papers use or compare against."""

from skimbalance.neural_network._ft_transformer import FTTransformerClassifier
from skimbalance.neural_network._selu import SELUClassifier
from skimbalance.neural_network._tabnet import TabNetClassifier

__all__ = ["FTTransformerClassifier", "SELUClassifier", "TabNetClassifier"]
