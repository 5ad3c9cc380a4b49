"""Runs the learners' kernels with each mistake, and prints the findings and the rates.

It fails if a mistake that should get a finding gets none. With --pictures it redraws those of the docs instead.
"""

import argparse
import fnmatch
import sys

from tests.learners.building import PICTURES, result_of
from tests.learners.mistakes import MISTAKES, NEED_A_REFERENCE, NOT_EXPLAINED, TOLERATED
from tests.run.outcomes import alarms
from tests.support import ROOT


def main(pattern):
    chosen = {label: mistake for label, mistake in MISTAKES.items() if fnmatch.fnmatch(label, pattern)}
    counts = {}
    for label, mistake in chosen.items():
        result = result_of(mistake)
        counts[label] = len(alarms(result))
        print(f"{label}: {result}\n", flush=True)
    found = {label for label, count in counts.items() if count}
    alone = sum(count == 1 for count in counts.values())
    print(f"Of {len(chosen)} mistakes, {len(found)} get a finding, and {alone} exactly one.")
    print(f"{len(found - NOT_EXPLAINED)} are labelled as named.")
    lost = chosen.keys() - found - NEED_A_REFERENCE - TOLERATED
    return f"No longer found: {', '.join(sorted(lost))}" if lost else 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m tests.learners", description=__doc__)
    parser.add_argument("pattern", nargs="?", default="*", help="such as 'hopper/*parity*'")
    parser.add_argument("--pictures", action="store_true")
    options = parser.parse_args()
    if not options.pictures:
        sys.exit(main(options.pattern))
    for name, label in PICTURES.items():
        (ROOT / "docs" / name).write_text(result_of(MISTAKES[label]).to_svg())
