"""Finds the descriptors in a log, by the rules in docs/logs.md.

`reader` runs the steps on each line: `tokens` cuts it up, `runs` groups its numbers under their `names`, `halves` joins
32-bit words, and `selection` picks the descriptors. `tables`, `memory` and `sass` read lines of a special form.
"""
