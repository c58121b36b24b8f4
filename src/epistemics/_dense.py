"""Tangent features with each dense layer's part left as two factors: inputs and signals."""

from __future__ import annotations

from contextlib import ExitStack

import numpy as np
import torch
from torch import Tensor, nn

from ._inputs import Array
from ._jacobian import Factors, NotDenseError
from ._tangent import FrozenModel, TangentFeatures, _gradients_on

_BATCH_ROWS = 256


class DenseLayers:
    """Gives `Factors`. The weights that do not factorise get their ordinary tangent features."""

    def __init__(self, model: nn.Module, X: Array) -> None:
        self._frozen = FrozenModel(model)
        self._frozen.choose_input_type(X[:5])
        model = self._frozen.model
        weights = {name: p for name, p in model.named_parameters() if p.requires_grad}
        self.layers = dense_layers(model)
        for start in range(0, len(X), _BATCH_ROWS):
            held = self._trace(X[start : start + _BATCH_ROWS]) if self.layers else {}
            self.layers = {name: self.layers[name] for name in held}
        self._sizes = {name: p.numel() for name, p in weights.items()}
        self.width = sum(
            sum(p.shape) if n in self.layers else p.numel() for n, p in weights.items()
        )
        self._rest = None
        if 0 < len(self.layers) < len(weights):
            rest = FrozenModel(model).model
            for name in self.layers:
                rest.get_parameter(name).requires_grad_(False)
            try:
                self._rest = TangentFeatures(rest, X)
            except ValueError:  # the output does not use them
                self.layers = {}

    def __call__(self, X: Array) -> Factors:
        batches = [self._trace(X[i : i + _BATCH_ROWS]) for i in range(0, len(X), _BATCH_ROWS)]
        if any(len(batch) < len(self.layers) for batch in batches):
            raise NotDenseError("The model uses its dense layers differently from batch to batch.")
        rest = self._rest(X) if self._rest else np.empty(0)
        factors: Factors = []
        for name, size in self._sizes.items():
            if name in self.layers:
                pieces = zip(*(batch[name] for batch in batches), strict=True)
                inputs, signals = (torch.cat(piece).double().cpu().numpy() for piece in pieces)
                factors.append((inputs if name.endswith("weight") else None, signals))
            else:
                factors.append((None, rest[:, :, :size]))
                rest = rest[:, :, size:]
        return factors

    def _trace(self, X: Array) -> dict[str, tuple[Tensor, Tensor]]:
        """The inputs and signals of each weight or bias whose gradient is their outer product."""
        seen: dict[nn.Module, tuple[Tensor, Tensor]] = {}

        def record(layer: nn.Module, args: tuple[Tensor, ...], output: Tensor) -> Tensor:
            if args and output.shape[:-1] == (len(X),) and output.requires_grad:
                seen[layer] = args[0].detach(), output
            return output.clone()  # for the next layer to overwrite, if it works in place

        with _gradients_on(), ExitStack() as hooks:
            for layer in set(self.layers.values()):
                hooks.enter_context(layer.register_forward_hook(record, prepend=True))
            outputs = self._frozen.model(self._frozen.tensor(X)).reshape(len(X), -1)
            names = [name for name, layer in self.layers.items() if layer in seen]
            if not names or not outputs.requires_grad:
                return {}
            if outputs.shape[1] > 1:
                outputs = outputs - outputs.mean(dim=1, keepdim=True)
            ends = [seen[self.layers[name]][1] for name in names]
            backward = [_gradients(output.sum(), ends) for output in outputs.T]
            # A weight that is shared, or used outside its layer, has more gradient than the hook
            # sees. A random mix of the true gradients tests every row in one more pass.
            mix = outputs.new_tensor(np.random.default_rng(0).standard_normal(outputs.shape))
            weights = [self._frozen.model.get_parameter(name) for name in names]
            truths = _gradients((mix * outputs).sum(), weights)
        held = {}
        for name, truth, *columns in zip(names, truths, *backward, strict=True):
            inputs, signals = seen[self.layers[name]][0], torch.stack(columns, dim=1)
            inputs = inputs if name.endswith("weight") else inputs.new_ones(len(X), 1)
            mixed = (mix[:, :, None] * signals).sum(dim=1)
            size = (mixed.norm(dim=1) * inputs.norm(dim=1)).norm()
            error = ((mixed.T @ inputs).ravel() - truth.ravel()).norm()
            if error <= 1e3 * self._frozen.precision * size:
                held[name] = inputs, signals
        return held


def dense_layers(model: nn.Module) -> dict[str, nn.Module]:
    """The layer of each trainable weight or bias that an `nn.Linear` holds as it uses it."""
    layers = {}
    for name, parameter in model.named_parameters():
        owner, _, role = name.rpartition(".")
        layer = model.get_submodule(owner)
        # Pruning and weight_norm compute a layer's weight from parameters with other names.
        if parameter.requires_grad and type(layer) is nn.Linear and role in ("weight", "bias"):
            layers[name] = layer
    return layers


def _gradients(total: Tensor, of: list[Tensor] | list[nn.Parameter]) -> tuple[Tensor, ...]:
    return torch.autograd.grad(total, of, retain_graph=True, materialize_grads=True)
