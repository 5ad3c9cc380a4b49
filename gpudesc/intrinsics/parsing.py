"""Reads a pasted line: an LLVM call, a PTX instruction, an MLIR op or a Fortran name."""

from collections.abc import Iterable
from typing import Any

import attrs

from gpudesc.findings import DescriptorError, Finding, Severity, rule
from gpudesc.intrinsics import fortran
from gpudesc.intrinsics.base import Intrinsic
from gpudesc.intrinsics.dialects import descriptor_op, wgmma_op
from gpudesc.intrinsics.dialects.assembly import write_llvm
from gpudesc.intrinsics.dialects.lines import Line, call_in, code_in, read_ir, read_ptx
from gpudesc.intrinsics.dialects.llvm import match_signature
from gpudesc.intrinsics.dialects.tables.llvm import Param, Passed
from gpudesc.intrinsics.dialects.tables.pieces import DIALECT
from gpudesc.intrinsics.llvm import Call
from gpudesc.intrinsics.model.draft import read_draft
from gpudesc.intrinsics.model.judge import judge, targets_of
from gpudesc.intrinsics.parsed import LLVM_DIALECTS, Parsed
from gpudesc.phrases import printable, quote
from gpudesc.syntax.mlir import find_op, without_comments
from gpudesc.targets import Target, to_target

LOST = rule("intrinsic.lost", "gpudesc", "Says that a predicate or another statement is no part of the tuple")
DISCARDED = rule("intrinsic.discarded", "MLIR 22 and 24", "Says that MLIR ignores an attribute that its op lacks")


def parse(text: str, target: Target | str | None = None) -> Parsed:
    """The fields and findings of one instruction, legal or not.

    Raises `DescriptorError` only if the text cannot be read or names something that gpudesc does not model.
    """
    chosen = None if target is None else to_target(target)
    found = _read(text, chosen)
    return found if isinstance(found, Parsed) else _judged(found, chosen)


def _read(text: str, target: Target | None) -> Line | Parsed:
    """A `Parsed` for what stands for several instructions, and so has no draft."""
    code = code_in(text)
    uncommented = without_comments(code)
    if descriptor_op.OP_NAME in code and (op := find_op(uncommented)) and op.name == descriptor_op.OP_NAME:
        return descriptor_op.parse_op(op, target)
    if wgmma_op.OP_NAME in uncommented:
        return Line(wgmma_op.read_wgmma_op(uncommented), ("mlir",))
    return read_ir(code) or fortran.parse(code) or read_ptx(code)


def _guard_note(guard: str) -> Finding:
    hint = "In another language, branch around the instruction."
    return LOST.note(f"the instruction runs only under the predicate {quote(guard)}", hint)


def _judged(line: Line, target: Target | None) -> Parsed:
    draft = line.draft
    findings = [*draft.faults, *judge(draft, draft.constants(), target).findings]
    if line.other_statement:
        findings.append(LOST.note(f"the line also holds {quote(line.other_statement)}, which is no part of the tuple"))
    for name in line.discarded:
        findings.append(DISCARDED.note(f"the op has no attribute {quote(name)}, so MLIR ignores it"))
    if line.guard:
        findings.append(_guard_note(line.guard))
    derived = {trait: draft.form.traits[trait] for trait in draft.family.shown} if draft.form else {}
    before = f"@{line.guard} " if line.guard and line.dialects == ("ptx",) else line.before
    return Parsed(
        family=draft.family.name,
        dialects=line.dialects,
        fields=draft.fields | derived,
        targets=targets_of(draft) if draft.is_well_formed else {},
        findings=tuple(dict.fromkeys(findings)),
        well_formed=draft.is_well_formed,
        around=(before, line.after),
    )


def unpack(call: Call | str, arguments: Iterable[tuple[str, Any]] | None = None) -> Intrinsic:
    """The tuple for a `Call`, a line of LLVM IR, or a name and (type, value) pairs. The signature tells the version."""
    return Intrinsic.unpack(call, arguments)


def translate(text: str, dialect: str) -> str:
    """One instruction, or an LLVM `declare` line, as one line of "llvm22", "llvm24", "ptx" or "mlir"."""
    return translation(text, dialect, None, None)[0]


def translation(text: str, dialect: str, target: Target | None, prefix: str | None) -> tuple[str, list[Finding]]:
    """The translated line and its findings. What the translation drops is then more than a note."""
    code = code_in(text).strip()
    if dialect in LLVM_DIALECTS and code.startswith("declare") and "\n" not in code:
        return _declaration(code, dialect), []
    found = _read(text, target)
    parsed = found if isinstance(found, Parsed) else _judged(found, target)
    findings = list(parsed.findings)
    if isinstance(found, Line) and found.guard and found.dialects == (dialect,) == ("ptx",):
        findings.remove(_guard_note(found.guard))
    findings = [attrs.evolve(f, severity=Severity.WARNING) if f.rule == LOST.name else f for f in findings]
    return parsed.translate(dialect, prefix=prefix), findings


def _sample_arguments(param: Param) -> list[object]:
    if param.passed in (Passed.IMMEDIATE, Passed.FLAG):
        return list(param.codes or [0])
    return ["%x"]


def _declaration(code: str, dialect: str) -> str:
    """A `declare` line for another LLVM version."""
    call = call_in(code)
    signature, versions, findings = match_signature(call.callee[1:], [argument.type for argument in call.arguments])
    if not versions:
        raise DescriptorError(findings)
    # Each value of each immediate is tried, since another version may put one of them in the name.
    samples = [_sample_arguments(place.param) for place in signature.places]
    declarations = set()
    for pick in range(max(map(len, samples), default=1)):
        fields, _ = signature.read([values[pick % len(values)] for values in samples])
        fields |= dict.fromkeys(signature.result_types, "%x")
        draft = read_draft(signature.family, fields, signature.spelled, ())
        try:
            declarations.add(write_llvm(draft, LLVM_DIALECTS[dialect]).declaration)
        except DescriptorError:
            if not pick:
                raise
    if len(declarations) > 1:
        message = f"{dialect} has {len(declarations)} names for this; declare those you call"
        raise DescriptorError([DIALECT.error(message)])
    return declarations.pop() + printable(call.after)
