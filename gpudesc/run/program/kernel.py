"""A kernel and the functions that it calls, as one list of steps. A step's index is its program counter, `pc`."""

import collections
import functools
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from gpudesc.places import Place
from gpudesc.ptx.declarations import Variable
from gpudesc.ptx.module import Definition
from gpudesc.ptx.shared_layout import SharedLayout
from gpudesc.run.machine.threads import Strand, Wait
from gpudesc.run.program.function import KernelFunction, ThreadFrame
from gpudesc.run.program.module import Module
from gpudesc.run.program.specials import CARRY, SPECIAL_BITS
from gpudesc.run.results import source_of
from gpudesc.run.values import UNSET, Registers
from gpudesc.targets import TARGET_NAMES

# Executes one instruction. It gives None to go on, the pc to jump to, or why the strand must wait.
Step = Callable[[Strand], int | Wait | None]
# Where a strand jumps when its threads have exited.
EXITED = -1

# A kernel without these has no threads that work together across warps.
_COOPERATIVE = re.compile(r"bar\.(?!warp)|barrier|mbarrier|cp\.|wgmma|tcgen05|clusterlaunch|setmaxnreg|mapa|tensormap")
MMA_OR_COPY = re.compile(
    r"(?:wgmma\.mma|tcgen05\.(?:mma|cp)|(?:wmma\.)?mma\.|cp\.(?:reduce\.)?async\.(?:ca|cg|bulk(?!\.(?:pref|comm|wait))))"
)
# The modifiers that say what an instruction does, rather than how.
_NAMING = re.compile(
    r"async|bulk|tensor|reduce|mma\w*|ld|st|cp|(?:de)?alloc|commit\w*|\w*wait.*|arrive\w*|init|\w+_tx|cluster|replace|proxy|try_cancel"
)
# A loop of no more statements than this, with a wait in it, only spins.
_LONGEST_SPIN = 12


class CodePosition(NamedTuple):
    """Where a pc lies. Each block has one more pc after its last statement, which falls through to the next block."""

    function: KernelFunction
    block: int
    statement: int


