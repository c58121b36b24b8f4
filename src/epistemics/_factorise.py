"""Factorise the bread once, in the smaller space, as accurately as its condition demands."""

from collections.abc import Iterable

import numpy as np
from scipy.linalg import blas, lapack

from ._inputs import Array
from ._jacobian import Jacobian
from ._memory import require_memory
from ._sandwich import Design, KernelSpace, Space, WeightSpace, flat

_EPSILON = float(np.finfo(float).eps)
# A Φ up to this size is computed once, for both the factor and the leverages.
_KEPT_MEGABYTES = 128


def factorise(design: Design, ridge: float) -> Space:
    """The space in which to evaluate the sandwich, with every parameter penalised alike."""
    n, d = design.residuals.size, design.features.width
    if d > n:
        return KernelSpace(design, _kernel_factor(design, ridge), ridge)
    return _weight_space(design, ridge)


def require_feasible(n: int, d: int, ridge: float | None) -> None:
    """Refuse, before any work, what has no answer or would not fit in memory."""
    if d >= n and ridge == 0:
        raise ValueError(
            f"There are {d:,} parameters and only {n:,} rows, so the data cannot determine the "
            "parameters and the noise. Pass a positive ridge: the penalty used in training."
        )
    require_memory(
        5 * min(n, d) ** 2,
        f"A fit of {d:,} parameters to {n:,} rows, with its {min(n, d):,} × {min(n, d):,} matrix,",
        "For a network, pass solver='cg', which estimates the variances without that matrix, or "
        "freeze layers with requires_grad_(False). Or use ep.bootstrap, which needs none.",
    )


def qr_factor(chunks: Iterable[Array], penalties: Array) -> Array:
    """Upper-triangular R with RᵀR = ΦᵀΦ + diag(penalties), without ever forming ΦᵀΦ."""
    factor = np.asfortranarray(np.diag(np.sqrt(penalties)))
    block = min(len(factor), max(8, len(factor) // 32))
    for chunk in chunks:
        factor = lapack.dtpqrt(0, block, factor, chunk, overwrite_a=True)[0]
    return factor


def cholesky_factor(chunks: Iterable[Array], penalties: Array) -> Array:
    """The same R from ΦᵀΦ, or zeros if that fails. Quicker, but it squares the condition number."""
    gram = np.diag(penalties).T  # in the column order that BLAS can overwrite
    for chunk in chunks:
        gram = blas.dsyrk(1.0, chunk.T, beta=1.0, c=gram, lower=True, overwrite_c=True)
    factor, failed = lapack.dpotrf(gram, lower=True, overwrite_a=True)
    return np.zeros_like(factor) if failed else factor.T


def condition(factor: Array) -> float:
    """The condition number of Φ with its columns scaled alike, since units do no harm."""
    lengths = np.linalg.norm(factor, axis=0)
    if not np.diag(factor).all():
        return np.inf
    scaled = factor / lengths
    size = np.abs(scaled).sum(axis=0).max()
    # A triangular matrix is its own LU factorisation.
    return 1 / max(lapack.dgecon(scaled, size)[0], 1e-300)


def require_independent(factor: Array, precision: float, what: str) -> None:
    """Raise if rounding, and not the data, would decide the answer."""
    if condition(factor) > min(0.1 / precision, 1e13):
        raise ValueError(
            f"{what} are collinear: one is a combination of others, to within rounding. "
            "Remove it, or pass a larger ridge."
        )


def _weight_space(design: Design, ridge: float) -> WeightSpace:
    d, precision = design.features.width, design.features.precision
    WeightSpace.leftovers.clear()
    small = 8 * design.residuals.size * d <= _KEPT_MEGABYTES * 2**20
    kept = list(design.chunks(WeightSpace.megabytes, "Features")) if small else []

    def chunks(label: str) -> Iterable[Array]:
        return (flat(phi) for _, phi in kept or design.chunks(WeightSpace.megabytes, label))

    penalties = np.full(d, ridge)
    factor = cholesky_factor(chunks("Features"), penalties)
    if condition(factor) > np.sqrt(max(100 * precision, 1e-9) / _EPSILON):
        factor = qr_factor(chunks("Features, by QR"), penalties)
        require_independent(factor, precision, "The model's tangent features")
    space = WeightSpace(design, factor, penalties)
    WeightSpace.leftovers[space] = kept
    return space


def _kernel_factor(design: Design, ridge: float) -> Array:
    kernel = Jacobian(design).kernel()
    smallest = 1e3 * _EPSILON * np.trace(kernel)
    if ridge < smallest:
        raise ValueError(
            f"ridge={ridge:g} is lost in rounding beside the tangent features, and there are more "
            f"parameters than rows. Pass a ridge of {2 * smallest:.1g} or more, or standardise "
            "the inputs and train again."
        )
    kernel[np.diag_indices_from(kernel)] += ridge
    return lapack.dpotrf(kernel, overwrite_a=True)[0]
