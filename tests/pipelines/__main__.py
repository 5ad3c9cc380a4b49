"""`python -m tests.pipelines FOLDER FIRST COUNT` builds correct pipelines there, and lists the false alarms of `scan`.

With `--run` it runs them instead, and lists each that gets a finding or a wrong product. With `--agree FAULTS` it both
scans and runs each one and so many of its planted faults, and lists what `scan` claims and the runs contradict.
"""

import argparse
import sys
from collections import Counter
from functools import partial
from pathlib import Path

from gpudesc.scan import scan
from tests.pipelines.building import built, maps_of
from tests.pipelines.design import design_of


def _built_once(folder, seed):
    design, ptx, cubin = design_of(seed), folder / f"{seed}.ptx", folder / f"{seed}.cubin"
    if not cubin.exists():
        built(design, folder, str(seed))
    return design, ptx, cubin


def false_alarms(folder, seed):
    """For the PTX, the PTX with its maps, and the cubin."""
    design, ptx, cubin = _built_once(folder, seed)
    reports = {
        "PTX": scan(ptx.read_text()),
        "PTX with maps": scan(ptx.read_text(), maps=maps_of(design)),
        "cubin": scan(cubin.read_bytes()),
    }
    alarms = {form: [each for each in report.findings if each.severity != "note"] for form, report in reports.items()}
    return [f"seed {seed}, {design.build}, {form}: {found[0]}" for form, found in alarms.items() if found]


def run_problems(folder, seed):
    # Only a run needs NumPy and ml_dtypes.
    from numpy.random import default_rng

    from tests.pipelines.launching import launch_of

    design, ptx, _ = _built_once(folder, seed)
    problem = launch_of(design, ptx.read_text(), default_rng(seed), seed % 2).problem()
    return [f"seed {seed}, {design.build}: {problem}"] if problem else []


def contradictions(folder, seed, faults, tally):
    """The first of each kind in each kernel. `tally` counts the kernels, and the claims that were compared."""
    from tests.pipelines.agreement import comparisons, kernels_of

    design, ptx, cubin = _built_once(folder, seed)
    correct, found = ptx.read_text(), {}
    for name, text in kernels_of(seed, correct, faults):
        tally["kernel"] += 1
        for kind, holds, claim in comparisons(design, text, cubin.read_bytes() if text == correct else None):
            tally[kind] += 1
            if not holds:
                found.setdefault((name, kind), f"seed {seed}, {design.build}, {name}: {kind}: {claim}")
    return list(found.values())


def main(folder, first, count, run, agree):
    folder.mkdir(parents=True, exist_ok=True)
    flagged, tally = 0, Counter()
    problems = run_problems if run else false_alarms
    if agree is not None:
        problems = partial(contradictions, faults=agree, tally=tally)
    for seed in range(first, first + count):
        lines = problems(folder, seed)
        flagged += bool(lines)
        for line in lines:
            print(line, flush=True)
    for kind, number in tally.items():
        print(f"{number:10,} x {kind}")
    print(f"{flagged} of {count} pipelines are flagged")
    return bool(flagged)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m tests.pipelines", description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("first", type=int)
    parser.add_argument("count", type=int)
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--run", action="store_true")
    mode.add_argument("--agree", type=int, metavar="FAULTS")
    sys.exit(main(**vars(parser.parse_args())))
