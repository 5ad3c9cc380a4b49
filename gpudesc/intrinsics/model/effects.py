"""What an instruction does to memory, mbarriers and the queues of asynchronous work, as data.

Each family lists its effects, and `Draft.effects` gives those that apply to one instruction. Code that follows a
kernel matches on them, and so needs no family's name. Every string in an effect names a field of the family, which is
a key of `Draft.fields`. An effect applies only if all the operands that it names are given.

>>> from gpudesc.intrinsics.dialects.ptx_reader import read_instruction
>>> read_instruction("mbarrier.arrive.expect_tx.shared.b64", ["_", "[bar]", "64"]).effects
(Expects(mbarrier='mbarrier', size='size'), Arrives(mbarrier='mbarrier', arrivals=None, after=None))
"""

import enum
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from gpudesc.intrinsics.model.form import Form


class Memory(enum.Enum):
    """Where an operand points. Shared memory may be that of another CTA in the cluster."""

    SHARED = enum.auto()
    TENSOR = enum.auto()
    GLOBAL = enum.auto()


class Lanes(enum.Enum):
    """A limit on the lanes that an operand in tensor memory takes."""

    # It starts on a lane that `mma_operands.first_lanes` gives, as the MMA's other such operands do.
    MMA = enum.auto()
    # It stays within the 32 lanes of one warp.
    ONE_WARP = enum.auto()


class Queue(enum.Enum):
    """A kind of asynchronous work that a thread waits for as a whole, and not by an mbarrier's bytes."""

    BULK_COPIES = enum.auto()
    WGMMAS = enum.auto()
    # tcgen05.mma, tcgen05.cp and tcgen05.shift.
    TCGEN05 = enum.auto()
    TMEM_LOADS = enum.auto()
    TMEM_STORES = enum.auto()


# Memory. The extent of an access comes from `Copies`, or else from the family's `matrices` or `tmem_extents`.


class Reads(NamedTuple):
    """Reads the memory that an operand locates. The operand is an address, a matrix descriptor or a tensor map."""

    operand: str
    memory: Memory
    lanes: Lanes | None = None


class Writes(NamedTuple):
    """Writes the memory that an operand locates, as for `Reads`."""

    operand: str
    memory: Memory
    lanes: Lanes | None = None


class Copies(NamedTuple):
    """A bulk copy, of `size` bytes or of the box at `coordinates`. `Reads` and `Writes` say where each end lies.

    With `coordinates`, the end in global memory is a tensor map. With a `reduction` the copy combines with `dst`.
    """

    src: str
    dst: str
    size: str | None = None
    coordinates: str | None = None
    reduction: str | None = None


class Multiplies(NamedTuple):
    """D = A x B, plus D if `accumulates` is true. A matrix with no `Reads` or `Writes` lies in registers."""

    d: str
    a: str
    b: str
    accumulates: str


class EditsMap(NamedTuple):
    """Sets one `field` of a tensor map to `value`. `dimension` says which, if each has such a field."""

    tensor_map: str
    field: str
    dimension: str
    value: str


# Mbarriers.


class Inits(NamedTuple):
    """Creates an mbarrier whose phases each take this many `arrivals`."""

    mbarrier: str
    arrivals: str


class Expects(NamedTuple):
    """Adds `size` to the bytes that the mbarrier's current phase waits for."""

    mbarrier: str
    size: str


class Completes(NamedTuple):
    """Counts the bytes that `Copies` brings against those that the mbarrier expects."""

    mbarrier: str


class Arrives(NamedTuple):
    """Makes this many `arrivals`, or else one. With `after` they come when the thread's earlier such work is done."""

    mbarrier: str
    arrivals: str | None = None
    after: Queue | None = None


class Waits(NamedTuple):
    """Tests whether the mbarrier's phase of this `parity` is complete, and puts the answer in `done`."""

    mbarrier: str
    parity: str
    done: str


class Multicasts(NamedTuple):
    """What the instruction writes or signals goes to the same offset in each CTA whose bit is set in `mask`."""

    mask: str


# Queues.


class Enqueues(NamedTuple):
    """The instruction's reads and writes may go on until the thread has waited for this queue."""

    queue: Queue


class Commits(NamedTuple):
    """Makes one group of the work that the thread has enqueued since its last commit."""

    queue: Queue


class Drains(NamedTuple):
    """Waits until at most `pending` committed groups are unfinished, or else for all work in the queue."""

    queue: Queue
    pending: str | None = None


# Allocations of tensor memory.


class Allocates(NamedTuple):
    """Allocates `columns`, and stores their address in the word of shared memory at `slot`."""

    slot: str
    columns: str
    exclusive: str


class Frees(NamedTuple):
    """Frees the `columns` at a tensor-memory `address`."""

    address: str
    columns: str
    exclusive: str


class Relinquishes(NamedTuple):
    """Gives up the CTA's permit to allocate."""


Effect = (
    (Reads | Writes | Copies | Multiplies | EditsMap)
    | (Inits | Expects | Completes | Arrives | Waits | Multicasts)
    | (Enqueues | Commits | Drains)
    | (Allocates | Frees | Relinquishes)
)


class If(NamedTuple):
    """In a family's list: one effect or another, by whether a trait has the value `equals`."""

    trait: str
    then: Effect | None
    otherwise: Effect | None = None
    equals: object = True


def fields_in(effect: Effect) -> list[str]:
    return [item for item in effect if isinstance(item, str)]


def effects_in(declared: Iterable[Effect | If], form: Form) -> Iterator[Effect]:
    """Those of a family's effects that apply to a form."""
    for entry in declared:
        effect = _branch(entry, form) if isinstance(entry, If) else entry
        if effect is not None and all(form.traits.get(f"{field}?", True) for field in fields_in(effect)):
            yield effect


def _branch(choice: If, form: Form) -> Effect | None:
    return choice.then if form.traits[choice.trait] == choice.equals else choice.otherwise
