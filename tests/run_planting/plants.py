"""Plants one fault of order or of place in the PTX of any launch, on a line that the launch executes."""

import re
from typing import NamedTuple
from unittest import mock

from gpudesc.run.checks.synchronisation import Synchronisation
from gpudesc.run.program.kernel import Kernel
from tests.run.outcomes import alarms


def _with_operand(*steps):
    """For a match of (all before, operand, all after): the instruction with what the steps leave in `planted`."""

    def edit(match):
        computing = " ".join(f"{step.format(match['operand'])};" for step in steps)
        return f"{{ .reg .b32 planted; .reg .pred is_one; {computing} {match['head']}planted{match['tail']} }}"

    return edit


def _deleted(match):
    return ""


def _passing(match):
    return f"setp.eq.b32 {match[1]}, 0, 0;"


def _displaced(match):
    return f"{match[1]}+{int(match[2] or '0', 0) + 16}]"


_GUARD = r"(?:@!?[\w%$]+\s+)?"
_NUMBER_AFTER_ADDRESS = (
    r"(?P<head>" + _GUARD + r"mbarrier\.{}[^\[;]*\[[^\]]*\]\s*,\s*)(?P<operand>[\w%$-]+)(?P<tail>[^;]*;)"
)
_HALVED_OR_TWO = "setp.eq.b32 is_one, {0}, 1", "shr.u32 planted, {0}, 1", "selp.b32 planted, 2, planted, is_one"

# By kind of fault: what it is planted in, and the edits that plant it.
KINDS = {
    "mbarrier wait deleted": (r"mbarrier\.(?:try|test)_wait\S*\s+([\w%$]+)\s*,[^;]*;", [_passing]),
    "wgmma or copy wait deleted": (_GUARD + r"(?:wgmma|cp\.async(?:\.bulk)?)\.wait_[^;]*;", [_deleted]),
    "tcgen05.wait deleted": (_GUARD + r"tcgen05\.wait[^;]*;", [_deleted]),
    "parity flipped": (_NUMBER_AFTER_ADDRESS.format(r"\w+_wait\.parity"), [_with_operand("xor.b32 planted, {}, 1")]),
    "wrong count": (
        _NUMBER_AFTER_ADDRESS.format("init"),
        [_with_operand("add.u32 planted, {}, 1"), _with_operand(*_HALVED_OR_TWO)],
    ),
    "wrong bytes": (
        _NUMBER_AFTER_ADDRESS.format(r"(?:arrive\.)?expect_tx"),
        [_with_operand("shr.u32 planted, {}, 1"), _with_operand("shl.b32 planted, {}, 1")],
    ),
    "proxy fence deleted": (_GUARD + r"fence\.proxy\.async[^;]*;", [_deleted]),
    "thread's store 16 bytes off": (
        r"((?<![\w.])(?:st\.shared|stmatrix|cp\.async\.c[ag])[^\[;]*\[\s*[\w%$]+)\s*(?:\+\s*(-?\w+))?\s*\]",
        [_displaced],
    ),
}


class Plant(NamedTuple):
    """A launch's PTX with one fault, on this `line`. No line has moved.

    It `is_idle` if it deletes a wait that only ever passes at once, or miscounts an mbarrier for whose phases nothing
    waits. Small launches have many of those, as the stages of a ring that is never filled twice.
    """

    kind: str
    line: int
    ptx: str
    is_idle: bool


class Coverage(NamedTuple):
    """The lines that a launch reaches, and those of the waits and inits of the phases that it waits for."""

    executed: set[int]
    awaited: set[int]


def coverage_of(launch):
    """None if the launch is not clean as it is. A kernel builds each step when it first reaches it."""
    coverage = Coverage(set(), set())
    first_step, pass_mbarrier = vars(Kernel)["_first_step"], Synchronisation.pass_mbarrier

    def on_step(kernel, build, pc, strand):
        coverage.executed.add(kernel.line_of(pc))
        return first_step(kernel, build, pc, strand)

    def on_pass(sync, barrier, strand, pc):
        if barrier.phase:
            coverage.awaited.update(map(sync.ordering.kernel.line_of, (pc, barrier.init_pc)))
        pass_mbarrier(sync, barrier, strand, pc)

    with (
        mock.patch.object(Kernel, "_first_step", on_step),
        mock.patch.object(Synchronisation, "pass_mbarrier", on_pass),
    ):
        result = launch.run()
    return coverage if result.finished and not alarms(result) else None


def plants_in(ptx, coverage, random, each=1):
    """Of every kind, up to `each` plants on lines that are executed."""
    for kind, (pattern, edits) in KINDS.items():
        sites = [(ptx.count("\n", 0, match.start()) + 1, match) for match in re.finditer(pattern, ptx)]
        sites = [(line, match) for line, match in sites if line in coverage.executed]
        for line, match in random.sample(sites, min(each, len(sites))):
            text = random.choice(edits)(match)
            text += "\n" * (match[0].count("\n") - text.count("\n"))
            is_idle = kind in ("mbarrier wait deleted", "wrong count") and line not in coverage.awaited
            yield Plant(kind, line, ptx[: match.start()] + text + ptx[match.end() :], is_idle)


def outcomes(make_launch, random, each=1):
    """For each plant in a launch: the plant, the run's errors and warnings, and whether the output is still right.

    `make_launch()` gives a `Launch` with fresh arrays.
    """
    correct = make_launch()
    coverage = coverage_of(correct)
    for plant in plants_in(correct.ptx, coverage, random, each) if coverage else ():
        launch = make_launch()
        result = launch.run(plant.ptx)
        found = [finding for finding in alarms(result) if finding.rule not in ("run.unmodelled", "run.limit")]
        yield plant, found, result.finished and launch.is_right()
