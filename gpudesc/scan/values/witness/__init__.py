"""Searches by symbolic execution for a witness: an execution that has the value which a rule blames.

The static analyses over-approximate. They give every value that an operand might have, and so also some that it never
has, such as that of a trip after the last. A rule that blamed such a value would raise a false alarm. So a finding
stands only if some path of one thread through the function runs the instruction with that value.

`search.py` steers paths towards an instruction. `path.py` evaluates nodes along one path, and `condition.py` keeps
what that path has assumed about the kernel's inputs.
"""
