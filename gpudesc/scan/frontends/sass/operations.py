"""Lifts SASS's integer instructions and loads. An instruction or modifier that is not named here is not followed.

NVIDIA does not document these operands. Their meanings come from assembling PTX whose results are known.
"""

import functools
import re
import struct
from collections.abc import Sequence

from gpudesc.bits.field import ones
from gpudesc.ptx.declarations import PtxSpace
from gpudesc.scan.frontends.sass.numbering import ValueNumbering
from gpudesc.scan.frontends.sass.operands import SassOperands, immediate
from gpudesc.scan.frontends.sass.pairs import PAIR, Addend
from gpudesc.scan.frontends.sass.writes import (
    PREDICATE_REGISTERS,
    WORD_BYTES,
    registers_from,
    result_count,
    stack_slots,
    vector_length,
)
from gpudesc.scan.ir.graph import ADDRESS_WIDTH, WORD
from gpudesc.scan.ir.leaves import LoadedValue, SpecialRegister
from gpudesc.scan.ir.nodes import ANY_OF, Node
from gpudesc.scan.ir.ops import WHOLE_WARP, Op

# What an instruction gives: the words of its register result, and its predicates, each in order.
Results = tuple[Sequence[Node], Sequence[Node]]

_NOTHING: Results = (), ()
_PTX_SPECIAL_REGISTERS = {
    "SR_CgaCtaId": "cluster_ctarank",
    "SR_LANEID": "laneid",
    **{f"SR_{name}.{axis}": f"{name}.{axis}".lower() for name in ("TID", "CTAID") for axis in "XYZ"},
}
_TESTS = ("EQ", "NE", "LT", "LE", "GT", "GE")
_JOINERS = {"AND": Op.AND, "OR": Op.OR, "XOR": Op.XOR}
# These name what an IMAD is used for, and change nothing.
_PLAIN_MULTIPLY = {"MOV", "U32", "IADD", "SHL"}
_F16_LITERAL = re.compile(r"[-+]?(?:\d{1,5}(?:\.\d++)?(?:e-\d{1,2})?|INF)")
_BYTE_BITS = 8
# The selectors with which PRMT extends the sign of this many bits.
_SIGN_EXTENSIONS = {0x8880: 8, 0x9910: 16}

_LOADED_SPACES = {"LDS": PtxSpace.SHARED, "LD": PtxSpace.GENERIC, "LDG": PtxSpace.GLOBAL, "LDL": PtxSpace.LOCAL}
_NARROW_ACCESS = re.compile(r"\.[US](?:8|16)\b")


def results_of(opcode: str, operands: Sequence[str], read: SassOperands, *, is_spill: bool) -> dict[str, Node]:
    """The node for each register or stack slot that an instruction writes, without those that are not followed."""
    family, length = opcode.partition(".")[0], vector_length(opcode)
    if family == "STL" and len(operands) == 2 and not _NARROW_ACCESS.search(opcode):
        slots = stack_slots(operands[0], length)
        return {slot: read.word(operands[1], step) for step, slot in enumerate(slots)}
    count = result_count(opcode, operands)
    flags = [name for name in operands[:count] if "P" in name]
    vectors = [name for name in operands[:count] if "P" not in name]
    words: Sequence[Node] = ()
    predicates: Sequence[Node] = ()
    if family not in _LOADED_SPACES:
        words, predicates = _lift_operation(opcode, operands[count:], read)
    elif len(operands) == 2 and not _NARROW_ACCESS.search(opcode):
        slots = stack_slots(operands[1], length) if is_spill else []
        words = [read.register(slot) for slot in slots] or _loaded(_LOADED_SPACES[family], operands[1], length, read)
    names = registers_from(vectors[0], length) if vectors else ()
    return dict(zip(names, words, strict=False)) | dict(zip(flags, predicates, strict=False))


def _lift_operation(opcode: str, sources: Sequence[str], read: SassOperands) -> Results:
    # An instruction of the uniform datapath, such as UMOV, does what the one without the U does.
    family, *modifiers = opcode.removeprefix("U").split(".")
    lift = _LIFTERS.get(family)
    return lift(family, modifiers, sources, read) if lift else _NOTHING


