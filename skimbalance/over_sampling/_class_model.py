"""The generator of one class: from real values to the GAN's space, and back."""

from collections.abc import Sequence
from functools import partial
from typing import Any, TypedDict

import numpy as np
import torch
from scipy.special import ndtri

from skimbalance._nn import (
    History,
    Source,
    Weights,
    export_weights,
    initialize,
    run_network,
)
from skimbalance._table import Encoding, Schema, decode, encode, learn_encoding
from skimbalance.over_sampling._copula import (
    from_normal_scores,
    latent_correlation,
    mixing_matrix,
    normal_scores,
    recorded_decimals,
)
from skimbalance.over_sampling._gaps import GapModel, add_gaps, fit_gaps
from skimbalance.over_sampling._networks import Generator, Outputs, train_gan

# The other classes' correlations count for this many rows, per column.
_BORROWED_ROWS_PER_COLUMN = 3.0
# Logits this steep leave flags to the shared noise, so they keep their correlations.
_FLAG_GAIN = 5.0
# A number's ReLU starts this many standard deviations below its mean.
_LOWER_BOUND = 3.5
_CALIBRATION_ROWS = 3000
_SMOOTHING = 1.0
_QUANTILES = np.linspace(0, 1, 101)


class ClassModel(TypedDict):
    """Per number, ``raw_knots`` map to ``score_knots`` in the sorted ``marginals``."""

    encoding: Encoding
    group: np.ndarray
    hidden_layer_sizes: list[int]
    weights: Weights
    raw_knots: np.ndarray
    score_knots: np.ndarray
    marginals: list[np.ndarray]
    decimals: list[int]
    limits: np.ndarray
    pooled_codes: dict[int, np.ndarray]
    gaps: GapModel


def fit_class(
    own: np.ndarray,
    others: np.ndarray,
    schema: Schema,
    source: Source,
    rng: np.random.Generator,
    hidden_layer_sizes: Sequence[int],
    **training: Any,
) -> tuple[ClassModel, History]:
    """Learn to generate rows like ``own``, borrowing structure from ``others``."""
    everyone = np.vstack([own, others])
    encoding = learn_encoding(everyone, schema, scaling=None)
    matrix, n = encode(everyone, encoding, keep_gaps=True), len(own)
    is_flag = encoding["is_flag"]
    column = encoding["source"]
    group = np.where(np.bincount(column)[column] > 1, column, -1)

    # Scores among everyone let synthetic values fall wherever real ones do.
    scores = normal_scores(matrix[:, ~is_flag], rng)[:n]
    center, spread = (
        _known_mean(scores),
        np.sqrt(_known_mean((scores - _known_mean(scores)) ** 2)),
    )
    rates = _known_mean(matrix[:n, is_flag])
    real = np.empty((n, len(column)))
    real[:, ~is_flag] = (
        np.nan_to_num((scores - center) / (spread + 1e-9)) + _LOWER_BOUND
    ).clip(0)
    real[:, is_flag] = np.where(
        np.isnan(matrix[:n, is_flag]), rates, matrix[:n, is_flag]
    )

    own_share = n / (n + min(_BORROWED_ROWS_PER_COLUMN * len(column), len(others)))
    correlation = own_share * latent_correlation(matrix[:n]) + (
        1 - own_share
    ) * latent_correlation(matrix[n:])
    generator = Generator(len(column), hidden_layer_sizes)
    initialize(generator, source)
    with torch.no_grad():
        generator.mixing.copy_(source.tensor(mixing_matrix(correlation)))
        generator.gain.copy_(source.tensor(np.where(is_flag, _FLAG_GAIN, 1)))
        generator.bias.copy_(source.tensor(np.where(is_flag, 0, _LOWER_BOUND)))
        raw = generator(source.normal(_CALIBRATION_ROWS, len(column))).cpu().numpy()
        generator.bias[is_flag] += source.tensor(
            _rate_shifts(raw[:, is_flag], group[is_flag], rates, rng)
        )
    history = train_gan(
        generator, source.tensor(real), Outputs(is_flag, group), source, **training
    )

    # Adversarial training lets margins drift, so pin them to the real ones.
    with torch.no_grad():
        raw = generator(source.normal(_CALIBRATION_ROWS, len(column))).cpu().numpy()
        generator.bias[is_flag] += source.tensor(
            _rate_shifts(raw[:, is_flag], group[is_flag], rates, rng)
        )
    marginals = [np.sort(values[~np.isnan(values)]) for values in matrix[:, ~is_flag].T]
    model = ClassModel(
        encoding=encoding,
        group=group,
        hidden_layer_sizes=list(map(int, hidden_layer_sizes)),
        weights=export_weights(generator),
        raw_knots=np.quantile(raw[:, ~is_flag], _QUANTILES, axis=0).T,
        score_knots=_smooth_quantiles(scores, center, rng),
        marginals=marginals,
        decimals=[recorded_decimals(values) for values in marginals],
        limits=np.array([np.fmin.reduce(own), np.fmax.reduce(own)]),
        pooled_codes=_pooled_codes(own, encoding),
        gaps=fit_gaps(own),
    )
    return model, history


