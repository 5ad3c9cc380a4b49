"""Finds the descriptors in a log, by the rules in docs/logs.md. `reader` runs the steps in order."""
