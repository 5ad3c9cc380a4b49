"""Runs the kernels of a Triton program. Only `driver` imports Triton."""
