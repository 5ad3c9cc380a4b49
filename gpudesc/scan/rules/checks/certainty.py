"""Hands the possible values of an instruction's operands to the judge, and lowers findings that are not certain."""

import functools
import operator
from collections.abc import Collection, Mapping, Sequence

import attrs

from gpudesc.descriptors.reading import Reading, layout_of
from gpudesc.findings import Finding, Severity, errors_in
from gpudesc.geometry.footprint import LBO
from gpudesc.geometry.operand_rules import MatrixShape
from gpudesc.geometry.pattern import Pattern
from gpudesc.geometry.tmem import TmemExtent
from gpudesc.intrinsics.bulk import SIZE
from gpudesc.intrinsics.model.draft import Draft
from gpudesc.intrinsics.model.family import Family
from gpudesc.intrinsics.model.form import Form
from gpudesc.intrinsics.model.judge import ALIGNMENT, Judgement, judge
from gpudesc.scan.values.bits.assumptions import Stepped
from gpudesc.scan.values.bits.value_sets import COMBINED, LATER_TRIP, MARKS, PLACEHOLDER, SOME_TRIP, ValueSet, merged
from gpudesc.targets import Target

# By format: the fields that kernels step by adding to a descriptor.
STEPPED = {"smem": Stepped.START_ADDRESS, "wgmma": Stepped.START_ADDRESS, "idesc": Stepped.SCALE_IDS}
_STEPPED_FIELDS = {"start_address", "a_scale_id", "b_scale_id"}
# The fields that a descriptor may leave unknown: those that kernels step, and an offset unless the shape uses it.
_INESSENTIAL = _STEPPED_FIELDS | {LBO, "sparsity_selector"}
_ASSUMPTION = "This assumes that no add carries out of the field that it steps, and that no address is negative."
# Kernels keep a -1 or a 0 for "no tile" in counts and coordinates, and test a flag before they use it. So these are
# judged by the bits that all their values share, except by the rules that such a stand-in would not break.
_WRONG_ON_ANY_PATH = {ALIGNMENT.name, SIZE.name}


@attrs.frozen(eq=False, slots=False)
class Verdict:
    """The judgement of one instruction, and what follows from it. Equal instructions share one, so it caches all that.

    It is `assumed` if it rests on the assumption that no add carries out of a field.
    """

    judgement: Judgement
    family: Family | None = None
    form: Form | None = None
    assumed: bool = False
    # The rules that only values with no witness would break.
    unwitnessed: frozenset[str] = frozenset()

    @functools.cached_property
    def findings(self) -> tuple[Finding, ...]:
        return self.judgement.findings

    @functools.cached_property
    def broken_rules(self) -> frozenset[str]:
        return frozenset(finding.rule for finding in self.findings if finding.severity is not Severity.NOTE)

    def without(self, unwitnessed: frozenset[str]) -> "Verdict":
        """The same readings, less the findings of some rules."""

        def kept(findings: tuple[Finding, ...]) -> tuple[Finding, ...]:
            return tuple(finding for finding in findings if finding.rule not in unwitnessed)

        readings = {
            name: [attrs.evolve(reading, findings=kept(reading.findings)) for reading in found]
            for name, found in self.judgement.readings.items()
        }
        return attrs.evolve(self, judgement=Judgement(readings, kept(self.judgement.others)), unwitnessed=unwitnessed)

    @functools.cached_property
    def descriptors(self) -> Mapping[str, tuple[Reading, ...]]:
        """The readings that a report shows. Tensor-memory addresses are judged too, but are rarely known."""
        return {name: tuple(found) for name, found in self.judgement.readings.items() if found[0].format != "tmem"}

    @functools.cached_property
    def unknown(self) -> list[str]:
        """The descriptors that use a field which is unknown."""
        return [name for name, found in self.descriptors.items() if self._lacks_a_field(name, found)]

    def _lacks_a_field(self, name: str, readings: Sequence[Reading]) -> bool:
        unknown = _unknown_fields(readings)
        if readings[0].format == "zero-column-mask":
            return "column_shift" in unknown
        if unknown - _INESSENTIAL:
            return True
        shape = self.matrices.get(name)
        footprints = [shape.footprint(reading) for reading in readings] if shape and LBO in unknown else []
        return any(footprint and LBO in footprint.used_offsets for footprint in footprints)

    @functools.cached_property
    def matrices(self) -> Mapping[str, MatrixShape]:
        return self.family.matrices(self.form, self.judgement.readings) if self.family and self.form else {}

    @functools.cached_property
    def tmem_extents(self) -> Mapping[str, TmemExtent]:
        return self.family.tmem_extents(self.form, self.judgement.readings) if self.family and self.form else {}

    @functools.cached_property
    def patterns(self) -> Mapping[str, Pattern]:
        """For each matrix whose layout is known and legal, and is the same on every path."""
        found = {}
        for name, shape in self.matrices.items():
            readings = self.descriptors.get(name, ())
            patterns = {Pattern.of(shape, reading) for reading in readings}
            if len(patterns) == 1 and name not in self.unknown and (pattern := patterns.pop()):
                found[name] = pattern
        return found

    @functools.cached_property
    def faulty(self) -> Mapping[str, Sequence[Finding]]:
        """The operands that have errors or warnings of their own, and those."""
        found: dict[str, list[Finding]] = {}
        for name, readings in self.judgement.readings.items():
            for finding in Judgement({name: readings}, ()).findings:
                if finding.severity is not Severity.NOTE:
                    found.setdefault(name, []).append(finding)
        return found

    @functools.cached_property
    def may_gain(self) -> bool:
        """Whether an assumption could help: a field other than the stepped ones is unknown."""
        stepped = (found for found in self.descriptors.values() if found[0].format in STEPPED)
        return any(_unknown_fields(found) - _STEPPED_FIELDS for found in stepped)


