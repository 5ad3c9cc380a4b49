"""`python -m tests.pipelines FOLDER FIRST COUNT` builds correct pipelines there, and lists the false alarms."""

import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from gpudesc.scan import scan
from tests.pipelines.building import built, maps_of
from tests.pipelines.design import design_of


def false_alarms(folder, seed):
    """For the PTX, the PTX with its maps, and the cubin. What was built before is not built again."""
    design, ptx, cubin = design_of(seed), folder / f"{seed}.ptx", folder / f"{seed}.cubin"
    if not cubin.exists():
        built(design, folder, str(seed))
    reports = {
        "PTX": scan(ptx.read_text()),
        "PTX with maps": scan(ptx.read_text(), maps=maps_of(design)),
        "cubin": scan(cubin.read_bytes()),
    }
    alarms = {form: [each for each in report.findings if each.severity != "note"] for form, report in reports.items()}
    return [f"seed {seed}, {design.build}, {form}: {found[0]}" for form, found in alarms.items() if found]


def main(folder, first, count):
    folder.mkdir(parents=True, exist_ok=True)
    flagged = 0
    with ProcessPoolExecutor() as pool:
        for lines in pool.map(partial(false_alarms, folder), range(first, first + count)):
            flagged += bool(lines)
            for line in lines:
                print(line, flush=True)
    print(f"{flagged} of {count} pipelines are flagged")
    return bool(flagged)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])))
