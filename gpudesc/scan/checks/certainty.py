"""Judges the possible values of an instruction's operands, and decides how sure each finding is."""

import functools
from collections.abc import Collection, Mapping, Sequence

import attrs

from gpudesc.descriptors.reading import Reading, layout_of
from gpudesc.findings import Finding, Severity
from gpudesc.intrinsics.base import best_verdict, supporting
from gpudesc.intrinsics.mma_operands import operand_findings
from gpudesc.scan.analysis.assumptions import Stepped
from gpudesc.scan.analysis.value_sets import COMBINED, LATER_TRIP, MARKS, PLACEHOLDER, SOME_TRIP, ValueSet, merged
from gpudesc.scan.checks.subjects import Subject
from gpudesc.targets import Target

# The fields without which a descriptor has not really been checked.
_ESSENTIAL = ("swizzle", "stride_byte_offset", "a_type", "b_type", "m", "n", "column_shift")
_ASSUMPTION = "This assumes that no add carries out of the field that it steps."
STEPPED = {
    "a": Stepped.START_ADDRESS,
    "b": Stepped.START_ADDRESS,
    "src": Stepped.START_ADDRESS,
    "idesc": Stepped.SCALE_IDS,
}


@attrs.frozen(eq=False, slots=False)
class Verdict:
    """Many instructions share one, so what follows from it is worked out once."""

    operands: Mapping[str, tuple[Reading, ...]]
    findings: tuple[Finding, ...]
    assumed: bool = False

    @functools.cached_property
    def unknown(self) -> list[str]:
        """The operands of which an essential field is unknown."""
        return [name for name, found in self.operands.items() if _unknown_fields(found).intersection(_ESSENTIAL)]

    @functools.cached_property
    def may_gain(self) -> bool:
        """Whether an assumption could help: a field other than the stepped ones is unknown."""
        stepped = {"start_address", "a_scale_id", "b_scale_id"}
        return any(_unknown_fields(found) - stepped for name, found in self.operands.items() if name in STEPPED)

    def without(self, rules: Collection[str]) -> "Verdict":
        if not rules:
            return self

        def kept(reading: Reading) -> Reading:
            return attrs.evolve(reading, findings=tuple(f for f in reading.findings if f.rule not in rules))

        return attrs.evolve(self, operands={name: tuple(map(kept, found)) for name, found in self.operands.items()})


def _unknown_fields(readings: Sequence[Reading]) -> set[str]:
    known = functools.reduce(int.__and__, (reading.known_mask for reading in readings))
    return {name for name, field in layout_of(readings[0]).fields.items() if field.mask & ~known}


def _softened(finding: Finding, severity: Severity, why: str) -> Finding:
    if finding.severity is Severity.NOTE:
        return finding
    return attrs.evolve(finding, severity=severity, hint=f"{finding.hint} {why}" if finding.hint else why)


def _weighed(readings: Sequence[Reading], values: ValueSet) -> tuple[Reading, ...]:
    """A finding keeps its severity if a value that surely occurs has it, or all the values under one choice do."""

    def weigh(finding: Finding, index: int) -> Finding:
        choices = values[index][1]
        passing = [
            values[i][1] for i, other in enumerate(readings) if all(f.rule != finding.rule for f in other.findings)
        ]
        if passing and PLACEHOLDER in choices:
            return _softened(finding, Severity.NOTE, "This 0 is probably an initial value that is never used.")
        if passing and LATER_TRIP in choices:
            return _softened(finding, Severity.NOTE, "Only a later trip of a loop would give this value.")
        if passing and SOME_TRIP in choices:
            return _softened(finding, Severity.WARNING, "Only some trips of a loop give this value.")
        if (
            passing
            and COMBINED in choices
            and all(any(choice in other for other in passing) for choice in choices - MARKS)
        ):
            return _softened(
                finding, Severity.WARNING, "This value needs two conditions, which may never hold together."
            )
        return finding

    return tuple(attrs.evolve(r, findings=tuple(weigh(f, i) for f in r.findings)) for i, r in enumerate(readings))


def judge(subject: Subject, values: Mapping[str, ValueSet], target: Target | None) -> Verdict:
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


def _sure(values: ValueSet) -> ValueSet:
    return tuple(pair for pair in values if not pair[1] & MARKS) or merged(values)


def with_assumption(sound: Verdict, assuming: Verdict) -> Verdict:
    """Take the readings that the assumption makes fuller. What only they show is at most a warning."""
    operands = dict(sound.operands)
    for name, readings in assuming.operands.items():
        proved = {f.rule for reading in operands[name] for f in reading.findings if f.severity is Severity.ERROR}
        if _unknown_fields(readings) < _unknown_fields(operands[name]) and all(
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
