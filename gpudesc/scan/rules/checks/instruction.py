"""Checks one instruction of a kernel, asking the value analyses for no more than it needs."""

import functools
from collections.abc import Callable, Mapping

from gpudesc.findings import Finding
from gpudesc.intrinsics.dialects.tables.pieces import UNMODELLED
from gpudesc.intrinsics.model.draft import Draft
from gpudesc.intrinsics.model.judge import Judgement, target_findings
from gpudesc.scan.ir.graph import WORD
from gpudesc.scan.ir.nodes import Node
from gpudesc.scan.ir.program import Function
from gpudesc.scan.ir.sites import Site, likely_family
from gpudesc.scan.results import Instruction
from gpudesc.scan.rules.checks.certainty import STEPPED, Verdict, verdict_on, with_assumption
from gpudesc.scan.rules.checks.kernel import header_findings, under_version
from gpudesc.scan.values.bits.assumptions import Stepped
from gpudesc.scan.values.bits.fields import matrix_fields
from gpudesc.scan.values.bits.value_sets import MARKS, Possibility, ValueSet, collect, merged, plain
from gpudesc.scan.values.facts import Facts, reaching
from gpudesc.targets import Feature, Target

_REMEMBERED = 1024
_NOTHING_JUDGED = Verdict(Judgement({}, ()))
_ADDRESS_OPERANDS = ("dst", "src", "mbarrier", "tensor_map")
# Keeps those of a node's values that count.
_Sift = Callable[[Node, ValueSet], ValueSet]

# Kernels repeat themselves and each other, so verdicts are remembered, and equal instructions share their reasons.
_verdicts: dict[object, Verdict] = {}
_with_assumption = functools.lru_cache(_REMEMBERED)(with_assumption)
_shared_dict = functools.lru_cache(_REMEMBERED)(dict[str, str])


def _as_they_are(node: Node, values: ValueSet) -> ValueSet:
    return values


def settled_site(site: Site, facts: Facts) -> Site:
    """The site with the qualifiers that machine code has lost, as far as the known bits of its operands tell them."""
    if not site.unsettled:
        return site
    ((known, _),) = merged(reaching(facts.values(site.unsettled.node), site.conditions()))
    return site.unsettled.settle(known)


