"""What a kernel's instructions do with memory, as the rules that compare them need it."""

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import attrs

from gpudesc.findings import Finding
from gpudesc.geometry.pattern import Pattern
from gpudesc.geometry.tmem import TmemExtent
from gpudesc.intrinsics.model.draft import Draft
from gpudesc.intrinsics.model.form import Form
from gpudesc.phrases import one_of
from gpudesc.scan.ir.nodes import Node
from gpudesc.scan.ir.ops import Op
from gpudesc.scan.ir.predicates import answers_in
from gpudesc.scan.ir.sites import place_of
from gpudesc.scan.values.affine.forms import Affine

if TYPE_CHECKING:
    from gpudesc.scan.values.witness.search import Claim, Visit

_PLACES_NAMED = 4


class SiteRef(NamedTuple):
    """An instruction. `number` counts the function's sites, and the rest is as in `Site`."""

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
        return place_of(self.line, self.offset)

    def latest_before(self, later: "SiteRef", visit: "Visit") -> "Visit | None":
        """The last time that this instruction ran before a visit to another."""
        return visit.latest(self, may_share_block=self.number < later.number)

    def follows(self, others: "Iterable[SiteRef]") -> "Claim":
        """The claim that a thread has run all of some other instructions before this one."""
        earlier = list(others)
        return lambda visit: all(other.latest_before(self, visit) for other in earlier)

    def implies(self, other: "SiteRef") -> bool:
        """Whether each thread that runs this instruction meets the conditions of another too."""
        return set(answers_in(other.conditions())) <= set(answers_in(self.conditions()))

    def excludes(self, other: "SiteRef") -> bool:
        """Whether the two lie on branches of which only one is taken."""
        mine, theirs = dict(answers_in(self.conditions())), dict(answers_in(other.conditions()))
        if any(theirs.get(question, answer) != answer for question, answer in mine.items()):
            return True
        my_cases, their_cases = _cases(mine), _cases(theirs)
        return any(their_cases.get(chooser, case) is not case for chooser, case in my_cases.items())


def places(sites: Iterable[SiteRef]) -> str:
    """Such as "on lines 7 and 9"."""
    first, *others = dict.fromkeys(site.place for site in sites)
    if not others:
        return first
    words, _, number = first.rpartition(" ")
    numbers = [number, *(other.rpartition(" ")[2] for other in others)]
    if len(numbers) > _PLACES_NAMED:
        numbers[_PLACES_NAMED:] = [f"{len(numbers) - _PLACES_NAMED} more"]
    return f"{words}s {one_of(numbers, 'and')}"


def _cases(answers: dict[Hashable, bool]) -> dict[Node, Node]:
    """What each node is known to equal."""
    tests = (question for question, answer in answers.items() if answer and isinstance(question, tuple))
    return {test[1]: test[2] for test in tests if test[0] is Op.EQ}


class SiteFinding(NamedTuple):
    """A finding, and the operand whose memory a picture marks for it."""

    site: SiteRef
    operand: str
    finding: Finding
    # Tells apart the checks of a rule that has opposite ones.
    check: str = ""


class AddressNode(NamedTuple):
    """Where an address comes from: the low `bits` of a node, which count units of `unit` bytes or columns."""

    node: Node
    bits: int
    unit: int = 1

    def at(self, visit: "Visit") -> int:
        return visit.value(self.node) % (1 << self.bits) * self.unit


class SliceUse(NamedTuple):
    """What one MMA reads of A or B. If it `is_faulty`, the descriptor has a finding by itself."""

    site: SiteRef
    name: str
    start: Affine
    pattern: Pattern
    is_faulty: bool
    origin: AddressNode


class TmemUse(NamedTuple):
    """`lanes` are those at which an MMA's operand may start, and is empty for any other."""

    site: SiteRef
    name: str
    address: Affine
    extent: TmemExtent
    lanes: tuple[int, ...]
    is_in_one_warp: bool
    is_faulty: bool
    origin: AddressNode


class MmaUse(NamedTuple):
    """A is a slice, lies in tensor memory, or lies in the registers of which `a_register` is the first."""

    site: SiteRef
    accumulator: Hashable
    overwrites: bool
    a: SliceUse | None
    b: SliceUse | None
    a_in_tmem: TmemUse | None
    a_register: Hashable


class CopyUse(NamedTuple):
    """`name` is the operand that lies in shared memory at `address`.

    A copy has a `size` or a `tensor_map`. It `is_remote` if its mbarrier is named by way of another CTA.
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
    """Each list is in the order of the text. Addresses in shared memory have no rank."""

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
        kept: dict[str, Any] = {
            name: [use for use in getattr(self, name) if use.site.block not in blocks] for name in _COMPARED_LISTS
        }
        return attrs.evolve(self, **kept)
