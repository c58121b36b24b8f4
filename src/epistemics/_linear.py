"""Least squares and ridge regression, whose features are the inputs themselves."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.linalg import solve_triangular, svd

from ._factorise import cholesky_factor, condition, qr_factor, require_feasible, require_independent
from ._fit import Fit
from ._inputs import Array, Table, checked_ridge, listed
from ._likelihoods import gaussian
from ._memory import slices
from ._sandwich import Design, WeightSpace

# A long table skips QR if its condition number is so small that squaring it leaves 12 digits.
_MANY_ROWS, _HARMLESS_CONDITION = 10_000, 100


class LinearFeatures:
    """The inputs, in coordinates that lose no accuracy and change no prediction.

    With an intercept they are centred, so that a large offset such as a timestamp does no harm.
    When columns outnumber rows they are rotated into the span of the rows. One more feature then
    holds the length of what lies outside that span, which only the ridge constrains.
    """

    outputs = 1
    precision = float(np.finfo(float).eps)
    weights: Array

    def __init__(self, X: Array, intercept: bool) -> None:
        n, p = X.shape
        self.intercept = int(intercept)
        self.centre = X.mean(axis=0) if intercept else np.zeros(p)
        self.span = np.linalg.qr((X - self.centre).T)[0] if p > n else None
        self.width = self.intercept + (n + 1 if p > n else p)

    def __call__(self, X: Array) -> Array:
        return self.write(X, np.empty((len(X), self.width)))[:, None, :]

    def write(self, X: Array, phi: Array) -> Array:
        phi[:, : self.intercept] = 1
        if self.span is None:
            np.subtract(X, self.centre, out=phi[:, self.intercept :])
        else:
            centred = X - self.centre
            phi[:, self.intercept : -1] = inside = centred @ self.span
            phi[:, -1] = np.linalg.norm(centred - inside @ self.span.T, axis=1)
        return phi

    def predict(self, X: Array) -> Array:
        # NumPy and SciPy each have a pool of threads. `@` would wake NumPy's, to fight the other.
        chunks = slices(len(X), X.shape[1] + 1, megabytes=1)
        return np.vstack([np.einsum("nkd,d->nk", self(X[rows]), self.weights) for rows in chunks])

    def to_coefficients(self, weights: Array) -> Array:
        """Map weights, (width, ...), back to the caller's columns."""
        slopes = weights[self.intercept :]
        if self.span is not None:
            slopes = self.span @ slopes[:-1]
        if not self.intercept:
            return slopes.copy()
        return np.concatenate([weights[:1] - self.centre @ slopes, slopes])


class LinearFit(Fit):
    """What `fit_linear` returns: a `Fit` that also has coefficients."""

    _features: LinearFeatures

    @property
    def coefficients(self) -> Array:
        """The intercept, if there is one, and then a slope for each column. Shape (d,)."""
        return self._features.to_coefficients(self._features.weights)

    @property
    def _parameter_count(self) -> int:
        return self._features.intercept + self._table.X.shape[1]

    def _parameter_form(self, filling: str) -> Array:
        features = self._features
        left, right = self._space.halves(features.to_coefficients(np.eye(features.width)), filling)
        if filling != "mle" or features.span is None:
            return left @ right.T
        outside = np.eye(len(features.span)) - features.span @ features.span.T
        if features.intercept:
            outside = np.vstack([-features.centre @ outside, outside])
        return left @ right.T + outside @ outside.T / self.ridge


def fit_linear(X: Any, y: Any, ridge: float = 0.0, intercept: bool = True) -> LinearFit:
    """Minimise Σ(yᵢ − b − wᵀxᵢ)² + λ‖w‖², at the accuracy of a QR factorisation.

    Args:
        X: Inputs, (n, p). A 1-D X is one feature.
        y: Labels, (n,) or (n, 1).
        ridge: The penalty λ. The columns are not rescaled for it.
        intercept: Whether to fit b, which comes first among the parameters and is not penalised.

    Example:
        >>> import epistemics as ep
        >>> households = ep.datasets.engel()
        >>> fit = ep.fit_linear(households[["income"]], households["foodexp"])
        >>> fit.coefficients.round(3).tolist()
        [147.475, 0.485]
    """
    table, ridge = Table.read(X, y), checked_ridge(ridge)
    if table.X.ndim != 2:
        raise ValueError(f"X has shape {table.X.shape}. Flatten it to (rows, columns).")
    n, p = table.X.shape
    if n < 2 or p + intercept == 0:
        raise ValueError(f"X has shape {(n, p)}. A fit needs two rows or more, and a parameter.")
    require_feasible(n, p + intercept, ridge)
    features = LinearFeatures(table.X, intercept)
    d = features.width
    penalties = np.full(d + 1, ridge)
    penalties[: features.intercept] = penalties[d] = 0

    def chunks() -> Iterator[Array]:
        """With y as a last column, the same factorisation delivers Qᵀy."""
        for rows in slices(n, d + 1, megabytes=max(1, d // 64)):
            chunk = np.empty((rows.stop - rows.start, d + 1))
            features.write(table.X[rows], chunk[:, :d])
            chunk[:, d] = table.y[rows]
            yield chunk

    augmented = cholesky_factor(chunks(), penalties) if n > _MANY_ROWS else None
    if augmented is None or condition(augmented[:d, :d]) > _HARMLESS_CONDITION:
        augmented = qr_factor(chunks(), penalties)
    factor = augmented[:d, :d]
    if features.span is None:
        _name_collinear_columns(factor, features, table)
    else:
        require_independent(factor, features.precision, "The columns")
    features.weights = solve_triangular(factor, augmented[:d, d])
    design = Design(features, table.X, *gaussian(features.predict(table.X), table.y))
    return LinearFit(table, WeightSpace(design, factor, penalties[:d]), ridge)


def _name_collinear_columns(factor: Array, features: LinearFeatures, table: Table) -> None:
    # A column's rounding error follows its size before centring.
    offsets = np.sqrt(len(table.y)) * np.abs(features.centre)
    slopes = factor[features.intercept :, features.intercept :]
    sizes = np.hypot(np.linalg.norm(slopes, axis=0), offsets)
    _, strengths, directions = svd(slopes / np.where(sizes > 0, sizes, 1))
    if (lost := strengths < 1e-14).any():
        involved = np.flatnonzero(np.abs(directions[lost]).max(axis=0) > 1e-3)
        names = involved if table.columns is None else table.columns[involved]
        raise ValueError(
            f"Columns {listed(names)} are collinear: one is constant, or a combination of the "
            "others (dummies for every category add up to the intercept). Drop one, or pass a "
            "larger ridge."
        )
