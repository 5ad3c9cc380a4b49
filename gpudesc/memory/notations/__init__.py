"""Reads and prints tiles in the notations of CuTe and Triton."""
