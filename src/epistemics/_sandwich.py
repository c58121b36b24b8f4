"""The one formula: φᵀA⁻¹ (Σᵢ ωᵢ φᵢφᵢᵀ) A⁻¹φ, with A = ΦᵀΦ + λI.

The methods differ only in the filling ωᵢ. Two spaces evaluate it, with the same answers: weight
space factorises a d × d matrix, and kernel space an n × n one. Both take Φ a chunk at a time.
A third, in `_sampled`, estimates it with no such matrix.

Each of the n rows has K outputs. K is 1 except for a classifier with several classes, where a
leverage becomes a K × K block.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, Protocol
from weakref import WeakKeyDictionary

import numpy as np
from scipy.linalg import blas, cho_solve, lapack, solve_triangular

from ._inputs import Array
from ._jacobian import Factors, Jacobian, flat, squared_lengths
from ._memory import progress, slices

# The k in ωᵢ = eᵢ² / (1 − hᵢ)ᵏ.
LEVERAGE_POWERS = {"hc0": 0, "hc2": 1, "hc3": 2}
# A leverage within this distance of 1 cannot be told from 1.
LEVERAGE_RESOLUTION = 1e-9

Chunks = list[tuple[slice, Array]]


class Features(Protocol):
    """What a model hands to the sandwich."""

    width: int  # d
    outputs: int  # K
    precision: float  # the relative rounding error of a feature

    def predict(self, X: Array) -> Array:
        """The model's outputs, (m, K)."""

    def __call__(self, X: Array) -> Array:
        """Their gradients with respect to the parameters, (m, K, d), in a new array."""


class Dense(Protocol):
    """The same features, with those of dense layers left as factors."""

    width: int  # the numbers that a row then takes

    def __call__(self, X: Array) -> Factors: ...


@dataclass(frozen=True)
class Design:
    """The least-squares problem: training rows, weighted by the likelihood."""

    features: Features
    X: Array
    root: Array  # (n, K, K), a root of the likelihood's weights
    residuals: Array  # (n, K), Pearson's
    dense: Dense | None = None

    def split(self, count: int, megabytes: int, width: int | None = None) -> list[slice]:
        return slices(count, (width or self.features.width) * self.features.outputs, megabytes)

    def weighted(self, rows: slice) -> Array:
        """Some rows of Φ, (rows, K, d)."""
        phi, root = self.features(self.X[rows]), self.root[rows]
        return phi if root.shape[1] == 1 and (root == 1).all() else root @ phi

    def chunks(self, megabytes: int, label: str) -> Iterator[tuple[slice, Array]]:
        for rows in progress(self.split(len(self.X), megabytes), label):
            yield rows, self.weighted(rows)


class Space(Protocol):
    """What a `Fit` asks of a space. `WeightSpace` documents the methods."""

    design: Design
    megabytes: int  # for a chunk of new rows

    @property
    def hat(self) -> Array: ...

    def halves(self, phi: Array, method: str) -> tuple[Array, Array]: ...

    def diagonals(self, phi: Array, methods: Sequence[str]) -> list[Array]: ...

    def influence(self, phi: Array) -> Array: ...


def inflate(residuals: Array, hat: Array, power: float) -> Array:
    """e / (1 − h)^power for each row, (n, K)."""
    if hat.shape[1] == 1:
        return residuals / np.maximum(1 - hat[:, 0], LEVERAGE_RESOLUTION) ** power
    values, vectors = np.linalg.eigh(hat)
    scale = np.maximum(1 - values, LEVERAGE_RESOLUTION) ** -power
    return np.einsum("nij,nj,nkj,nk->ni", vectors, scale, vectors, residuals)


def fill(
    method: str, blocks: Array, residuals: Array, hat: Array, overwrite: bool = False
) -> Array:
    """Scale each training row's block, (n, K, ·), by √ωᵢ. `fixed_design` has ωᵢ = 1 here."""
    if method == "fixed_design":
        return flat(blocks)
    pulls = inflate(residuals, hat, LEVERAGE_POWERS[method] / 2)
    if overwrite and pulls.shape[1] == 1:
        return np.multiply(pulls, blocks[:, 0], out=blocks[:, 0])
    return np.einsum("nk,nkd->nd", pulls, blocks)


