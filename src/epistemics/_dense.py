"""Tangent features with each dense layer's part left as two factors: inputs and signals."""

from __future__ import annotations

import numpy as np
import torch
from torch import nn

from ._frozen import FrozenModel
from ._inputs import Array
from ._jacobian import Factors, NotDenseError
from ._signals import Traced, dense_layers, trace
from ._tangent import TangentFeatures

_BATCH_ROWS = 256


class DenseLayers:
    """Gives `Factors`. The weights that do not factorise get their ordinary tangent features."""

    def __init__(self, model: nn.Module, X: Array) -> None:
        self._frozen = FrozenModel(model)
        model, weights = self._frozen.model, self._frozen.weights
        with self._frozen.threads(X):
            self._frozen.choose_input_type(X[:5])
            self.layers = dense_layers(self._frozen)
            for start in range(0, len(X), _BATCH_ROWS):
                held = self._trace(X, start)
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
        with self._frozen.threads(X):
            return self._factors(X)

    def _factors(self, X: Array) -> Factors:
        batches = [self._trace(X, start) for start in range(0, len(X), _BATCH_ROWS)]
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

    def _trace(self, X: Array, start: int) -> Traced:
        return trace(self._frozen, self.layers, X[start : start + _BATCH_ROWS])
