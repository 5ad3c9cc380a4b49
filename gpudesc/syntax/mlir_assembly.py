"""Parses llvm.inline_asm and nvvm.inline_ptx, MLIR's ops for inline PTX, into the LLVM call that they lower to."""

import re
from typing import NamedTuple

from gpudesc.findings import unreadable
from gpudesc.phrases import count, quote
from gpudesc.syntax.brackets import closing, split_list
from gpudesc.syntax.llvm import CallSyntax, TypedValue, unescape
from gpudesc.syntax.mlir import SSA_VALUE, constants_in, results_in, types_at

_INLINE_ASM = re.compile(r'llvm\.inline_asm[\w\s=<>#.]{0,200}+"([^"]*+)"\s*+,\s*+"([^"]*+)"([^:]*+):')
_MEMBER = re.compile(rf"({SSA_VALUE})\s*+=\s*+llvm\.extractvalue\b")

_INLINE_PTX = "nvvm.inline_ptx"
_CODE = re.compile(r'\s*+"([^"]*+)"')
_GENERIC_CODE = re.compile(r'\bptxCode\s*+=\s*+"([^"]*+)"')
_SEGMENTS = re.compile(r"\boperandSegmentSizes\s*+=\s*+array<i32:\s*+(\d{1,4}),\s*+(\d{1,4}),\s*+([01])>")
_GROUP = re.compile(r"\s*+(r[ow])\s*+\(")
_PREDICATE = re.compile(rf"\s*+,\s*+predicate\s*+=\s*+({SSA_VALUE})")
_NAMED_OPERAND = re.compile(r"\{\$(rw|w|r)(\d{1,4})\}")
# The order in which the op numbers its operands, by their names in the code.
_ORDER = ("rw", "w", "r")


class Assembly(NamedTuple):
    """Inline assembly as an LLVM call, with the names of its results and the predicate that guards it."""

    call: CallSyntax
    results: list[str]
    predicate: str | None = None


class _InlinePtx(NamedTuple):
    """An nvvm.inline_ptx op: its code, and its read-only and read-write operands."""

    code: str
    read: list[str]
    updated: list[str]
    predicate: str | None
    result_count: int


def find_inline_assembly(text: str) -> Assembly | None:
    """The inline assembly in a text without comments, if it has any."""
    if op := _INLINE_ASM.search(text):
        before = text[: op.start()]
        call = CallSyntax("", "", _arguments(split_list(op[3]), before), "", unescape(op[1]), op[2])
        return Assembly(call, _MEMBER.findall(text, op.end()) or results_in(before))
    before, name, rest = text.partition(_INLINE_PTX)
    if not name:
        return None
    return _lowered(_generic_form(rest) if rest.startswith('"(') else _short_form(rest), before)


def _arguments(names: list[str], before: str) -> list[TypedValue]:
    constants = constants_in(before)
    return [TypedValue("i64", str(constants.get(name, name))) for name in names]


def _short_form(text: str) -> _InlinePtx:
    code = _CODE.match(text)
    if not code:
        raise unreadable(f"{_INLINE_PTX} has no code", "Paste the whole op.")
    groups: dict[str, list[str]] = {"ro": [], "rw": []}
    position = code.end()
    while group := _GROUP.match(text, position):
        position = closing(text, group.end() - 1) + 1
        groups[group[1]] = re.findall(SSA_VALUE, text[group.end() : position].partition(":")[0])
    predicate = _PREDICATE.match(text, position)
    _, arrow, results = re.sub(r'"[^"]*+"', "", text[position:]).rpartition("->")
    result_count = len(types_at(results, 0).listed) if arrow else 0
    return _InlinePtx(code[1], groups["ro"], groups["rw"], predicate[1] if predicate else None, result_count)


def _generic_form(text: str) -> _InlinePtx:
    names = split_list(text[2 : closing(text, 1)])
    code, segments = _GENERIC_CODE.search(text), _SEGMENTS.search(text)
    sizes = [int(size) for size in segments.groups()] if segments else []
    if not code or not sizes or sum(sizes) != len(names):
        raise unreadable(f"{_INLINE_PTX} needs ptxCode, and operandSegmentSizes for {count(len(names), 'operand')}")
    read, updated, has_predicate = sizes
    results = types_at(re.sub(r'"[^"]*+"', "", text[1:]).rpartition("->")[2], 0).listed
    predicate = names[-1] if has_predicate else None
    return _InlinePtx(code[1], names[:read], names[read : read + updated], predicate, len(results))


def _lowered(op: _InlinePtx, before: str) -> Assembly:
    code = unescape(op.code)
    # MLIR numbers only the named operands that the code uses, so one that is left out shifts those after it.
    used = sorted({(_ORDER.index(kind), int(index)) for kind, index in _NAMED_OPERAND.findall(code)})
    numbers = {operand: number for number, operand in enumerate(used)}
    code = _NAMED_OPERAND.sub(lambda name: f"${numbers[_ORDER.index(name[1]), int(name[2])]}", code)
    code = re.sub(r"%(?=\d)", "$", code)
    written = len(op.updated) + op.result_count
    for number in re.findall(r"(?<![\w$])\$(\d{1,9})", code):
        if int(number) >= (given := written + len(op.read) + bool(op.predicate)):
            raise unreadable(f"{quote(op.code)} uses operand {number}, but the op has {count(given, 'operand')}")
    inputs = _arguments([*op.read, *op.updated, *filter(None, [op.predicate])], before)
    ties = map(str, range(len(op.updated)))
    constraints = ",".join([*["=r"] * written, *["n"] * len(op.read), *ties])
    named = results_in(before) or [f"%result{index}" for index in range(op.result_count)]
    return Assembly(CallSyntax("", "", inputs, "", code, constraints), [*op.updated, *named], op.predicate)
