"""What the threads of one warp do together: shuffles, votes, elections and reductions."""

import functools
from collections.abc import Callable

import numpy as np

from gpudesc.geometry.fragments import WARP_SIZE, matrix_byte
from gpudesc.geometry.storage import CHUNK
from gpudesc.run.machine.threads import WHOLE_WARP, Strand, Threads, Wait
from gpudesc.run.ops.registry import operation
from gpudesc.run.program.instruction import SINK, RunInstruction
from gpudesc.run.program.kernel import Step
from gpudesc.run.values import PRED, U32, Array, Registers, Value

_LANES = np.arange(WARP_SIZE, dtype=np.uint32)
_LANE_BITS = np.uint32(1) << _LANES
_LAST_LANE = WARP_SIZE - 1

# Takes a strand and each of its threads' member masks.
Collective = Callable[[Strand, Value], None]


def _by_warp(value: Value, width: int) -> Array:
    """A row for each warp."""
    return value.reshape(-1, WARP_SIZE) if value.ndim else np.full((width // WARP_SIZE, WARP_SIZE), value)


def _ballots(flags: Array) -> Array:
    """For each thread, the mask of its warp's flags."""
    return np.repeat(np.packbits(flags, bitorder="little").view(np.uint32), WARP_SIZE)


def _absent_members(strand: Strand, masks: Value) -> int:
    """The live threads that the masks name and the strand lacks."""
    threads = strand.threads
    absent = threads.group_mates(WARP_SIZE) & strand.cta.alive
    if not absent or (not masks.ndim and masks == WHOLE_WARP):
        return absent
    named = np.bitwise_or.reduce(_by_warp(np.where(threads.flags, masks, 0), threads.width), axis=1)
    return absent & int.from_bytes(named.astype(np.uint32).tobytes(), "little")


def _with_members(instruction: RunInstruction, collective: Collective) -> Step:
    """Hold each warp until the threads in its member mask, which is the last operand, have come."""
    instruction.need("sync")
    read_masks, pc, instruction.may_leave = instruction.source(instruction.operands[-1], U32), instruction.pc, True

    def step(strand: Strand) -> Wait | None:
        masks = read_masks(strand.registers)
        if absent := _absent_members(strand, masks):
            waiting = strand.threads.bits & strand.cta.threads(absent).group_mates(WARP_SIZE)
            if waiting == strand.threads.bits:
                return strand.waits(Wait.OTHER_THREADS)
            strand.split_off(waiting, pc)
        collective(strand, masks)
        return None

    return step


def _results(instruction: RunInstruction) -> tuple[str, str]:
    value, _, predicate = instruction.operands[0].partition("|")
    return value.strip(), predicate.strip() or SINK


@operation("bar.warp")
def warp_barrier(instruction: RunInstruction) -> Step:
    """Its threads may also meet at different instructions."""
    kernel, together = instruction.kernel, _with_members(instruction, lambda strand, masks: None)
    read_masks = instruction.source(instruction.operands[-1], U32)

    def step(strand: Strand) -> int | Wait | None:
        absent = _absent_members(strand, read_masks(strand.registers))
        elsewhere = [
            other
            for other in (strand.cta.cluster.strands if absent else ())
            if other.cta is strand.cta and other.threads.bits & absent and other.wait is Wait.OTHER_THREADS
            if (other.pc, other.calls) != (instruction.pc, strand.calls)
            and kernel.opcode_at(other.pc) == instruction.opcode
        ]
        if not absent or absent & ~sum(other.threads.bits for other in elsewhere):
            return together(strand)
        for other in elsewhere:
            passing = other.split_off(absent, other.pc) if other.threads.bits & ~absent else other
            passing.pc, passing.wait = passing.pc + 1, None
        return None

    return step


@operation("activemask")
def active_mask(instruction: RunInstruction) -> Step:
    write = instruction.result(instruction.operands[0], instruction.take_type())
    return lambda strand: write(strand.registers, strand.threads.collapsed(_ballots(strand.threads.flags)))


def _source_lanes(mode: str, lanes: Array, step: Value, control: Value) -> tuple[Array, Array]:
    """The lane that each thread reads, and whether that lies in its segment. If not, it reads its own."""
    step, segment = step & _LAST_LANE, control >> 8 & _LAST_LANE
    first = lanes & segment
    limit = first | control & _LAST_LANE & ~segment
    source = {"up": lanes - step, "down": lanes + step, "bfly": lanes ^ step, "idx": first | step & ~segment}[mode]
    is_inside = source >= limit if mode == "up" else source <= limit
    return np.where(is_inside, source, lanes), is_inside


def shuffle_sources(mode: str, width: int, step: Value, control: Value) -> tuple[Array, Array]:
    """As `_source_lanes`, by the threads' numbers in the CTA."""
    numbers = np.arange(width)
    lanes, is_inside = _source_lanes(mode, numbers & _LAST_LANE, step.astype(np.int64), control.astype(np.int64))
    return numbers & ~_LAST_LANE | lanes, is_inside


_uniform_sources = functools.lru_cache(maxsize=256)(shuffle_sources)


@operation("shfl")
def shuffle(instruction: RunInstruction) -> Step:
    mode, kind = instruction.need("up", "down", "bfly", "idx"), instruction.take_type()
    _, *sources, _ = instruction.expect_operands(5)
    write, write_is_inside = map(instruction.result, _results(instruction), (kind, PRED))
    read, read_step, read_control = (instruction.source(text, kind) for text in sources)

    def collective(strand: Strand, masks: Value) -> None:
        registers, threads = strand.registers, strand.threads
        value, step, control = read(registers), read_step(registers), read_control(registers)
        find = shuffle_sources if step.ndim or control.ndim else _uniform_sources
        source, is_inside = find(mode, threads.width, step, control)
        moved = value.take(source) if value.ndim else value
        write(registers, threads.collapsed(moved) if mode == "idx" else moved)
        write_is_inside(registers, is_inside)

    return _with_members(instruction, collective)


@operation("movmatrix")
def transpose_matrix(instruction: RunInstruction) -> Step:
    """An 8 x 8 matrix of 16-bit elements, held as ldmatrix leaves it, becomes what ldmatrix.trans would have left."""
    for word in ("sync", "aligned", "m8n8", "trans", "b16"):
        instruction.need(word)
    instruction.group_size = WARP_SIZE
    target, source = instruction.expect_operands(2)
    write, read = instruction.result(target, U32), instruction.source(source, U32)
    row, byte = matrix_byte("m8n8", np.arange(WARP_SIZE)[:, None], np.arange(4), transposed=True)
    places = (row * CHUNK + byte).ravel()

    def step(strand: Strand) -> None:
        matrices = _by_warp(read(strand.registers), strand.threads.width).view(np.uint8)
        write(strand.registers, matrices.take(places, axis=1).view(np.uint32).ravel())

    return step


@operation("vote")
def vote(instruction: RunInstruction) -> Step:
    mode, kind = instruction.need("all", "any", "uni", "ballot"), instruction.take_type()
    target, source, _ = instruction.expect_operands(3)
    write, read = instruction.result(target, kind), instruction.source(source, PRED)

    def collective(strand: Strand, masks: Value) -> None:
        flags = strand.threads.flags
        members, ayes = _ballots(flags) & masks, _ballots(flags & read(strand.registers)) & masks
        outcomes = {"ballot": ayes, "all": ayes == members, "any": ayes != 0, "uni": (ayes == members) | (ayes == 0)}
        write(strand.registers, strand.threads.collapsed(outcomes[mode]))

    return _with_members(instruction, collective)


def _elected(threads: Threads, masks: Value) -> tuple[Value, Value]:
    members = _ballots(threads.flags) & masks
    lanes = np.bitwise_count((members & -members) - 1).astype(np.uint32)
    return threads.collapsed(lanes), threads.collapsed(lanes == np.resize(_LANES, threads.width))


_elected_uniformly = functools.lru_cache(maxsize=256)(_elected)


@operation("elect")
def elect(instruction: RunInstruction) -> Step:
    """The lowest member is elected."""
    write_lane, write_is_elected = map(instruction.result, _results(instruction), (U32, PRED))

    def collective(strand: Strand, masks: Value) -> None:
        lane, is_elected = (_elected if masks.ndim else _elected_uniformly)(strand.threads, masks)
        write_lane(strand.registers, lane)
        write_is_elected(strand.registers, is_elected)

    return _with_members(instruction, collective)


def _with_mates(strand: Strand, masks: Value, value: Value) -> tuple[Array, Array]:
    """A row for each thread: the values of its warp's lanes, and which of those are its fellow members."""
    threads = strand.threads
    is_member = (_ballots(threads.flags) & masks)[:, None] & _LANE_BITS != 0
    return np.repeat(_by_warp(value, threads.width), WARP_SIZE, axis=0), is_member


@operation("redux")
def reduce_across_warp(instruction: RunInstruction) -> Step:
    functions: dict[str, np.ufunc] = {"add": np.add, "and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor}
    keeps_nan, takes_magnitudes = instruction.take("NaN"), instruction.take("abs")
    functions |= {"min": np.minimum, "max": np.maximum} if keeps_nan else {"min": np.fmin, "max": np.fmax}
    name, kind = instruction.need(*functions), instruction.take_type()
    write, read = instruction.result(instruction.operands[0], kind), instruction.source(instruction.operands[1], kind)

    def collective(strand: Strand, masks: Value) -> None:
        value = abs(read(strand.registers)) if takes_magnitudes else read(strand.registers)
        rows, is_member = _with_mates(strand, masks, value)
        # A lane that is no member counts as 0, or else as the thread itself, which changes no minimum.
        rows = np.where(is_member, rows, 0 if name in ("add", "xor") else np.reshape(value, (-1, 1)))
        write(strand.registers, strand.threads.collapsed(functions[name].reduce(rows, axis=1, dtype=kind.dtype)))

    return _with_members(instruction, collective)


@operation("match")
def match(instruction: RunInstruction) -> Step:
    needs_all, kind = instruction.need("any", "all") == "all", instruction.take_type()
    write, write_all_match = map(instruction.result, _results(instruction), (U32, PRED))
    read = instruction.source(instruction.operands[1], kind)

    def collective(strand: Strand, masks: Value) -> None:
        registers: Registers = strand.registers
        rows, is_member = _with_mates(strand, masks, read(registers))
        is_equal = is_member & (rows == np.reshape(read(registers), (-1, 1)))
        equal, all_match = np.packbits(is_equal, bitorder="little").view(np.uint32), (is_equal == is_member).all(axis=1)
        write(registers, equal * all_match if needs_all else equal)
        write_all_match(registers, all_match)

    return _with_members(instruction, collective)
