"""Bit layouts and the constraints on them. Nothing here knows a particular descriptor.

A `Format` is declared once. For each target and kind it gives a `BitLayout` of `Field`s and `Constraint`s. A field's
*code* is the number in its bits, and its *value* is what that means, such as 1024 bytes for code 64. *Qualifiers* are
what an instruction says beside the packed value, such as its cta_group, and a *mode* is one legal setting of them.
"""
