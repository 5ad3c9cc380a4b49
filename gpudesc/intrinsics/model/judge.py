"""The judge: checks an instruction against a target and against the possible values of its operands.

Tuples, pasted lines and kernels all use it. In a tuple or a line, each operand is either one constant or unknown.
"""

import functools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import attrs

from gpudesc.descriptors.reading import Reading
from gpudesc.findings import Finding, about, errors_in, explain, rule
from gpudesc.intrinsics.model.draft import Draft
from gpudesc.intrinsics.model.family import OperandValues, Readings
from gpudesc.phrases import one_of
from gpudesc.targets import FIRST_PTX, Feature, Target

TARGET = rule("intrinsic.target", "11.1.2", "The target has every feature that the instruction uses")
ALIGNMENT = rule(
    "copy.alignment",
    "9.7.10.28; cuda.h for the tensor map",
    "Copies use 16-byte aligned addresses, tensor copies 128 in shared memory, and a tensor map lies on 64",
)

explain(
    ALIGNMENT,
    why="""Bulk copies move 16-byte chunks, and a tensor copy needs its address in shared memory on 128 bytes. ptxas
        does not check an address. The usual causes are mbarriers that were put in front of the tiles, and a stage whose
        size is no multiple of the alignment.""",
    example="""
          mbarrier.init.shared.b64 [mbar], 1;
          mbarrier.arrive.expect_tx.shared.b64 _, [mbar], 1024;
          cp.async.bulk.tensor.2d.shared::cta.global.mbarrier::complete_tx::bytes
        -     [smem+16], [map, {0, 0}], [mbar];
        +     [smem+128], [map, {0, 0}], [mbar];
    """,
    fix="""Declare the variable with `.align 128`, or 1024 for swizzled tiles, and round each offset and each stage up
        to that.""",
    exceptions="""A copy that is misaligned only by the place that ptxas gives its variable gets a note, since the PTX
        does not promise that place.""",
)
explain(
    TARGET,
    why="""Tensor-core instructions do not carry over to newer GPUs. wgmma exists only on sm_90a. tcgen05 exists on
        targets such as sm_100a and sm_100f, but not on sm_120. A target with no `a` or `f` has neither.""",
    example="""
        - gpudesc intrinsic --target sm_90 'wgmma.fence.sync.aligned;'
        + gpudesc intrinsic --target sm_90a 'wgmma.fence.sync.aligned;'
    """,
    fix="""Compile for a target that the message lists, as with `-gencode arch=compute_90a,code=sm_90a`. If it names a
        PTX version, use a newer toolkit.""",
    exceptions="If no target is given or declared, an instruction passes that any target has.",
)

# Takes an operand's name and its readings, and softens the findings of values that may never occur.
Weigh = Callable[[str, Sequence[Reading]], Sequence[Reading]]


class Judgement(NamedTuple):
    """What the judge found: the readings of the descriptors, each with its findings, and all `others`."""

    readings: Readings
    others: tuple[Finding, ...]

    @property
    def findings(self) -> tuple[Finding, ...]:
        named = [
            attrs.evolve(finding, message=f"operand {name}: {finding.message}", operand=name)
            for name, possible in self.readings.items()
            for finding in dict.fromkeys(finding for reading in possible for finding in reading.findings)
        ]
        return (*self.others, *named)


@functools.lru_cache(maxsize=1024)
def supporting(features: tuple[Feature, ...]) -> Mapping[Target, str]:
    """The targets that have all of these features, each with the first PTX version that does."""
    return {
        target: max(FIRST_PTX[target], *(feature.ptx for feature in features))
        for target in Target
        if all(target in feature for feature in features)
    }


def judge(draft: Draft, values: OperandValues, target: Target | None, weigh: Weigh | None = None) -> Judgement:
    """Check a draft on a target, or with None on whichever suits it best. The draft's own faults are not repeated."""
    if draft.form is None:
        return Judgement({}, ())
    homes = supporting(draft.features)
    target_faults = tuple(target_findings(draft.features, target))
    if not values:
        return Judgement({}, target_faults)
    # A target without the instruction has no descriptor formats either, so those are judged where they exist.
    candidates = [target] if target in homes and target else homes or supporting(draft.features[:1])
    best = _best(_judge_on(draft, values, candidate, weigh) for candidate in candidates)
    return Judgement(best.readings, (*target_faults, *best.others))


def findings_of(draft: Draft, target: Target | None = None) -> tuple[Finding, ...]:
    """Everything that is wrong with a tuple or a pasted line, whose only known values are its constants."""
    return (*draft.faults, *judge(draft, draft.constants(), target).findings)


def target_findings(features: tuple[Feature, ...], target: Target | None) -> Iterator[Finding]:
    if not supporting(features):
        yield TARGET.error(f"no target has all of: {one_of((feature.name for feature in features[1:]), 'and')}")
    elif target and (lacking := [feature for feature in features if target not in feature]):
        yield TARGET.error(lacking[0].lacking(target))


def targets_of(draft: Draft) -> dict[Target, str]:
    """The targets that take the instruction and its constants; if none does, those that take the instruction."""
    homes, values = supporting(draft.features), draft.constants()
    suited = {target: ptx for target, ptx in homes.items() if not errors_in(judge(draft, values, target).findings)}
    return suited or dict(homes)


def misalignment(values: OperandValues, name: str, alignment: int) -> int:
    """How far past a multiple of `alignment` some value is proved to be; 0 if all may be aligned."""
    return max((known.value % alignment for known in values.get(name, ())), default=0)


def _judge_on(draft: Draft, values: OperandValues, target: Target, weigh: Weigh | None) -> Judgement:
    assert draft.form
    readings = draft.family.readings(draft.form, values, target)
    if weigh:
        readings = {name: weigh(name, possible) for name, possible in readings.items()}
    misaligned = [
        about(name, ALIGNMENT.error(f"{name} is not a multiple of {role.aligned} bytes"))
        for name, role in draft.family.operands.items()
        if misalignment(values, name, role.aligned)
    ]
    faults = (about(name, finding) for name, finding in draft.family.value_faults(draft.form, values, target))
    return Judgement(readings, (*misaligned, *faults))


def _best(judgements: Iterable[Judgement]) -> Judgement:
    """The first with the fewest errors, and then the fewest findings."""
    ranked = []
    for judgement in judgements:
        findings = judgement.findings
        if not findings:
            return judgement
        ranked.append(((len(errors_in(findings)), len(findings)), judgement))
    return min(ranked, key=lambda pair: pair[0])[1]
