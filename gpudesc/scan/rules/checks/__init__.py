"""From what is known about a kernel's values to findings."""
