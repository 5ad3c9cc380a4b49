"""Runs the analysis for the instructions of each function."""

import functools
from collections.abc import Callable, Mapping

import attrs

from gpudesc.scan.analysis.facts import Facts, reaching
from gpudesc.scan.analysis.value_sets import MARKS, ValueSet, plain
from gpudesc.scan.checks.certainty import STEPPED, Verdict, judge, with_assumption
from gpudesc.scan.checks.kernel import kernel_findings, target_findings
from gpudesc.scan.checks.subjects import Subject, cta_group_of, family_of, subject_of
from gpudesc.scan.ir.nodes import Node
from gpudesc.scan.ir.program import Function, Site
from gpudesc.scan.results import Instruction
from gpudesc.targets import TARGET_NAMES, Target

_REMEMBERED = 1024


class Checker:
    """Checks the functions of one file. Kernels repeat themselves, so verdicts are remembered."""

    def __init__(self, file: str, target: Target | None, ignored: frozenset[str]) -> None:
        self._file, self._default, self._ignored = file, target, ignored
        self._verdicts: dict[object, Verdict] = {}
        self._combined = functools.lru_cache(_REMEMBERED)(with_assumption)

    def instructions(self, function: Function) -> list[Instruction]:
        target = TARGET_NAMES.get(function.target) or self._default
        facts = Facts(target)
        found, first_lines = [], dict[int, int]()
        for site in function.sites:
            group = cta_group_of(site.opcode) if "tcgen05" in site.opcode else None
            if family := family_of(site.opcode):
                subject = subject_of(site, family)
                found.append(self._instruction(function, site, subject, target, facts))
                group = subject.cta_group or group
            if group in (1, 2):
                first_lines.setdefault(group, site.line)
        for line, finding in kernel_findings(function, first_lines):
            # It goes on the first tcgen05 instruction from its line on, or else on the last before.
            near = [i for i, other in enumerate(found) if other.family.startswith("tcgen05")] or range(len(found))
            if near and finding.rule not in self._ignored:
                index = next((i for i in near if found[i].line >= line), near[-1])
                found[index] = attrs.evolve(found[index], findings=(*found[index].findings, finding))
        return found

    def _instruction(
        self,
        function: Function,
        site: Site,
        subject: Subject,
        target: Target | None,
        facts: Facts,
    ) -> Instruction:
        nodes = {name: site.node(text, width) for name, (text, width) in subject.wanted.items()}
        verdict = self._judged(subject, site, nodes, facts.values, target)
        if verdict.may_gain:
            for name in nodes.keys() & STEPPED.keys():
                facts.assume_no_carry(nodes[name], STEPPED[name])
            verdict = self._combined(verdict, self._judged(subject, site, nodes, facts.assumed_values, target))
        unknown = {name: facts.why_unknown(nodes[name]) for name in verdict.unknown}
        if not subject.wanted and subject.family in ("tcgen05.mma", "wgmma"):
            unknown = {"b": "the instruction could not be read"}
        findings = [*target_findings(function, subject.features, target), *subject.findings, *verdict.findings]
        return Instruction(
            file=self._file,
            line=site.line,
            function=function.name,
            source=site.source,
            opcode=site.opcode,
            family=subject.family,
            assumed=verdict.assumed,
            operands=verdict.operands,
            unknown=unknown,
            findings=tuple(dict.fromkeys(finding for finding in findings if finding.rule not in self._ignored)),
        )

    def _judged(
        self,
        subject: Subject,
        site: Site,
        nodes: Mapping[str, Node],
        values_of: Callable[[Node], ValueSet],
        target: Target | None,
    ) -> Verdict:
        values = {name: values_of(node) for name, node in nodes.items()}
        if any(len(found) > 1 for found in values.values()) and (conditions := site.conditions()):
            values = {name: reaching(found, conditions) for name, found in values.items()}
        # Choices matter from here on only beside a mark, and without them far more instructions are alike.
        values = {name: found if any(c & MARKS for _, c in found) else plain(found) for name, found in values.items()}
        if subject.key is None:
            return judge(subject, values, target).without(self._ignored)
        key = subject.key, target, *subject.features, *values.items()
        if key not in self._verdicts:
            if len(self._verdicts) > _REMEMBERED:
                self._verdicts.clear()
            self._verdicts[key] = judge(subject, values, target).without(self._ignored)
        return self._verdicts[key]
