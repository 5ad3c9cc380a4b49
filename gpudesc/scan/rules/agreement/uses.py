"""The records of what a kernel's instructions do with memory. Addresses and sizes are affine forms."""

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import attrs

from gpudesc.findings import Finding
from gpudesc.geometry.pattern import Pattern
from gpudesc.geometry.tmem import TmemExtent
from gpudesc.intrinsics.model.draft import Draft
from gpudesc.intrinsics.model.form import Form
from gpudesc.phrases import one_of
from gpudesc.places import mention
from gpudesc.scan.ir.nodes import Node
from gpudesc.scan.ir.ops import Op
from gpudesc.scan.ir.predicates import answers_in
from gpudesc.scan.values.affine.forms import Affine

if TYPE_CHECKING:
    from gpudesc.scan.values.witness.search import Claim, Visit

_PLACES_NAMED = 4


class SiteRef(NamedTuple):
    """What the rules keep of an instruction's `Site`. `number` is its position among the function's sites."""

    number: int
    line: int
    source: str | None
    opcode: str
    family: str
    block: int
    conditions: Callable[[], list[Node]]
    offset: int | None
    inlined_at: tuple[str, ...]

    @property
    def place(self) -> str:
        return mention(self.line, self.offset)

    def latest_before(self, later: "SiteRef", visit: "Visit") -> "Visit | None":
        """The last time on a witness path that this instruction ran before a visit to a `later` one."""
        return visit.latest(self, may_share_block=self.number < later.number)

    def follows(self, others: "Iterable[SiteRef]") -> "Claim":
        """The claim that a thread has run all of some other instructions before this one."""
        earlier = list(others)
        return lambda visit: all(other.latest_before(self, visit) for other in earlier)

    def implies(self, other: "SiteRef") -> bool:
        """Whether each thread that runs this instruction meets the conditions of another too."""
        return set(answers_in(other.conditions())) <= set(answers_in(self.conditions()))

    def excludes(self, other: "SiteRef") -> bool:
        """Whether the two run under contradictory conditions: on two sides of a branch, or in two cases of a switch."""
        mine, theirs = dict(answers_in(self.conditions())), dict(answers_in(other.conditions()))
        if any(theirs.get(question, answer) != answer for question, answer in mine.items()):
            return True
        my_cases, their_cases = _cases(mine), _cases(theirs)
        return any(their_cases.get(chooser, case) is not case for chooser, case in my_cases.items())


def places(sites: Iterable[SiteRef]) -> str:
    """How a message names several instructions, such as "on lines 7 and 9"."""
    first, *others = dict.fromkeys(site.place for site in sites)
    if not others:
        return first
    words, _, number = first.rpartition(" ")
    numbers = [number, *(other.rpartition(" ")[2] for other in others)]
    if len(numbers) > _PLACES_NAMED:
        numbers[_PLACES_NAMED:] = [f"{len(numbers) - _PLACES_NAMED} more"]
    return f"{words}s {one_of(numbers, 'and')}"


def _cases(answers: dict[Hashable, bool]) -> dict[Node, Node]:
    """The value of each node for which an equality test is known to hold."""
    tests = (question for question, answer in answers.items() if answer and isinstance(question, tuple))
    return {test[1]: test[2] for test in tests if test[0] is Op.EQ}


class SiteFinding(NamedTuple):
    """A finding about an instruction. The map of memory marks the region of the `operand` with it."""

    site: SiteRef
    operand: str
    finding: Finding
    # Tells apart the checks of a rule that has opposite ones.
    check: str = ""


class AddressNode(NamedTuple):
    """How to evaluate an address on a witness path: the low `bits` of a node, times `unit` bytes or columns."""

    node: Node
    bits: int
    unit: int = 1

    @property
    def reach(self) -> int:
        """The address at which it wraps."""
        return self.unit << self.bits

    def at(self, visit: "Visit") -> int:
        return visit.value(self.node) % (1 << self.bits) * self.unit

    def exactly_at(self, visit: "Visit") -> int | None:
        """None if the address depends on inputs that the path leaves open."""
        value = visit.path.exact(self.node, visit.entry.epoch, self.bits)
        return value and value * self.unit


class SliceUse(NamedTuple):
    """The K slice of A or B that one MMA reads from shared memory. It `is_faulty` if its descriptor has a finding."""

    site: SiteRef
    name: str
    start: Affine
    pattern: Pattern
    is_faulty: bool
    origin: AddressNode


class TmemUse(NamedTuple):
    """An operand in tensor memory. `lanes` are those at which it may start, and is empty if there is no such limit."""

    site: SiteRef
    name: str
    address: Affine
    extent: TmemExtent
    lanes: tuple[int, ...]
    is_in_one_warp: bool
    is_faulty: bool
    origin: AddressNode


