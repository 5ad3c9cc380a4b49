"""An instruction as the checks see it: which operands matter, and the existing rules that judge their values."""

import functools
import re
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from gpudesc.descriptors.instruction_rules import FP4_KINDS
from gpudesc.descriptors.reading import Reading, read, with_findings
from gpudesc.findings import Finding, InputError
from gpudesc.geometry.operand_rules import operand_findings
from gpudesc.intrinsics import ptx
from gpudesc.intrinsics.base import Intrinsic, Values
from gpudesc.intrinsics.mma import AnyMma
from gpudesc.intrinsics.mma_operands import agreed, major_of, read_operands
from gpudesc.intrinsics.names import from_llvm
from gpudesc.intrinsics.parsed import settle
from gpudesc.intrinsics.parsing import match_signature, spelled_features
from gpudesc.intrinsics.templates import UNMODELLED
from gpudesc.scan.checks.wgmma import Wgmma, form_findings, read_wgmma
from gpudesc.scan.ir.program import Site
from gpudesc.targets import BULK_COPY, TCGEN05, WGMMA, Feature, Target

Readings = dict[str, list[Reading]]
Judge = Callable[[Values, Target], tuple[Readings, list[Finding]]]

_LUT = ".decompress::lut::b"
DESCRIPTOR_WIDTHS = {"a": 64, "b": 64, "idesc": 32, "zero_column_mask": 64, "src": 64}


class Subject(NamedTuple):
    """`wanted` maps an operand to its text and width. Equal `key`s promise equal verdicts on equal values."""

    family: str
    wanted: Mapping[str, tuple[str, int]]
    features: Sequence[Feature]
    judge: Judge
    key: object = None
    findings: Sequence[Finding] = ()
    cta_group: int | None = None


def family_of(opcode: str) -> str | None:
    name = opcode.removeprefix("llvm.nvvm.")
    if name.startswith("cp."):
        return "tensor-copy" if ".tensor" in name else "bulk-copy"
    return next((family for family in ("tcgen05.mma", "tcgen05.cp", "wgmma") if name.startswith(family)), None)


def cta_group_of(opcode: str) -> int | None:
    match = re.search(r"\.(?:cta_group::|cg)([12])\b", opcode)
    return int(match[1]) if match else None


def subject_of(site: Site, family: str) -> Subject:
    try:
        if family == "wgmma":
            return _wgmma(site)
        if family == "tcgen05.cp":
            wanted = {"src": (site.operands[1], 64)} if len(site.operands) > 1 else {}
            return Subject(family, wanted, [TCGEN05], _judge_cp, family)
        return _tuple(site, family)
    except InputError as error:
        # What is not modelled may be newer than these tables, so it is counted and named but not blamed.
        note = UNMODELLED.note(f"not checked: {error.findings[0].message}")
        return _unchecked(family, [note])


def _unchecked(family: str, findings: Sequence[Finding]) -> Subject:
    """An instruction whose operands cannot be told apart: only its target can be checked."""
    feature = {"wgmma": WGMMA, "tcgen05.mma": TCGEN05}.get(family, BULK_COPY)
    return Subject(family, {}, [feature], lambda values, target: ({}, []), None, findings)


def _judge_cp(values: Values, target: Target) -> tuple[Readings, list[Finding]]:
    return {name: [read("smem", known, None, target) for known in found] for name, found in values.items()}, []


