"""The messages for a broken constraint, and for a value that has no code."""

from collections.abc import Sequence

from gpudesc.bits.codes import CodeSet, every_code
from gpudesc.bits.constraint import Constraint
from gpudesc.bits.field import NARROW_BITS, Field
from gpudesc.bits.known import KnownBits
from gpudesc.bits.layout import BitLayout
from gpudesc.findings import Finding, Rule
from gpudesc.phrases import bit_names, number_list, one_of, quote
from gpudesc.targets import Target, target_list

# Among so few codes, a reader finds the nearest without a hint.
_FEW_CODES = 4
# No offset into shared memory has more bits, even in a cluster.
_SHARED_WINDOW_BITS = 24


def explain_constraint(layout: BitLayout, constraint: Constraint, known: KnownBits) -> Finding:
    rule, allowed, hint = constraint.rule, constraint.allowed, constraint.hint
    if allowed is None:
        return Finding(rule.name, constraint.severity, constraint.context, hint)
    field = allowed.field
    if field is layout.reserved:
        return _explain_reserved(layout, rule, known.value & field.mask)
    code = field.code_in(known)
    is_unassigned = code is not None and field.meaning(code) is None
    if is_unassigned:
        wanted = one_of(f"{other} ({_meaning(layout, field, other, known)})" for other in allowed.codes)
    else:
        wanted = _spell(layout, field, allowed.codes, known)
    if hint is None and field.codes is None and code and allowed.codes[_FEW_CODES:]:
        hint = f"The nearest is {field.meaning(allowed.nearest(code))}."
    verb = "must" if constraint.is_error else "should"
    message = f"{_found(layout, field, known)}, {verb} be {wanted} {constraint.context}"
    return Finding(rule.name, constraint.severity, message.rstrip(), hint)


def _found(layout: BitLayout, field: Field, known: KnownBits) -> str:
    code = field.code_in(known)
    if field is layout.constant:
        return f"{bit_names(field.mask)} are {_binary(field, known) if code is None else code}"
    if code is None:
        return f"{field.name} has code {_binary(field, known)}"
    if field.meaning(code) is None:
        return f"{field.name} has code {code} in {bit_names(field.mask)}"
    return f"{field.name} is {_spell(layout, field, [code], known)}"


def _binary(field: Field, known: KnownBits) -> str:
    digits, marks = (f"{field.extract(number):0{field.width}b}" for number in (known.value, known.mask))
    return "0b" + "".join(digit if mark == "1" else "?" for digit, mark in zip(digits, marks, strict=True))


def _meaning(layout: BitLayout, field: Field, code: int, known: KnownBits) -> object:
    """A code's value. If it is unknown whether the value is doubled, the undoubled one."""
    return layout.meaning(field, code, known) or field.meaning(code)


def _spell(layout: BitLayout, field: Field, codes: Sequence[int], known: KnownBits) -> str:
    """Some codes as the values that they stand for, such as "8 to 256 in steps of 8"."""
    if isinstance(codes, range) and codes[_FEW_CODES:]:
        step = codes.step * field.unit
        ends = f"{field.meaning(codes[0])} to {field.meaning(codes[-1])}"
        return f"{ends} in steps of {step}" if step > 1 else ends
    values = [_meaning(layout, field, code, known) for code in sorted(codes)]
    if field.is_flag:
        return one_of("set" if value else "clear" for value in values)
    if field.is_number:
        return number_list(value for value in values if isinstance(value, int))
    return one_of(values)


def _explain_reserved(layout: BitLayout, rule: Rule, stray: int) -> Finding:
    users: dict[str, list[str]] = {}
    for field in layout.fields.values():
        for span in field.declared.spans:
            if span.mask & stray and span.needs and (span.kinds is None or layout.kind in span.kinds):
                users.setdefault(target_list(span.needs.targets, "and"), []).append(field.name)
    message = f"reserved {bit_names(stray)} {'is' if stray.bit_count() == 1 else 'are'} set, must be 0"
    if users:
        elsewhere = "; ".join(f"part of {one_of(names, 'and')} on {targets}" for targets, names in users.items())
        message += f" on {layout.target} ({elsewhere})"
    return rule.error(message)


def explain_narrow_target(layout: BitLayout, field: Field, value: object, rule: Rule, wider: list[Target]) -> Finding:
    """The error for a value that fits its field only on the `wider` targets."""
    message = f"{_given(field, value)}, which {layout.target} cannot encode"
    if field.declared.suffix:
        message += f": the largest is {field.largest}{field.declared.suffix}"
    return rule.error(message, f"The field is wide enough on {target_list(wider, 'and')}.")


def explain_misfit(layout: BitLayout, field: Field, value: object, rule: Rule, known: KnownBits) -> Finding:
    """The error for a value that fits its field on no target. `known` holds the fields that did fit."""
    if field.declared.suffix and isinstance(value, int):
        return _explain_amount(field, value, rule)
    if field.width <= NARROW_BITS or field.codes:
        codes: Sequence[int] = layout.legal_codes(field, known, {})
    else:
        codes = _limit(layout, field).codes
    message = f"{_given(field, value)}, must be {_spell(layout, field, codes, known)}"
    if layout.kind:
        message += f" for kind {layout.kind}"
    flag = field.declared.doubled_by
    if flag and layout.fields[flag].code_in(known):
        message += f" when {flag}"
    return rule.error(message)


def _explain_amount(field: Field, value: int, rule: Rule) -> Finding:
    unit, suffix = field.unit, field.declared.suffix
    if field.smallest <= value <= field.largest:
        below = value - value % unit
        hint = f"Use {below} or {below + unit}. If {value} is already divided by {unit}, pass {value * unit}."
        return rule.error(f"{_given(field, value)}, must be a multiple of {unit}{suffix}", hint)
    message = f"{_given(field, value)}, must be {field.smallest} to {field.largest}{suffix}"
    if field.largest < 1 << _SHARED_WINDOW_BITS <= value:
        return rule.error(message, "Pass an offset into shared memory, not a generic pointer.")
    return rule.error(message)


def _given(field: Field, value: object) -> str:
    return f"{field.name} is {quote(value) if field.is_number else value}"


def _limit(layout: BitLayout, field: Field) -> CodeSet:
    """The codes that a wide field may have, whatever the other fields hold."""
    for constraint in layout.constraints:
        if constraint.allowed and constraint.allowed.field is field and not constraint.where and not constraint.when:
            return constraint.allowed
    return every_code(field)
