"""Looks for an execution that has the values which a rule blames.

The analyses give every value that an operand might have, and so also some that it never has: a trip after the last, or
a stage of a ring that a rewind undoes. A rule that blames such a value raises a false alarm. So a finding stands only
with a witness: a path of one thread through the function, on which the instruction runs with that value.
"""
