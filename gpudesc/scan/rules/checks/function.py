"""Runs all the checks on each function of a file, and collects the results."""

from collections.abc import Collection, Mapping, Sequence

import attrs

from gpudesc.comments import Comments
from gpudesc.findings import Finding, Severity, operand_of
from gpudesc.intrinsics.model.judge import ALIGNMENT
from gpudesc.memory.maps.uses import COPY
from gpudesc.phrases import one_of
from gpudesc.scan.ir.nodes import Node
from gpudesc.scan.ir.program import Function
from gpudesc.scan.ir.sites import Site, is_tcgen05
from gpudesc.scan.memory_maps import MemoryMap
from gpudesc.scan.results import Instruction, place_of
from gpudesc.scan.rules.agreement.kernel import KernelModel
from gpudesc.scan.rules.agreement.recorder import Recorder
from gpudesc.scan.rules.agreement.summary import memory_map
from gpudesc.scan.rules.agreement.uses import SiteFinding, SiteRef
from gpudesc.scan.rules.checks.instruction import InstructionChecker, settled_site
from gpudesc.scan.rules.checks.kernel import KernelChecker
from gpudesc.scan.settings import GivenKey, Settings
from gpudesc.scan.values.facts import Facts
from gpudesc.targets import TARGET_NAMES


class Checker:
    """Collects the parts of one file's report. `matched_maps` are the given maps whose parameter some function has."""

    def __init__(self, file: str, settings: Settings, comments: Comments) -> None:
        self._file, self._settings, self._ignored = file, settings, settings.ignored
        self._comments = comments
        self._checker = InstructionChecker(file, self._ignored)
        self.memory: list[MemoryMap] = []
        self.matched_maps: set[GivenKey] = set()
        self.instructions: list[Instruction] = []
        self.kernels: list[Instruction] = []

    def check(self, function: Function) -> None:
        target = TARGET_NAMES.get(function.target) or self._settings.target
        maps = self._settings.maps_for(function.name, function.parameters)
        facts, header = Facts(target, function), KernelChecker(function)
        recorder, by_number, unwitnessed = Recorder(facts), {}, set[tuple[int, str]]()
        descriptors: dict[int, Sequence[Node]] = {}
        for number, found_site in enumerate(function.sites):
            site = settled_site(found_site, facts)
            header.see(site)
            instruction, verdict = self._checker.check(site, function, target, facts)
            if instruction and verdict.broken_rules and (silenced := self._silenced_rules(instruction)):
                # An illegal operand is compared with no other, so an accepted fault would hide the rest.
                _, verdict = InstructionChecker(self._file, self._ignored | silenced).check(
                    site, function, target, facts
                )
            recorder.see(number, site, verdict)
            unwitnessed.update((site.line, rule) for rule in verdict.unwitnessed)
            if instruction:
                by_number[number] = instruction
                descriptors[number] = tuple([site.lifted.operands[name] for name in instruction.operands])
        if not any(each.assumed for each in by_number.values()):
            # The rules between instructions work on affine forms, and a scan needs most memory while they run.
            facts.forget_bits()
        kernel = KernelModel(function, recorder.uses, facts, {key.parameter: each for key, each in maps.items()})
        faults = [fault for fault in kernel.faults() if fault.finding.rule not in self._ignored]
        kernel.evidence.unchecked = {
            each for each in kernel.evidence.unchecked | unwitnessed if each[1] not in self._ignored
        }
        for fault in faults:
            self._add(fault, function, by_number)
        self._add_origins(by_number, descriptors, facts)
        found = [by_number[number] for number in sorted(by_number)]
        for site, finding in header.findings():
            if finding.rule not in self._ignored:
                self._place(finding, site, function, found)
        self.instructions += found
        memory = memory_map(function.name, kernel, [*recorder.own_faults, *faults])
        if memory.buffers or memory.steps or memory.unchecked:
            self.memory.append(memory)
        self._note_unused_maps(function, kernel, maps)

    def _silenced_rules(self, instruction: Instruction) -> set[str]:
        return {each.rule for each in instruction.findings if self._comments.silence(each, place_of(instruction))}

    def _add_origins(
        self, by_number: dict[int, Instruction], descriptors: Mapping[int, Sequence[Node]], facts: Facts
    ) -> None:
        faulty = [number for number in descriptors if by_number[number].findings]
        if faulty and facts.function.results:
            from gpudesc.scan.rules.checks.origins import FieldOrigins

            origins = FieldOrigins(facts, ((by_number[number], nodes) for number, nodes in descriptors.items()))
            by_number.update({number: origins.added_to(by_number[number], descriptors[number]) for number in faulty})

    def _note_unused_maps(self, function: Function, kernel: KernelModel, given: Collection[GivenKey]) -> None:
        parameters = {*function.parameters, *range(len(function.parameters))}
        used = [key for key in given if key.parameter in kernel.maps.used]
        unused = [key for key in given if key.parameter[0] in parameters and key not in used]
        self.matched_maps.update(unused, used)
        ref = next((copy.site for copy in kernel.uses.copies if copy.tensor_map), None)
        if ref and unused and COPY.name not in self._ignored:
            names = one_of(unused, "and")
            note = COPY.note(
                f"no copy is seen to go through the map given for parameter {names}, so it was not compared"
            )
            self.kernels.append(self._record(ref, "kernel", function, (note,)))

    def _add(self, fault: SiteFinding, function: Function, by_number: dict[int, Instruction]) -> None:
        """Add a finding to its instruction. A misalignment replaces the instruction's own, which lacks the address."""
        ref, finding = fault.site, fault.finding
        instruction = by_number.get(ref.number) or self._record(ref, ref.family, function, ())
        replaces = finding.rule == ALIGNMENT.name and finding.severity is Severity.ERROR
        kept = [
            own
            for own in instruction.findings
            if not (replaces and own.rule == finding.rule and operand_of(own) == fault.operand)
        ]
        by_number[ref.number] = attrs.evolve(instruction, findings=(*kept, finding))

    def _place(self, finding: Finding, site: Site, function: Function, found: list[Instruction]) -> None:
        """Put a finding about the kernel on the next listed tcgen05 instruction, or the last, or in `kernels`."""
        related = [index for index, other in enumerate(found) if is_tcgen05(other.opcode)]
        if related:
            index = next((index for index in related if found[index].line >= site.line), related[-1])
            found[index] = attrs.evolve(found[index], findings=(*found[index].findings, finding))
        else:
            self.kernels.append(self._record(site, "kernel", function, (finding,)))

    def _record(
        self, where: Site | SiteRef, family: str, function: Function, findings: tuple[Finding, ...]
    ) -> Instruction:
        return Instruction(
            file=self._file,
            line=where.line,
            function=function.name,
            source=where.source,
            opcode=where.opcode,
            family=family,
            assumed=False,
            operands={},
            unknown={},
            findings=findings,
            offset=where.offset,
            inlined_at=where.inlined_at,
        )
