"""Plants faults in correct launches, runs them with no reference, and prints the misses and the rates."""

import argparse
import collections
import fnmatch
import functools
import importlib
import random

from numpy.random import default_rng

from tests.pipelines.building import ptx_of
from tests.pipelines.design import design_of
from tests.pipelines.launching import launch_of
from tests.run_planting.plants import KINDS, outcomes


def _pipeline(seed):
    design = design_of(seed)
    ptx = ptx_of(design)
    return lambda: launch_of(design, ptx, default_rng(seed))


def _launches(patterns, module, pipelines):
    """Each name, with a function that makes that launch."""
    if pipelines:
        return ((f"pipeline {seed}", _pipeline(seed)) for seed in range(pipelines[0], sum(pipelines)))
    source = importlib.import_module(module)
    names = [name for name in source.LAUNCHES if any(fnmatch.fnmatch(name, pattern) for pattern in patterns)]
    return ((name, functools.partial(source.launch, name)) for name in names)


def main(each, seed, **choice):
    counts = collections.Counter()
    for name, make_launch in _launches(**choice):
        for plant, findings, is_right in outcomes(make_launch, random.Random(f"{seed} {name}"), each):
            missed = "idle" if plant.is_idle else "missed with the right output"
            outcome = "found" if findings else missed if is_right else "missed with a wrong output"
            counts[plant.kind, outcome] += 1
            if not findings:
                print(f"{name}:{plant.line}: {plant.kind}: {outcome}", flush=True)
    for kind in KINDS:
        own = {outcome: count for (of_kind, outcome), count in sorted(counts.items()) if of_kind == kind}
        print(f"{kind}: {sum(own.values())} planted", *(f"{count} {name}" for name, count in own.items()), sep=", ")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m tests.run_planting", description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="names of launches")
    parser.add_argument("--module", default="tests.run.launches", help="a module with LAUNCHES and launch(name)")
    parser.add_argument("--pipelines", nargs=2, type=int, metavar=("FIRST", "COUNT"), help="generated ones instead")
    parser.add_argument("--each", type=int, default=1, help="plants of each kind in each launch")
    parser.add_argument("--seed", type=int, default=0)
    main(**vars(parser.parse_args()))
