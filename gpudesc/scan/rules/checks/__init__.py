"""Checks each instruction with the values that the analyses find for its operands, and assembles the report."""
