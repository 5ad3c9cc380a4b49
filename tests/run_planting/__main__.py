"""Plants faults in correct launches, runs them with no reference, and prints the misses and the rates."""

import argparse
import collections
import fnmatch
import functools
import importlib
import random

from tests.run_planting.plants import KINDS, outcomes


def main(patterns, module, each, seed):
    source = importlib.import_module(module)
    planted, found, wrong = collections.Counter(), collections.Counter(), collections.Counter()
    for name in source.LAUNCHES:
        if not any(fnmatch.fnmatch(name, pattern) for pattern in patterns):
            continue
        make_launch = functools.partial(source.launch, name)
        for plant, findings, is_right in outcomes(make_launch, random.Random(f"{seed} {name}"), each):
            planted[plant.kind] += 1
            found[plant.kind] += bool(findings)
            if not findings:
                wrong[plant.kind] += not is_right
                print(
                    f"{name}:{plant.line}: missed {plant.kind}; output {'right' if is_right else 'wrong'}", flush=True
                )
    for kind in KINDS:
        print(f"{kind}: found {found[kind]} of {planted[kind]}; {wrong[kind]} of the misses change the output")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m tests.run_planting", description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="names of launches")
    parser.add_argument("--module", default="tests.run.launches", help="a module with LAUNCHES and launch(name)")
    parser.add_argument("--each", type=int, default=1, help="plants of each kind in each launch")
    parser.add_argument("--seed", type=int, default=0)
    main(**vars(parser.parse_args()))
