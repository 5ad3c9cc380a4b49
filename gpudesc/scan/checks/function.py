"""Checks the functions of one file."""

import attrs

from gpudesc.findings import Finding
from gpudesc.scan.checks.instruction import InstructionChecker
from gpudesc.scan.checks.kernel import KernelChecker
from gpudesc.scan.facts import Facts
from gpudesc.scan.ir.program import Function
from gpudesc.scan.ir.sites import Site
from gpudesc.scan.results import Instruction
from gpudesc.targets import TARGET_NAMES, Target


class Checker:
    """Collects the `instructions` and the `kernels` of a report."""

    def __init__(self, file: str, target: Target | None, ignored: frozenset[str]) -> None:
        self._file, self._default_target, self._ignored = file, target, ignored
        self._instruction_checker = InstructionChecker(file, ignored)
        self.instructions: list[Instruction] = []
        self.kernels: list[Instruction] = []

    def check(self, function: Function) -> None:
        target = TARGET_NAMES.get(function.target) or self._default_target
        facts, kernel, found = Facts(target, function.frame), KernelChecker(function), []
        for site in function.sites:
            kernel.see(site)
            instruction, _ = self._instruction_checker.check(site, function, target, facts)
            if instruction:
                found.append(instruction)
        for site, finding in kernel.findings():
            if finding.rule not in self._ignored:
                self._place(finding, site, function, found)
        self.instructions += found

    def _place(self, finding: Finding, site: Site, function: Function, found: list[Instruction]) -> None:
        """A finding goes on the next listed tcgen05 instruction, or the last, where programs look for it."""
        related = [index for index, other in enumerate(found) if other.family.startswith("tcgen05")]
        if related:
            index = next((index for index in related if found[index].line >= site.line), related[-1])
            found[index] = attrs.evolve(found[index], findings=(*found[index].findings, finding))
            return
        self.kernels.append(
            Instruction(
                file=self._file,
                line=site.line,
                function=function.name,
                source=site.source,
                opcode=site.opcode,
                family="kernel",
                assumed=False,
                operands={},
                unknown={},
                findings=(finding,),
            )
        )
