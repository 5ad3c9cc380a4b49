"""Follows addresses as base + offset + stage x stride. Like every analysis, it only reads the IR."""
