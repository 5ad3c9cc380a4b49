"""mov, and conversions of addresses between state spaces."""

from gpudesc.ptx.declarations import PtxSpace
from gpudesc.run.machine.spaces import OFFSET_MASK, RANK_SHIFT, WINDOWS, window_of
from gpudesc.run.machine.threads import Strand
from gpudesc.run.ops.registry import operation
from gpudesc.run.program.instruction import Reader, RunInstruction, items_of
from gpudesc.run.program.kernel import Step
from gpudesc.run.program.specials import SHARED_BASE
from gpudesc.run.values import PRED, TYPES, U32, U64, ScalarType, Value, packed, unpacked

_CLOCKS = ("%clock", "%clock64", "%globaltimer", "%globaltimer_lo")


@operation("mov")
def move(instruction: RunInstruction) -> Step:
    kind = instruction.take_type()
    target, source = instruction.expect_operands(2)
    if source in _CLOCKS:
        write_time = instruction.result(target, kind.raw)
        return lambda strand: write_time(strand.registers, U64.dtype(strand.cta.cluster.steps).astype(kind.raw.dtype))
    if kind.bits == 128 or "{" in target + source:
        return _repacking(instruction, kind.bits, items_of(target), items_of(source))
    read, write = instruction.bits_source(source, kind), instruction.result(target, kind.raw)
    return lambda strand: write(strand.registers, read(strand.registers))


def _repacking(instruction: RunInstruction, bits: int, targets: list[str], sources: list[str]) -> Step:
    """Joins the parts of a vector, or cuts a value into parts. A register of 128 bits is a vector of its two halves."""
    read_type, write_type = (TYPES[f"b{min(bits // len(items), 64)}"] for items in (sources, targets))
    readers = [read for text in sources for read in instruction.part_sources(text, read_type)]
    writers = [write for text in targets for write in instruction.part_results(text, write_type)]
    joined, cut = len(readers) // len(writers), len(writers) // len(readers)
    pieces = ScalarType("", read_type.bits, write_type.dtype, cut)

    def step(strand: Strand) -> None:
        registers = strand.registers
        values = [read(registers) for read in readers]
        if joined > 1:
            values = [
                packed(values[start : start + joined], write_type.bits) for start in range(0, len(values), joined)
            ]
        elif cut > 1:
            values = [part for value in values for part in unpacked(value, pieces)]
        for write, value in zip(writers, values, strict=True):
            write(registers, value)

    return step


@operation("cvta")
def convert_address(instruction: RunInstruction) -> Step:
    is_to_space, space = instruction.take("to"), instruction.take_space()
    instruction.need("u64")
    if instruction.variable_space(instruction.operands[-1]) is PtxSpace.LOCAL:
        space = PtxSpace.LOCAL
    if space not in WINDOWS:
        raise instruction.unmodelled()
    window = U64.dtype(WINDOWS[space])
    return instruction.computes((lambda a: a - window) if is_to_space else lambda a: a + window, U64, U64)


@operation("isspacep")
def is_in_space(instruction: RunInstruction) -> Step:
    space = instruction.take_space()
    if space not in WINDOWS or space is PtxSpace.CONST:
        raise instruction.unmodelled()
    own_base: Reader = instruction.source(SHARED_BASE, U64)
    write, read = instruction.result(instruction.operands[0], PRED), instruction.source(instruction.operands[1], U64)

    def step(strand: Strand) -> None:
        address = read(strand.registers)
        is_inside = window_of(address) == window_of(WINDOWS[space])
        if space is PtxSpace.SHARED:
            is_inside = address >> RANK_SHIFT == own_base(strand.registers) + WINDOWS[space] >> RANK_SHIFT
        write(strand.registers, is_inside)

    return step


_RANK_BITS = 0xFFFFFFFF & ~OFFSET_MASK


@operation("mapa")
def map_address(instruction: RunInstruction) -> Step:
    instruction.take_space()
    kind = instruction.take_type()

    def function(address: Value, rank: Value) -> Value:
        return address & ~kind.dtype(_RANK_BITS) | rank << RANK_SHIFT

    return instruction.computes(function, kind, kind, U32)


@operation("getctarank")
def rank_of_address(instruction: RunInstruction) -> Step:
    instruction.take_space()
    instruction.take_type()
    return instruction.computes(lambda address: address >> RANK_SHIFT, U32, U32)
