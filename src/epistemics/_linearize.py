"""Treat a trained network as a linear regression on its tangent features."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch

from ._classifier import ClassifierFit
from ._dense import DenseLayers
from ._factorise import factorise, require_feasible
from ._fit import Fit
from ._inputs import Array, Seed, Table, listed, require_choice, require_count, require_finite
from ._likelihoods import LIKELIHOODS
from ._memory import require_memory
from ._ridge import choose_ridge, stated_ridge
from ._sampled import SampledSpace
from ._sandwich import Design
from ._tangent import TangentFeatures


def linearize(
    model: torch.nn.Module,
    X: Any,
    y: Any,
    ridge: float | str | None = None,
    *,
    validation: tuple[Any, Any] | None = None,
    likelihood: str = "gaussian",
    solver: str = "exact",
    draws: int = 200,
    iterations: int = 100,
    seed: Seed = 0,
) -> Fit:
    """Estimate the variance of a trained model's predictions, without training it again.

    The fit works on its own copy of the model, in evaluation mode. Only parameters that require
    grad count. Features beyond 128 MB stream in chunks, so memory grows with min(n, d)², and not
    with n × d.

    Args:
        model: Maps a tensor of m rows to m outputs, or to (m, K) logits for ``"categorical"``.
        X: The inputs that it was trained on, (n, ...), scaled as they were then.
        y: Their labels, (n,) or (n, 1). Classes are the numbers 0, 1, 2, ...
        ridge: Required. The λ of training, in Σ(yᵢ − f(xᵢ))² + λ‖w‖² or 2·NLL + λ‖w‖², with
            every weight and bias penalised. With SGD's or Adam's ``weight_decay``, a mean squared
            error has λ = n × weight_decay / 2, and a mean cross-entropy λ = n × weight_decay.
            AdamW's decay has no equivalent. For a model trained without a known penalty, ``"auto"``
            takes the ridge at which the mean jackknife variance on `validation` is half of the gap
            between the loss there and in training. It warns if that gap is within its own noise.
        validation: For ``ridge="auto"``: rows that the model was not trained on, ``(X, y)``.
        likelihood: ``"gaussian"`` for regression. ``"bernoulli"`` (one logit) and
            ``"categorical"`` (K logits) give a `ClassifierFit`.
        solver: ``"exact"`` factorises a d × d or an n × n matrix, whichever is smaller. Where
            neither fits in memory, ``"cg"`` estimates leverages, variances and intervals from
            random draws, by conjugate gradients. It needs a positive ridge, takes memory for
            draws × (n + d) numbers a few times over, and is usually the slower.
        draws: For ``"cg"``: how many. They set `Fit.sampling_error`, which is 10% with 200.
        iterations: For ``"cg"``: the most for a solve. If too few, a RuntimeWarning says so.
        seed: For ``"cg"``: an integer or a NumPy generator, which decides the draws.

    Example:
        >>> import epistemics as ep
        >>> X, y = ep.scenarios.even_noise().sample(200, seed=0)
        >>> model = ep.train_mlp(X, y, ridge=0.1, hidden=10, iterations=100)
        >>> fit = ep.linearize(model, X, y, ridge=0.1)
        >>> fit.uncertainty(X[:3]).shape
        (3, 4)
    """
    penalty = stated_ridge(ridge, validation)
    require_choice(likelihood, "likelihood", list(LIKELIHOODS))
    require_choice(solver, "solver", ("exact", "cg"))
    table = Table.read(X, y)
    if len(table.y) < 2:
        raise ValueError("X has one row. A variance needs two rows or more.")
    features = TangentFeatures(model, table.X)
    _require_outputs(features.outputs, likelihood)
    n, d = len(table.y) * features.outputs, features.width
    if solver == "cg":
        _require_sampling(n, d, penalty, draws, iterations, features.outputs)
    else:
        require_feasible(n, d, penalty)
    outputs = features.predict(table.X)
    require_finite(outputs, table.index, "The model's output")
    if likelihood != "gaussian":
        _require_classes(outputs, table, penalty)
    dense = DenseLayers(model, table.X) if d > n or solver == "cg" else None
    root, residuals = LIKELIHOODS[likelihood](outputs, table.y)
    design = Design(features, table.X, root, residuals, dense if dense and dense.layers else None)
    kind = Fit if likelihood == "gaussian" else ClassifierFit
    if penalty is None:
        penalty = choose_ridge(design, table, validation, likelihood)
    if solver == "cg":
        return kind(table, SampledSpace(design, penalty, draws, iterations, seed), penalty)
    return kind(table, factorise(design, penalty), penalty)


def _require_sampling(
    n: int, d: int, ridge: float | None, draws: int, iterations: int, outputs: int
) -> None:
    if not ridge:
        raise ValueError(
            "solver='cg' needs a positive number as its ridge: the penalty used in training. "
            "ridge=0 and ridge='auto' need the exact solver."
        )
    require_count(draws, "draws", 10 * outputs)  # fewer cannot estimate a block of leverages
    require_count(iterations, "iterations", 1)
    require_memory(
        draws * (3 * d + 14 * n),
        f"Solving for {draws:,} draws of {d:,} parameters",
        "Pass fewer draws, or freeze layers with requires_grad_(False).",
    )


def _require_outputs(count: int, likelihood: str) -> None:
    if likelihood == "categorical" and count == 1:
        raise ValueError("The model gives one output per row. Use likelihood='bernoulli'.")
    if likelihood != "categorical" and count > 1:
        raise ValueError(
            f"The model gives {count} outputs per row, and likelihood={likelihood!r} needs one. "
            "For several regression outputs, wrap the model to return one at a time. "
            "For class logits, use likelihood='categorical'."
        )


def _require_classes(logits: Array, table: Table, ridge: float | None) -> None:
    classes = max(logits.shape[1], 2)
    if (unknown := ~np.isin(table.y, np.arange(classes))).any():
        raise ValueError(
            f"Rows {listed(table.index[unknown])} of y are not among the classes 0 to "
            f"{classes - 1}. Number the classes in the order of the model's logits."
        )
    if logits.shape[1] == 1:
        logits = np.hstack([np.zeros_like(logits), logits])
    if ridge == 0 and (logits.argmax(axis=1) == table.y).all():
        raise ValueError(
            "The model separates the classes perfectly, so without a penalty its weights grow "
            "without end and have no variance. Train with a positive ridge, and pass it."
        )
