"""Finds which registers each SASS instruction writes, and which instructions write each register.

The text names only the first register of a vector, so the opcode must tell its length. Naming one too many only loses a
value, but missing one would keep a wrong value alive.
"""

import functools
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from gpudesc.scan.frontends.sass.blocks import Blocks
from gpudesc.scan.frontends.sass.instructions import MISSING_LINE, Instructions, split_operands

# Stands for every register, where it is not known what is written.
EVERYTHING = "*"

_REGISTER_OPERAND = re.compile(r"(U?R)(\d{1,3}|Z)(?:\.\w++)*")
_PREDICATE_OPERAND = re.compile(r"U?P[0-6T]")
_STACK_SLOT = re.compile(r"\[R1(?:\+(0x[0-9a-f]{1,6}))?\]")
PREDICATE_REGISTERS = 7
WORD_BYTES = 4

# Instructions that write no register, although their first operand may be one.
_WRITE_NOTHING = re.compile(r"BRA|BRXU?|JM[PX]U?|CALL|RET|EXIT|BAR|WARPSYNC|NANOSLEEP|BSSY|BSYNC|BREAK|YIELD|UTC.MMA")
_WRITE_ONLY_PREDICATES = re.compile(r"\w+SETP2?|U?PLOP3|FCHK")
_ALWAYS_WRITE = re.compile(r"U?(?:MOV|IADD3?|IMAD|LOP3|LEA|SHF|SEL|PRMT|ISETP|PLOP3)|VIADD|R2UR|S2U?R")
# The first that matches an opcode gives the number of registers in its result.
_VECTORS = (
    (re.compile(r"U?SHF\.|CS2U?R\.32"), 1),
    (re.compile(r"DMMA"), 8),
    (re.compile(r"HMMA\.\w+\.F16"), 2),
    (re.compile(r".*\.(?:128|256)\b|[HIQOB]MMA|LDSM.*\.4$|TEX|TLD|TXD|TXQ|SULD"), 4),
    (re.compile(r"(?:F2F|F2I|I2F)(?:\.FTZ)?\.[FSU](?:16|32)\b"), 1),
    (re.compile(r".*\.(?:[FSU]?64|WIDE)\b|D(?:ADD|MUL|FMA|MNMX)|F(?:ADD|MUL|FMA)2|CS2U?R|U?LEPC|LDSM.*\.2$"), 2),
    (re.compile(r"SYNCS\.ARRIVE"), 2),
    (re.compile(r"ATOM.*x[24]"), 4),
)
_TWO_VECTORS = re.compile(r".*\.256\b|TEX|TLD|TXD")
_RESULTS_NEED_ALL_OPERANDS = re.compile(rf"LDTM|{_TWO_VECTORS.pattern}")
_WARPGROUP_MMA = re.compile(r".GMMA(?:\.SP)?(?:\.REGOFFSET)?\.64x(\d{1,3})x\d++(\.F16)?")
_TMEM_REPEATS = re.compile(r"\.x(\d{1,3})\b")
_REGISTERS_A_REPEAT = {"16dp128bit": 2, "16dp256bit": 4}

_STACK_POINTER = re.compile(r"\bR1\b")


@functools.lru_cache(maxsize=4096)
def registers_from(first: str, count: int) -> tuple[str, ...]:
    """A vector of registers. One that begins with the zero register is all zero."""
    match = _REGISTER_OPERAND.fullmatch(first)
    if not match or match[2] == "Z":
        return (first,) * count
    return tuple([f"{match[1]}{int(match[2]) + step}" for step in range(count)])


def stack_slots(address: str, count: int) -> list[str]:
    """Names for the words at a fixed place on the stack, so that spills can be followed like registers."""
    match = _STACK_SLOT.fullmatch(address)
    if not match:
        return []
    first = int(match[1] or "0", 16) // WORD_BYTES
    return [f"stack{first + step}" for step in range(count)]


@functools.lru_cache(maxsize=1024)
def vector_length(opcode: str) -> int:
    """How many registers an instruction's result has, or the value that it stores."""
    if mma := _WARPGROUP_MMA.match(opcode):
        # Each of the 128 threads holds its share of 64 x N, and two f16 fill a register.
        return int(mma[1]) // (4 if mma[2] else 2)
    if opcode.startswith(("LDTM", "STTM")):
        repeats = _TMEM_REPEATS.search(opcode)
        each = next((count for shape, count in _REGISTERS_A_REPEAT.items() if shape in opcode), 1)
        return each * (int(repeats[1]) if repeats else 1)
    return next((length for pattern, length in _VECTORS if pattern.match(opcode)), 1)