class Kernel:
    """A kernel and its callees, ready to run: `code` has the statement at each pc, and `steps` what executes it.

    `steps` begins as stubs. Each builds its real step when it is first reached, by `build(kernel, pc)`.
    """

    def __init__(self, module: Module, definition: Definition, build: Callable[["Kernel", int], Step]) -> None:
        self.module, self.definition, self.name = module, definition, definition.header.name
        self.target = TARGET_NAMES.get(definition.target)
        self.frame = ThreadFrame()
        self.special_slots = {name: self.frame.new_slot(bits) for name, bits in SPECIAL_BITS.items()}
        self.functions: dict[str, KernelFunction] = {}
        self.code: list[CodePosition] = []
        # The first pc of each block that several edges lead to. Only there can strands meet.
        self.junctions: set[int] = set()
        waiting = [definition]
        while waiting:
            if (each := waiting.pop()).header.name not in self.functions:
                waiting += self._add(each)
        self.entry = self.functions[self.name]
        shared = {v.name: v for each in self.functions.values() for v in each.definition.shared_variables()}
        self.shared = SharedLayout(list(shared.values()), is_exact=True)
        self.parameter_offsets, self.parameter_size = _offsets(self.entry.parameters)
        self.steps: list[Step] = [functools.partial(self._first_step, build, pc) for pc in range(len(self.code))]
        # By the pc of a call and its callee: what hands the results to the caller.
        self.returns: dict[tuple[int, KernelFunction], Callable[[Strand], object]] = {}
        self.live_slots = functools.cache(self._live_slots)

    def _add(self, definition: Definition) -> list[Definition]:
        """Lay out a function, and return those that it may call."""
        function = self.functions[definition.header.name] = KernelFunction(definition, self.frame)
        body = definition.body
        for block in function.order:
            function.first_pcs[block] = len(self.code)
            statements = range(body.block_starts[block], body.end_of(block) + 1)
            self.code += [CodePosition(function, block, index) for index in statements]
        edges = collections.Counter(following for block in function.order for following in function.successors[block])
        self.junctions.update(function.first_pcs[block] for block, count in edges.items() if count > 1)
        names = body.callees()
        if any(function.slots_of(name) for name in names):
            names += self.module.function_addresses
        return [self.module.definitions[name] for name in names if name in self.module.definitions]

    def _first_step(self, build: Callable[["Kernel", int], Step], pc: int, strand: Strand) -> int | Wait | None:
        self.steps[pc] = build(self, pc)
        return self.steps[pc](strand)

    @functools.cached_property
    def opcodes(self) -> set[str]:
        return {opcode for function in self.functions.values() for opcode in function.body.opcodes}

    @functools.cached_property
    def operand_names(self) -> set[str]:
        return {name for function in self.functions.values() for name in function.body.operands.names()}

    @functools.cached_property
    def is_plain(self) -> bool:
        """Whether no warp depends on another through shared memory or a barrier, so that many CTAs can run as one."""
        return not self.shared.variables and not any(map(_COOPERATIVE.match, self.opcodes))

    @functools.cached_property
    def has_mma(self) -> bool:
        return any(opcode.startswith(("wgmma.mma", "tcgen05.mma")) for opcode in self.opcodes)

    @functools.cached_property
    def mmas_and_copies(self) -> int:
        return sum(bool(MMA_OR_COPY.match(self.opcode_at(pc))) for pc in range(len(self.code)))

    def unset_registers(self) -> Registers:
        return [UNSET[bits] for bits in self.frame.slot_bits]

    def _live_slots(self, calls: tuple[int, ...], pc: int) -> Sequence[int]:
        """The registers that a strand at `pc` may still read, there or after its calls return."""
        positions = [self.code[each] for each in (*calls, pc)]
        live = {slot for function, block, index in positions for slot in function.live_before(block, index)}
        return [*sorted(live), self.special_slots[CARRY]]

    def line_of(self, pc: int) -> int:
        return self.place_of(pc).line

    def line_name(self, pc: int) -> str:
        """What follows "line" in a message: "927", or "927 (gemm.cu:37)" with line information."""
        place = self.place_of(pc)
        return f"{place.line} ({source_of(place, short=True)})" if place.source else str(place.line)

    def opcode_at(self, pc: int) -> str:
        function, block, index = self.code[pc]
        return function.body.opcodes[index] if index < function.body.end_of(block) else ""

    def name_at(self, pc: int) -> str:
        """An instruction's name in messages, such as "st.shared" or "cp.async.bulk.tensor"."""
        words = self.opcode_at(pc).split(".")
        name = ".".join([words[0], *filter(_NAMING.fullmatch, words[1:])])
        if name in ("bar", "barrier"):
            return f"{name}.sync"
        return f"{name}.shared" if name in ("ld", "st", "atom", "red") else name

    def place_of(self, pc: int) -> Place:
        function, block, index = self.code[pc]
        index = min(index, function.body.end_of(block) - 1)
        source, *inlined_at = function.definition.sources_of(index) or [""]
        line = function.body.lines[index] if function.body.lines else 1
        return Place(self.module.name, line, self.name, source or None, tuple(inlined_at))

    def trip_slot(self, calls: Sequence[int], pc: int) -> int | None:
        """The register that counts the trips of the innermost loop around an instruction, other than a spin."""
        for function, block, _ in (self.code[each] for each in reversed([*calls, pc])):
            for head in reversed(function.loops[block]):
                opcodes = [function.body.opcodes[index] for index in function.statements_in_loop(head)]
                if len(opcodes) > _LONGEST_SPIN or not any("_wait" in opcode for opcode in opcodes):
                    return function.trip_slots[head]
        return None


def _offsets(parameters: Sequence[Variable]) -> tuple[dict[str, int], int]:
    """Where each parameter of a kernel lies, and the bytes that all take."""
    area = ThreadFrame()
    return {each.name: area.new_bytes(each.size or 0, each.alignment) for each in parameters}, area.size