class MmaUse(NamedTuple):
    """One MMA. A is a slice, or lies in tensor memory, or lies in registers of which `a_register` is the first.

    MMAs that add to the same D have an equal `accumulator`. One that `overwrites` does not add.
    """

    site: SiteRef
    accumulator: Hashable
    overwrites: bool
    a: SliceUse | None
    b: SliceUse | None
    a_in_tmem: TmemUse | None
    a_register: Hashable


class CopyUse(NamedTuple):
    """A bulk copy of `size` bytes, or a tensor copy through a `tensor_map`.

    `name` is the operand that lies in shared memory, at `address`: the destination if the copy `is_load`, and else the
    source. The copy `is_remote` if its mbarrier may be another CTA's.
    """

    site: SiteRef
    form: Form
    name: str
    is_load: bool
    address: Affine
    origin: AddressNode
    barrier: Affine | None
    is_remote: bool
    size: Affine | None
    tensor_map: Affine | None
    multicast_mask: Affine | None

    @property
    def is_for_a_pair(self) -> bool:
        return self.form.shared.number("cta_group") == 2


class MapUse(NamedTuple):
    """A load, prefetch, store or reduce through a tensor map. A prefetch has no `copy`."""

    site: SiteRef
    draft: Draft
    tensor_map: Affine
    first_coordinate: Callable[[], Affine]
    copy: CopyUse | None


class BarrierInit(NamedTuple):
    """An mbarrier.init, and the number of `arrivals` that each phase takes."""

    site: SiteRef
    address: Affine
    arrivals: Affine


class ExpectTx(NamedTuple):
    """An expect_tx of `size` bytes. It `is_remote` if its mbarrier may be another CTA's, and may also arrive."""

    site: SiteRef
    address: Affine
    size: Affine
    is_remote: bool
    arrives: bool


class Allocation(NamedTuple):
    """A tcgen05.alloc, which writes its address in tensor memory to the `slot` in shared memory."""

    site: SiteRef
    slot: Affine
    columns: Affine
    is_exclusive: bool


class Deallocation(NamedTuple):
    """A tcgen05.dealloc of the `columns` at an `address` in tensor memory."""

    site: SiteRef
    address: Affine
    columns: Affine
    is_exclusive: bool


class Multicast(NamedTuple):
    """The mask of CTAs that a copy, a commit or an mbarrier operation goes to."""

    site: SiteRef
    mask: Affine


class MapEdit(NamedTuple):
    """A tensormap.replace of a `field` and its index; or, with a `source`, the copy of a whole map."""

    site: SiteRef
    address: Affine
    field: tuple[str, int] | None = None
    value: int | None = None
    source: Affine | None = None


_COMPARED_LISTS = (
    *("mmas", "copies", "expectations", "barriers", "allocations", "deallocations"),
    *("tmem", "map_edits", "map_uses"),
)


@attrs.define
class Uses:
    """All that one function does with memory, each list in the order of the text.

    An address in shared memory is an offset, without the bits that select a CTA of the cluster.
    """

    mmas: list[MmaUse] = attrs.Factory(list)
    copies: list[CopyUse] = attrs.Factory(list)
    expectations: list[ExpectTx] = attrs.Factory(list)
    barriers: list[BarrierInit] = attrs.Factory(list)
    allocations: list[Allocation] = attrs.Factory(list)
    deallocations: list[Deallocation] = attrs.Factory(list)
    tmem: list[TmemUse] = attrs.Factory(list)
    map_edits: list[MapEdit] = attrs.Factory(list)
    map_uses: list[MapUse] = attrs.Factory(list)
    multicast_masks: list[Multicast] = attrs.Factory(list)
    relinquishes: list[SiteRef] = attrs.Factory(list)
    # The mbarriers on which something other than a copy completes bytes. None stands for one that is not known.
    other_completions: list[Affine | None] = attrs.Factory(list)
    has_commit: bool = False
    # Whether the lists lack some MMA operand, expect_tx, or alloc or dealloc, because it could not be read.
    lacks_slices: bool = False
    lacks_expectations: bool = False
    lacks_allocations: bool = False

    def sites(self) -> Iterator[SiteRef]:
        """The instructions that `without` can leave out."""
        for name in _COMPARED_LISTS:
            yield from (use.site for use in getattr(self, name))

    def without(self, blocks: Collection[int]) -> "Uses":
        """The uses that remain if these basic blocks never run."""
        kept: dict[str, Any] = {
            name: [use for use in getattr(self, name) if use.site.block not in blocks] for name in _COMPARED_LISTS
        }
        return attrs.evolve(self, **kept)
