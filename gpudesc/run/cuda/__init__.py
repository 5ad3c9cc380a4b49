"""Runs a CUDA executable with a stand-in for the CUDA runtime, which hands each launch to the interpreter."""
