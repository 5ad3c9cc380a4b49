"""Bit layouts and the constraints on them. Nothing here knows a particular descriptor."""