def written_by_each(opcodes: Sequence[str], texts: Sequence[str]) -> Iterator[tuple[str, ...]]:
    """The registers that each instruction writes.

    For nearly every opcode the first operand tells, and that repeats often enough to make a cache pay.
    """
    needing_all = {opcode for opcode in set(opcodes) if _RESULTS_NEED_ALL_OPERANDS.match(opcode)}
    for opcode, text in zip(opcodes, texts, strict=True):
        first, comma, rest = text.partition(",")
        is_plain = "P" not in first and "P" not in rest[:3] and opcode not in needing_all
        yield _written(opcode, first + comma if is_plain else text)


@functools.lru_cache(maxsize=1 << 15)
def _written(opcode: str, text: str) -> tuple[str, ...]:
    """The registers and predicates that an instruction with these operands writes."""
    family, operands = opcode.partition(".")[0], split_operands(text)
    if opcode == MISSING_LINE:
        return (EVERYTHING,)
    if family == "STL" and operands:
        return tuple(stack_slots(operands[0], vector_length(opcode)))
    if family in ("R2P", "UR2UP"):
        return _unpacked_predicates("P" if family == "R2P" else "UP", operands)
    results = operands[: result_count(opcode, operands)]
    if not results and _ALWAYS_WRITE.fullmatch(family):
        return (EVERYTHING,)
    names = [name for name in results if _PREDICATE_OPERAND.fullmatch(name)]
    vectors = [name for name in results if name not in names]
    if opcode.startswith("LDTM") and len(vectors) > 1:
        # A load that also reduces has the reduced value first.
        names.append(vectors.pop(0))
    for first in vectors:
        names += registers_from(first, vector_length(opcode))
    return tuple([name for name in dict.fromkeys(names) if not name.endswith(("RZ", "PT"))])


def result_count(opcode: str, operands: Sequence[str]) -> int:
    """How many operands are results: any predicates, then a register, and then any carries."""
    most_predicates, most_registers = _most_results(opcode)
    count = 0
    # The last of several operands is always read.
    for operand in operands[:-1] or operands:
        if most_predicates and _PREDICATE_OPERAND.fullmatch(operand):
            most_predicates -= 1
        elif most_registers and _REGISTER_OPERAND.fullmatch(operand):
            most_registers -= 1
        else:
            break
        count += 1
    return count


@functools.lru_cache(maxsize=1024)
def _most_results(opcode: str) -> tuple[int, int]:
    family = opcode.partition(".")[0]
    if _WRITE_NOTHING.fullmatch(family):
        return 0, 0
    if _WRITE_ONLY_PREDICATES.fullmatch(family):
        return 2, 0
    return 2, (2 if family == "LDTM" or _TWO_VECTORS.match(opcode) else 1)


def _unpacked_predicates(prefix: str, operands: Sequence[str]) -> tuple[str, ...]:
    has_mask = operands and re.fullmatch(r"0x[0-9a-f]{1,8}", operands[-1])
    mask = int(operands[-1], 16) if has_mask else -1
    return tuple([f"{prefix}{bit}" for bit in range(PREDICATE_REGISTERS) if mask >> bit & 1])


class Writers:
    """The instructions that write each register of a function. A call writes all that its subroutine does."""

    def __init__(self, code: Instructions, blocks: Blocks) -> None:
        self._code, self._blocks = code, blocks
        self._direct: dict[str, list[int]] = defaultdict(list)
        self._all: dict[str, list[int]] = {}
        for index, names in enumerate(written_by_each(code.opcodes, code.texts)):
            for name in names:
                self._direct[name].append(index)
        self._calls_of: dict[frozenset[int] | None, list[int]] = defaultdict(list)
        for index, body in blocks.calls.items():
            self._calls_of[body].append(index)

    def of(self, register: str) -> list[int]:
        """The indexes of the instructions that write a register, in order."""
        if register not in self._all:
            direct = [*self._direct[register], *self._direct[EVERYTHING]]
            bodies = [body for body in self._calls_of if body is None or not body.isdisjoint(direct)]
            self._all[register] = sorted([*direct, *(call for body in bodies for call in self._calls_of[body])])
        return self._all[register]

    def is_spill(self, index: int) -> bool:
        """Whether a load from the stack refills a spill, so that it gets what the last store to its slot wrote."""
        moves_stack = any(self._blocks.block_of(writer) > 1 for writer in self._direct["R1"])
        return not moves_stack and ("SpillRefill" in self._code.texts[index] or self._stack_is_private)

    @functools.cached_property
    def _stack_is_private(self) -> bool:
        """Whether no pointer into the stack is ever made."""
        code, own = self._code, self._direct["R1"]
        users = (index for index, text in enumerate(code.texts) if _STACK_POINTER.search(text))
        return all(index in own or code.opcodes[index].startswith(("STL", "LDL")) for index in users)
