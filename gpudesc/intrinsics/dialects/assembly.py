"""Writes a draft as LLVM's inline assembly: the form of an instruction that has no intrinsic, or has a guard."""

import contextlib
from collections.abc import Mapping
from typing import NamedTuple

from gpudesc.findings import DescriptorError
from gpudesc.intrinsics.dialects.llvm import write_call
from gpudesc.intrinsics.dialects.ptx_writer import PtxWriter
from gpudesc.intrinsics.dialects.signatures import check_version
from gpudesc.intrinsics.dialects.tables.pieces import DIALECT
from gpudesc.intrinsics.llvm import Argument, AssemblyCall, Call
from gpudesc.intrinsics.model.draft import Draft

_CONSTRAINT_BY_WIDTH = {1: "b", 16: "h", 32: "r", 64: "l"}


def write_llvm(draft: Draft, version: int, guard: str | None = None) -> Call:
    """The call for a draft: its intrinsic, or inline assembly if it has none or has a guard."""
    check_version(version)
    if draft.family.llvm and not guard:
        return write_call(draft, version)
    return _assembly(draft, guard, _types_in_call(draft, version) if draft.family.llvm else {})


def _types_in_call(draft: Draft, version: int) -> Mapping[str, str]:
    """The pointer types that the operands have in the intrinsic. They keep those in guarded inline assembly."""
    for name, role in draft.family.operands.items():
        if role.vector and isinstance(draft.fields[name], str):
            message = f"inline assembly, which a guard needs, takes no vector such as {name}"
            raise DescriptorError([DIALECT.error(message, "Give its registers one by one, or branch around the call.")])
    with contextlib.suppress(DescriptorError):
        call = write_call(draft, version)
        return {field: kind for field, kind in zip(call.fields, call.types, strict=True) if kind.startswith("ptr")}
    return {}


class _AsmOperand(NamedTuple):
    """An input or result of inline assembly, with its constraint, such as "r" or "=f"."""

    argument: Argument
    field: str
    constraint: str


class _Numbering(PtxWriter):
    """A PTX writer that puts $0, $1 and so on in place of registers, and collects the operands.

    LLVM numbers the results first, so an input is written as `<input N>` until all results are known.
    """

    def __init__(self, draft: Draft, types: Mapping[str, str]) -> None:
        super().__init__(draft)
        self._types = types
        self.inputs: list[_AsmOperand] = []
        self.results: list[_AsmOperand] = []

    def register(self, name: str, field: str, width: int) -> str:
        family = self.draft.family
        kind = family.register_type(self.form, field) or self._types.get(field, f"i{width}")
        constraint = "f" if kind == "float" else _CONSTRAINT_BY_WIDTH[width]
        role = family.operands.get(field)
        if field in family.updated:
            # The input is tied to the result, by the result's number.
            self.inputs.append(_AsmOperand(Argument(kind, name), field, str(len(self.results))))
            stem = self.draft.fields[family.updated[field]]
            name = f"{stem}_{len(self.results)}" if stem else f"{name}.next"
        elif not (role and role.is_result):
            self.inputs.append(_AsmOperand(Argument(kind, name), field, constraint))
            return f"<input {len(self.inputs) - 1}>"
        self.results.append(_AsmOperand(Argument(kind, name), field, f"={constraint}"))
        return f"${len(self.results) - 1}"


def _assembly(draft: Draft, guard: str | None, types: Mapping[str, str]) -> AssemblyCall:
    writer = _Numbering(draft, types)
    template = writer.line(guard)
    inputs, results = writer.inputs, writer.results
    for index in range(len(inputs)):
        template = template.replace(f"<input {index}>", f"${len(results) + index}")
    call = Call(
        template,
        tuple(operand.argument.type for operand in inputs),
        tuple(operand.argument.value for operand in inputs),
        tuple(operand.field for operand in inputs),
    )
    made = AssemblyCall.of(call, [operand.argument for operand in results])
    made.constraints = ",".join([*(operand.constraint for operand in (*results, *inputs)), "~{memory}"])
    return made
