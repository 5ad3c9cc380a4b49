"""`python -m tests.benchmarks [NAME...]` prints ratios measured in one run."""

import importlib
import os
import platform
import sys

NAMES = ("descriptors", "intrinsics", "memory", "scan", "binaries", "arrays", "run")

print(f"Python {platform.python_version()}, {platform.machine()} {platform.system()}, {os.cpu_count()} cores\n")
print("| Measure | gpudesc | Baseline | Ratio |\n|---|---|---|---|")
for name in sys.argv[1:] or NAMES:
    for row in importlib.import_module(f"tests.benchmarks.{name}").rows():
        print(f"| {' | '.join(row)} |", flush=True)
