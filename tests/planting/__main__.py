"""`python -m tests.planting` plants faults in correct kernels, and counts those that `scan` catches."""

import argparse
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from tests.planting.faults import alarms, is_caught, planted_in
from tests.planting.sources import planted_in_pipeline


def outcomes(kernel):
    """For the path of a PTX file, or the seed of a generated pipeline."""
    if isinstance(kernel, Path) and alarms(kernel.read_text()):
        return None
    faults = planted_in(kernel.read_text()) if isinstance(kernel, Path) else planted_in_pipeline(kernel)
    return [(planted.fault_class, planted.name, is_caught(planted)) for planted in faults]


def main(folders, seeds):
    kernels = [*sorted(path for folder in folders for path in folder.rglob("*.ptx")), *range(*seeds)]
    tried, caught = Counter(), Counter()
    with ProcessPoolExecutor() as pool:
        for kernel, found in zip(kernels, pool.map(outcomes, kernels), strict=True):
            if found is None:
                print(f"{kernel}: passed over, since it has findings already")
            elif missed := [name for _, name, was_caught in found if not was_caught]:
                print(f"{kernel}: missed {', '.join(missed)}")
            for fault_class, name, was_caught in found or ():
                tried.update([(fault_class, ""), (fault_class, name)])
                caught.update([(fault_class, ""), (fault_class, name)] if was_caught else [])
    for key in sorted(tried):
        label = f"  {key[1]}" if key[1] else key[0]
        print(f"{label:28}{caught[key]:5} of {tried[key]:<5}{caught[key] / tried[key]:5.0%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m tests.planting", description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path, help="folders of correct PTX")
    parser.add_argument("--seeds", nargs=2, type=int, default=(0, 0), metavar=("FIRST", "END"), help="of pipelines")
    main(**vars(parser.parse_args()))
