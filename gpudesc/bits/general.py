"""The general encoder, which takes any input and gives every reason for a refusal.

It is slow. Plain, legal input takes the generated code of `python_steps.py` instead.
"""

from collections.abc import Mapping

from gpudesc.arguments import to_flag, to_integer
from gpudesc.bits.diagnosis import findings_of
from gpudesc.bits.field import Field, ones
from gpudesc.bits.format import Format
from gpudesc.bits.known import KnownBits
from gpudesc.bits.layout import BitLayout
from gpudesc.bits.messages import explain_misfit, explain_narrow_target
from gpudesc.findings import Finding, InputError, Rule, raise_errors
from gpudesc.targets import Target


def encode_strictly(bit_format: Format, layout: BitLayout, values: dict[str, object]) -> int:
    """The packed value, or `DescriptorError`. Turns the numbers and flags in `values` into Python's own."""
    findings: list[Finding] = []
    for name, field in layout.fields.items():
        try:
            if field.is_flag:
                values[name] = to_flag(values[name], name)
            elif field.is_number:
                values[name] = to_integer(values[name], name)
        except InputError as error:
            findings += error.findings
            values[name] = None
    known, misfits = encode_partly(layout, values)
    for field in misfits:
        rule = misfit_rule(bit_format, layout, field, values)
        if wider := _targets_that_fit(bit_format, layout, field, values):
            findings.append(explain_narrow_target(layout, field, values[field.name], rule, wider))
        else:
            findings.append(explain_misfit(layout, field, values[field.name], rule, known))
    raise_errors(findings + findings_of(layout, known, {}))
    return known.value


def encode_partly(layout: BitLayout, values: Mapping[str, object]) -> tuple[KnownBits, list[Field]]:
    """The bits of the fields that can be encoded, and a list of the misfits: those whose value has no code.

    A misfit's bits stay unknown. So do those of a number or flag that is None, whose error was reported already.
    """
    packed = layout.constant_bits
    mask = ones(layout.width)
    misfits = []
    for name, field in layout.fields.items():
        code = _code_for(field, values)
        if code is not None:
            packed |= field.deposit(code)
            continue
        mask &= ~field.mask
        is_reported = values[name] is None and (field.is_flag or field.is_number)
        if not is_reported:
            misfits.append(field)
    return KnownBits(packed, mask), misfits


def misfit_rule(bit_format: Format, layout: BitLayout, field: Field, values: Mapping[str, object]) -> Rule:
    """The rule that a value without a code breaks."""
    if _targets_that_fit(bit_format, layout, field, values):
        return bit_format.rules["target"]
    if field.declared.rule:
        return field.declared.rule
    value = values[field.name]
    if field.declared.suffix and isinstance(value, int) and field.smallest <= value <= field.largest:
        return bit_format.rules["alignment"]
    return bit_format.rules["range"]


def _targets_that_fit(
    bit_format: Format, layout: BitLayout, field: Field, values: Mapping[str, object]
) -> list[Target]:
    fields = {target: bit_format.field(field.name, target, layout.kind) for target in bit_format.targets}
    return [target for target, there in fields.items() if _code_for(there, values) is not None]


def _code_for(field: Field, values: Mapping[str, object]) -> int | None:
    flag = field.declared.doubled_by
    return field.code_of(values[field.name], doubled=flag is not None and values[flag] is True)
