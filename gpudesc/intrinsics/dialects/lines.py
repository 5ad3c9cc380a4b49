"""Finds the one instruction in pasted text, in PTX, LLVM IR or MLIR."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from gpudesc.findings import bad_argument, unreadable
from gpudesc.intrinsics.dialects.llvm import read_call
from gpudesc.intrinsics.dialects.mlir_reader import read_op
from gpudesc.intrinsics.dialects.names import from_llvm, ptx_text, unquoted
from gpudesc.intrinsics.dialects.ptx_opcodes import family_of_opcode
from gpudesc.intrinsics.dialects.ptx_reader import read_instruction
from gpudesc.intrinsics.dialects.ptx_writer import SCRATCH_PREFIX
from gpudesc.intrinsics.dialects.tables.llvm import PREFIX
from gpudesc.intrinsics.llvm import AssemblyCall, Call, CallWithResults
from gpudesc.intrinsics.model.draft import Draft
from gpudesc.pastes.code import pieces_of_code
from gpudesc.phrases import count, printable, quote
from gpudesc.syntax.brackets import split_list
from gpudesc.syntax.expressions import evaluate
from gpudesc.syntax.llvm import NAME, CallSyntax, find_call, strip_comments, typed
from gpudesc.syntax.mlir import find_op
from gpudesc.syntax.mlir_assembly import find_inline_assembly
from gpudesc.syntax.ptx import Statement, statements
from gpudesc.syntax.text import LINE_LIMIT, clean, line_too_long

_CUDA = re.compile(r'\s*+(?:"(?!nvvm\.|\w++"\s*+:)|(?:__)?asm)')
_LLVM = re.compile(r"llvm\.nvvm\.|\b(?:call|declare)\b[^;]*?(?:@|\basm\b)", re.I)
_RESULT = re.compile(rf"(%{NAME})\s*+=\s*+")
_MEMBER = re.compile(rf"\s*+(%{NAME})\s*+=\s*+extractvalue\s[^%]*+%{NAME},\s*+\d++")


class PastedInstruction(NamedTuple):
    """An instruction that was read from text, with its language and whatever stood around it, such as a guard."""

    draft: Draft
    dialects: tuple[str, ...]
    guard: str | None = None
    other_statement: str | None = None
    # What surrounds an LLVM call: `tail`, and attributes or metadata.
    before: str = ""
    after: str = ""
    # The attributes of an MLIR op that MLIR itself ignores.
    discarded: tuple[str, ...] = ()


def code_in(text: object) -> str:
    """The code in pasted text. The quotes of a CUDA asm statement are kept, for `read_ptx` to take apart."""
    if not isinstance(text, str):
        raise bad_argument(f"expected text, not {quote(text)}")
    if len(text) > LINE_LIMIT:
        raise line_too_long()
    text = clean(text)
    return text if _CUDA.match(text) else "\n".join(pieces_of_code(text))


def read_mlir(uncommented: str) -> PastedInstruction | None:
    """The nvvm op or the inline assembly in MLIR without comments; None if there is neither."""
    if assembly := find_inline_assembly(uncommented):
        line = _read_assembly(assembly.call, assembly.results)
        return line._replace(guard=ptx_text(assembly.predicate, "guard")) if assembly.predicate else line
    if syntax := find_op(uncommented):
        op = read_op(syntax)
        return PastedInstruction(op.draft, ("mlir",), op.predicate, discarded=op.discarded)
    return None


def is_llvm(code: str) -> bool:
    return bool(_LLVM.search(code[:2000]))


def read_ptx(code: str, names: Mapping[str, object] | None = None) -> PastedInstruction:
    """The one modelled instruction in a fragment of PTX. `names` maps registers to the operands they stand for."""
    found = [statement for statement in statements(_from_cuda(code), fragment=True) if statement.opcode[0].isalpha()]
    if not found:
        raise unreadable(f"no instruction in {quote(code.strip())}")
    modelled = [statement for statement in found if family_of_opcode(statement.opcode)]
    if len(modelled) > 1:
        raise unreadable(f"{count(len(modelled), 'instruction')} in one line", "Give one a line.")
    instruction = (modelled or found)[0]
    place = found.index(instruction)
    known, others = dict(names or {}), found[place + 1 :]
    for earlier in found[:place]:
        destination = earlier.operands.partition(",")[0].strip()
        known[destination] = _moved_value(earlier)
        if known[destination] is None:
            del known[destination]
            others.append(earlier)
    draft = read_instruction(instruction.opcode, split_list(instruction.operands), known)
    guard = "".join((instruction.guard or "").split())
    is_guarded = guard and known.get(guard) != 1
    return PastedInstruction(draft, ("ptx",), guard if is_guarded else None, others[0].opcode if others else None)


def _moved_value(statement: Statement) -> object:
    """The constant that a mov puts into a register, which then counts as that constant. None for other statements."""
    if not statement.opcode.startswith("mov.") or statement.guard:
        return None
    destination, _, source = statement.operands.partition(",")
    number = evaluate(source.strip())
    return source.strip() if number is None and destination.startswith(SCRATCH_PREFIX) else number


def _from_cuda(text: str) -> str:
    """The PTX in the string literals of a C++ asm statement. Other text is returned as it is."""
    literals = re.match(r'[^"]*+((?:"[^"]*+"?+\s*+)*)', text) if _CUDA.match(text) else None
    if not literals:
        return text
    joined = re.sub(r'"\s*+"?', "", literals[1])
    return re.sub(r"\\[nt]", " ", joined).replace("%%", "%")


def call_in(code: str) -> CallSyntax:
    lines = [line for line in strip_comments(code).splitlines() if line.strip()]
    calls = [line for line in lines if not line.lstrip().startswith("declare")]
    line = re.sub(r"(?<![@\w.])llvm\.nvvm\.", r"@\g<0>", " ".join(calls or lines), count=1)
    if line.lstrip().startswith(("CALL", "TAIL", "DECLARE")):
        line = line.lower()
    if not (call := find_call(line)):
        raise unreadable(f"no argument list in {quote(code.strip())}", "Paste the whole call.")
    if PREFIX in call.after:
        raise unreadable("more than one call in one line", "Give one a line.")
    return call


def read_llvm(code: str) -> PastedInstruction:
    call = call_in(code)
    result = _RESULT.search(call.before)
    results = _MEMBER.findall(call.after) or ([result[1]] if result else [])
    if not call.callee:
        return _read_assembly(call, results)
    if not all(argument.value for argument in call.arguments):
        raise unreadable("this is a declaration, which holds no arguments", "Paste a call.")
    arguments = [(kind, unquoted(from_llvm(kind, text))) for kind, text in call.arguments]
    draft, versions = read_call(call.callee[1:].strip('"'), arguments, results)
    dialects = tuple(f"llvm{version}" for version in versions) or ("llvm",)
    if results:
        return PastedInstruction(draft, dialects)
    before = re.match(r"\s*(?:(?:must|no)?tail\s+)?", call.before)
    return PastedInstruction(draft, dialects, before=before[0] if before else "", after=printable(call.after))


def _read_assembly(call: CallSyntax, results: list[str]) -> PastedInstruction:
    template, inputs, result_count = call.assembly()
    operands: dict[str, object] = {f"${index}": name for index, name in enumerate(results[:result_count])}
    operands |= {placeholder: unquoted(from_llvm(*argument)) for placeholder, argument in inputs.items()}
    # Each placeholder becomes a register first, since it may stand inside an operand, as in [$1 + 64].
    registers = {}
    for placeholder, operand in operands.items():
        invented = f"in{placeholder[1:]}"
        registers[placeholder] = ptx_text(operand, invented) if isinstance(operand, str) else f"%{invented}"
    text = re.sub(r"\$\d+", lambda match: registers.get(match[0], match[0]), template)
    return read_ptx(text, {registers[placeholder]: operand for placeholder, operand in operands.items()})


def read_packed(call: Call | str, arguments: Iterable[tuple[str, object]] | None) -> Draft:
    """The draft for a `Call`, a line of LLVM IR, or a name and (type, value) pairs."""
    if isinstance(call, AssemblyCall):
        return read_llvm(str(call)).draft
    if isinstance(call, Call):
        results = [name for _, name in call.results] if isinstance(call, CallWithResults) else []
        return read_call(PREFIX + call.name.removeprefix(PREFIX), call.arguments, results)[0]
    if not isinstance(call, str):
        raise bad_argument(f"expected a Call or text, not {quote(call)}")
    if arguments is None:
        return read_llvm(code_in(call)).draft
    try:
        pairs = [(typed(kind).type, value) for kind, value in arguments]
    except (TypeError, AttributeError, ValueError):
        raise bad_argument("arguments must be pairs of an LLVM type and a value") from None
    return read_call(PREFIX + call.removeprefix("@").removeprefix(PREFIX), pairs)[0]
