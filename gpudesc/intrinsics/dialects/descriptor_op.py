"""MLIR's nvvm.tcgen05.mma_smem_desc, which masks six encoded fields into a shared-memory descriptor."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from gpudesc.bits.known import KnownBits
from gpudesc.descriptors.matrix import SMEM
from gpudesc.descriptors.reading import Reading, read
from gpudesc.findings import Finding, errors_in, rule, unreadable
from gpudesc.geometry.storage import CHUNK
from gpudesc.intrinsics.dialects.mlir_types import declared_types, given_types, type_faults
from gpudesc.intrinsics.dialects.tables.mlir import Mlir, positional
from gpudesc.intrinsics.model.judge import supporting, target_findings
from gpudesc.intrinsics.parsed import Parsed
from gpudesc.phrases import count, hex_value
from gpudesc.syntax.mlir import OpSyntax
from gpudesc.targets import TCGEN05, Target

MASKED = rule("smem.masked", "MLIR 22 and 24", "A constant operand of mma_smem_desc fits the field that it is cut to")

DESCRIPTOR_OP = "nvvm.tcgen05.mma_smem_desc"
FAMILY = "tcgen05.mma_smem_desc"


class _FieldOperand(NamedTuple):
    """An operand of the op, which gives one field of the descriptor."""

    width: int
    about: str


# By the field of the descriptor, in the op's order.
OPERANDS = {
    "start_address": _FieldOperand(32, "start address in units of 16 bytes: the op does not divide"),
    "leading_byte_offset": _FieldOperand(32, "LBO in units of 16 bytes"),
    "stride_byte_offset": _FieldOperand(32, "SBO in units of 16 bytes"),
    "base_offset": _FieldOperand(8, "128-byte line at which the swizzle pattern begins"),
    "leading_mode": _FieldOperand(1, "false if the LBO is a step, true if it is an address"),
    "swizzle": _FieldOperand(8, "0 none, 1 128B_atom32B, 2 128B, 4 64B, 6 32B"),
}
_OP = Mlir((FAMILY,), positional(" ".join(OPERANDS)), results=("value",))


def _known_bits(fields: Mapping[str, object]) -> KnownBits:
    """The bits that constant operands give. The op has one layout on every target, without sm_107's wider fields."""
    layout = SMEM.layout()
    value, mask = layout.constant_bits, (1 << SMEM.width) - 1
    for name in OPERANDS:
        code = fields[name]
        if isinstance(code, int):
            value |= layout.fields[name].deposit(code)
        else:
            mask &= ~layout.fields[name].mask
    return KnownBits(value, mask)


def reading_of(fields: Mapping[str, object], target: Target | None = None) -> Reading:
    """The descriptor as far as the operands are constants: on a target, or else on the first that takes it."""
    homes = [target] if target in TCGEN05 else SMEM.targets
    readings = [read("smem", _known_bits(fields), None, home) for home in homes]
    return min(readings, key=lambda reading: len(errors_in(reading.findings)))


def _masked(name: str, code: int) -> list[Finding]:
    field = SMEM.layout().fields[name]
    kept = field.extract(field.deposit(code))
    if kept == code:
        return []
    hint = f"If it counts bytes, pass {code // CHUNK}." if field.unit == CHUNK else None
    return [MASKED.warning(f"{name} is {code}, which the op cuts to {kept}, the {field.width} bits of its field", hint)]


def _type_findings(syntax: OpSyntax) -> Iterator[Finding]:
    names = {field: [name] for field, name in zip(OPERANDS, syntax.operands, strict=True)}
    given, faults = given_types(syntax, _OP, names)
    accepted = {field: [f"i{operand.width}"] for field, operand in OPERANDS.items()} | {"value": ["i64"]}
    yield from faults
    yield from type_faults([*given, *declared_types(syntax, names)], accepted)


def parse_op(syntax: OpSyntax, target: Target | None) -> Parsed:
    if len(syntax.operands) != len(OPERANDS):
        raise unreadable(
            f"{DESCRIPTOR_OP} has {count(len(syntax.operands), 'operand')}", f"Expected: {', '.join(OPERANDS)}"
        )
    fields: dict[str, object] = {}
    findings = [*target_findings((TCGEN05,), target), *_type_findings(syntax)]
    for (field, operand), name in zip(OPERANDS.items(), syntax.operands, strict=True):
        code = syntax.constants.get(name)
        fields[field] = name
        if isinstance(code, int):
            fields[field] = code % (1 << operand.width)
            findings += _masked(field, code % (1 << operand.width))
    reading = reading_of(fields, target)
    is_whole = reading.known_mask.bit_count() == SMEM.width
    fields["value"] = hex_value(reading.value, SMEM.width) if is_whole else None
    homes = supporting((TCGEN05,))
    return Parsed(
        family=FAMILY,
        dialects=("mlir",),
        fields=fields,
        targets={home: ptx for home, ptx in homes.items() if reading_of(fields, home).legal} or dict(homes),
        findings=(*findings, *reading.findings),
    )
