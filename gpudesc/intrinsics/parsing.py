"""Reads a pasted line: an LLVM call, a PTX instruction, an MLIR op or a Fortran name."""

import re
from collections.abc import Iterable
from typing import Any

import attrs

from gpudesc.findings import DescriptorError, Finding, Severity, rule
from gpudesc.intrinsics import fortran
from gpudesc.intrinsics.base import Intrinsic
from gpudesc.intrinsics.dialects import descriptor_op, wgmma_op
from gpudesc.intrinsics.dialects.assembly import write_llvm
from gpudesc.intrinsics.dialects.lines import (
    PastedInstruction,
    call_in,
    code_in,
    is_llvm,
    read_llvm,
    read_mlir,
    read_ptx,
)
from gpudesc.intrinsics.dialects.llvm import match_signature
from gpudesc.intrinsics.dialects.tables.llvm import Param, Passed
from gpudesc.intrinsics.dialects.tables.pieces import DIALECT
from gpudesc.intrinsics.llvm import Call
from gpudesc.intrinsics.model.draft import read_draft
from gpudesc.intrinsics.model.judge import findings_of, targets_of
from gpudesc.intrinsics.parsed import LLVM_DIALECTS, Parsed
from gpudesc.phrases import printable, quote
from gpudesc.syntax.mlir import NVVM_OP, SSA_VALUE, find_op, without_comments
from gpudesc.targets import Target, to_target

LOST = rule("intrinsic.lost", "gpudesc", "Says that a predicate or another statement is no part of the tuple")
DISCARDED = rule("intrinsic.discarded", "MLIR 22 and 24", "Says that MLIR ignores an attribute that its op lacks")

_DEFINITION = re.compile(rf"\s*+({SSA_VALUE})\s*+=\s*+(?:(?:llvm\.mlir|llvm|arith)\.)?(\w*+)")
_ARGUMENT = re.compile(rf"[(,]\s*+({SSA_VALUE}):\s")
# The ops that build a constant operand, and the one that takes a result apart.
_SUPPORTING = ("constant", "inttoptr", "insertelement", "extractvalue")
# No instruction has an operand that takes more ops to build.
_MOST_OPS = 300


def parse(text: str, target: Target | str | None = None) -> Parsed:
    """Read one instruction, legal or not, in PTX, LLVM IR, MLIR or CUDA Fortran.

    Raises `DescriptorError` only if the text cannot be read or names something that gpudesc does not model.

    >>> from gpudesc.intrinsics import parse
    >>> print(*parse("mbarrier.init.shared.b64 [%full], 0;").findings)
    error: count is 0, must be 1 to 1048575 [mbarrier.count]
    """
    chosen = None if target is None else to_target(target)
    found = _read(text, chosen)
    return found if isinstance(found, Parsed) else _judged(found, chosen)


def _read(text: str, target: Target | None) -> PastedInstruction | Parsed:
    """The instruction in a text, or a finished `Parsed` for what stands for several and so has no draft."""
    code = code_in(text)
    uncommented = without_comments(code)
    if descriptor_op.DESCRIPTOR_OP in code and (op := find_op(uncommented)) and op.name == descriptor_op.DESCRIPTOR_OP:
        return descriptor_op.parse_op(op, target)
    if wgmma_op.WGMMA_OP in uncommented:
        return PastedInstruction(wgmma_op.read_wgmma_op(uncommented), ("mlir",))
    if line := read_mlir(uncommented):
        return line
    return read_llvm(code) if is_llvm(uncommented) else fortran.parse(code) or read_ptx(code)


def _guard_note(guard: str) -> Finding:
    hint = "In another language, branch around the instruction."
    return LOST.note(f"the instruction runs only under the predicate {quote(guard)}", hint)


def _judged(line: PastedInstruction, target: Target | None) -> Parsed:
    draft = line.draft
    findings = list(findings_of(draft, target))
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


class MlirDefinitions:
    """Remembers the ops that define constants in a listing, so that a later op can be read with its operands."""

    def __init__(self) -> None:
        # For each value, the lines that build it, in order.
        self._definitions: dict[str, list[str]] = {}

    def complete(self, line: str) -> str:
        """The line after the definitions that it uses; or nothing, if it only supports an instruction."""
        definition = _DEFINITION.match(line)
        if definition:
            self._definitions.pop(definition[1], None)
        for argument in _ARGUMENT.findall(line):
            self._definitions.pop(argument, None)
        used = (self._definitions.get(name, []) for name in dict.fromkeys(re.findall(SSA_VALUE, line)))
        lines = list(dict.fromkeys(earlier for lines in used for earlier in lines))[-_MOST_OPS:]
        is_op = bool(NVVM_OP.search(line)) or "llvm.inline_asm" in line
        if definition and definition[2] in _SUPPORTING and not is_op:
            if definition[2] != "extractvalue":
                self._definitions[definition[1]] = [*lines, line]
            return ""
        is_mlir = is_op and "@llvm.nvvm." not in line
        return "\n".join([*lines, line]) if is_mlir else line


def unpack(call: Call | str, arguments: Iterable[tuple[str, Any]] | None = None) -> Intrinsic:
    """The tuple for a `Call`, a line of LLVM IR, or a name and (type, value) pairs, in any LLVM version.

    >>> from gpudesc.intrinsics import unpack
    >>> unpack("call void @llvm.nvvm.cp.async.bulk.wait.group(i32 2)")
    WaitGroup(count=2, read=False)
    """
    return Intrinsic.unpack(call, arguments)


def translate(text: str, dialect: str) -> str:
    """Translate one instruction, or an LLVM `declare` line, into one line of "llvm22", "llvm24", "ptx" or "mlir".

    >>> from gpudesc.intrinsics import translate
    >>> translate("cp.async.bulk.wait_group 2;", "llvm24")
    'call void @llvm.nvvm.cp.async.bulk.wait.group(i32 2)'
    """
    return translation(text, dialect, None, None)[0]


def translation(text: str, dialect: str, target: Target | None, prefix: str | None) -> tuple[str, list[Finding]]:
    """The translated line and its findings. A guard or a statement that the translation drops gives a warning."""
    code = code_in(text).strip()
    if dialect in LLVM_DIALECTS and code.startswith("declare") and "\n" not in code:
        return _declaration(code, dialect), []
    found = _read(text, target)
    parsed = found if isinstance(found, Parsed) else _judged(found, target)
    findings = list(parsed.findings)
    if isinstance(found, PastedInstruction) and found.guard and found.dialects == (dialect,) == ("ptx",):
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
