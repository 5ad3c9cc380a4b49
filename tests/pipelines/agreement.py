"""Holds `scan` to `run` on a generated pipeline, and on faults that are planted in it."""

import random
from itertools import chain

from numpy.random import default_rng

from gpudesc.scan import scan
from tests.pipelines import claims
from tests.pipelines.building import maps_of
from tests.pipelines.launching import launch_of
from tests.pipelines.tracing import traced
from tests.planting.faults import planted_in
from tests.run.outcomes import alarms


def comparisons(design, ptx, cubin=None):
    """Every claim of `scan` about one kernel: its kind, whether the runs bear it out, and what it is."""
    launches = [launch_of(design, ptx, default_rng(0), layout) for layout in range(1 + design.has_two_layouts)]
    results, traces = zip(*map(traced, launches), strict=True)
    executions, maps = list(chain(*traces)), maps_of(design)
    has_finished = all(result.finished for result in results)
    is_right = has_finished and not any(map(alarms, results)) and all(launch.is_right() for launch in launches)

    def of_any_form(report):
        for finding in alarms(report):
            yield "finding", not is_right, f"the runs are clean and right, but scan says {finding}"
        if has_finished:
            yield from claims.regions(report, executions)
        if is_right:
            yield from claims.map_needs(report, maps)

    report = scan(ptx)
    yield from chain(of_any_form(report), of_any_form(scan(ptx, maps=maps)), claims.analyses(ptx, executions))
    for check in (claims.descriptors, claims.steps, claims.coverage):
        yield from check(report, executions)
    if cubin:
        report = scan(cubin)
        for kind, holds, claim in chain(of_any_form(report), claims.descriptors_anywhere(report, executions)):
            yield f"{kind} in a cubin", holds, claim


def kernels_of(seed, ptx, faults):
    """The name and the text of a pipeline, and of so many of its planted faults."""
    planted = [each for each in planted_in(ptx) if each.text]
    chosen = random.Random(seed).sample(planted, min(faults, len(planted)))
    return [("as generated", ptx), *((each.name, each.text) for each in chosen)]
