"""A fitted model, and the questions that can be put to it."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from contextlib import suppress
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from . import _advice, _diagnose
from ._inputs import (
    Array,
    Table,
    finite_rows,
    listed,
    numbers,
    require_choice,
    require_same_order,
    row_labels,
)
from ._jacobian import NotDenseError
from ._memory import progress, require_memory
from ._sampled import SampledSpace, exact_only
from ._sandwich import (
    LEVERAGE_POWERS,
    LEVERAGE_RESOLUTION,
    KernelSpace,
    Space,
    WeightSpace,
    flat,
    inflate,
)

METHODS = ("mle", "fixed_design", "hc0", "hc2", "hc3", "jackknife")
HIGH_LEVERAGE = 0.99


class LeverageWarning(UserWarning):
    """Some rows have leverage above 0.99, and a method that divides by 1 − h was used."""


class Fit:
    """The variance of a model's predictions. `fit_linear` and `linearize` return one.

    New rows may be an array, a tensor, a list or a pandas object. A frame's columns are matched
    by name. A new row with NaN or infinity gives NaN, for that row alone.

    A fit can be pickled to reach a worker, but another version of the package may not read it.
    To keep one, save the model and its rows, and fit again.
    """

    def __init__(self, table: Table, space: Space, ridge: float) -> None:
        self._table, self._space, self._ridge = table, space, ridge
        self._features = space.design.features

    @property
    def ridge(self) -> float:
        """The penalty λ."""
        return self._ridge

    @property
    def leverage(self) -> Array:
        """How much of each row's fitted value comes from its own label, hᵢ. Shape (n,)."""
        return np.einsum("nkk->n", self._space.hat).clip(min=0)

    @property
    def residuals(self) -> Array:
        """Each label minus the model's prediction, eᵢ. Shape (n,)."""
        return self._space.design.residuals[:, 0].copy()

    @property
    def loo_residuals(self) -> Array:
        """Each row's residual had it been left out, eᵢ/(1 − hᵢ). Shape (n,).

        Exact for a linear fit, and one Gauss–Newton step for a network.
        """
        self._check_leverage("loo_residuals")
        return inflate(self._space.design.residuals, self._space.hat, 1)[:, 0]

    @property
    def effective_dof(self) -> float:
        """The number of parameters that count, q = Σhᵢ."""
        if isinstance(self._space, WeightSpace):
            return self._space.total_leverage
        return float(self.leverage.sum())

    @property
    def noise_variance(self) -> float:
        """The estimate of the labels' noise, σ̂² = Σeᵢ²/(n − q)."""
        return float(np.sum(self.residuals**2) / self._residual_dof)

    @property
    def sampling_error(self) -> float:
        """The relative standard error that ``solver="cg"`` adds to a variance, √(2/draws), or 0.

        A jackknife variance that rests on one row of high leverage can have up to three times this.
        """
        return (2 / self._space.draws) ** 0.5 if isinstance(self._space, SampledSpace) else 0.0

    @property
    def _residual_dof(self) -> float:
        return len(self._table.y) - self.effective_dof

    def predict(self, X_new: Any) -> Array:
        """The model's predictions. Shape (m,)."""
        return self._by_row(X_new, self._features.predict)

    def variance(self, X_new: Any, method: str = "jackknife") -> Array:
        """The estimated variance of each prediction. Shape (m,).

        Args:
            X_new: The m rows to predict.
            method: ``"jackknife"`` estimates the total variance, from the inputs and the noise,
                even or not. ``"hc0"``, ``"hc2"`` and ``"hc3"`` are its kin, with each squared
                residual divided by 1, 1 − h and (1 − h)². ``"fixed_design"`` estimates the
                variance from even noise with the inputs fixed. ``"mle"`` adds the ridge's prior
                term to that, and is the linearised Laplace variance.

        Example:
            The variance of a mean of four labels is s²/4:

            >>> import epistemics as ep
            >>> fit = ep.fit_linear([1, 1, 1, 1], [1, 2, 4, 9], intercept=False)
            >>> fit.variance([1]).round(4)
            array([3.1667])
        """
        return self._variances(X_new, self._recipe(method))[..., 0]

    def uncertainty(self, X_new: Any) -> pd.DataFrame:
        """The prediction and three variances for each row, under the caller's index.

        The columns are ``prediction``, ``aleatoric_variance`` (σ̂², the same for every row),
        ``mle_variance`` and ``jackknife_variance``.
        """
        prediction = self.predict(X_new)
        mle, jackknife = self._variances(X_new, self._recipe("mle"), self._recipe("jackknife")).T
        columns = {
            "prediction": prediction,
            "aleatoric_variance": np.where(np.isnan(prediction), np.nan, self.noise_variance),
            "mle_variance": mle,
            "jackknife_variance": jackknife,
        }
        return pd.DataFrame(columns, index=row_labels(X_new, len(prediction)))

    def interval(
        self,
        X_new: Any,
        level: float = 0.95,
        kind: str = "confidence",
        method: str = "jackknife",
        noise_variance: Any = None,
    ) -> tuple[Array, Array]:
        """Lower and upper bounds, each (m,), by Student's t with n − q degrees of freedom.

        Args:
            X_new: The m rows to predict.
            level: The intended coverage, between 0 and 1.
            kind: ``"confidence"`` for the mean response, or ``"prediction"`` for a new label.
                Neither allows for the model's bias.
            method: As for `variance`.
            noise_variance: For a prediction interval, the noise of the new labels: one variance,
                or one for each row. The default is σ̂², which assumes even noise.

        Example:
            >>> import epistemics as ep
            >>> fit = ep.fit_linear([0, 1, 2, 3, 4], [0.1, 0.9, 2.2, 2.8, 4.1])
            >>> lower, upper = fit.interval([2], kind="prediction", method="mle")
            >>> print(lower.round(2), upper.round(2))
            [1.36] [2.68]
        """
        upper_tail = self._upper_tail(level, kind)
        variance = self.variance(X_new, method)
        if kind == "prediction":
            variance = variance + self._new_noise(noise_variance, X_new, len(variance))
        elif noise_variance is not None:
            raise ValueError("noise_variance is for new labels: pass kind='prediction' with it.")
        margin = stdtrit(self._residual_dof, upper_tail) * np.sqrt(variance)
        prediction = self.predict(X_new)
        return prediction - margin, prediction + margin

    @exact_only
    def covariance(self, method: str = "jackknife") -> Array:
        """The estimated covariance of the parameters, with `variance`'s methods. Shape (d, d).

        The order is that of ``coefficients`` for a linear fit, and of the trainable tensors in
        ``model.parameters()``, flattened, for a network.
        """
        d = self._parameter_count
        require_memory(
            6 * d**2,
            f"The {d:,} × {d:,} covariance",
            "Use variance(X_new), which never forms it.",
        )
        filling, scale = self._recipe(method)
        covariance = scale * self._parameter_form(filling)
        return (covariance + covariance.T) / 2

    diagnose = exact_only(_diagnose.diagnose)
    decompose = exact_only(_advice.decompose)
    labels_to_review = exact_only(_advice.labels_to_review)
    points_to_collect = exact_only(_advice.points_to_collect)

    def __repr__(self) -> str:
        sampled = f", sampling error {self.sampling_error:.0%}" if self.sampling_error else ""
        return (
            f"{type(self).__name__}: {len(self._table.y):,} rows, "
            f"{self._parameter_count:,} parameters, ridge {self.ridge:g}{sampled}\n"
            + "\n".join(f"  {name:<21}{value:.4g}" for name, value in self._summary().items())
        )

    def _summary(self) -> dict[str, float]:
        return {
            "effective parameters": self.effective_dof,
            "noise variance": self.noise_variance,
            "largest leverage": self.leverage.max(),
        }

    @property
    def _parameter_count(self) -> int:
        return self._features.width

    def _parameter_form(self, filling: str) -> Array:
        left, right = self._space.halves(np.eye(self._features.width), filling)
        return left @ right.T

    def _recipe(self, method: str) -> tuple[str, float]:
        """The filling that a method uses, and the factor in front of its sandwich."""
        require_choice(method, "method", METHODS)
        if method in ("mle", "fixed_design"):
            return method, self._dispersion()
        n = len(self._table.y)
        filling, scale = ("hc3", (n - 1) / n) if method == "jackknife" else (method, 1.0)
        if LEVERAGE_POWERS[filling]:
            self._check_leverage(method)
        return filling, scale

    def _variances(self, X_new: Any, *recipes: tuple[str, float]) -> Array:
        """Several methods from one pass over the rows, along a last axis."""
        space, (fillings, scales) = self._space, zip(*recipes, strict=True)

        def compute(features: Callable[[Array], Any], width: int | None = None) -> Array:
            def forms(X: Array) -> Array:
                return np.transpose(space.diagonals(features(X), fillings)).clip(min=0) * scales

            return self._by_row(X_new, forms, width, (len(recipes),))

        if isinstance(space, KernelSpace) and (dense := space.design.dense):
            with suppress(NotDenseError):  # a new row took a branch that no training row took
                return compute(dense, dense.width + space.design.residuals.size)
        return compute(lambda X: flat(self._features(X)))

    def _dispersion(self) -> float:
        return self.noise_variance

    def _check_leverage(self, what: str) -> None:
        hat, index = self._space.hat, self._table.index
        largest = hat[:, 0, 0] if hat.shape[1] == 1 else np.linalg.eigvalsh(hat)[:, -1]
        if (exact := largest > 1 - LEVERAGE_RESOLUTION).any():
            raise ValueError(
                f"Rows {listed(index[exact])} have leverage 1: each alone decides a parameter, so "
                f"it cannot be left out, and {what!r} would divide by 0. Drop those rows and "
                "their dummy columns, pass a larger ridge, or use method='mle'."
            )
        if (high := largest > HIGH_LEVERAGE).any():
            warnings.warn(
                f"Rows {listed(index[high])} have leverage above {HIGH_LEVERAGE}, so {what!r} "
                "multiplies their residuals by 100 or more and they may dominate it. Check their "
                "inputs, and compare with method='mle'.",
                LeverageWarning,
                stacklevel=4,
            )

    def _by_row(
        self,
        X_new: Any,
        compute: Callable[[Array], Array],
        width: int | None = None,
        more_axes: tuple[int, ...] = (),
    ) -> Array:
        """Apply `compute` to chunks of the complete rows, and leave NaN in the others."""
        X, K = self._table.new_rows(X_new), self._features.outputs
        complete = np.flatnonzero(finite_rows(X))
        result = np.full((len(X), K, *more_axes), np.nan)
        chunks = self._space.design.split(len(complete), self._space.megabytes, width)
        for chunk in progress(chunks, "Rows"):
            result[complete[chunk]] = compute(X[complete[chunk]]).reshape(-1, K, *more_axes)
        return result[:, 0] if K == 1 else result

    @staticmethod
    def _upper_tail(level: float, kind: str) -> float:
        require_choice(kind, "kind", ("confidence", "prediction"))
        if not isinstance(level, Real) or not 0 < level < 1:
            raise ValueError(f"level must lie between 0 and 1, such as 0.95, not {level!r}.")
        return (1 + level) / 2

    def _new_noise(self, noise_variance: Any, X_new: Any, count: int) -> Array | float:
        if noise_variance is None:
            return self.noise_variance
        require_same_order(row_labels(X_new, 0), noise_variance, "noise_variance")
        noise = numbers(noise_variance, "noise_variance")
        if noise.shape not in ((), (1,), (count,), (count, 1)):
            raise ValueError(
                f"noise_variance has shape {noise.shape}. Give one number, or one for each of "
                f"the {count} new rows."
            )
        if (noise < 0).any():
            raise ValueError("noise_variance is negative. Give a variance, which is 0 or more.")
        return noise.ravel()
