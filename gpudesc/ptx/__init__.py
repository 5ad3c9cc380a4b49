"""Reads a PTX module into functions, variables and source lines. `scan` and `run` both build on it."""
