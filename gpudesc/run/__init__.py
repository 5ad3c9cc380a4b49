"""Runs a PTX kernel on the CPU, for a whole grid, and says what goes wrong in it."""

from importlib.util import find_spec

if not (find_spec("numpy") and find_spec("ml_dtypes")):
    raise ImportError('A run needs NumPy and ml_dtypes: in a clone of gpudesc, run pip install ".[run]"')

from gpudesc.run.launch import run
from gpudesc.run.results import RunResult
from gpudesc.run.triton.block import triton_on_cpu

__all__ = ["RunResult", "run", "triton_on_cpu"]
