"""What can be known about the values of the IR. Analyses only read it."""
