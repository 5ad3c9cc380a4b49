"""`python -m tests.pipelines FOLDER FIRST COUNT` builds correct pipelines there, and lists the false alarms of `scan`.

With `--run` it runs them instead, and lists each that gets a finding or a wrong product.
"""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor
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
    problem = launch_of(design, ptx.read_text(), default_rng(seed)).problem()
    return [f"seed {seed}, {design.build}: {problem}"] if problem else []


def main(folder, first, count, problems):
    folder.mkdir(parents=True, exist_ok=True)
    flagged = 0
    with ProcessPoolExecutor() as pool:
        for lines in pool.map(partial(problems, folder), range(first, first + count)):
            flagged += bool(lines)
            for line in lines:
                print(line, flush=True)
    print(f"{flagged} of {count} pipelines are flagged")
    return bool(flagged)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m tests.pipelines", description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("first", type=int)
    parser.add_argument("count", type=int)
    parser.add_argument("--run", dest="problems", action="store_const", const=run_problems, default=false_alarms)
    sys.exit(main(**vars(parser.parse_args())))