class WeightSpace:
    """Works with z = R⁻ᵀφ, where RᵀR = A. Then φᵀA⁻¹φ = zᵀz, and the bread is the identity."""

    megabytes = 16
    # Chunks of Φ that the factorisation left, for the first sweep to use up. Only the latest fit
    # has any, and not as its own, so neither a list of fits nor a pickle carries them.
    leftovers: ClassVar[WeakKeyDictionary[WeightSpace, Chunks]] = WeakKeyDictionary()

    def __init__(self, design: Design, factor: Array, penalties: Array) -> None:
        self.design = design
        self._inverse_factor = np.asfortranarray(lapack.dtrtri(factor)[0])
        # Σhᵢ = tr(A⁻¹ΦᵀΦ) = d − λ tr(A⁻¹), so `mle` never needs the leverages themselves.
        penalised = np.einsum("i,ij,ij->", penalties, self._inverse_factor, self._inverse_factor)
        self.total_leverage = max(len(factor) - float(penalised), 0.0)
        self._hat = np.empty_like(design.root)
        self._meat: dict[str, Array] = {}

    @property
    def hat(self) -> Array:
        """The leverages, (n, K, K). The pass that finds them serves the default method too."""
        if not self._meat:
            self._meat_of("hc3")
        return self._hat

    def _whiten(self, phi: Array, overwrite: bool = False) -> Array:
        z = blas.dtrmm(1.0, self._inverse_factor, flat(phi).T, trans_a=True, overwrite_b=overwrite)
        return z.T.reshape(phi.shape)

    def _sweep(self, method: str) -> Array:
        """The lower triangle T for which T + Tᵀ is the meat, Σωᵢzᵢzᵢᵀ."""
        meat = np.zeros_like(self._inverse_factor, order="F")
        chunks = self.leftovers.pop(self, []) or self.design.chunks(self.megabytes, "Leverages")
        for rows, phi in chunks:
            z = self._whiten(phi, overwrite=True)
            self._hat[rows] = hat = np.einsum("nid,njd->nij", z, z)
            filled = fill(method, z, self.design.residuals[rows], hat, overwrite=True)
            meat = blas.dsyrk(1.0, filled.T, beta=1.0, c=meat, lower=True, overwrite_c=True)
        meat[np.diag_indices_from(meat)] /= 2
        return meat

    def _meat_of(self, method: str) -> Array:
        if method not in self._meat:
            self._meat[method] = self._sweep(method)
        return self._meat[method]

    def halves(self, phi: Array, method: str) -> tuple[Array, Array]:
        """Two matrices whose product, left @ right.T, is the form between all rows of phi."""
        z = self._whiten(phi)
        if method == "mle":
            return z, z
        triangle = self._meat_of(method)
        return blas.dsymm(1.0, triangle + triangle.T, z.T).T, z

    def diagonals(self, phi: Array, methods: Sequence[str]) -> list[Array]:
        """For each method, the form between each row and itself. It may overwrite phi."""
        z = self._whiten(phi, overwrite=True)

        def diagonal(method: str) -> Array:
            if method == "mle":
                return np.einsum("ij,ij->i", z, z)
            return np.einsum("ij,ji->i", z, blas.dtrmm(2.0, self._meat_of(method), z.T, lower=True))

        return [diagonal(method) for method in methods]

    def influence(self, phi: Array) -> Array:
        """φᵀA⁻¹φᵢ for each row of phi and each training row, (m, n·K)."""
        z = self._whiten(phi)
        chunks = self.design.chunks(self.megabytes, "Influence")
        return np.hstack([z @ self._whiten(flat(block)).T for _, block in chunks])


class KernelSpace:
    """Works with the kernel ΦΦᵀ, through A⁻¹Φᵀ = Φᵀ(ΦΦᵀ + λI)⁻¹."""

    megabytes = Jacobian.megabytes

    def __init__(self, design: Design, factor: Array, ridge: float) -> None:
        self.design, self._factor, self._ridge = design, factor, ridge
        self._jacobian = Jacobian(design)
        n, K = design.residuals.shape
        inverse_factor = np.ascontiguousarray(lapack.dtrtri(factor)[0]).reshape(n, K, n * K)
        self.hat = np.eye(K) - ridge * np.einsum("nid,njd->nij", inverse_factor, inverse_factor)

    def halves(self, phi: Array, method: str) -> tuple[Array, Array]:
        """As for `WeightSpace.halves`."""
        half = self._half(self._jacobian.times(phi), method)
        if method == "mle":  # Woodbury: λA⁻¹ = I − Φᵀ(ΦΦᵀ + λI)⁻¹Φ
            return np.hstack([phi, -half]) / self._ridge, np.hstack([phi, half])
        return half, half

    def diagonals(self, phi: Array | Factors, methods: Sequence[str]) -> list[Array]:
        """As for `WeightSpace.diagonals`. Factors are never multiplied out."""
        if isinstance(phi, list):
            kernel, lengths = self._jacobian.against(phi), squared_lengths(phi)
        else:
            kernel, lengths = self._jacobian.times(phi), np.einsum("ij,ij->i", phi, phi)

        def diagonal(method: str) -> Array:
            form = np.sum(self._half(kernel, method) ** 2, axis=1)
            return (lengths - form) / self._ridge if method == "mle" else form

        return [diagonal(method) for method in methods]

    def influence(self, phi: Array) -> Array:
        """As for `WeightSpace.influence`."""
        return cho_solve((self._factor, False), self._jacobian.times(phi), check_finite=False).T

    def _half(self, kernel: Array, method: str) -> Array:
        if method == "mle":
            return solve_triangular(self._factor, kernel, trans="T", check_finite=False).T
        influence = cho_solve((self._factor, False), kernel, check_finite=False)
        blocks = influence.reshape(*self.design.residuals.shape, -1)
        return fill(method, blocks, self.design.residuals, self.hat).T
