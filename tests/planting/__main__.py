"""`python -m tests.planting FOLDER...` plants faults in the correct PTX kernels there, and counts those caught."""

import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from tests.planting.faults import CLASSES, alarms, is_caught, planted_in


def outcomes(path):
    text = path.read_text()
    if alarms(text):
        return None
    return [(planted.fault_class, planted.name, is_caught(planted)) for planted in planted_in(text)]


def main(folders):
    paths = sorted(path for folder in folders for path in Path(folder).rglob("*.ptx"))
    tried, caught = Counter(), Counter()
    with ProcessPoolExecutor() as pool:
        for path, found in zip(paths, pool.map(outcomes, paths), strict=True):
            if found is None:
                print(f"{path}: passed over, since it has findings already")
            elif missed := [name for _, name, was_caught in found if not was_caught]:
                print(f"{path}: missed {', '.join(missed)}")
            for fault_class, name, was_caught in found or ():
                tried.update([(fault_class, ""), (fault_class, name)])
                caught.update([(fault_class, ""), (fault_class, name)] if was_caught else [])
    for key in sorted(tried, key=lambda key: (CLASSES.index(key[0]), key[1])):
        label = f"  {key[1]}" if key[1] else key[0]
        print(f"{label:28}{caught[key]:5} of {tried[key]:<5}{caught[key] / tried[key]:5.0%}")


if __name__ == "__main__":
    main(sys.argv[1:])
