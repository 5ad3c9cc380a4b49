"""The state of a running grid: threads, memories and barriers, and the scheduler."""
