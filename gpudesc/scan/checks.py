"""Runs the analysis for one function's instructions, and decides how sure each finding is."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import attrs

from gpudesc.descriptors.reading import Reading
from gpudesc.findings import Finding, Severity
from gpudesc.intrinsics.base import best_verdict, supporting
from gpudesc.intrinsics.mma_operands import operand_findings
from gpudesc.scan.dataflow import (
    COMBINED,
    LATER_TRIP,
    SCALE_ID_FIELDS,
    START_FIELD,
    Analysis,
    Values,
    merged,
    predicate_of,
    under,
)
from gpudesc.scan.graph import Node
from gpudesc.scan.kernel_rules import kernel_findings, target_findings
from gpudesc.scan.results import Instruction
from gpudesc.scan.sites import Function, Site
from gpudesc.scan.subjects import Subject, cta_group_of, family_of, subject_of
from gpudesc.targets import TARGET_NAMES, Target

# The fields without which a descriptor has not really been checked.
_ESSENTIAL = ("swizzle", "stride_byte_offset", "a_type", "b_type", "m", "n", "column_shift")
_ASSUMPTION = "This assumes that no add carries out of the field that it steps."
_STEPPED = {"a": START_FIELD, "b": START_FIELD, "src": START_FIELD, "idesc": SCALE_ID_FIELDS}


class Verdict(NamedTuple):
    operands: Mapping[str, tuple[Reading, ...]]
    findings: tuple[Finding, ...]
    assumed: bool = False


def _known_fields(readings: Sequence[Reading]) -> set[str]:
    fields = readings[0]._layout.fields.items()
    return {name for name, field in fields if all(reading._known.covers(field.mask) for reading in readings)}


def _is_unknown(readings: Sequence[Reading]) -> bool:
    return bool((readings[0].fields.keys() - _known_fields(readings)).intersection(_ESSENTIAL))


def _softened(finding: Finding, severity: Severity, why: str) -> Finding:
    if finding.severity is Severity.NOTE:
        return finding
    return attrs.evolve(finding, severity=severity, hint=f"{finding.hint} {why}" if finding.hint else why)


def _weighed(readings: Sequence[Reading], values: Values) -> tuple[Reading, ...]:
    """A finding keeps its severity if a value that surely occurs has it, or all the values under one choice do."""

    def weigh(finding: Finding, index: int) -> Finding:
        choices = values[index][1]
        passing = [
            values[i][1] for i, other in enumerate(readings) if all(f.rule != finding.rule for f in other.findings)
        ]
        if passing and LATER_TRIP in choices:
            return _softened(finding, Severity.NOTE, "Only a later trip of a loop would give this value.")
        if (
            passing
            and COMBINED in choices
            and all(any(choice in other for other in passing) for choice in choices - {COMBINED})
        ):
            return _softened(
                finding, Severity.WARNING, "This value needs two conditions, which may never hold together."
            )
        return finding

    return tuple(attrs.evolve(r, findings=tuple(weigh(f, i) for f in r.findings)) for i, r in enumerate(readings))


def _verdict(subject: Subject, values: Mapping[str, Values], target: Target | None) -> Verdict:
    verdicts: dict[Target, Verdict] = {}

    def on(candidate: Target) -> list[Finding]:
        # A copy has no readings to weigh one by one, so it is judged on what holds for all its values.
        given = values if "copy" not in subject.family else {name: _sure(found) for name, found in values.items()}
        readings, findings = subject.judge({name: [k for k, _ in found] for name, found in given.items()}, candidate)
        operands = {name: _weighed(found, values[name]) for name, found in readings.items()}
        verdicts[candidate] = Verdict(operands, (*findings, *operand_findings(operands)))
        return list(verdicts[candidate].findings)

    homes = list(supporting(subject.features) or supporting(subject.features[:1]))
    return verdicts[best_verdict([target] if target in homes and target else homes, on)[1]]


def _sure(values: Values) -> Values:
    return tuple(pair for pair in values if not pair[1] & {LATER_TRIP, COMBINED}) or merged(values)


def _with_assumption(sound: Verdict, assuming: Verdict) -> Verdict:
    """Take the readings that the assumption makes fuller. What only they show is at most a warning."""
    operands = dict(sound.operands)
    for name, readings in assuming.operands.items():
        proved = {f.rule for reading in operands[name] for f in reading.findings if f.severity is Severity.ERROR}
        if _known_fields(readings) > _known_fields(operands[name]) and all(
            proved <= {f.rule for f in r.findings} for r in readings
        ):
            operands[name] = tuple(
                attrs.evolve(
                    r,
                    findings=tuple(
                        f if f.rule in proved else _softened(f, Severity.WARNING, _ASSUMPTION) for f in r.findings
                    ),
                )
                for r in readings
            )
    return sound if operands == sound.operands else Verdict(operands, tuple(operand_findings(operands)), True)


class Checker:
    """Checks the functions of one file. Kernels repeat themselves, so verdicts are remembered."""

    def __init__(self, file: str, target: Target | None, ignored: frozenset[str]) -> None:
        self._file, self._default, self._ignored = file, target, ignored
        self._verdicts: dict[object, Verdict] = {}

    def instructions(self, function: Function) -> list[Instruction]:
        target = TARGET_NAMES.get(function.target) or self._default
        analyses = Analysis(), Analysis()
        found, first_lines = [], dict[int, int]()
        for site in function.sites:
            group = cta_group_of(site.opcode) if "tcgen05" in site.opcode else None
            if family := family_of(site.opcode):
                subject = subject_of(site, family)
                found.append(self._instruction(function, site, subject, target, *analyses))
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
        sound: Analysis,
        assuming: Analysis,
    ) -> Instruction:
        nodes = {name: site.node(text, width) for name, (text, width) in subject.wanted.items()}
        verdict = self._judged(subject, site, nodes, sound, target)
        stepped = [name for name in verdict.operands if name in _STEPPED]
        if any(_may_gain(verdict.operands[name]) for name in stepped):
            for name in stepped:
                assuming.assume_steps(nodes[name], _STEPPED[name])
            verdict = self._remembered(verdict, self._judged(subject, site, nodes, assuming, target))
        unknown = {
            name: sound.why_unknown(nodes[name]) for name, found in verdict.operands.items() if _is_unknown(found)
        }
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

    def _remembered(self, sound: Verdict, assuming: Verdict) -> Verdict:
        key = *sound.operands.items(), *assuming.operands.items()
        if key not in self._verdicts:
            self._verdicts[key] = _with_assumption(sound, assuming)
        return self._verdicts[key]

    def _judged(
        self, subject: Subject, site: Site, nodes: Mapping[str, Node], analysis: Analysis, target: Target | None
    ) -> Verdict:
        values = {name: analysis.values(node) for name, node in nodes.items()}
        if site.guard and any(len(found) > 1 for found in values.values()):
            guard = predicate_of(site.guard)
            values = {
                name: tuple(pair for pair in found if under((pair,), *guard)) or found for name, found in values.items()
            }
        if subject.key is None:
            return self._filtered(_verdict(subject, values, target))
        key = subject.key, target, *subject.features, *values.items()
        if key not in self._verdicts:
            if len(self._verdicts) > 4096:
                self._verdicts.clear()
            self._verdicts[key] = self._filtered(_verdict(subject, values, target))
        return self._verdicts[key]

    def _filtered(self, verdict: Verdict) -> Verdict:
        def kept(reading: Reading) -> Reading:
            return attrs.evolve(reading, findings=tuple(f for f in reading.findings if f.rule not in self._ignored))

        operands = {name: tuple(map(kept, found)) for name, found in verdict.operands.items()}
        return verdict._replace(operands=operands) if self._ignored else verdict


def _may_gain(readings: Sequence[Reading]) -> bool:
    """Whether a field other than the stepped ones is unknown."""
    return bool(readings[0].fields.keys() - _known_fields(readings) - {"start_address", "a_scale_id", "b_scale_id"})