def _tuple(site: Site, family: str) -> Subject:
    lut, swaps = False, {}
    if site.types is None:
        lut, operands = _LUT in site.opcode and family == "tcgen05.mma", list(site.operands)
        opcode = ptx.read_opcode(site.opcode.replace(_LUT, "") if lut else site.opcode)
        # lut::b adds the address of its table after B.
        fields, findings, whole = ptx.read_operands(opcode, operands[:3] + operands[4:] if lut else operands)
        cls, swaps, texts = opcode.syntax.cls, spelled_features(opcode.traits), fields
    else:
        signature, versions, mismatch = match_signature(site.opcode, site.types)
        if not versions:
            raise InputError(mismatch)
        fields, findings = signature.read([*map(from_llvm, site.types, site.operands)])
        findings += ptx.rank_findings(signature.traits, fields)
        cls, whole, texts = signature.form.cls, True, dict(zip(signature.fields, site.operands, strict=True))
    source, faults, usable = settle(cls, fields, whole)
    if not usable:
        return _unchecked(family, findings + faults)
    features = [swaps.get(feature, feature) for feature in source._features()] + [*swaps.values()]
    if isinstance(source, AnyMma):
        names = [
            name for name in DESCRIPTOR_WIDTHS if texts.get(name) is not None and not (name == "a" and source.a_in_tmem)
        ]
        wanted = {name: (str(texts[name]), DESCRIPTOR_WIDTHS[name]) for name in names}
        qualifiers = {**source._qualifiers(), "lut_b": lut}
        key = source._own_kind(), *qualifiers.items()
        judge = functools.partial(_judge_mma, source, qualifiers)
        return Subject(family, wanted, features, judge, key, findings + faults, source.cta_group)
    # Of a copy's addresses only the one in shared memory can be known at all.
    shared = "dst" if hasattr(source, "mbarrier") else "src" if "prefetch" not in source.family else ""
    wanted = {name: (str(texts[name]), 32) for name in (shared, "size") if name in texts}
    return Subject(family, wanted, features, functools.partial(_judge_copy, source), None, findings + faults)


def _judge_copy(source: Intrinsic, values: Values, target: Target) -> tuple[Readings, list[Finding]]:
    return {}, [*source._operand_findings(values, target)]


def _judge_mma(
    source: AnyMma, qualifiers: Mapping[str, object], values: Values, target: Target
) -> tuple[Readings, list[Finding]]:
    readings = read_operands(values, source._own_kind(), target, qualifiers)
    idescs = readings.get("idesc", [])
    for name, size in (("a", "m"), ("b", "n")):
        count, k, element = (agreed(idescs, field) for field in (size, "k", f"{name}_type"))
        if size == "n" and not count and idescs and all(reading.fields["n"] for reading in idescs):
            count = min(reading.fields["n"] for reading in idescs)
        major = major_of(agreed(idescs, f"transpose_{name}"))
        if name in readings and count and k and element and major and not (name == "b" and qualifiers["lut_b"]):
            # Narrow types are padded to a byte, except under the 4-bit kinds and at a larger K.
            padded = source.kind not in FP4_KINDS and k == 32 << source.sparse
            bits = max(element.bits, 8 * padded)
            shape = count // (2 if source.cta_group == 2 else 1), k >> (name == "a" and source.sparse)
            readings[name] = [
                with_findings(reading, *operand_findings(reading, major, shape, bits)) for reading in readings[name]
            ]
    return readings, []


def _wgmma(site: Site) -> Subject:
    mma = read_wgmma(site.opcode, site.operands)
    if not mma:
        raise InputError([UNMODELLED.error("gpudesc does not model this form of wgmma")])
    wanted = {name: (text, 64) for name, text in mma.descriptors.items()}
    key = site.opcode, *mma.transposed.items()
    return Subject("wgmma", wanted, [WGMMA], functools.partial(_judge_wgmma, mma), key, [*form_findings(mma)])


def _judge_wgmma(mma: Wgmma, values: Values, target: Target) -> tuple[Readings, list[Finding]]:
    readings = {name: [read("wgmma", known, None, target) for known in found] for name, found in values.items()}
    for name in readings:
        shape = (mma.m, mma.k >> mma.sparse) if name == "a" else (mma.n, mma.k)
        if (major := major_of(mma.transposed[name])) and all(shape):
            readings[name] = [
                with_findings(r, *operand_findings(r, major, shape, mma.types[name].bits)) for r in readings[name]
            ]
    return readings, []
