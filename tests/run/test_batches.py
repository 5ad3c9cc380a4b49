"""A plain kernel's CTAs run in batches. The outcome must be that of running them one after another."""

import numpy as np
import pytest

from gpudesc.run import run
from gpudesc.run.machine import batches, grid
from tests.run.scalar_support import cuda_kernels

pytestmark = pytest.mark.oracle
CTAS, N = 40, 5000


def outcome(kernel):
    x, total = np.arange(N, dtype=np.int32), np.zeros(1, np.float32)
    steps = 2000 if kernel == "endless" else 10**6
    result = run(cuda_kernels("plain.cu"), [x, total, N], kernel=kernel, grid=(8, 5), block=50, steps=steps)
    return str(result), result.printed, x.tolist(), total.tolist()


@pytest.fixture
def alone(monkeypatch):
    """The CTAs that have run by themselves. A batch has 16."""
    numbers, cluster = [], grid.Cluster
    monkeypatch.setattr(grid, "Cluster", lambda launch, number: numbers.append(number) or cluster(launch, number))
    monkeypatch.setattr(batches, "_MOST_THREADS", 16 * 64)
    return numbers


@pytest.mark.parametrize(
    ("kernel", "first_alone", "words"),
    [
        ("diverge", None, "finished"),
        ("shuffle", None, "finished"),
        ("one_ticket", None, "finished"),
        ("tickets", 0, "finished"),
        ("print", 0, "finished"),
        ("chain", 0, "finished"),
        ("overrun", 32, "(CTA (3, 4), warp 1)"),
        ("assertion", 0, "(CTA (1, 1), warp 1, trip 1)"),
        ("endless", 16, "(CTA (1, 2), warp 0"),
    ],
)
def test_batches_change_no_number_and_no_finding(alone, monkeypatch, kernel, first_alone, words):
    batched = outcome(kernel)
    assert min(alone, default=None) == first_alone and words in batched[0]
    monkeypatch.setattr(batches, "_MOST_THREADS", 0)
    assert batched == outcome(kernel)


@pytest.mark.parametrize("limit", ["_MOST_BYTES", "_MOST_COPIED_BYTES"])
def test_what_would_take_too_much_memory_runs_without_batches(alone, monkeypatch, limit):
    batched = outcome("shuffle")
    monkeypatch.setattr(batches, limit, 4 * N - 1)
    assert batched == outcome("shuffle") and len(alone) == CTAS
