"""Generates the Python statements that pack and unpack by a plan.

Each field is a variable of its own name, and the whole value is the one integer `_packed`. Every other name begins with
an underscore too, so that a field may be called `type`. The statements take plain, legal input only. For anything else
they raise one of `DECLINED`, and the caller falls back on the general encoder, which words the error.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import cast

import attrs

from gpudesc.bits.defaults import Required, Value
from gpudesc.bits.field import ones
from gpudesc.bits.format import Format
from gpudesc.bits.plan import WORD_BITS, Check, CodeTable, CodeTest, FieldSlot, Flag, Move, Plan, Scaled, plan_of

# A table raises the first for a value that it lacks, and the second for one that cannot be hashed.
DECLINED = (LookupError, TypeError)
_DECLINE = "raise _Decline"


class PythonSource:
    """Compiles generated functions, and holds the objects that their text refers to by name."""

    def __init__(self) -> None:
        self._scope: dict[str, object] = {"_Decline": LookupError, "_type": type, "_int": int}

    def name(self, thing: object) -> str:
        name = f"_constant{len(self._scope)}"
        self._scope[name] = thing
        return name

    def function(self, title: str, parameters: Iterable[str], body: Iterable[str]) -> Callable[..., object]:
        text = "\n".join([f"def generated({', '.join(parameters)}):", *indented(body)])
        defined: dict[str, Callable[..., object]] = {}
        exec(compile(text, f"<gpudesc {title}>", "exec"), self._scope, defined)
        return defined["generated"]

    def attempt(self, body: Iterable[str]) -> list[str]:
        """Statements that run `body`, and fall through to the next statement if it declines its input."""
        return ["try:", *indented(body), f"except {self.name(DECLINED)}:", "    pass"]


def indented(lines: Iterable[str]) -> list[str]:
    return [f"    {line}" for line in lines]


def packing(plan: Plan, source: PythonSource, optional: Collection[str]) -> Iterator[str]:
    """From the fields to `_packed`. Names become enum members, and an `optional` field may be `attrs.NOTHING`."""
    yield f"_packed = {_joined(plan.fixed_bits)}"
    for name, slot in plan.slots.items():
        if name in optional and not isinstance(slot.default, Required):
            yield f"if {name} is {source.name(attrs.NOTHING)}: {name} = {_default(slot, slot.default, source)}"
        match slot.coder:
            case Scaled():
                yield from _pack_scaled(slot, slot.coder)
            case Flag():
                yield from _pack_flag(slot)
            case CodeTable():
                yield from _pack_table(slot, slot.coder, source)
    yield from _checking(plan, source)


def unpacking(plan: Plan, source: PythonSource) -> Iterator[str]:
    """From `_packed` to the fields."""
    # Comparing all but the fields' bits also rules out a negative number, and one that is too wide.
    field_bits = ones(plan.width) & ~_joined(plan.fixed_masks)
    expected = field_bits | _joined(plan.fixed_bits)
    yield f"if _type(_packed) is not _int or _packed | {field_bits} != {expected}: {_DECLINE}"
    for name, slot in plan.slots.items():
        yield f"{name} = {_value(slot, source)}"
    yield from _checking(plan, source)


def part_encoder(bit_format: Format, names: Sequence[str]) -> Callable[..., int]:
    """A function from some fields, in order, to a value whose other bits are 0. The caller has judged the values."""
    whole = plan_of(bit_format.layout())
    plan = whole._replace(slots={name: whole.slots[name] for name in names}, checks=())
    source = PythonSource()
    body = [*packing(plan, source, optional=()), "return _packed"]
    return cast(Callable[..., int], source.function(f"encoder of part of {bit_format.name}", names, body))


def _joined(words: Iterable[int]) -> int:
    return sum(word << index * WORD_BITS for index, word in enumerate(words))


def _place(move: Move) -> int:
    return move.word * WORD_BITS + move.low


def _deposit(moves: Iterable[Move], code: int) -> int:
    return sum((code >> move.shift & ones(move.length)) << _place(move) for move in moves)


def _mask(moves: Iterable[Move]) -> int:
    return sum(ones(move.length) << _place(move) for move in moves)


def _shifted(expression: str, left: int) -> str:
    if left > 0:
        return f"({expression} << {left})"
    if left < 0:
        return f"({expression} >> {-left})"
    return expression


def _gathered(moves: Iterable[Move], scale_bits: int) -> str:
    """A code from `_packed`, shifted left by `scale_bits`."""
    parts = []
    for move in moves:
        destination = move.shift + scale_bits
        parts.append(f"{_shifted('_packed', destination - _place(move))} & {ones(move.length) << destination}")
    return f"({' | '.join(parts) or 0})"


def _row(table: CodeTable, rows: list[dict[Value, object]] | list[dict[int, Value]], source: PythonSource) -> str:
    if table.key:
        return f"{source.name(tuple(rows))}[{table.key}]"
    return source.name(rows[0])


def _default(slot: FieldSlot, code: int, source: PythonSource) -> str:
    match slot.coder:
        case Scaled(unit, smallest):
            return str(code * unit + smallest)
        case Flag():
            return str(bool(code))
        case CodeTable(rows):
            return f"{_row(slot.coder, [dict(row) for row in rows], source)}[{code}]"


def _pack_scaled(slot: FieldSlot, coder: Scaled) -> Iterator[str]:
    offset = f"({slot.name} - {coder.smallest})" if coder.smallest else slot.name
    # One mask tests the sign, the size and the alignment.
    yield f"if _type({slot.name}) is not _int or {offset} & {coder.largest - coder.smallest} != {offset}: {_DECLINE}"
    for move in slot.moves:
        origin = move.shift + coder.unit_bits
        part = offset if len(slot.moves) == 1 else f"({offset} & {ones(move.length) << origin})"
        yield f"_packed |= {_shifted(part, _place(move) - origin)}"


def _pack_flag(slot: FieldSlot) -> Iterator[str]:
    yield f"if {slot.name} is not False:"
    if slot.moves:
        yield f"    if {slot.name} is not True: {_DECLINE}"
        yield f"    _packed |= {_deposit(slot.moves, 1)}"
    else:
        yield f"    {_DECLINE}"


def _pack_table(slot: FieldSlot, table: CodeTable, source: PythonSource) -> Iterator[str]:
    if table.holds_numbers:
        # A float or a bool would be found in the table too.
        yield f"if _type({slot.name}) is not _int: {_DECLINE}"
    rows: list[dict[Value, object]] = [
        {value: (_deposit(slot.moves, code), value) for code, value in row.items()} for row in table.rows
    ]
    yield f"_bits, {slot.name} = {_row(table, rows, source)}[{slot.name}]"
    yield "_packed |= _bits"


def _value(slot: FieldSlot, source: PythonSource) -> str:
    match slot.coder:
        case Scaled(smallest=smallest):
            offset = _gathered(slot.moves, slot.coder.unit_bits)
            return f"{offset} + {smallest}" if smallest else offset
        case Flag():
            return f"_packed & {_mask(slot.moves)} != 0"
        case CodeTable(rows):
            by_bits = [{_deposit(slot.moves, code): value for code, value in row.items()} for row in rows]
            return f"{_row(slot.coder, by_bits, source)}[_packed & {_mask(slot.moves)}]"


def _checking(plan: Plan, source: PythonSource) -> Iterator[str]:
    """Statements that decline unless the value passes the checks of at least one mode."""
    checks = [check for check in plan.checks if not _is_lookup(plan, check)]
    always = [check for check in checks if all(map(check.applies, plan.modes))]
    for check in always:
        yield f"if not {_passes(plan, check, source)}: {_DECLINE}"
    by_mode = [[check for check in checks if check.applies(mode) and check not in always] for mode in plan.modes]
    if all(by_mode):
        alternatives = (" and ".join(_passes(plan, check, source) for check in own) for own in by_mode)
        yield f"if not ({' or '.join(alternatives)}): {_DECLINE}"


def _is_lookup(plan: Plan, check: Check) -> bool:
    """Whether a check asks only that a code be in its table, which looking it up does anyway."""
    if check.allowed is None:
        return False
    coder = plan.slots[check.allowed.field].coder
    return isinstance(coder, CodeTable) and all(code in check.allowed.codes for code in coder.rows[0])


def _passes(plan: Plan, check: Check, source: PythonSource) -> str:
    escapes = [f"not {_holds(plan, test, source)}" for test in check.where]
    if check.allowed:
        escapes.append(_holds(plan, check.allowed, source))
    return f"({' or '.join(escapes) or False})"


def _holds(plan: Plan, test: CodeTest, source: PythonSource) -> str:
    """The expression for a test. A number or a flag is read from its own variable, which is quicker than its bits."""
    name, codes = test.field, test.codes
    match plan.slots[name].coder:
        case Scaled(unit, smallest) if isinstance(codes, range):
            first, last = (code * unit + smallest for code in (codes[0], codes[-1]))
            interval = f"{first} <= {name} <= {last}" if first > smallest else f"{name} <= {last}"
            if codes.step > 1:
                interval += f" and ({name} - {first}) % {codes.step * unit} == 0"
            return f"({interval})"
        case Scaled(unit, smallest):
            return f"{name} in {source.name(frozenset(code * unit + smallest for code in codes))}"
        case Flag() if len(codes) == 1:
            return f"{name} is {bool(codes[0])}"
        case _:
            patterns = frozenset(_deposit(test.moves, code) for code in codes)
            return f"_packed & {_mask(test.moves)} in {source.name(patterns)}"
