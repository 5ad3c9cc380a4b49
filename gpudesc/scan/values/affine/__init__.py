"""The affine analysis, which follows addresses as base + offset + stage x stride.

`forms.py` defines an affine form, and `solver.py` finds one for each node, with the help of `operations.py`,
`covering.py` and `algebra.py`. `addresses.py` reads a form as a set of addresses.
"""
