"""Text to numbers and statements. No GPU rules live here."""
