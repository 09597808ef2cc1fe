"""The training loop, its optimisers and its schedule."""

from collections.abc import Callable, Iterable, Sequence
from math import cos, pi
from typing import NamedTuple, Protocol, TypeAlias

import numpy as np
import torch
from torch import Tensor
from torch.optim.adam import adam

from skimbalance._threads import progress

History: TypeAlias = dict[str, np.ndarray]
Schedule: TypeAlias = Callable[[int], float]

_MAX_LOSS_GROWTH = 100


class Optimizer(Protocol):
    parameters: list[Tensor]

    def step(self, gradients: list[Tensor], rate_factor: float) -> None: ...

    def finish(self) -> None: ...


class Adam:
    """torch's fused Adam, optionally ending on a moving average of the weights.

    ``torch.optim.Adam`` imports torch's compiler, which takes longer than most of our
    fits, so this calls the function beneath it.
    """

    def __init__(
        self,
        parameters: Iterable[Tensor],
        rate: float,
        *,
        betas: tuple[float, float] = (0.9, 0.999),
        weight_decay: float = 0.0,
        averaging: float = 0.0,
    ) -> None:
        self.parameters = [p for p in parameters if p.numel()]
        self.rate, self.betas = rate, betas
        self.weight_decay, self.averaging = weight_decay, averaging
        self.means = [torch.zeros_like(p) for p in self.parameters]
        self.squares = [torch.zeros_like(p) for p in self.parameters]
        self.counts = [p.new_zeros(()) for p in self.parameters]
        self.averages = [p.detach().clone() for p in self.parameters if averaging]

    def step(self, gradients: list[Tensor], rate_factor: float) -> None:
        adam(
            self.parameters,
            [gradient.contiguous() for gradient in gradients],
            self.means,
            self.squares,
            [],
            self.counts,
            fused=True,
            amsgrad=False,
            beta1=self.betas[0],
            beta2=self.betas[1],
            lr=self.rate * rate_factor,
            weight_decay=self.weight_decay,
            eps=1e-8,
            maximize=False,
        )
        for average, parameter in zip(self.averages, self.parameters, strict=False):
            average.lerp_(parameter, 1 - self.averaging)

    def finish(self) -> None:
        for average, parameter in zip(self.averages, self.parameters, strict=False):
            parameter.copy_(average)


class ClippedSGD:
    """Plain gradient descent, with each gradient clipped to ±1."""

    def __init__(self, parameters: Iterable[Tensor], rate: float) -> None:
        self.parameters, self.rate = list(parameters), rate

    def step(self, gradients: list[Tensor], rate_factor: float) -> None:
        for parameter, gradient in zip(self.parameters, gradients, strict=True):
            parameter.sub_(gradient.clamp(-1, 1), alpha=self.rate * rate_factor)

    def finish(self) -> None:
        pass


class Objective(NamedTuple):
    """A loss to lower, and how many updates it gets at each step."""

    name: str
    loss: Callable[[], Tensor]
    optimizer: Optimizer
    updates: Callable[[int], int] = lambda step: 1


def cosine_restarts(cycle: int) -> Schedule:
    """Warm up for a tenth of each cycle, then decay along half a cosine."""
    warm_up = cycle // 10

    def factor(step: int) -> float:
        position = step % cycle
        if position < warm_up:
            return (position + 1) / (warm_up + 1)
        return (1 + cos(pi * (position - warm_up) / (cycle - warm_up))) / 2

    return factor


def train(
    objectives: Sequence[Objective],
    n_steps: int,
    *,
    schedule: Schedule = lambda step: 1.0,
    verbose: bool = False,
) -> History:
    """Give the objectives their updates in turn; return each one's loss per step."""
    history: History = {objective.name: np.zeros(n_steps) for objective in objectives}
    for step in progress(range(n_steps), n_steps, verbose):
        for name, compute_loss, optimizer, updates in objectives:
            for _ in range(updates(step)):
                loss = compute_loss()
                history[name][step] = loss.item()
                gradients = torch.autograd.grad(
                    loss, optimizer.parameters, materialize_grads=True
                )
                with torch.no_grad():
                    optimizer.step(list(gradients), schedule(step))
            if not np.isfinite(history[name][step]):
                raise _diverged(name, history[name][: step + 1])
    with torch.no_grad():
        for name, _, optimizer, _ in objectives:
            optimizer.finish()
            sizes = np.abs(history[name])
            has_exploded = np.median(sizes[-10:]) > _MAX_LOSS_GROWTH * (1 + sizes[0])
            if has_exploded or not all(
                p.isfinite().all() for p in optimizer.parameters
            ):
                raise _diverged(name, history[name])
    return history


def _diverged(name: str, losses: np.ndarray) -> FloatingPointError:
    return FloatingPointError(
        f"Training diverged: the {name} loss went from {losses[0]:.3g} to "
        f"{losses[-1]:.3g} in {len(losses)} steps. Lower learning_rate."
    )