class InstructionChecker:
    """Checks the instructions of one file."""

    def __init__(self, file: str, ignored: frozenset[str]) -> None:
        self._file, self._ignored = file, ignored

    def check(
        self, site: Site, function: Function, target: Target | None, facts: Facts
    ) -> tuple[Instruction | None, Verdict]:
        """The instruction for the report, and its verdict. One that is no MMA or copy needs a finding to be listed."""
        draft, nodes, reason = site.lifted.draft, site.lifted.operands, site.lifted.reason
        likely = draft.family if draft else likely_family(site.opcode)
        family = likely.listed_as if likely else None
        findings: list[Finding] = list(draft.faults) if draft else []
        features: tuple[Feature, ...] = ()
        verdict, unknown = _NOTHING_JUDGED, {}
        if draft and draft.form:
            features, verdict = draft.features, self._witnessed_verdict(site, draft, target, facts)
            unknown = {name: facts.why_unknown(nodes[name]) for name in verdict.unknown}
            if reason:
                findings.append(UNMODELLED.note(f"checked without a modifier: {reason.message}"))
        elif likely and family:
            features = tuple(likely.needs[:1])
            findings += target_findings(features, target)
            if reason:
                # What is not modelled may be newer than these tables, so it is counted and named but not blamed.
                findings.append(UNMODELLED.note(f"not checked: {reason.message}"))
            if "b" in likely.operands:
                unknown = {"b": "the instruction could not be read"}
        findings += [*header_findings(function, features), *under_version(verdict.findings, function.version)]
        kept = tuple(dict.fromkeys(finding for finding in findings if finding.rule not in self._ignored))
        if not family and draft and kept:
            family = draft.family.name
        if not family:
            return None, verdict
        instruction = Instruction(
            file=self._file,
            line=site.line,
            function=function.name,
            source=site.source,
            opcode=site.opcode,
            family=family,
            assumed=verdict.assumed,
            operands=verdict.descriptors,
            unknown=_shared_dict(tuple(unknown.items())),
            findings=kept,
            offset=site.offset,
            inlined_at=site.inlined_at,
        )
        return instruction, verdict

    def _witnessed_verdict(self, site: Site, draft: Draft, target: Target | None, facts: Facts) -> Verdict:
        """The verdict, less the findings that rest on values for which no witness path is found."""
        verdict = self._verdict(site, draft, target, facts, _as_they_are)
        if not verdict.broken_rules:
            return verdict
        witnessed = self._verdict(site, draft, target, facts, functools.partial(facts.witnessed, site))
        unwitnessed = verdict.broken_rules - witnessed.broken_rules
        return verdict.without(unwitnessed) if unwitnessed else verdict

    def _verdict(self, site: Site, draft: Draft, target: Target | None, facts: Facts, sift: _Sift) -> Verdict:
        """Judge with known bits, then bounded by the affine forms, then assuming no carry, where each may help."""
        roles = draft.family.operands
        settled = {
            node: facts.plain_values(node, roles[name])
            for name, node in site.lifted.operands.items()
            if name in roles and (roles[name].holds or name in _ADDRESS_OPERANDS)
        }

        def sound_values(node: Node) -> ValueSet:
            values = settled.get(node) or facts.values(node)
            return values if len(values) == 1 else sift(node, values) or merged(values)

        sound = self._judged(site, draft, target, sound_values)
        readings = sound.judgement.readings
        if not (sound.may_gain or (sound.findings and readings)):
            return sound
        formats = {site.lifted.operands[name]: found[0].format for name, found in readings.items()}

        def bounded(node: Node, values: ValueSet) -> ValueSet:
            if node not in formats:
                return values
            return facts.bounded(node, values, is_matrix=STEPPED.get(formats[node]) is Stepped.START_ADDRESS)

        sound = self._judged(site, draft, target, lambda node: bounded(node, sound_values(node)))
        if not sound.may_gain:
            return sound
        stepped = {
            name: STEPPED[found[0].format] for name, found in sound.descriptors.items() if found[0].format in STEPPED
        }
        for name, fields in stepped.items():
            facts.assume_no_carry(site.lifted.operands[name], fields)
        assumed_nodes = {site.lifted.operands[name] for name in stepped}

        def values_of(node: Node) -> ValueSet:
            is_assumed = node in assumed_nodes and not settled.get(node)
            return bounded(node, (is_assumed and sift(node, facts.assumed_values(node))) or sound_values(node))

        return _with_assumption(sound, self._judged(site, draft, target, values_of))

    def _judged(
        self, site: Site, draft: Draft, target: Target | None, values_of: Callable[[Node], ValueSet]
    ) -> Verdict:
        values = {name: values_of(node) for name, node in site.lifted.operands.items()}
        if any(len(found) > 1 for found in values.values()) and (conditions := site.conditions()):
            values = {name: reaching(found, conditions) for name, found in values.items()}
        if site.offset is not None:
            start = matrix_fields(target).start_address
            values |= {name: _one_for_each_layout(values[name], start) for name in _matrix_operands(draft, values)}
        values = {name: _without_needless_choices(found) for name, found in values.items()}
        if any(choices - MARKS for found in values.values() for _, choices in found):
            # Choices are nodes and blocks of this function, which a remembered verdict would keep in memory.
            return verdict_on(draft, values, target, self._ignored)
        key = draft.form, draft.features, target, self._ignored, *values.values()
        if not (verdict := _verdicts.get(key)):
            if len(_verdicts) > _REMEMBERED:
                _verdicts.clear()
            verdict = _verdicts[key] = verdict_on(draft, values, target, self._ignored)
        return verdict


def _matrix_operands(draft: Draft, values: Mapping[str, ValueSet]) -> list[str]:
    """The descriptors of matrices that have several values."""
    several = (name for name in ("a", "b", "src") if len(values.get(name, ())) > 1)
    return [name for name in several if draft.family.operands[name].holds and draft.width_of(name) > WORD]


def _one_for_each_layout(values: ValueSet, start: int) -> ValueSet:
    """Merge the values of a matrix descriptor in machine code that have the same high word but different starts.

    Known bits give starts that never occur: a ring's counter runs past its last stage, and the two counters that ptxas
    makes of `i % n` pair freely. Such a start may even spill into the next field. The affine forms keep counters
    together, and check each stage.
    """
    groups: dict[tuple[int, int], list[Possibility]] = {}
    for known, choices in values:
        groups.setdefault((known.value >> WORD, known.mask >> WORD), []).append((known, choices))
    found: list[Possibility] = []
    for group in groups.values():
        if len({(known.value & start, known.mask & start) for known, _ in group}) == 1:
            found += group
        else:
            ((common, _),) = merged(group)
            found.append((common, frozenset.intersection(*(choices for _, choices in group))))
    return collect(found)


def _without_needless_choices(values: ValueSet) -> ValueSet:
    """Drop the path conditions unless some value is marked as doubtful, so that more instructions share a verdict."""
    return values if any(choices & MARKS for _, choices in values) else plain(values)
