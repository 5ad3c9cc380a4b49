"""Reads a pasted line: an LLVM call, a PTX instruction, an MLIR op or a Fortran name."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from gpudesc.findings import DescriptorError, Finding, InputError, bad_argument, rule, unreadable
from gpudesc.intrinsics import fortran, llvm, mlir, ptx
from gpudesc.intrinsics.base import Intrinsic
from gpudesc.intrinsics.names import from_llvm, ptx_text
from gpudesc.intrinsics.parsed import DIALECTS, Parsed, assemble
from gpudesc.intrinsics.templates import DIALECT, SIGNATURE, UNMODELLED
from gpudesc.phrases import count, printable, quote
from gpudesc.syntax.brackets import split_list
from gpudesc.syntax.expressions import evaluate
from gpudesc.syntax.llvm import CallSyntax, find_call, strip_comments, typed
from gpudesc.syntax.paste import pieces_of_code
from gpudesc.syntax.ptx import statements
from gpudesc.syntax.text import LINE_LIMIT, clean, line_too_long
from gpudesc.targets import BLOCK_SPELLING, SCALE_VEC_SPELLING, Feature, Target, to_target

LOST = rule("intrinsic.lost", "gpudesc", "Says that a predicate or another statement is no part of the tuple")

_CUDA = re.compile(r'\s*+(?:"(?!nvvm\.|\w++"\s*+:)|(?:__)?asm)')
_LLVM = re.compile(r"llvm\.nvvm\.|\b(?:call|declare)\b[^;]*?(?:@|\basm\b)", re.I)


def parse(text: str, target: Target | str | None = None) -> Parsed:
    """The fields and findings of one instruction, legal or not.

    Raises `DescriptorError` only if the text cannot be read or names something that gpudesc does not model.
    """
    chosen, text = None if target is None else to_target(target), _cleaned(text)
    code = re.sub(r"//.*", "", text)
    if op := mlir.OP_NAME.search(code):
        cls, fields, predicate = mlir.read(code, op)
        findings = _guard_note(predicate)
        if predicate and fields["cache_hint"] is not None:
            findings.append(SIGNATURE.error("MLIR takes no cache hint with a predicate", "Branch around the op."))
        return assemble(cls, fields, findings, ("mlir",), chosen)
    if _LLVM.search(code[:2000]):
        return _parse_llvm(text, chosen)
    return fortran.parse(text) or parse_ptx(text, chosen)


def _cleaned(text: str) -> str:
    """The code in pasted text."""
    if not isinstance(text, str):
        raise bad_argument(f"expected text, not {quote(text)}")
    if len(text) > LINE_LIMIT:
        raise line_too_long()
    text = clean(text)
    return text if _CUDA.match(text) else "\n".join(pieces_of_code(text))


def instruction_lines(line: str) -> list[str]:
    """The instructions on a line of input: none for a comment or a fence, and several if newlines are escaped."""
    lines = (code.strip("\r") for code in _cleaned(line).split("\n"))
    return [code for code in lines if code.strip() and not code.lstrip().startswith(("//", ";", "!"))]


def _guard_note(guard: str | None) -> list[Finding]:
    hint = "In another language, branch around the instruction."
    return [LOST.note(f"the instruction runs only under the predicate {quote(guard)}", hint)] if guard else []


def spelled_features(traits: Mapping[str, Any]) -> dict[Feature, Feature]:
    """What a spelling needs in place of a feature of the tuple, or beside them."""
    needed = {feature: feature for feature in traits.values() if isinstance(feature, Feature)}
    return needed | ({BLOCK_SPELLING: SCALE_VEC_SPELLING} if "scale_vec" in traits else {})


def _from_cuda(text: str) -> str:
    """The PTX in the string literals of a C++ asm statement. Other text is returned as it is."""
    if not _CUDA.match(text):
        return text
    literals = re.match(r'[^"]*+((?:"[^"]*+"?+\s*+)*)', text)
    return re.sub(r'"\s*+"?|\\[nt]', lambda match: " " * (match[0][0] != '"'), literals[1] if literals else "").replace(
        "%%", "%"
    )


def parse_ptx(text: str, target: Target | None, names: Mapping[str, Any] | None = None) -> Parsed:
    """The one modelled instruction in a fragment of PTX. `names` maps registers to the operands they stand for."""
    found = [s for s in statements(_from_cuda(_cleaned(text)), fragment=True) if s.opcode[0].isalpha()]
    if not found:
        raise unreadable(f"no instruction in {quote(text.strip())}")
    known = [statement for statement in found if ptx.syntax_of(statement.opcode)]
    if len(known) > 1:
        raise unreadable(f"{count(len(known), 'instruction')} in one line", "Give one a line.")
    statement = (known or found)[0]
    opcode = ptx.read_opcode(statement.opcode)
    fields, findings, whole = ptx.read_operands(opcode, split_list(statement.operands))
    values, place = dict[Any, Any](names or {}), found.index(statement)
    others = found[place + 1 :]
    for earlier in found[:place]:
        # A constant moved into a register on the same line counts as that constant.
        name, _, source = (part.strip() for part in earlier.operands.partition(","))
        number = evaluate(source)
        if (
            earlier.opcode.startswith("mov.")
            and not earlier.guard
            and (number is not None or name.startswith("const_"))
        ):
            values[name] = source if number is None else number
        else:
            values.pop(name, None)
            others.append(earlier)
    if others:
        findings.append(LOST.note(f"the line also holds {quote(others[0].opcode)}, which is no part of the tuple"))
    if whole:
        fields = {
            k: tuple(values.get(x, x) for x in v) if type(v) is tuple else values.get(v, v) for k, v in fields.items()
        }
    guard = statement.guard and "".join(statement.guard.split())
    guard = None if guard and values.get(guard) == 1 else guard
    options: dict[str, Any] = {"around": (f"@{printable(guard)} " if guard else "", ""), "whole": whole}
    notes = findings + _guard_note(guard)
    return assemble(
        opcode.syntax.cls, fields, notes, ("ptx",), target, features=spelled_features(opcode.traits), **options
    )


def _parse_assembly(call: CallSyntax, target: Target | None) -> Parsed:
    template, inputs, _ = call.assembly()
    values = {name: from_llvm(*argument) for name, argument in inputs.items()}
    registers = {
        name: ptx_text(v, f"in{name[1:]}", 64) if isinstance(v, str) else f"%in{name[1:]}" for name, v in values.items()
    }
    text = re.sub(r"\$\d+", lambda match: registers.get(match[0], match[0]), template)
    return parse_ptx(text, target, {registers[name]: value for name, value in values.items()})


def _find(text: str) -> CallSyntax:
    lines = [line for line in strip_comments(text).splitlines() if line.strip()]
    if len(lines) > 1:
        lines = [line for line in lines if not line.lstrip().startswith("declare")] or lines
    line = re.sub(r"(?<![@\w.])llvm\.nvvm\.", r"@\g<0>", " ".join(lines), count=1)
    if line.lstrip().startswith(("CALL", "TAIL", "DECLARE")):
        line = line.lower()
    if not (call := find_call(line)):
        raise unreadable(f"no argument list in {quote(text.strip())}", "Paste the whole call.")
    if "llvm.nvvm." in call.after:
        raise unreadable("more than one call in one line", "Give one a line.")
    return call


def _parse_llvm(text: str, target: Target | None) -> Parsed:
    call = _find(text)
    if not call.callee:
        return _parse_assembly(call, target)
    if not all(argument.value for argument in call.arguments):
        raise unreadable("this is a declaration, which holds no arguments", "Paste a call.")
    before = re.match(r"\s*(?:(?:must|no)?tail\s+)?", call.before)
    around = before[0] if before else "", printable(call.after)
    return _from_arguments(call.callee[1:], call.arguments, target, around, texts=True)


def match_signature(name: str, types: Sequence[str]) -> tuple[llvm.Signature, tuple[int, ...], list[Finding]]:
    """The signature of a call and the versions that have it; or else the nearest, no version, and a finding."""
    named = llvm.signatures_named(name.lower().replace(".l2", ".L2")) if len(name) < 200 else ()
    if not named:
        hint = "It knows llvm.nvvm.tcgen05.mma and the llvm.nvvm.cp.async.bulk copies of LLVM 22 and 24."
        raise InputError([UNMODELLED.error(f"gpudesc does not model the intrinsic {quote(name, 100)}", hint)])
    if fitting := [(version, signature) for version, signature in named if signature.types == tuple(types)]:
        return fitting[-1][1], tuple(version for version, _ in fitting), []
    if older := [signature for signature in llvm.older_signatures(name) if signature.types == tuple(types)]:
        return older[0], (22,), []
    version, nearest = min(named, key=lambda pair: abs(len(pair[1].types) - len(types)))
    problem = f"the call has {count(len(types), 'argument')}, must have {len(nearest.types)}"
    if len(types) == len(nearest.types):
        i = next(i for i, kind in enumerate(types) if kind != nearest.types[i])
        problem = f"argument {i + 1} ({nearest.fields[i]}) is {quote(types[i])}, must be {nearest.types[i]}"
    expected = ", ".join(f"{kind} {field}" for kind, field in zip(nearest.types, nearest.fields, strict=True))
    return nearest, (), [SIGNATURE.error(problem, f"LLVM {version} expects ({expected})")]


def _from_arguments(
    name: str, arguments: Sequence[tuple[str, Any]], target: Target | None, around: tuple[str, str], *, texts: bool
) -> Parsed:
    signature, versions, findings = match_signature(name.strip('"'), [kind for kind, _ in arguments])
    cls = signature.form.cls
    if not versions:
        return assemble(cls, {}, findings, ("llvm",), target, whole=False)
    values = [from_llvm(kind, value) if texts else value for kind, value in arguments]
    fields, findings = signature.read(values)
    findings += ptx.rank_findings(signature.traits, fields)
    return assemble(cls, fields, findings, tuple(f"llvm{version}" for version in versions), target, around=around)


def unpack(call: llvm.Call | str, arguments: Iterable[tuple[str, Any]] | None = None) -> Intrinsic:
    """The tuple for a `Call`, a line of LLVM IR, or a name and (type, value) pairs. The signature tells the version."""
    if isinstance(call, llvm.Call):
        return unpack(call.name, call.arguments)
    if not isinstance(call, str):
        raise bad_argument(f"expected a Call or text, not {quote(call)}")
    if arguments is None:
        return _parse_llvm(_cleaned(call), None).to_intrinsic()
    try:
        pairs = [(typed(kind).type, value) for kind, value in arguments]
    except (TypeError, AttributeError, ValueError):
        raise bad_argument("arguments must be pairs of an LLVM type and a value") from None
    name = llvm.PREFIX + call.removeprefix("@").removeprefix(llvm.PREFIX)
    return _from_arguments(name, pairs, None, ("", ""), texts=False).to_intrinsic()


def translate_declaration(text: str, dialect: str) -> str | None:
    """A `declare` line for another LLVM version, or None if the text is no declaration."""
    text = _cleaned(text)
    if not (dialect.startswith("llvm") and text.lstrip().startswith("declare") and "\n" not in text.strip()):
        return None
    call = _find(text)
    signature, versions, findings = match_signature(call.callee[1:], [argument.type for argument in call.arguments])
    if not versions:
        raise DescriptorError(findings)
    # Each choice of immediates is tried, since another version may put one of them in the name.
    choices = [list(p.codes or [0]) if p.how in ("immediate", "flag") else ["%x"] for p, _ in signature.slots]
    results = set()
    for pick in range(max(map(len, choices), default=1)):
        source = signature.form.cls._unchecked(signature.read([codes[pick % len(codes)] for codes in choices])[0])
        try:
            results.add(source.pack(int(dialect[4:])).declaration)
        except DescriptorError:
            if not pick:
                raise
    if len(results) > 1:
        raise DescriptorError([DIALECT.error(f"{dialect} has {len(results)} names for this; declare those you call")])
    return results.pop() + printable(call.after)


def translate(text: str, dialect: str) -> str:
    """One instruction, or an LLVM `declare` line, as one line of "llvm22", "llvm24", "ptx" or "mlir"."""
    return (dialect in DIALECTS and translate_declaration(text, dialect)) or parse(text).translate(dialect)
