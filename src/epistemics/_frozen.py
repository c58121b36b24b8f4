"""Run the caller's torch model without changing it."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from math import prod

import numpy as np
import torch
from torch import Tensor

from ._inputs import Array
from ._threads import torch_threads

# Activations, which the number of weights says little about, grow with the rows of a batch.
_BATCH_ROWS = 1024
# Below this many weights × inputs, torch's threads gain less than they lose by competing with
# those of the matrix products in between.
_SMALL_MODEL = 2**17


class FrozenModel:
    """A private copy of a model in evaluation mode, as a function of NumPy rows."""

    def __init__(self, model: torch.nn.Module) -> None:
        # deepcopy refuses a tensor left on a module by a forward pass, such as weight_norm's.
        kept = (value for module in model.modules() for value in vars(module).values())
        memo = {id(t): t.detach().clone() for t in kept if isinstance(t, Tensor) and not t.is_leaf}
        with torch.inference_mode(False):
            self.model = copy.deepcopy(model, memo).eval()
        first = next((p for p in self.model.parameters() if p.is_floating_point()), torch.zeros(1))
        if first.dtype != torch.float64:
            self.model.float()
        self.device = first.device
        self.dtype = torch.float64 if first.dtype == torch.float64 else torch.float32
        self.precision = float(torch.finfo(self.dtype).eps)
        self.weights = {name: p for name, p in self.model.named_parameters() if p.requires_grad}

    def is_small(self, X: Array) -> bool:
        return sum(p.numel() for p in self.model.parameters()) * prod(X.shape[1:]) < _SMALL_MODEL

    def threads(self, X: Array) -> AbstractContextManager[None]:
        """Limit torch to the threads that pay for rows like these."""
        return torch_threads(1 if self.is_small(X) and self.device.type == "cpu" else None)

    def tensor(self, X: Array) -> Tensor:
        if self.dtype == torch.int64 and (np.round(X) != X).any():
            raise ValueError("The model takes integer inputs, but these rows hold fractions.")
        return torch.tensor(X, dtype=self.dtype, device=self.device)

    def choose_input_type(self, X: Array) -> None:
        """Whole numbers are measurements to a dense layer, but indices to an embedding."""
        candidates = [self.dtype, torch.int64] if (np.round(X) == X).all() else [self.dtype]
        errors = []
        for self.dtype in candidates:
            try:
                self.run(X)
            except (RuntimeError, IndexError, TypeError, ValueError) as error:
                errors.append(error)
            else:
                return
        raise ValueError(
            f"The model failed on inputs of shape {X.shape}: {errors[0]}\nIt must take one tensor "
            "with a row for each example and return one tensor. Check the columns of X, or wrap "
            "the model in a module that does so."
        ) from errors[0]

    def run(self, X: Array) -> Array:
        """The outputs, (m, K)."""
        outputs = np.empty(0)
        for start in range(0, len(X), _BATCH_ROWS):
            batch = self.tensor(X[start : start + _BATCH_ROWS])
            with torch.no_grad():
                output = self.model(batch)
            if not isinstance(output, Tensor):
                raise TypeError(f"it returned a {type(output).__name__}, not a tensor.")
            block = output.reshape(len(batch), -1).double().cpu().numpy()
            if start == 0:  # a list of small blocks would pin the activations' memory between them
                outputs = np.empty((len(X), block.shape[1]))
            outputs[start : start + len(block)] = block
        return outputs


@contextmanager
def gradients_on() -> Iterator[None]:
    # cuDNN cannot differentiate a recurrent layer in evaluation mode.
    with torch.inference_mode(False), torch.enable_grad(), torch.backends.cudnn.flags(False):
        yield
