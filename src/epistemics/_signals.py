"""A row's gradient in a dense layer is an outer product: the signal back, times the input in.

One ordinary backward pass gives the signals of a whole batch.
"""

from __future__ import annotations

from contextlib import ExitStack

import numpy as np
import torch
from torch import Tensor, nn

from ._frozen import FrozenModel, gradients_on
from ._inputs import Array

Traced = dict[str, tuple[Tensor, Tensor]]


def dense_layers(frozen: FrozenModel) -> dict[str, nn.Module]:
    """The layer of each trainable weight or bias that an `nn.Linear` holds as it uses it."""
    layers: dict[str, nn.Module] = {}
    modules = dict(frozen.model.named_modules())
    for name in frozen.weights:
        owner, _, role = name.rpartition(".")
        # Pruning and weight_norm compute a layer's weight from parameters with other names.
        if type(modules[owner]) is nn.Linear and role in ("weight", "bias"):
            layers[name] = modules[owner]
    return layers


def trace(frozen: FrozenModel, layers: dict[str, nn.Module], X: Array) -> Traced:
    """Inputs, (m, p), and signals, (m, K, q), for each name whose gradient is their product.

    The input of a bias is 1. Several outputs are centred.
    """
    try:
        return _checked_factors(frozen, layers, X) if layers else {}
    except RuntimeError:  # as with sparse or mixed-precision tensors, which other routes can take
        return {}


def _checked_factors(frozen: FrozenModel, layers: dict[str, nn.Module], X: Array) -> Traced:
    seen: dict[nn.Module, tuple[Tensor, Tensor]] = {}

    def record(layer: nn.Module, args: tuple[Tensor, ...], output: Tensor) -> Tensor:
        if args and output.shape[:-1] == (len(X),) and output.requires_grad:
            seen[layer] = args[0].detach(), output
        return output.clone()  # for the next layer to overwrite, if it works in place

    with gradients_on(), ExitStack() as hooks:
        for layer in set(layers.values()):
            hooks.enter_context(layer.register_forward_hook(record, prepend=True))
        outputs = frozen.model(frozen.tensor(X)).reshape(len(X), -1)
        names = [name for name, layer in layers.items() if layer in seen]
        if not names or not outputs.requires_grad:
            return {}
        if outputs.shape[1] > 1:
            outputs = outputs - outputs.mean(dim=1, keepdim=True)
        ends = [output for _, output in seen.values()]
        backward = [_gradients(output.sum(), ends) for output in outputs.T]
        # A weight that is shared, or used outside its layer, has more gradient than the hook
        # sees. A random mix of the true gradients tests every row in one more pass.
        mix = outputs.new_tensor(np.random.default_rng(0).standard_normal(outputs.shape))
        weights = [frozen.weights[name] for name in names]
        truths = _gradients((mix * outputs).sum(), weights)
    returned = {}
    for layer, *columns in zip(seen, *backward, strict=True):
        signals = torch.stack(columns, dim=1)
        mixed = torch.einsum("mk,mkq->mq", mix, signals)
        returned[layer] = signals, mixed, mixed.norm(dim=1)
    held = {}
    for name, truth in zip(names, truths, strict=True):
        signals, mixed, lengths = returned[layers[name]]
        inputs = seen[layers[name]][0] if name.endswith("weight") else mix.new_ones(len(X), 1)
        size = (lengths * inputs.norm(dim=1)).norm()
        error = ((mixed.T @ inputs).ravel() - truth.ravel()).norm()
        if error <= 1e3 * frozen.precision * size < torch.inf:
            held[name] = inputs, signals
    return held


def _gradients(total: Tensor, of: list[Tensor] | list[nn.Parameter]) -> tuple[Tensor, ...]:
    return torch.autograd.grad(total, of, retain_graph=True, materialize_grads=True)
