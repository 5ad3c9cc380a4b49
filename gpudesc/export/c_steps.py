"""Spells the steps of a plan as C expressions. The packed value is `v`, and the struct of fields is `d`."""

import enum
from collections.abc import Iterable, Iterator, Mapping, Sequence

from gpudesc.bits.defaults import Required, Value
from gpudesc.bits.field import ones
from gpudesc.bits.plan import WORD_BITS, Check, CodeTable, CodeTest, FieldSlot, Flag, Move, Plan, Scaled
from gpudesc.enums import ElementType, Kind
from gpudesc.targets import Target

# The prefixes of the macros. Programs store their numbers, so members are only ever added at the end of these enums.
ENUM_PREFIXES = {Target: "GPUDESC_", Kind: "GPUDESC_KIND_", ElementType: "GPUDESC_TYPE_"}
SET_NAMES = {Target: "gpudesc_target", Kind: "gpudesc_kind", ElementType: "gpudesc_type"}
_MEMBER_BITS = 32
C_ZERO = "0u"


def macro(member: enum.StrEnum) -> str:
    return ENUM_PREFIXES[type(member)] + member.upper()


def constant_set(name: str, numbers: Mapping[str, int]) -> str:
    """The type `name` and a macro for each of its constants: an enum in C++, and plain numbers in C."""
    lines = [
        "#if defined(__cplusplus)",
        f"GPUDESC_SET({name})",
        *(f"#define {constant} ({name}_0 + {number}u)" for constant, number in numbers.items()),
        "#else",
        f"typedef uint32_t {name};",
        *(f"#define {constant} {number}u" for constant, number in numbers.items()),
        "#endif",
    ]
    return "".join(f"{line}\n" for line in lines)


def checked(set_name: str) -> str:
    """The type of a member or a parameter that holds a constant of this set."""
    return f"GPUDESC_CHECKED({set_name})"


def literal(value: Value) -> str:
    if isinstance(value, Target | Kind | ElementType):
        return macro(value)
    return f"{int(value)}u"


def word_type(plan: Plan) -> str:
    return f"uint{min(plan.width, WORD_BITS)}_t"


def word(plan: Plan, index: int) -> str:
    return "v" if plan.word_count == 1 else f"v.word[{index}]"


def member_type(slots: Iterable[FieldSlot]) -> str:
    """The type that holds a field's value in every layout."""
    is_wide = any(isinstance(slot.coder, Scaled) and slot.coder.largest > ones(_MEMBER_BITS) for slot in slots)
    return "uint64_t" if is_wide else "uint32_t"


def holds_code(table: CodeTable) -> bool:
    """Whether the C struct holds a field's code and not its value. That is so for names other than element types."""
    return not table.holds_numbers and not any(isinstance(value, ElementType) for value in table.rows[0].values())


def _either(parts: Sequence[str]) -> str:
    if not parts:
        return C_ZERO
    return parts[0] if len(parts) == 1 else f"({' | '.join(parts)})"


def _code(plan: Plan, moves: Iterable[Move]) -> str:
    parts = []
    for move in moves:
        part = f"({word(plan, move.word)} >> {move.low} & {ones(move.length):#x}u)"
        parts.append(f"{part} << {move.shift}" if move.shift else part)
    return _either(parts)


def _by_row(key: str, rows: Sequence[str]) -> str:
    """One expression for each row of a table, chosen by the flag that keys it."""
    if len(set(rows)) == 1:
        return rows[0]
    return f"({key} ? ({rows[1]}) : ({rows[0]}))"


def getter(plan: Plan, slot: FieldSlot, c_type: str) -> str:
    """A field's value, from `v`. An unassigned code gives 0."""
    code = f"({c_type}){_code(plan, slot.moves)}"
    match slot.coder:
        case Scaled(unit, smallest):
            offset = f"{code} * {unit}u" if unit > 1 else code
            return f"{offset} + {smallest}u" if smallest else offset
        case CodeTable(rows, key) if not holds_code(slot.coder):
            if slot.moves:
                cases = ("".join(f"{code} == {n}u ? {literal(value)} : " for n, value in row.items()) for row in rows)
                values = [chain + C_ZERO for chain in cases]
            else:
                values = [literal(row[0]) for row in rows]
            return _by_row(_code(plan, plan.slots[key].moves) if key else "", values)
        case _:
            return code


def _code_of_member(slot: FieldSlot) -> str:
    member = f"d.{slot.name}"
    match slot.coder:
        case Scaled(unit, smallest):
            offset = f"({member} - {smallest}u)" if smallest else member
            return f"{offset} / {unit}u" if unit > 1 else offset
        case CodeTable(rows, key) if not holds_code(slot.coder):
            cases = (
                "".join(f"{member} == {literal(value)} ? {n}u : " for n, value in row.items() if n) for row in rows
            )
            return _by_row(f"(d.{key} & 1u)", [f"({chain}{C_ZERO})" for chain in cases])
        case _:
            return member


def packed_bits(plan: Plan, slot: FieldSlot, index: int) -> str:
    """What a field of `d` adds to one word."""
    code, parts = _code_of_member(slot), []
    for move in slot.moves:
        if move.word == index:
            source = f"{code} >> {move.shift}" if move.shift else code
            parts.append(f"({word_type(plan)})({source} & {ones(move.length):#x}u) << {move.low}")
    return " | ".join(parts) or C_ZERO


def default(slot: FieldSlot) -> str:
    """A field's default in C. It is 0 if there is none, and for K, where 0 stands for the base K."""
    if isinstance(slot.default, Required):
        return C_ZERO
    match slot.coder:
        case Scaled(unit, smallest):
            return literal(slot.default * unit + smallest)
        case CodeTable(rows, key=None) if not holds_code(slot.coder):
            return literal(rows[0][slot.default])
        case CodeTable(key=None) | Flag():
            return literal(slot.default)
        case _:
            return C_ZERO


def _holds(plan: Plan, test: CodeTest) -> str:
    code, codes = _code(plan, test.moves), test.codes
    if isinstance(codes, range):
        first, last = codes[0], codes[-1]
        # A code below the first wraps around to a large offset.
        offset = f"((uint64_t){code} - {first}u)" if first else code
        stepped = f" && {offset} % {codes.step}u == 0u" if codes.step > 1 else ""
        return f"({offset} <= {last - first}u{stepped})"
    if len(codes) > 1 and sum(move.length for move in test.moves) <= _MEMBER_BITS and max(codes) < WORD_BITS:
        return f"gpudesc_in({sum(1 << member for member in codes):#x}u, (uint32_t){code})"
    return f"({' || '.join(f'{code} == {member}u' for member in codes) or 0})"


def fixed_bit_faults(plan: Plan) -> Iterator[str]:
    for index, (mask, bits) in enumerate(zip(plan.fixed_masks, plan.fixed_bits, strict=True)):
        if mask:
            yield f"({word(plan, index)} & {mask:#x}u) != {bits:#x}u"


def fault(plan: Plan, check: Check) -> str:
    """The condition under which a check refuses `v`; empty if it always does."""
    terms = [f"{name} == {qualifier_literal(value)}" for name, value in check.when.items()]
    terms += [_holds(plan, test) for test in check.where]
    if check.allowed:
        terms.append(f"!{_holds(plan, check.allowed)}")
    return " && ".join(terms)


def qualifier_literal(value: object) -> str:
    assert isinstance(value, int), "the header takes only qualifiers that are numbers or flags"
    return literal(value)
