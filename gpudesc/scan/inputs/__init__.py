"""Everything between the paths that a user gives and the texts that the front ends read.

`folders.py` lists the files, `tasks.py` cuts them into tasks, and `outcomes.py` scans one text. `batch.py` runs the
tasks, itself or through `workers.py`, and joins their outcomes into a report for each file.
"""
