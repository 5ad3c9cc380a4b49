"""Matches the loads into shared memory with the operand tiles that they fill, and compares their layouts."""

import bisect
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from gpudesc.findings import Finding, Severity, naming
from gpudesc.intrinsics.vocabulary import Mode
from gpudesc.memory.maps.arguments import inner_size
from gpudesc.memory.maps.limits import shared_bits
from gpudesc.memory.maps.uses import OPERAND, KnownMap, layout_findings
from gpudesc.ptx.shared_layout import SharedLayout
from gpudesc.scan.ir.graph import OFFSET_BITS
from gpudesc.scan.rules.agreement.maps import MapResolver
from gpudesc.scan.rules.agreement.tiles import Extent, joined
from gpudesc.scan.rules.agreement.uses import BarrierInit, CopyUse, SiteFinding, Uses
from gpudesc.scan.values.affine.addresses import is_stepping, lowest, staged_values, stages_of, variable_of
from gpudesc.scan.values.affine.forms import RINGS, THREADS, Affine, Cause
from gpudesc.scan.values.facts import Facts


class Transfer(NamedTuple):
    """A copy, with what is known of its tensor map and its size.

    `addresses` has its address in each pipeline stage, and is empty unless it lies in a known variable. `size` is the
    bytes that it takes in shared memory, and `reported` those that it counts on its mbarrier, which leave out padding.
    """

    copy: CopyUse
    tensor_map: KnownMap | None
    addresses: Sequence[int]
    size: int | None
    reported: int | None

    @classmethod
    def of(cls, copy: CopyUse, maps: MapResolver, layout: SharedLayout) -> "Transfer":
        addresses = staged_values(copy.address) if variable_of(copy.address, layout) else ()
        if copy.tensor_map is None:
            size = copy.size and copy.size.value
            return cls(copy, None, addresses, size, size)
        known = maps.at(copy.tensor_map)
        whole = known.whole
        elements = whole.box_elements(copy.form.shared.get("mode", Mode)) if whole else None
        if not whole or elements is None:
            return cls(copy, known, addresses, None, None)
        return cls(copy, known, addresses, elements * shared_bits(whole.type) // 8, elements * whole.type.bits // 8)

    @property
    def runs_once(self) -> bool:
        """Whether it runs once in each phase of its mbarrier, and not for each warp, CTA or trip of an inner loop."""
        in_barrier = {unknown.root for unknown, _ in self.copy.barrier.terms} if self.copy.barrier else set()
        return all(unknown.root in in_barrier or unknown.cause in RINGS for unknown, _ in self.copy.address.terms)

    @property
    def receivers(self) -> Hashable:
        """An equal key for copies that complete on the same CTAs' mbarriers. None is the own CTA or its pair."""
        copy = self.copy
        if copy.multicast_mask is not None:
            return copy.multicast_mask.value
        return ("remote", copy.site.number) if copy.is_remote and not copy.is_for_a_pair else None

    @property
    def part_step(self) -> int | None:
        """The distance between the parts, if each warp or CTA copies one part of a tile."""
        others = [term for term in self.copy.address.terms if not is_stepping(term[0])]
        if len(others) != 1 or others[0][0].cause not in (Cause.WARP, Cause.RANK):
            return None
        unknown, factor = others[0]
        return abs(factor) if unknown.table is None or 1 in unknown.table else None


class Feed(NamedTuple):
    """The part of a tile that one copy must fill: the `size` bytes that MMAs read, up to the next copy's address."""

    extent: Extent
    # Where the tile begins in that stage.
    start: int
    size: int
    # Whether that other copy goes through another map, and so may belong to another use of the memory.
    is_cut: bool

    @property
    def reported(self) -> int:
        """The bytes that an mbarrier counts for this part, which leave out the padding of narrow types."""
        shape = self.extent.tile.pattern.shape
        return self.size * shape.element_bits // shape.bits


class Feeds:
    """Maps each shared-memory address to the copies that write it and the tiles that read it.

    There may be several of each, since kernels reuse memory.
    """

    def __init__(
        self,
        transfers: Sequence[Transfer],
        extents: Sequence[Extent],
        barriers: Sequence[BarrierInit],
        layout: SharedLayout,
    ) -> None:
        self.loads = [each for each in transfers if each.copy.is_load and each.addresses]
        self._writers: dict[int, dict[object, Transfer]] = {}
        for load in self.loads:
            for address in load.addresses:
                self._writers.setdefault(address, {}).setdefault((load.copy.tensor_map, load.size), load)
        self._starts = sorted(self._writers)
        # By map: the first place and the step of each copy whose stages are not all among its `addresses`.
        self._unlisted: dict[Affine | None, set[tuple[int, int]]] = {}
        for copy in (each.copy for each in transfers if each.copy.is_load):
            moves = [term for term in copy.address.terms if term[0].cause not in THREADS]
            if not all(is_stepping(unknown) and unknown.root.has_few_values for unknown, _ in moves):
                step = Affine(0, tuple(moves)).step
                self._unlisted.setdefault(copy.tensor_map, set()).add((copy.address.constant % step, step))
        self._feeds: dict[int, dict[object, Feed]] = {}
        placed = [extent for extent in extents if variable_of(extent.start, layout)]
        self.filled = {extent.tile for extent in placed if lowest(extent.start) in self._writers}
        for extent in [*placed, *joined(placed)]:
            self._add(extent)
        ends = {variable.start + variable.size for variable in layout.variables.values() if variable.size}
        others = {address for each in transfers for address in each.addresses}
        self._borders = sorted(ends | others | {lowest(barrier.address) for barrier in barriers})

    def _add(self, extent: Extent) -> None:
        """Record a tile's feeds: the copies that write its first byte, and others through the same maps."""
        for start in staged_values(extent.start):
            maps = self._maps_at(start)
            first, end = (bisect.bisect_left(self._starts, address) for address in (start, start + extent.span))
            for index in range(first, end) if maps else ():
                address = self._starts[index]
                read, room = extent.unbroken_from(address - start), self._room(index)
                if read and maps & self._maps_at(address):
                    is_cut = read > room and not maps & self._maps_at(address + room)
                    feed = Feed(extent, start, min(read, room), is_cut)
                    self._feeds.setdefault(address, {}).setdefault((extent.tile.pattern, feed.size, is_cut), feed)

    def _maps_at(self, address: int) -> set[Affine | None]:
        return {load.copy.tensor_map for load in self.writers_at(address)}

    def _room(self, index: int) -> int:
        """The distance from the address with this index to the next one at which a copy may write."""
        address = self._starts[index]
        strides = [each.stride for load in self.writers_at(address) for each in stages_of(load.copy.address)]
        following = [start - address for start in self._starts[index + 1 : index + 2]]
        unlisted = [place for each in self._maps_at(address) for place in self._unlisted.get(each, ())]
        following += [(first - address - 1) % step + 1 for first, step in unlisted]
        return min((*strides, *following), default=1 << 20)

    def free_bytes(self, load: Transfer) -> int | None:
        """The bytes from a load into a tile to the next copy, mbarrier or variable's end. None if it is reused."""
        for address in load.addresses:
            feeds, following = self.at(address), bisect.bisect_right(self._borders, address)
            is_plain = feeds and len(self.writers_at(address)) == 1 and not any(feed.is_cut for feed in feeds)
            if is_plain and following < len(self._borders):
                return max(self._borders[following] - address, *(feed.size for feed in feeds))
        return None

    def writers_at(self, address: int) -> list[Transfer]:
        """The loads that start at an address, one for each map or size."""
        return list(self._writers.get(address, {}).values())

    def at(self, address: int) -> list[Feed]:
        return list(self._feeds.get(address, {}).values())

    def of(self, load: Transfer) -> Feed | None:
        """What MMAs surely read of a load: the most that any one tile reads, in the stage where that is least."""
        by_stage = [max(feeds, key=_reported) for address in load.addresses if (feeds := self.at(address))]
        return min(by_stage, key=_reported, default=None)


def _reported(feed: Feed) -> int:
    return feed.reported


def feed_faults(feeds: Feeds) -> Iterator[SiteFinding]:
    """Kernels reuse memory, so a copy is blamed only if no map that may fill the tile suits any MMA that reads it."""
    for load in feeds.loads:
        for address in load.addresses:
            read = feeds.at(address)
            finding = _disagreement(load, read[0]) if read else None
            if finding and (finding.severity is Severity.NOTE or not _may_be_filled_rightly(load, address, feeds)):
                yield SiteFinding(load.copy.site, load.copy.name, finding)
                break


def _may_be_filled_rightly(load: Transfer, address: int, feeds: Feeds) -> bool:
    for feed in feeds.at(address):
        # A large box through another map covers this address without starting at it.
        earlier = [each for each in feeds.writers_at(feed.start) if each.copy.tensor_map != load.copy.tensor_map]
        findings = (_disagreement(writer, feed) for writer in (*feeds.writers_at(address), *earlier))
        if any(finding is None or finding.severity is Severity.NOTE for finding in findings):
            return True
    return False


def _disagreement(load: Transfer, feed: Feed) -> Finding | None:
    known, first = load.tensor_map, feed.extent.tile.slices[0]
    if not known:
        return None
    reader = f"operand {first.name} of the MMA {first.site.place}"
    if mismatch := next(layout_findings(known, first.pattern.footprint.swizzle, reader), None):
        return naming(mismatch, first.site.place)
    if not (known.whole and load.size):
        return None
    is_one_of_several = load.copy.multicast_mask is not None or not load.runs_once
    due = min(feed.size, load.part_step or 0) if is_one_of_several else feed.size
    if load.size < due:
        message = f"{known.name} writes {load.size} bytes, but from there {reader} reads {due}"
        rows = due * 8 // (inner_size(known.whole.window)[1] * shared_bits(known.whole.type))
        hint = f"Make the box {rows} rows high, or copy the rest too."
        return naming(OPERAND.warning(message, hint), first.site.place)
    return None


def not_rewritten(extents: Sequence[Extent], uses: Uses, facts: Facts) -> list[Extent]:
    """The tiles into which no thread stores before their first MMA, other than to draft a tensor map there.

    Triton loads a tile by TMA, converts it in registers, and stores the result over it in another size and layout.
    """
    if not (extents and any(copy.is_load for copy in uses.copies)):
        return list(extents)
    first_store = thread_stores(facts, range(max(extent.tile.slices[0].site.line for extent in extents)))
    addresses = sorted(first_store.keys() - {edit.address.constant for edit in uses.map_edits})

    def is_rewritten(extent: Extent) -> bool:
        start = lowest(extent.start)
        inside = addresses[bisect.bisect_left(addresses, start) : bisect.bisect_left(addresses, start + extent.span)]
        return any(first_store[address] < extent.tile.slices[0].site.line for address in inside)

    return [extent for extent in extents if not is_rewritten(extent)]


def thread_stores(facts: Facts, lines: range) -> dict[int, int]:
    """The addresses at which the first thread stores within some lines, and the first line of each."""
    first_store: dict[int, int] = {}
    for line, node in facts.function.stores(lines):
        first_store.setdefault(_in_first_thread(facts.affine.solve(node)), line)
    return first_store


def _in_first_thread(address: Affine) -> int:
    """A store's address in thread 0. A swizzle's XOR makes its bounds far wider than the tile, and so useless."""
    form = address.modulo(OFFSET_BITS)
    return form.constant + sum(factor * unknown.table[0] for unknown, factor in form.terms if unknown.table)
