"""A PTX module made ready to run: its variables, and each kernel as a list of steps."""
