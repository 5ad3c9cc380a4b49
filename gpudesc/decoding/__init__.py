"""Decodes a value or a whole log into readings, and compares two values."""
