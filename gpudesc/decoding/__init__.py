"""Decodes a value or a whole log into readings, and compares two values.

`values` is the entry. `numbers` parses the digits, `likeness` picks their base, and `formats` picks the format and the
kinds, under which `descriptors.reading` reads the value. `logs` finds the numbers in running text.
"""
