"""Builds legal and illegal values from a source of choices, for both the Hypothesis strategies and the vectors."""
