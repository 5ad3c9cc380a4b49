"""Writes a draft as an MLIR op in the generic form, which every version reads."""

import itertools
from collections.abc import Iterator

from gpudesc.bits.known import signed
from gpudesc.intrinsics.dialects.assembly import write_llvm
from gpudesc.intrinsics.dialects.names import NameSpeller, mlir_text, mlir_type, vector_name
from gpudesc.intrinsics.dialects.tables.mlir import Mlir, Property
from gpudesc.intrinsics.dialects.tables.pieces import Speller, traits_in
from gpudesc.intrinsics.llvm import AssemblyCall, CallWithResults
from gpudesc.intrinsics.model.draft import Draft
from gpudesc.intrinsics.model.operands import constant

# Numbers the default prefixes, so that any two results can stand in one function.
_BODIES = itertools.count(1)


class _MlirBody:
    """The lines of MLIR that define an op's constant operands."""

    def __init__(self, prefix: str | None) -> None:
        self.lines: list[str] = []
        prefix = f"c.{next(_BODIES)}" if prefix is None else prefix
        self._prefix = mlir_text(f"{prefix}_", "c")
        self._names = NameSpeller(mlir_text)

    def define(self, op: str) -> str:
        name = f"{self._prefix}{len(self.lines)}"
        self.lines.append(f"{name} = {op}")
        return name

    def value(self, operand: object, kind: str, field: str) -> str:
        """The name of the value for an operand of this LLVM type."""
        if isinstance(operand, str):
            return self._names.spell(operand, field)
        if isinstance(operand, tuple):
            return self._vector(operand, kind, field)
        if kind.startswith("ptr"):
            return self.define(f"llvm.inttoptr {self.value(operand, 'i64', field)} : i64 to {mlir_type(kind)}")
        number = constant(operand) or 0
        if kind != "i1":
            number = signed(number, int(kind[1:]))
        return self.define(f"llvm.mlir.constant({number} : {kind}) : {kind}")

    def _vector(self, items: tuple[object, ...], kind: str, field: str) -> str:
        if not kind.startswith("<"):
            return self.value(items[0], kind, field)
        spelled = mlir_type(kind)
        numbers = ", ".join(str(signed(constant(item) or 0, 32)) for item in items)
        vector = self.define(f"llvm.mlir.constant(dense<[{numbers}]> : {spelled}) : {spelled}")
        for index, item in enumerate(items):
            if isinstance(item, str):
                place = f"{vector}[{self.value(index, 'i32', field)} : i32]"
                vector = self.define(f"llvm.insertelement {self.value(item, 'i32', field)}, {place} : {spelled}")
        return vector


def write_mlir(draft: Draft, version: int, prefix: str | None, guard: str | None = None) -> str:
    assert draft.form
    # The op lowers to the call, so it has the call's types and cannot do what the call cannot.
    call, body = write_llvm(draft, version, guard), _MlirBody(prefix)
    if isinstance(call, AssemblyCall):
        return _inline_assembly(call, body)
    speller = Speller(f"MLIR {version}", draft.family.name, draft.form)
    op = speller.choose(draft.family.mlir.get(version, ()))
    speller.require_defaults(draft.family.defaults, _mentioned(op))
    types = dict(zip(call.fields, call.types, strict=True))
    names, kinds, segments = [], [], []
    for value in op.operands:
        items = _items(draft, value.field)
        for item in items:
            kind = value.types[0] if len(value.types) == 1 else types[value.field]
            names.append(body.value(item, kind, value.field))
            kinds.append(mlir_type(kind))
        if items or not value.in_name:
            segments.append(str(len(items)))
    properties = [text for entry in op.properties for text in _property(entry, speller)]
    if op.has_segments:
        properties.append(f"operandSegmentSizes = array<i32: {', '.join(segments)}>")
    results = call.results if isinstance(call, CallWithResults) else ()
    result_names = ", ".join(_result_name(name) for _, name in results if name is not None)
    line = f'"nvvm.{speller.text(*op.name)}"({", ".join(names)})'
    if result_names:
        line = f"{result_names} = {line}"
    if properties:
        line += f" <{{{', '.join(properties)}}}>"
    line += f" : ({', '.join(kinds)}) -> ({', '.join(mlir_type(kind) for kind, _ in results)})"
    return "\n".join([*body.lines, line])


def _inline_assembly(call: AssemblyCall, body: _MlirBody) -> str:
    names = ", ".join(map(body.value, call.values, call.types, call.fields))
    results = [mlir_type(kind) for kind, _ in call.results]
    whole = f"!llvm.struct<({', '.join(results)})>" if len(results) > 1 else "".join(results)
    op = (
        f'llvm.inline_asm has_side_effects "{call.name}", "{call.constraints}" {names}'
        f" : ({', '.join(map(mlir_type, call.types))}) -> ({whole})"
    )
    if len(results) > 1:
        struct = body.define(op)
        for index, (_, name) in enumerate(call.results):
            body.lines.append(f"{_result_name(name)} = llvm.extractvalue {struct}[{index}] : {whole}")
    else:
        body.lines.append(" = ".join([*(_result_name(name) for _, name in call.results), op]))
    return "\n".join(body.lines)


def _mentioned(op: Mlir) -> list[str]:
    held = [*(value.field for value in op.operands), *(entry.trait for entry in op.properties)]
    return [*held, *traits_in(op.name), *op.when, *op.results, *op.told_by_types]


def _items(draft: Draft, field: str) -> tuple[object, ...]:
    """The op's operands for a field. A vector is one."""
    operand, role = draft.fields.get(field), draft.family.operands.get(field)
    if operand is None:
        return ()
    return operand if isinstance(operand, tuple) and role and not role.vector else (operand,)


def _result_name(name: object) -> str:
    if isinstance(name, tuple):
        name = vector_name(name) if len(name) > 1 else name[0]
    return mlir_text(str(name), "result")


def _property(entry: Property, speller: Speller) -> Iterator[str]:
    value = speller.form.traits[entry.trait]
    if value == entry.default and not entry.always:
        return
    if entry.words is not None and value not in entry.words:
        raise speller.inexpressible(entry.trait)
    yield entry.template.format(value if entry.words is None else entry.words[value])
