"""Text to expressions and statements. No GPU rules live here."""