def _unknown_fields(readings: Sequence[Reading]) -> set[str]:
    known = functools.reduce(operator.and_, (reading.known_mask for reading in readings))
    return {name for name, field in layout_of(readings[0]).fields.items() if field.mask & ~known}


def verdict_on(
    draft: Draft, values: Mapping[str, ValueSet], target: Target | None, ignored: Collection[str]
) -> Verdict:
    """Judge an instruction. Each value of a descriptor is weighed by itself; other operands count where sure."""
    descriptors = {name for name, role in draft.family.operands.items() if role.holds}
    judged = {name: found if name in descriptors else _sure(found) for name, found in values.items()}

    def weigh(name: str, readings: Sequence[Reading]) -> Sequence[Reading]:
        return [_weighed(index, readings, values[name], ignored) for index in range(len(readings))]

    def judgement_on(operands: Mapping[str, ValueSet]) -> Judgement:
        return judge(draft, {name: [known for known, _ in found] for name, found in operands.items()}, target, weigh)

    judgement = judgement_on(judged)
    common = {name: merged(found) for name, found in judged.items() if name not in descriptors and len(found) > 1}
    if not (common and judgement.others):
        return Verdict(judgement, draft.family, draft.form)
    proved = {finding.rule for finding in judgement_on({**judged, **common}).others} | _WRONG_ON_ANY_PATH
    others = tuple(finding for finding in judgement.others if finding.rule in proved)
    return Verdict(Judgement(judgement.readings, others), draft.family, draft.form)


def _sure(values: ValueSet) -> ValueSet:
    """The values that surely occur on some path, or else one with the bits that all values share."""
    return tuple((known, choices) for known, choices in values if not choices & MARKS) or merged(values)


def _softened(finding: Finding, severity: Severity, why: str) -> Finding:
    if finding.severity is Severity.NOTE:
        return finding
    return attrs.evolve(finding, severity=severity, hint=f"{finding.hint} {why}" if finding.hint else why)


def _weighed(index: int, readings: Sequence[Reading], values: ValueSet, ignored: Collection[str]) -> Reading:
    reading = readings[index]
    if not reading.findings:
        return reading
    kept = (finding for finding in reading.findings if finding.rule not in ignored)
    return attrs.evolve(reading, findings=tuple(_weighed_finding(finding, index, readings, values) for finding in kept))


def _weighed_finding(finding: Finding, index: int, readings: Sequence[Reading], values: ValueSet) -> Finding:
    """A finding keeps its severity if a value that surely occurs has it, or all the values under one choice do."""
    _, choices = values[index]
    passing = [
        other_choices
        for other, (_, other_choices) in zip(readings, values, strict=True)
        if all(own.rule != finding.rule for own in other.findings)
    ]
    if not passing:
        return finding
    if PLACEHOLDER in choices:
        return _softened(finding, Severity.NOTE, "This 0 is probably an initial value that is never used.")
    if LATER_TRIP in choices:
        return _softened(finding, Severity.NOTE, "Only a later trip of a loop would give this value.")
    if SOME_TRIP in choices:
        return _softened(finding, Severity.WARNING, "Only some trips of a loop give this value.")
    each_choice_can_pass = all(any(choice in other for other in passing) for choice in choices - MARKS)
    if COMBINED in choices and each_choice_can_pass:
        return _softened(finding, Severity.WARNING, "This value needs two conditions, which may never hold together.")
    return finding


def with_assumption(sound: Verdict, assuming: Verdict) -> Verdict:
    """The sound verdict, with each reading of which the assumption reveals more.

    A finding that shows only under the assumption is at most a warning.
    """
    fuller: dict[str, Sequence[Reading]] = {}
    for name, readings in assuming.descriptors.items():
        before = sound.descriptors[name]
        proved = {finding.rule for reading in before for finding in errors_in(reading.findings)}
        keeps_errors = all(proved <= {finding.rule for finding in reading.findings} for reading in readings)
        if keeps_errors and _unknown_fields(readings) < _unknown_fields(before):
            fuller[name] = [_only_assumed(reading, proved) for reading in readings]
    if not fuller:
        return sound
    judgement = Judgement({**sound.judgement.readings, **fuller}, sound.judgement.others)
    return attrs.evolve(sound, judgement=judgement, assumed=True)


def _only_assumed(reading: Reading, proved: Collection[str]) -> Reading:
    findings = [
        finding if finding.rule in proved else _softened(finding, Severity.WARNING, _ASSUMPTION)
        for finding in reading.findings
    ]
    return attrs.evolve(reading, findings=tuple(findings))
