"""Tangent features: the gradient of a torch model's output in its weights, row by row."""

from __future__ import annotations

import copy
import warnings

import numpy as np
import torch
from torch import Tensor
from torch.func import functional_call, vmap

from ._frozen import FrozenModel, gradients_on
from ._inputs import Array
from ._memory import slices
from ._signals import dense_layers, trace


class TangentFeatures:
    """The `Features` of a network. Several outputs are logits, and are centred."""

    def __init__(self, model: torch.nn.Module, X: Array) -> None:
        if not isinstance(model, torch.nn.Module):
            raise TypeError(
                f"model must be a torch.nn.Module, not a {type(model).__name__}. "
                "For other learners use ep.bootstrap."
            )
        self._frozen = FrozenModel(model)
        self.precision = self._frozen.precision
        self._weights = self._frozen.weights
        self._layers = dense_layers(self._frozen)
        self.width = sum(p.numel() for p in self._weights.values())
        if self.width == 0:
            raise ValueError(
                "No parameter of the model requires grad, so there is nothing to be unsure of. "
                "Call requires_grad_(True) on the parameters that were trained."
            )
        if not all(p.isfinite().all() for p in self._weights.values()):
            raise ValueError("The model has NaN or infinite weights. Its training diverged.")
        probe = X[np.linspace(0, len(X) - 1, min(len(X), 5), dtype=int)]
        with torch.random.fork_rng(devices=[]), self._frozen.threads(X):
            self._frozen.choose_input_type(probe)
            self.outputs = self._require_independent_rows(probe)
            self._require_gradients(X[:: len(X) // 64 + 1])
            self._vectorised = self._vmap_runs(probe[:2])
            self._dense = len(trace(self._frozen, self._layers, probe)) == len(self._weights)
        # Only in a small dense model are a row's activations sure to be few.
        self._activations = 0 if self._frozen.is_small(X) and self._dense else 2048

    def predict(self, X: Array) -> Array:
        with self._frozen.threads(X):
            return self._centred(self._frozen.run(X))

    def __call__(self, X: Array) -> Array:
        phi = np.empty((len(X), self.outputs, self.width))
        numbers_per_row = max(self.outputs * self.width, self._activations)
        with gradients_on(), self._frozen.threads(X):
            for rows in slices(len(X), numbers_per_row, megabytes=16):
                self._write(X[rows], torch.from_numpy(phi[rows]))
        return self._centred(phi)

    def _write(self, X: Array, phi: Tensor) -> None:
        """By the quickest of three routes that proves right for these rows."""
        if self._dense and self._by_signals(X, phi):
            return
        tensor = self._frozen.tensor  # a new one for each pass, since a model may edit its input
        if self._vectorised:
            self._by_vmap(tensor(X), phi)
        if not self._vectorised or not self._adds_up(tensor(X), phi):
            self._by_loop(tensor(X), phi)

    def _columns(self, phi: Tensor) -> tuple[Tensor, ...]:
        return phi.split([p.numel() for p in self._weights.values()], dim=-1)

    def _by_signals(self, X: Array, phi: Tensor) -> bool:
        """Multiply out each weight's two factors, if every weight has them."""
        held = trace(self._frozen, self._layers, X)
        if len(held) < len(self._weights):
            return False
        for target, factors in zip(self._columns(phi), held.values(), strict=True):
            inputs, signals = (factor.cpu().double() for factor in factors)
            blocks = target.view(*signals.shape, -1)
            torch.mul(signals[..., None], inputs[:, None, None], out=blocks)
        return True

    def _centred(self, values: Array) -> Array:
        return values - values.mean(axis=1, keepdims=True) if self.outputs > 1 else values

    def _gradient(self, output: Tensor) -> Tensor:
        if not output.requires_grad:  # a branch that uses no trainable weight
            return torch.zeros(self.width, device="cpu")
        weights = list(self._weights.values())
        parts = torch.autograd.grad(output, weights, retain_graph=True, materialize_grads=True)
        return torch.cat([part.to_dense().reshape(-1) for part in parts]).cpu()

    def _by_loop(self, X: Tensor, phi: Tensor) -> None:
        for i, row in enumerate(X):
            for k, output in enumerate(self._frozen.model(row[None]).reshape(-1)):
                phi[i, k] = self._gradient(output)
        if not phi.sum().isfinite():
            raise ValueError(
                "The model's gradient is NaN or infinite at some rows. Look for a root, a "
                "logarithm or a division at 0 in the model, and for huge inputs."
            )

    def _by_vmap(self, X: Tensor, phi: Tensor) -> None:
        """Give each row its own view of the weights: one backward pass then keeps rows apart."""
        views = {
            name: p.detach().expand(len(X), *p.shape).requires_grad_()
            for name, p in self._weights.items()
        }
        # Every place that holds a weight gets its view, and a module used twice is one place.
        owner = {id(p): name for name, p in self._weights.items()}
        places = {
            place: views[owner[id(p)]]
            for prefix, module in self._frozen.model.named_modules()
            for place, p in module.named_parameters(prefix, recurse=False, remove_duplicate=False)
            if id(p) in owner
        }

        def one_row(weights: dict[str, Tensor], row: Tensor) -> Tensor:
            output = functional_call(self._frozen.model, weights, (row[None],), tie_weights=False)
            return output.reshape(-1)

        with warnings.catch_warnings():
            warnings.filterwarnings("error", "There is a performance drop")
            outputs = vmap(one_row)(places, X)
        for k in range(self.outputs):
            parts = torch.autograd.grad(
                outputs[:, k].sum(), list(views.values()), retain_graph=True, materialize_grads=True
            )
            for target, part in zip(self._columns(phi[:, k]), parts, strict=True):
                target.view(part.shape).copy_(part)

    def _adds_up(self, X: Tensor, phi: Tensor) -> bool:
        """Check a mixture of the rows against an ordinary backward pass.

        vmap can be wrong without a word, and for rare rows only, as with an embedding's padding.
        """
        outputs = self._frozen.model(X).reshape(-1)
        mixture = torch.from_numpy(np.random.default_rng(0).uniform(-1, 1, len(outputs)))
        expected = self._gradient(outputs @ mixture.to(outputs))
        error = mixture @ phi.flatten(end_dim=1) - expected
        return bool(error.norm() <= 1e3 * self.precision * expected.norm() < torch.inf)

    def _vmap_runs(self, X: Array) -> bool:
        trial = copy.copy(self)  # a failed or stateful forward pass must not mark the real copy
        trial._frozen = FrozenModel(self._frozen.model)
        trial._weights = trial._frozen.weights
        try:
            with gradients_on():
                phi = torch.from_numpy(np.empty((len(X), self.outputs, self.width)))
                trial._by_vmap(self._frozen.tensor(X), phi)
            FrozenModel(trial._frozen.model)  # fails if the model kept a batched tensor
        except Exception:  # vmap has many limits, and the loop has none
            return False
        return True

    def _require_gradients(self, X: Array) -> None:
        with gradients_on():
            connected = self._frozen.model(self._frozen.tensor(X)).requires_grad
        if not connected:
            raise ValueError(
                "The model's output does not depend on its trainable weights. Remove detach(), "
                "no_grad() or argmax() from its forward pass."
            )

    def _require_independent_rows(self, X: Array) -> int:
        together = self._frozen.run(X)
        if not np.isfinite(together).all():
            return together.shape[1]  # reported later, with all the rows concerned
        try:
            alone = np.concatenate([self._frozen.run(row[None]) for row in X])
        except (RuntimeError, IndexError, ValueError):
            alone = np.empty(0)
        tolerance = 1e-3 * np.ptp(together) + 1e2 * self.precision * (np.abs(together).max() + 1)
        if alone.shape != together.shape or np.abs(alone - together).max() > tolerance:
            raise ValueError(
                "The model gives a row another output alone than in a batch, even in evaluation "
                "mode. Look for dropout that ignores eval(), batch norm without running "
                "statistics, a squeeze() that drops the batch axis, or a missing batch_first=True."
            )
        return together.shape[1]
