"""Tells which kernels of a binary were reported before, from another stage of the build or another source file."""

from collections.abc import Iterable
from typing import NamedTuple

import attrs

from gpudesc.findings import Severity
from gpudesc.scan.outcomes import Form, Outcome
from gpudesc.scan.results import Instruction, Report


class _Sighting(NamedTuple):
    """`faults` are the rules of its errors and warnings; their words differ between PTX and machine code.

    `results` is a hash of all that was found in the kernel, other than its lines in a listing.
    """

    form: Form
    faults: frozenset[tuple[str, Severity]]
    results: int

    def repeats(self, earlier: "_Sighting") -> bool:
        """Kernels can share a name, as Triton's variants do, so a name alone hides nothing."""
        if self.form is earlier.form:
            return self.results == earlier.results
        return self.faults <= earlier.faults


def _sighting(form: Form, instructions: Iterable[Instruction]) -> _Sighting:
    faults, results = set[tuple[str, Severity]](), []
    for each in instructions:
        rules = tuple((finding.rule, finding.severity) for finding in each.findings)
        faults.update((rule, severity) for rule, severity in rules if severity is not Severity.NOTE)
        results.append((each.opcode, each.offset, each.source, each.inlined_at, rules, *each.operands.values()))
    return _Sighting(form, frozenset(faults), hash(tuple(results)))


class SeenKernels:
    def __init__(self) -> None:
        self._sightings: dict[tuple[str, str | None], list[_Sighting]] = {}

    def add(self, outcome: Outcome) -> set[str]:
        """Remember the outcome's kernels, and return the names of those that repeat an earlier one."""
        by_function: dict[str, list[Instruction]] = {}
        for instruction in (*outcome.report.instructions, *outcome.report.kernels):
            by_function.setdefault(instruction.function, []).append(instruction)
        repeated = set()
        for name, instructions in by_function.items():
            sighting = _sighting(outcome.form, instructions)
            earlier = self._sightings.setdefault((name, outcome.targets[name]), [])
            if any(map(sighting.repeats, earlier)):
                repeated.add(name)
            else:
                earlier.append(sighting)
        return repeated


def without(report: Report, functions: set[str]) -> Report:
    return attrs.evolve(
        report,
        instructions=tuple(each for each in report.instructions if each.function not in functions),
        kernels=tuple(each for each in report.kernels if each.function not in functions),
        memory=tuple(each for each in report.memory if each.function not in functions),
    )