def _move(family: str, modifiers: list[str], sources: Sequence[str], read: SassOperands) -> Results:
    values = read.values
    match family, modifiers, sources:
        case "MOV" | "R2UR" | "LDC" | "LDCU", [] | ["SPILL" | "FILL" | "BROADCAST"], [a]:
            return [read.word(a)], ()
        case "MOV" | "LDC" | "LDCU", ["64" | "128" as bits], [a]:
            return [read.word(a, step) for step in range(int(bits) // WORD)], ()
        case "CS2R" | "CS2UR", [] | ["32"], ["SRZ"]:
            return [values.zero, values.zero], ()
        case "S2R" | "S2UR", [], [name] if name in _PTX_SPECIAL_REGISTERS:
            return [values.node(SpecialRegister(_PTX_SPECIAL_REGISTERS[name]), WORD)], ()
        case "HFMA2", [] | ["MMA"], ["-RZ", "RZ", high, low] if _F16_LITERAL.fullmatch(high) and _F16_LITERAL.fullmatch(
            low
        ):
            # An integer constant, which the tools print as two f16.
            try:
                return [values.word(int.from_bytes(struct.pack(">ee", float(high), float(low))))], ()
            except OverflowError:
                return _NOTHING
        case "SEL", [], [a, b, condition]:
            return [values.select(read.predicate(condition), read.word(a), read.word(b))], ()
        case "SEL", ["64"], [a, b, condition]:
            chooser = read.predicate(condition)
            return [values.select(chooser, read.word(a, step), read.word(b, step)) for step in (0, 1)], ()
    return _NOTHING


def _add(family: str, modifiers: list[str], sources: Sequence[str], read: SassOperands) -> Results:
    pairs, count = read.pairs, 3 if family == "IADD3" else 2
    if modifiers == ["X"] and len(sources) == 2 * count - 1:
        highs, carries = map(read.word, sources[:count]), map(read.predicate, sources[count:])
        return [pairs.add_with_carries(list(highs), list(carries))], ()
    if len(sources) != count:
        return _NOTHING
    if modifiers == ["64"]:
        return pairs.halves(pairs.total([read.addend(text, PAIR) for text in sources])), ()
    if modifiers:
        return _NOTHING
    addends = [read.addend(text) for text in sources]
    return [pairs.total(addends)], [pairs.carry(addends), pairs.carry(addends)]


def _multiply(family: str, modifiers: list[str], sources: Sequence[str], read: SassOperands) -> Results:
    values, pairs = read.values, read.pairs
    match modifiers, sources:
        case _, [a, b, c] if _PLAIN_MULTIPLY.issuperset(modifiers):
            product = values.apply(Op.MULTIPLY, read.word(a), read.word(b))
            return [pairs.total([Addend(product), read.addend(c)])], ()
        case ["X"], [a, b, c, carry]:
            product = values.apply(Op.MULTIPLY, read.word(a), read.word(b))
            return [pairs.add_with_carries([product, read.word(c)], [read.predicate(carry)])], ()
        case ["WIDE" | "HI"] | ["WIDE" | "HI", "U32"], [a, b, c]:
            factors = (values.extend(read.word(text), PAIR, is_signed="U32" not in modifiers) for text in (a, b))
            low, high = pairs.halves(values.add(values.apply(Op.MULTIPLY, *factors), read.pair(c)))
            return ([high] if "HI" in modifiers else [low, high]), ()
    return _NOTHING


def _shift_and_add(family: str, modifiers: list[str], sources: Sequence[str], read: SassOperands) -> Results:
    """LEA adds `a << n` to b. With .HI it takes the high word of that shift."""
    values, pairs = read.values, read.pairs
    carries = [read.predicate(text) for text in sources[-1:]] if "X" in modifiers else []
    match [each for each in modifiers if each != "X"], sources[: len(sources) - len(carries)]:
        case [], [a, b, n] if not carries:
            addends = [Addend(values.apply(Op.SHIFT_LEFT, read.word(a), read.word(n))), read.addend(b)]
            return [pairs.total(addends)], ([] if a.startswith("-") else [pairs.carry(addends)])
        case ["HI"], [a, b, high, n] if not a.startswith(("-", "~")) and (amount := immediate(n)):
            shifted = _funnel("L", read.word(a), read.word(high), values.word(amount), read)
        case ["HI", "SX32"], [a, b, n] if not a.startswith(("-", "~")) and (amount := immediate(n)):
            shifted = values.apply(Op.SHIFT_RIGHT_SIGNED, read.word(a), values.word(WORD - amount))
        case _:
            return _NOTHING
    return [pairs.add_with_carries([shifted, read.word(b)], carries)], ()


def _funnel(direction: str, low: Node, high: Node, amount: Node, read: SassOperands) -> Node:
    """The high word of a pair that is shifted left, or the low word of one that is shifted right."""
    values, number = read.values, amount.constant
    if high is values.zero and direction == "R":
        return values.apply(Op.SHIFT_RIGHT, low, amount)
    if high is values.zero and number is not None and number <= WORD:
        return values.apply(Op.SHIFT_RIGHT, low, values.word(WORD - number))
    whole = values.apply(Op.SHIFT_LEFT if direction == "L" else Op.SHIFT_RIGHT, read.pairs.whole(low, high), amount)
    return read.pairs.high_half(whole) if direction == "L" else values.truncate(whole, WORD)


def _shift(family: str, modifiers: list[str], sources: Sequence[str], read: SassOperands) -> Results:
    """SHF shifts the pair of its first and last operands. The amount stops at the type's width, or with .W wraps."""
    values = read.values
    match [each for each in modifiers if each not in ("W", "HI")], sources:
        case ["L" | "R" as direction, "U32" | "S32" | "U64" | "S64" as kind], [low, n, high]:
            width, amount, takes_high = int(kind[1:]), read.word(n), "HI" in modifiers
        case _:
            return _NOTHING
    if "W" in modifiers:
        amount = values.apply(Op.AND, amount, values.word(width - 1))
    right = Op.SHIFT_RIGHT_SIGNED if kind[0] == "S" else Op.SHIFT_RIGHT
    if direction == "L" and not takes_high:
        return [values.apply(Op.SHIFT_LEFT, read.word(low), amount)], ()
    if direction == "R" and takes_high:
        return [values.apply(right, read.word(high), amount)], ()
    if direction == "R" and kind == "S64":
        return [
            values.truncate(values.apply(right, read.pairs.whole(read.word(low), read.word(high)), amount), WORD)
        ], ()
    number = amount.constant
    if width == WORD and "W" not in modifiers and (number is None or number > WORD):
        amount = values.apply(Op.MIN, amount, values.word(WORD))
    return [_funnel(direction, read.word(low), read.word(high), amount, read)], ()


def _logic(family: str, modifiers: list[str], sources: Sequence[str], read: SassOperands) -> Results:
    values = read.values
    match family, modifiers, sources:
        case "LOP3", ["LUT"], [a, b, c, text, "!PT" | "!UPT"] if (table := _table(text)) is not None:
            result = values.lookup(table, (read.word(a), read.word(b), read.word(c)))
            return [result], [values.compare("ne", result, values.zero)]
        case "PLOP3", ["LUT"], [a, b, c, text, _] if (table := _table(text)) is not None:
            return (), [values.lookup(table, (read.predicate(a), read.predicate(b), read.predicate(c)))]
        case "SGXT", [] | ["U32"], [a, n] if (length := read.word(n).constant) and length < WORD:
            if modifiers:
                return [values.apply(Op.AND, read.word(a), values.word(ones(length)))], ()
            return [values.extend(values.truncate(read.word(a), length), WORD, is_signed=True)], ()
        case "BMSK", [], [a, n]:
            position, length = read.word(a).constant, read.word(n).constant
            if position is not None and length is not None and position + length <= WORD:
                return [values.word(ones(length) << position)], ()
        case "PRMT", [], [a, selectors, b]:
            return [_permuted(values, read.word(a), read.word(b), read.word(selectors))], ()
    return _NOTHING


def _table(text: str) -> int | None:
    table = immediate(text)
    return table if table is not None and 0 <= table <= ones(_BYTE_BITS) else None


def _permuted(values: ValueNumbering, a: Node, b: Node, selectors: Node) -> Node:
    """A PRMT as masks and shifts, which the affine analysis can follow. ptxas puts a CTA's rank in an address so."""
    number, copies_signs = selectors.constant, 0x8888
    if number in _SIGN_EXTENSIONS:
        return values.extend(values.truncate(a, _SIGN_EXTENSIONS[number]), WORD, is_signed=True)
    if number is None or number & copies_signs:
        return values.node(Op.PERMUTE, WORD, a, b, selectors)
    masks: dict[tuple[Node, int], int] = {}
    for place in range(4):
        which, byte = divmod(number >> 4 * place & 7, 4)
        key = (a, b)[which], _BYTE_BITS * (place - byte)
        masks[key] = masks.get(key, 0) | ones(_BYTE_BITS) << _BYTE_BITS * byte
    result = values.zero
    for (source, distance), mask in masks.items():
        part = values.apply(Op.AND, source, values.word(mask))
        moved = values.apply(Op.SHIFT_LEFT if distance > 0 else Op.SHIFT_RIGHT, part, values.word(abs(distance)))
        result = values.apply(Op.OR, result, moved)
    return result


def _compare(family: str, modifiers: list[str], sources: Sequence[str], read: SassOperands) -> Results:
    values = read.values
    match modifiers, sources:
        case [test, *kind, joiner], [a, b, other] if test in _TESTS and joiner in _JOINERS:
            if kind not in ([], ["U32"], ["S64"], ["U64"]):
                return _NOTHING
            value_of = read.pair if kind in (["S64"], ["U64"]) else read.word
            holds = values.compare(test.lower(), value_of(a), value_of(b), is_signed=kind in ([], ["S64"]))
            sides = holds, values.invert(holds)
            return (), [values.apply(_JOINERS[joiner], side, read.predicate(other)) for side in sides]
        case [test, *kind, "AND", "EX"], [a, b, other, low] if test in _TESTS and kind in ([], ["U32"]):
            # The high halves decide, unless they are equal.
            highs, of_lows = (read.word(a), read.word(b)), read.predicate(low)
            of_highs = values.compare(test.lower(), *highs, is_signed=not kind)
            holds = values.select(values.compare("eq", *highs), of_lows, of_highs)
            return (), [values.apply(Op.AND, holds, read.predicate(other))]
    return _NOTHING


def _extreme(family: str, modifiers: list[str], sources: Sequence[str], read: SassOperands) -> Results:
    values = read.values
    least, most = (Op.MIN, Op.MAX) if modifiers == ["U32"] else (Op.MIN_SIGNED, Op.MAX_SIGNED)
    match family, modifiers, sources:
        case "IMNMX" | "VIMNMX", [] | ["U32" | "S32"], [a, b, wants_least]:
            first = read.word(a)
        case "VIADDMNMX", [] | ["U32" | "S32"], [a, addend, b, wants_least]:
            first = read.pairs.total([read.addend(a), read.addend(addend)])
        case _:
            return _NOTHING
    both = (values.apply(op, first, read.word(b)) for op in (least, most))
    return [values.select(read.predicate(wants_least), *both)], ()


def _across_lanes(family: str, modifiers: list[str], sources: Sequence[str], read: SassOperands) -> Results:
    """ELECT, VOTEU and SHFL for the lane that issues a uniform instruction: it is elected, and its vote decides."""
    values = read.values
    match family, modifiers, sources:
        case "ELECT", [], [_]:
            return (), [values.true]
        case "VOTEU", ["ANY" | "ALL"], [predicate]:
            return (), [read.predicate(predicate)]
        case "SHFL", _, [a, lane, segments]:
            value = read.word(a)
            if value.constant is not None:
                return [value], ()
            if modifiers == ["IDX"] and read.word(segments).constant == WHOLE_WARP:
                return [values.node(Op.SHUFFLE, WORD, value, read.word(lane))], ()
            return [values.graph.node(ANY_OF, WORD, value)], ()
    return _NOTHING


def _pack_predicates(family: str, modifiers: list[str], sources: Sequence[str], read: SassOperands) -> Results:
    values = read.values
    match modifiers, sources:
        case [], ["PR" | "UPR" as file, rest, text] if (mask := immediate(text)) and 0 < mask <= ones(
            PREDICATE_REGISTERS
        ):
            packed = values.apply(Op.AND, read.word(rest), values.word(~mask))
            for bit in range(PREDICATE_REGISTERS):
                if mask >> bit & 1:
                    predicate = read.predicate(f"{file[:-1]}{bit}")
                    packed = values.apply(Op.OR, packed, values.select(predicate, values.word(1 << bit), values.zero))
            return [packed], ()
    return _NOTHING


_LIFTERS = {
    **dict.fromkeys(("MOV", "R2UR", "LDC", "LDCU", "CS2R", "CS2UR", "S2R", "S2UR", "HFMA2", "SEL"), _move),
    **dict.fromkeys(("IADD3", "IADD", "VIADD"), _add),
    "IMAD": _multiply,
    "LEA": _shift_and_add,
    "SHF": _shift,
    **dict.fromkeys(("LOP3", "PLOP3", "SGXT", "BMSK", "PRMT"), _logic),
    "ISETP": _compare,
    **dict.fromkeys(("IMNMX", "VIMNMX", "VIADDMNMX"), _extreme),
    **dict.fromkeys(("ELECT", "VOTEU", "SHFL"), _across_lanes),
    **dict.fromkeys(("P2R", "P2UR"), _pack_predicates),
}


def _loaded(space: PtxSpace, address: str, length: int, read: SassOperands) -> list[Node]:
    graph = read.values.graph
    lift = functools.partial(_address, read, address)
    return [graph.node(LoadedValue(space), WORD, graph.later(ADDRESS_WIDTH, lift, step)) for step in range(length)]


def _address(read: SassOperands, text: str, step: int) -> Node:
    return read.values.add(read.address(text), read.values.word(WORD_BYTES * step))
