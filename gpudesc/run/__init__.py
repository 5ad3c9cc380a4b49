"""Runs a PTX kernel on the CPU, for a whole grid, and says what goes wrong in it."""

try:
    import ml_dtypes  # noqa: F401
    import numpy  # noqa: F401
except ImportError as error:
    raise ImportError(
        f'{error}. A run needs NumPy and ml_dtypes: in a clone of gpudesc, run pip install ".[run]"'
    ) from None

from gpudesc.run.launch import run
from gpudesc.run.results import RunResult
from gpudesc.run.triton.block import triton_on_cpu

__all__ = ["RunResult", "run", "triton_on_cpu"]
