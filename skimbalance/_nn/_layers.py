"""Layers that draw from a ``Source``, and weights as plain arrays.

A network is built empty. ``initialize`` readies it for training, and ``run_network``
fills it with saved weights for scoring.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor, nn

from skimbalance._nn._random import Source

Weights: TypeAlias = dict[str, np.ndarray]


class Linear(nn.Linear):
    """Starts with normal weights of variance ``gain**2 / fan_in``, and no bias."""

    def __init__(
        self, n_in: int, n_out: int, *, gain: float = 1.0, bias: bool = True
    ) -> None:
        super().__init__(n_in, n_out, bias, dtype=torch.float32)
        self.gain = gain

    def reset_parameters(self) -> None:
        """Leave the global generator alone; ``draw`` does this job."""

    def draw(self, source: Source) -> None:
        spread = self.gain / max(self.in_features, 1) ** 0.5
        self.weight.copy_(spread * source.normal(*self.weight.shape))
        if self.bias is not None:
            self.bias.zero_()


class _Stochastic(nn.Module):
    def __init__(self, amount: float) -> None:
        super().__init__()
        self.amount = amount

    def draw(self, source: Source) -> None:
        self.source = source

    def forward(self, inputs: Tensor) -> Tensor:
        return self.perturb(inputs) if self.training and self.amount else inputs

    def perturb(self, inputs: Tensor) -> Tensor:
        raise NotImplementedError


class GaussianNoise(_Stochastic):
    def perturb(self, inputs: Tensor) -> Tensor:
        return inputs.add(self.source.normal(*inputs.shape), alpha=self.amount)


class Dropout(_Stochastic):
    def perturb(self, inputs: Tensor) -> Tensor:
        is_kept = self.source.uniform(*inputs.shape).ge_(self.amount)
        return inputs * is_kept.div_(1 - self.amount)


class AlphaDropout(_Stochastic):
    """Drops to SELU's floor, then restores the mean and variance."""

    floor = -1.7580993408473766

    def perturb(self, inputs: Tensor) -> Tensor:
        is_kept = self.source.uniform(*inputs.shape) >= self.amount
        scale = ((1 - self.amount) * (1 + self.amount * self.floor**2)) ** -0.5
        return scale * (
            torch.where(is_kept, inputs, self.floor) - self.amount * self.floor
        )


def initialize(network: nn.Module, source: Source) -> None:
    """Move a network to the device, and call ``draw`` on each layer that has it."""
    network.to(source.device, torch.float32)
    with torch.no_grad():
        for layer in network.modules():
            if hasattr(type(layer), "draw"):
                layer.draw(source)  # type: ignore[operator]


def export_weights(network: nn.Module) -> Weights:
    return {
        name: value.cpu().numpy().copy() for name, value in network.state_dict().items()
    }


def run_network(
    build: Callable[[], nn.Module], weights: Weights, *inputs: np.ndarray
) -> Any:
    """Score with saved weights, in float64 so that a row's batch can't affect it."""
    with torch.no_grad():
        outputs = _load(_Saved(id(weights), weights, build))(*map(_widen, inputs))
    if isinstance(outputs, Tensor):
        return outputs.numpy()
    return [output.numpy() for output in outputs]


@dataclass(frozen=True)
class _Saved:
    """A cache key. Holding the weights keeps their identity from being reused."""

    identity: int
    weights: Weights = field(compare=False)
    build: Callable[[], nn.Module] = field(compare=False)


# Building a network takes longer than scoring one patient with it.
@lru_cache(maxsize=8)
def _load(saved: _Saved) -> nn.Module:
    network = saved.build()
    tensors = {name: _widen(array) for name, array in saved.weights.items()}
    network.load_state_dict(tensors, assign=True)
    return network.eval()


def _widen(array: np.ndarray) -> Tensor:
    return torch.from_numpy(array.astype(float if array.dtype.kind == "f" else int))
