"""Checks the types of an MLIR op's operands and results, as its verifier would."""

import contextlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from gpudesc.findings import DescriptorError, Finding
from gpudesc.intrinsics.dialects.names import mlir_type
from gpudesc.intrinsics.dialects.signatures import packer_for
from gpudesc.intrinsics.dialects.tables.llvm import VERSIONS
from gpudesc.intrinsics.dialects.tables.mlir import PREDICATE, Mlir
from gpudesc.intrinsics.dialects.tables.pieces import SIGNATURE
from gpudesc.intrinsics.model.draft import Draft
from gpudesc.phrases import count, one_of, quote
from gpudesc.syntax.mlir import OpSyntax, is_spelled_out

_SPACES = {
    "!llvm.ptr": "generic",
    "!llvm.ptr<1>": "global",
    "!llvm.ptr<3>": "shared::cta",
    "!llvm.ptr<4>": "constant",
    "!llvm.ptr<6>": "tensor memory",
    "!llvm.ptr<7>": "shared::cluster",
}


class GivenType(NamedTuple):
    """A type that the text gives to an operand or a result of a field."""

    field: str
    type: str


def given_types(
    syntax: OpSyntax, op: Mlir, names: Mapping[str, Sequence[str]], optional: Collection[str] = ()
) -> tuple[list[GivenType], list[Finding]]:
    """The types after the op's colon, each with its field, and a finding if there are too many or too few."""
    listed, results = syntax.types
    # A paste may leave out the types, and one pattern of FileCheck may stand for all of them.
    is_elided = not listed or (len(listed) == 1 and listed[0].startswith("%"))
    if is_elided and not results and not syntax.is_generic:
        return [], []
    fields = [value.field for value in op.operands for _ in names.get(value.field, ())]
    if op.typed is not None and not syntax.is_generic:
        fields = list(op.typed)
    result_fields = [field for field in op.results if field not in fields]
    faults = []
    if len(listed) != len(fields):
        problem = f"{syntax.name} lists {count(len(listed), 'type')}, must list {len(fields)}"
        faults.append(SIGNATURE.error(problem, f"Give those of {one_of(fields, 'and')}." if fields else None))
    if len(results) > len(result_fields) or len(syntax.results) > len(op.results):
        given = count(max(len(results), len(syntax.results)), "result")
        faults.append(SIGNATURE.error(f"{syntax.name} has {given}, must have {len(op.results) or 'none'}"))
    for field in result_fields[len(results) :]:
        if syntax.results or field not in optional:
            faults.append(SIGNATURE.error(f"{syntax.name} gives no type for the result {field}"))
    pairs = [*zip(fields, listed, strict=False), *zip(result_fields, results, strict=False)]
    return [GivenType(*pair) for pair in pairs], faults


def declared_types(syntax: OpSyntax, names: Mapping[str, Sequence[str]]) -> list[GivenType]:
    """The types that earlier text gives to the op's operands."""
    operands = ((field, name) for field, given in names.items() for name in given)
    return [GivenType(field, syntax.declared[name]) for field, name in operands if name in syntax.declared]


def type_faults(given: Sequence[GivenType], accepted: Mapping[str, Sequence[str]]) -> Iterator[Finding]:
    for field, kind in dict.fromkeys(given):
        if field in accepted and kind not in accepted[field] and is_spelled_out(kind):
            wanted = one_of(f"{each} ({_SPACES[each]})" if each in _SPACES else each for each in accepted[field])
            yield SIGNATURE.error(f"{field} has type {quote(kind)}, must have {wanted}")


def accepted_types(draft: Draft, op: Mlir, version: int) -> dict[str, Sequence[str]]:
    """The types that each field may have: those that the op names, or else the one in the call that it lowers to."""
    accepted: dict[str, Sequence[str]] = {PREDICATE: ["i1"]}
    if draft.is_well_formed:
        plain = (name for name, role in draft.family.operands.items() if role.aligned == 1 and not role.holds)
        accepted |= {name: [f"i{draft.width_of(name)}"] for name in plain}
        accepted |= {field: [mlir_type(kind)] for field, kind in _types_in_call(draft, version).items()}
    return accepted | {value.field: list(map(mlir_type, value.types)) for value in op.operands if value.types}


def _types_in_call(draft: Draft, version: int) -> Mapping[str, str]:
    """The type of each field in the draft's LLVM call: in this version or, if it has no such call, in another."""
    assert draft.form
    for each in (version, *VERSIONS):
        with contextlib.suppress(DescriptorError):
            signature = packer_for(draft.family, draft.form, each).signature
            return dict(zip(signature.fields, signature.types, strict=True)) | signature.result_types
    return {}