def draw_rows(
    model: ClassModel, schema: Schema, n_rows: int, rng: np.random.Generator
) -> np.ndarray:
    """Return the values of synthetic rows."""
    encoding, is_flag = model["encoding"], model["encoding"]["is_flag"]
    build = partial(Generator, len(is_flag), model["hidden_layer_sizes"])
    matrix = run_network(
        build, model["weights"], rng.standard_normal((n_rows, len(is_flag)))
    )
    group = model["group"][is_flag]
    matrix[:, is_flag] = _choose(
        matrix[:, is_flag] + _gumbel_noise(n_rows, group, rng), group
    )
    for i, j in enumerate(np.flatnonzero(~is_flag)):
        scores = np.interp(matrix[:, j], model["raw_knots"][i], model["score_knots"][i])
        numbers = from_normal_scores(scores, model["marginals"][i])
        matrix[:, j] = (
            numbers if model["decimals"][i] < 0 else numbers.round(model["decimals"][i])
        )
    values = decode(matrix, encoding, schema)
    for column, codes in model["pooled_codes"].items():
        is_pooled = np.isnan(values[:, column])
        values[is_pooled, column] = rng.choice(codes, is_pooled.sum())
    values = values.clip(*model["limits"])
    add_gaps(values, model["gaps"], rng)
    return values


def _known_mean(matrix: np.ndarray) -> np.ndarray:
    return np.nansum(matrix, axis=0) / np.maximum(np.sum(~np.isnan(matrix), axis=0), 1)


def _gumbel_noise(
    n_rows: int, group: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    shape = n_rows, len(group)
    return np.where(group < 0, rng.logistic(size=shape), rng.gumbel(size=shape))


def _choose(logits: np.ndarray, group: np.ndarray) -> np.ndarray:
    """Set each flag whose logit is positive, and the highest level of each category."""
    return logits >= _rivals(logits, group)


def _rivals(logits: np.ndarray, group: np.ndarray) -> np.ndarray:
    """Return the logit that each output has to beat."""
    rivals = np.zeros_like(logits)
    for own in (group == number for number in np.unique(group[group >= 0])):
        second, first = np.sort(logits[:, own], axis=1)[:, -2:].T[:, :, None]
        rivals[:, own] = np.where(logits[:, own] == first, second, first)
    return rivals


def _rate_shifts(
    raw: np.ndarray, group: np.ndarray, rates: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Find the biases under which each flag and level is drawn at its real rate."""
    logits = raw + _gumbel_noise(len(raw), group, rng)
    shifts = 1e3 * ((rates == 1) * 1.0 - (rates == 0))
    rank = ((1 - rates) * (len(raw) - 1)).round().astype(int)[None]
    # Levels compete, so each moves only part of the way at a time.
    step = np.where(group < 0, 1, 0.6) * (shifts == 0)
    for _ in range(6):
        lead = np.sort(logits + shifts - _rivals(logits + shifts, group), axis=0)
        shifts -= step * np.take_along_axis(lead, rank, axis=0)[0]
    return shifts


def _smooth_quantiles(
    scores: np.ndarray, center: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Return each column's quantiles, after smoothing that keeps its variance."""
    knots = np.zeros((scores.shape[1], len(_QUANTILES)))
    for j, column in enumerate(scores.T):
        if len(known := column[~np.isnan(column)] - center[j]):
            width = _SMOOTHING * len(known) ** -0.2
            kernel = ndtri((np.arange(30) + 0.5) / 30) * width * known.std()
            smooth = np.quantile(known[:, None] + kernel, _QUANTILES.clip(0.002, 0.998))
            knots[j] = center[j] + smooth / np.hypot(1, width)
    return knots


def _pooled_codes(own: np.ndarray, encoding: Encoding) -> dict[int, np.ndarray]:
    """List the class's own codes among the rare levels that share one output."""
    columns = encoding["source"][len(encoding["knee"]) :]
    ranges = zip(
        columns.tolist(), encoding["first_code"], encoding["last_code"], strict=True
    )
    pooled = {
        j: np.sort(own[own[:, j] >= first, j])
        for j, first, last in ranges
        if first < last
    }
    return {j: codes for j, codes in pooled.items() if len(codes)}
