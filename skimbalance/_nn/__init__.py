"""One training loop for every network. This layer sees only tensors."""

from skimbalance._nn._layers import (
    AlphaDropout,
    Dropout,
    GaussianNoise,
    Linear,
    Weights,
    export_weights,
    initialize,
    run_network,
)
from skimbalance._nn._random import Source, training_source
from skimbalance._nn._train import (
    Adam,
    ClippedSGD,
    History,
    Objective,
    cosine_restarts,
    train,
)

__all__ = [
    "Adam",
    "AlphaDropout",
    "ClippedSGD",
    "Dropout",
    "GaussianNoise",
    "History",
    "Linear",
    "Objective",
    "Source",
    "Weights",
    "cosine_restarts",
    "export_weights",
    "initialize",
    "run_network",
    "train",
    "training_source",
]
