"""Tuples to MLIR ops, and the tensor store and reduce ops back to tuples."""

import re
from typing import Any

from gpudesc.bits.known import signed
from gpudesc.findings import InputError, unreadable
from gpudesc.intrinsics import llvm
from gpudesc.intrinsics.base import Intrinsic
from gpudesc.intrinsics.bulk import WaitGroup
from gpudesc.intrinsics.mlir_tables import OPS
from gpudesc.intrinsics.names import mlir_text
from gpudesc.intrinsics.templates import UNMODELLED, inexpressible, left_out, spell
from gpudesc.intrinsics.tensor import TensorReduce, TensorStore
from gpudesc.intrinsics.vocabulary import to_mode, to_reduction
from gpudesc.phrases import quote
from gpudesc.syntax.brackets import split_list


def _type(kind: str) -> str:
    if kind.startswith("ptr"):
        return "!llvm.ptr" + re.sub(r"ptr(?: addrspace\((\d)\))?", lambda m: f"<{m[1]}>" if m[1] else "", kind)
    return f"vector{kind.replace(' ', '')}" if kind[0] == "<" else kind


class _Constants(list[str]):
    """The ops that define an op's constant operands."""

    def __init__(self, prefix: str) -> None:
        super().__init__()
        self._prefix = mlir_text(f"{prefix}_", "c")[:-1]

    def _define(self, op: str) -> str:
        name = f"{self._prefix}_{len(self)}"
        self.append(f"{name} = {op}")
        return name

    def name(self, value: Any, kind: str, field: str) -> str:
        spelled = _type(kind)
        if isinstance(value, str):
            return mlir_text(value, field)
        if isinstance(value, tuple):
            words = ", ".join("0" if isinstance(word, str) else str(signed(word, 32)) for word in value)
            vector = self._define(f"llvm.mlir.constant(dense<[{words}]> : {spelled}) : {spelled}")
            for index, word in enumerate(value):
                if isinstance(word, str):
                    place = f"{vector}[{self.name(index, 'i32', field)} : i32]"
                    vector = self._define(f"llvm.insertelement {mlir_text(word, field)}, {place} : {spelled}")
            return vector
        if kind.startswith("ptr"):
            return self._define(f"llvm.inttoptr {self.name(value, 'i64', field)} : i64 to {spelled}")
        number = int(value) if kind == "i1" else signed(int(value), int(kind[1:]))
        return self._define(f"llvm.mlir.constant({number} : {kind}) : {kind}")


def write(source: Intrinsic, version: int, prefix: str) -> str:
    # The op lowers to the call, so it has the call's types and cannot do what the call cannot.
    call, dialect = llvm.pack(source, version), f"MLIR {version}"
    types = dict(zip(call.fields, call.types, strict=True))
    op = next(op for op in OPS[version] if isinstance(source, op.cls))
    fields = op.operands.split()
    for name, default in left_out(
        op.cls, [*fields, *(piece.trait for piece in op.properties), "a_in_tmem", "space", "count"]
    ):
        if getattr(source, name) != default:
            raise inexpressible(dialect, source, name)
    constants, names, kinds, sizes = _Constants(prefix), [], [], []
    for entry in fields:
        field = entry.rstrip("?")
        value = getattr(source, field, None)
        values = () if value is None else value if field in ("coordinates", "offsets") else (value,)
        names += [constants.name(item, types[field], field) for item in values]
        kinds += [_type(types[field]) for _ in values]
        sizes += [str(len(values))] if values or entry == field else []
    properties = [text for piece in op.properties if (text := spell([piece], source, dialect))]
    properties += [f"group = {source.count} : i32"] if isinstance(source, WaitGroup) else []
    properties += [f"operandSegmentSizes = array<i32: {', '.join(sizes)}>"] if op.segments else []
    shown = f" <{{{', '.join(properties)}}}>" if properties else ""
    line = f'"nvvm.{spell(op.name, source, dialect)}"({", ".join(names)}){shown} : ({", ".join(kinds)}) -> ()'
    return "\n".join([*constants, line])


OP_NAME = re.compile(r"(?<![\w.#!])(nvvm\.[\w.]++)", re.I)
_READABLE = {
    "nvvm.cp.async.bulk.tensor.global.shared.cta": TensorStore,
    "nvvm.cp.async.bulk.tensor.reduce": TensorReduce,
}
_VALUE = r"%[\w$.#-]++"
_SHORT = re.compile(rf"\s*+({_VALUE})\s*+,\s*+({_VALUE})\s*+,\s*+box\s*+\[([^\]]*+)\]", re.I)
_GENERIC = re.compile(
    r'"\s*+\(([^)]*+)\).*?operandSegmentSizes\s*+=\s*+array<i32:\s*+1,\s*+1,\s*+(\d),\s*+([01])', re.I
)
_SETTING = re.compile(rf"\b(\w++)\s*+=\s*+(?:#nvvm(?:\.\w++<|<\w++\s++))?({_VALUE}|\w++)")
_CONSTANT = re.compile(rf"({_VALUE})\s*+=\s*+(?:llvm\.mlir|arith)\.constant[\s(]++(-?\d{{1,20}})\b")


def read(text: str, name: re.Match[str]) -> tuple[type[Intrinsic], dict[str, Any], str | None]:
    """The class, fields and predicate of a tensor store or reduce, in short or generic syntax."""
    cls = _READABLE.get(name[1].lower())
    if not cls:
        hint = "Of MLIR it reads the tensor store and reduce ops; paste the LLVM call or the PTX instead."
        raise InputError([UNMODELLED.error(f"gpudesc does not model the MLIR op {quote(name[1])} as input", hint)])
    settings = {key.lower(): value for key, value in _SETTING.findall(text, name.end())}
    if short := _SHORT.match(text, name.end()):
        operands, hint_name = [short[1], short[2], *split_list(short[3])], settings.pop("l2_cache_hint", None)
    elif (generic := _GENERIC.match(text, name.end())) and len(split_list(generic[1])) >= 2 + int(generic[2]) + int(
        generic[3]
    ):
        listed, end = split_list(generic[1]), 2 + int(generic[2])
        operands, hint_name = listed[:end], listed[end] if int(generic[3]) else None
        settings |= zip(["predicate"], listed[end + int(generic[3]) :], strict=False)
    else:
        raise unreadable(f"cannot read the operands of {name[1]}", "Expected: %map, %src, box[%x, ...]")
    if mistyped := [operand for operand in operands if not re.fullmatch(_VALUE, operand)]:
        raise unreadable(f"{quote(mistyped[0])} is not an MLIR value")
    constants = {key: int(value) for key, value in _CONSTANT.findall(text, 0, name.start())}
    tensor_map, src, *coordinates, cache_hint = (constants.get(value or "", value) for value in (*operands, hint_name))
    fields = {"tensor_map": tensor_map, "src": src, "coordinates": coordinates, "cache_hint": cache_hint}
    fields["mode"] = to_mode(settings.pop("mode", "tile"))
    if cls is TensorReduce:
        reduction = settings.pop("redkind", None) or settings.pop("reduction", None)
        if not reduction:
            raise unreadable(f"{name[1]} names no reduction", "Expected redKind = ... or reduction = ...")
        fields["reduction"] = to_reduction(reduction)
    if unknown := settings.keys() - {"predicate", "operandsegmentsizes"}:
        raise InputError([UNMODELLED.error(f"gpudesc does not model the setting {quote(min(unknown))} of {name[1]}")])
    return cls, fields, settings.get("predicate")
