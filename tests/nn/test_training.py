import numpy as np
import pytest
import torch

from skimbalance._nn import (
    Adam,
    AlphaDropout,
    Dropout,
    Objective,
    Source,
    cosine_restarts,
    train,
)


@pytest.fixture
def source():
    return Source(0, torch.device("cpu"))


def test_the_loop_matches_torchs_own_adam(source):
    target = source.normal(5)
    ours, theirs = (torch.zeros(5, requires_grad=True) for _ in range(2))
    options = {"betas": (0.5, 0.9), "weight_decay": 0.01}
    objective = Objective(
        "fit", lambda: (ours - target).square().sum(), Adam([ours], 0.1, **options)
    )
    history = train([objective], 10)
    oracle, losses = torch.optim.Adam([theirs], 0.1, **options), []
    for _ in range(10):
        oracle.zero_grad()
        loss = (theirs - target).square().sum()
        loss.backward()
        oracle.step()
        losses.append(loss.item())
    torch.testing.assert_close(ours, theirs)
    np.testing.assert_allclose(history["fit"], losses, rtol=1e-4)


def test_the_schedule_warms_up_decays_and_restarts():
    factors = np.array([cosine_restarts(20)(step) for step in range(40)])
    np.testing.assert_allclose(factors[[0, 1, 2, 11]], [1 / 3, 2 / 3, 1, 0.5])
    np.testing.assert_array_equal(factors[20:], factors[:20])


@pytest.mark.parametrize(
    ("layer", "variance"), [(AlphaDropout(0.2), 1), (Dropout(0.2), 1.25)]
)
def test_dropout_keeps_its_moments_and_is_off_in_scoring(layer, variance, source):
    layer.draw(source)
    inputs = source.normal(200_000)
    outputs = layer.train()(inputs)
    assert (outputs.mean().item(), outputs.var().item()) == pytest.approx(
        (0, variance), abs=0.02
    )
    assert layer.eval()(inputs) is inputs


def test_rows_are_drawn_by_their_weights(source):
    rows = source.weighted_rows(np.array([0, 3, 0, 1, 0]))(20_000)
    np.testing.assert_allclose(
        np.bincount(rows, minlength=5) / 20_000, [0, 0.75, 0, 0.25, 0], atol=0.01
    )
