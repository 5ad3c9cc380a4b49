"""Finds the kernels of a binary that were reported before, from another stage of the build or another source file."""

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import attrs

from gpudesc.findings import Severity, gist_of
from gpudesc.scan.inputs.outcomes import Artifact, Outcome, layout_words
from gpudesc.scan.results import Instruction, Report


class _KernelSummary(NamedTuple):
    """What was found in one copy of a kernel, in a form that can be compared with another copy.

    `results` is a hash of everything but its lines in a listing. The other two stay the same from PTX to machine code:
    `layouts` has its descriptors without their addresses, and `troubles` its errors, warnings and unknown operands,
    counted as a baseline counts them.
    """

    artifact: Artifact
    results: int
    layouts: frozenset[int]
    troubles: Counter[Hashable]

    def repeats(self, earlier: "_KernelSummary") -> bool:
        """Whether this copy shows nothing new. The name alone is no proof, since Triton's variants share one."""
        if self.artifact is earlier.artifact:
            return self.results == earlier.results
        return self.layouts <= earlier.layouts and self.troubles <= earlier.troubles


def _summarised(artifact: Artifact, instructions: Sequence[Instruction]) -> _KernelSummary:
    troubles, results = Counter[Hashable](), []
    for each in instructions:
        findings = [(found.severity, found.rule, gist_of(found)) for found in each.findings]
        for trouble in (*(found for found in findings if found[0] is not Severity.NOTE), *each.unknown):
            # Unrolling repeats a line of source, so that counts once.
            key = trouble, each.source, each.inlined_at
            troubles[key] = 1 if each.source else troubles[key] + 1
        # As text, because the hash of a number folds its swizzle bits into its address.
        values = [f"{one.value:x} {one.known_mask:x}" for readings in each.operands.values() for one in readings]
        results.append((each.opcode, each.offset, each.source, each.inlined_at, *findings, *each.unknown, *values))
    layouts = frozenset(word for each in instructions for word in layout_words(each))
    return _KernelSummary(artifact, hash(tuple(results)), layouts, troubles)


class SeenKernels:
    """The kernels that have been reported so far, by name and target."""

    def __init__(self) -> None:
        self._summaries: dict[tuple[str, str | None], list[_KernelSummary]] = {}

    def add(self, outcome: Outcome) -> set[str]:
        """Remember the outcome's kernels, and return the names of those that repeat an earlier one."""
        by_function: dict[str, list[Instruction]] = {}
        for instruction in (*outcome.report.instructions, *outcome.report.kernels):
            by_function.setdefault(instruction.function, []).append(instruction)
        repeated = set()
        for name, instructions in by_function.items():
            summary = _summarised(outcome.artifact, instructions)
            earlier = self._summaries.setdefault((name, outcome.targets[name]), [])
            if any(map(summary.repeats, earlier)):
                repeated.add(name)
            else:
                earlier.append(summary)
        return repeated


def without(report: Report, functions: set[str]) -> Report:
    """The report without all that it says about some functions."""
    return attrs.evolve(
        report,
        instructions=tuple(each for each in report.instructions if each.function not in functions),
        kernels=tuple(each for each in report.kernels if each.function not in functions),
        memory=tuple(each for each in report.memory if each.function not in functions),
    )
