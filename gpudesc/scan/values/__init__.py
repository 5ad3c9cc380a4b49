"""The analyses that work out which values an operand can have. They only read the IR.

`bits/` finds known bits, which suit descriptor fields. `affine/` finds affine forms, which suit addresses. `witness/`
searches for an execution that really has a value. The rules reach all three through `facts.py`.
"""
