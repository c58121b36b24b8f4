"""Chapter 9's network: `linearize` on 15,480 rows, then both estimators on 5,160."""

import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch.utils.data import DataLoader, TensorDataset

import epistemics as ep
from tools.paths import BUILD

from .measure import Run, Work, measure, verdict

RIDGE, ROUNDS = 1.0, 5
PEERS = BUILD / "peers"
DEFAULT, BACKPACK = "CurvlinopsGGN", "BackPackGGN"
# The default's memory grows with the square of the batch size.
BACKENDS = {DEFAULT: (32, 64, 128), BACKPACK: (1024, 4096, 16384)}
Problem = tuple[torch.nn.Module, np.ndarray, np.ndarray, np.ndarray]


def install_peer() -> None:
    """Into a folder of its own and with no dependencies, which would replace our torch."""
    if not (PEERS / "laplace").exists():
        wanted = Path(__file__).with_name("peers.txt")
        options = ["--quiet", "--no-deps", "--target", str(PEERS), "--requirement", str(wanted)]
        subprocess.run([sys.executable, "-m", "pip", "install", *options], check=True)


def problem() -> Problem:
    districts = ep.datasets.california().sample(frac=1, random_state=0)
    inputs, y = districts.drop(columns="value").to_numpy(), districts["value"].to_numpy()[:15480]
    inputs = (inputs - inputs[:15480].mean(axis=0)) / inputs[:15480].std(axis=0)
    return ep.train_mlp(inputs[:15480], y, RIDGE), inputs[:15480], y, inputs[15480:]


def ours(data: Problem) -> Work:
    from epistemics import linearize

    model, X, y, X_new = data
    warnings.simplefilter("ignore", ep.LeverageWarning)
    return lambda: linearize(model, X, y, RIDGE).uncertainty(X_new)


def ours_mle(data: Problem) -> Work:
    from epistemics import linearize

    model, X, y, X_new = data
    return lambda: linearize(model, X, y, RIDGE).variance(X_new, "mle")


def peer(data: Problem, backend: str, batch: int) -> Work:
    sys.path.append(str(PEERS))
    import laplace.curvature

    warnings.filterwarnings("ignore", "Full backward hook")

    model, X, y, X_new = data[0], *(torch.tensor(part).float() for part in data[1:])
    loader = DataLoader(TensorDataset(X, y[:, None]), batch_size=batch)
    curvature = getattr(laplace.curvature, backend)

    def work() -> np.ndarray:
        """With its noise left at 1, the variance is φᵀA⁻¹φ."""
        posterior = laplace.Laplace(
            model, "regression", "all", "full", prior_precision=RIDGE, backend=curvature
        )
        posterior.fit(loader)
        return torch.cat([posterior(rows)[1].ravel() for rows in X_new.split(batch)]).numpy()

    return work


def product(size: int) -> Work:
    matrix = np.random.default_rng(0).normal(size=(size, size))
    other = matrix.copy()
    return lambda: (matrix @ other)[0, 0]


def best_batch(data: Problem, backend: str) -> int:
    return min(BACKENDS[backend], key=lambda batch: measure_peer(data, backend, batch).seconds)


def measure_peer(data: Problem, backend: str, batch: int) -> Run:
    label, repeats = f"laplace-torch, {backend}, batch {batch}", 1 if backend == DEFAULT else 5
    return measure(label, peer, data, backend, batch, repeats=repeats)


def one_round(data: Problem, batches: dict[str, int]) -> dict[str, float]:
    """Each of our runs is next in time to what it is compared with."""
    default = measure_peer(data, DEFAULT, batches[DEFAULT])
    both = measure("epistemics, both estimators", ours, data, repeats=5)
    matrices = measure("a 2,000 × 2,000 matrix product", product, 2000, repeats=25)
    backpack = measure_peer(data, BACKPACK, batches[BACKPACK])
    mle = measure("epistemics, mle alone", ours_mle, data, repeats=5)

    np.testing.assert_allclose(mle.answer, both.answer["mle_variance"], rtol=1e-9)
    form = mle.answer / both.answer["aleatoric_variance"].to_numpy()
    gap = max(np.abs(other.answer / form - 1).max() for other in (default, backpack))
    assert gap < 0.01, "The answers differ by more than the peer's float32 explains."
    # Three symmetric or triangular products for a training row, two for a new one, and the factor.
    (n, m), d = map(len, data[2:]), sum(p.numel() for p in data[0].parameters())
    operations, rate = (3 * n + 2 * m + d) * d**2, 2 * 2000**3 / matrices.seconds
    print(f"  {operations / 1e9:.0f} GFLOP at {rate / 1e9:.0f} GFLOP/s. Answers {gap:.2%} apart\n")
    return {
        "times faster than the default backend": default.seconds / both.seconds,
        "our peak memory ÷ the default backend's": both.peak / default.peak,
        "our time ÷ the time of the arithmetic": both.seconds / (operations / rate),
        "BackPACK's time ÷ ours for both": backpack.seconds / both.seconds,
        "BackPACK's time ÷ ours for mle alone": backpack.seconds / mle.seconds,
    }


def main() -> None:
    install_peer()
    data = problem()
    batches = {backend: best_batch(data, backend) for backend in BACKENDS}
    print()
    # A shared machine's speed drifts by more than the margins here.
    rounds = pd.DataFrame([one_round(data, batches) for _ in range(ROUNDS)])
    print(rounds.agg(["median", "min", "max"]).T.round(2))
    faster, memory, arithmetic = rounds.columns[:3]
    verdict(faster, rounds[faster].median(), at_least=20)
    verdict(memory, rounds[memory].median(), at_most=1)
    verdict(arithmetic, rounds[arithmetic].median(), at_most=2)
