"""Groups the slices that MMAs read into tiles, by following the MMAs that add to each accumulator."""

import functools
from collections import Counter
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import attrs

from gpudesc.geometry.pattern import Pattern
from gpudesc.geometry.storage import CHUNK
from gpudesc.scan.rules.agreement.uses import MmaUse, SliceUse
from gpudesc.scan.values.affine.addresses import Stages, lowest, staged_values, stages_of
from gpudesc.scan.values.affine.forms import Affine, Cause, Unknown
from gpudesc.scan.values.bits.fields import matrix_fields
from gpudesc.scan.values.facts import Facts

if TYPE_CHECKING:
    from gpudesc.scan.values.witness.search import Visit

# Kernels give the first warpgroup or two another job.
_MOST_SKIPPED = 2


class Step(NamedTuple):
    """The move of an operand by `size` bytes from one MMA to the next, which may be in the loop's next trip.

    If the other operand meanwhile moves one slice along K, `partner` says so in words. `has_new_registers` is for a B
    whose A lies in registers, and changes.
    """

    before: SliceUse
    after: SliceUse
    size: int
    partner: str | None
    has_new_registers: bool
    is_next_trip: bool = False

    def is_taken(self, visit: "Visit") -> bool:
        """Whether, at a visit to the later MMA, the earlier one has just read the slice that lies `size` bytes back."""
        earlier = self.before.site.latest_before(self.after.site, visit)
        return earlier is not None and self.after.origin.at(visit) - self.before.origin.at(earlier) == self.size


@attrs.define(eq=False, slots=False)
class OperandTile:
    """The slices of A or B that successive MMAs into one accumulator read, at known distances from each other.

    `partner` identifies the first MMA's other operand. Tiles with the same partner are parts of one that is cut along M
    or N.
    """

    slices: list[SliceUse]
    partner: Hashable
    steps: list[Step] = attrs.Factory(list)

    @property
    def name(self) -> str:
        return self.slices[0].name

    @property
    def pattern(self) -> Pattern:
        return self.slices[0].pattern

    @functools.cached_property
    def uses_of_start(self) -> Mapping[int, int]:
        """How many slices start at each offset."""
        return Counter(each.start.constant for each in self.slices)

    @functools.cached_property
    def is_used_evenly(self) -> bool:
        return len(set(self.uses_of_start.values())) == 1

    @functools.cached_property
    def step_sizes(self) -> set[int]:
        return {step.size for step in self.steps}


class Extent(NamedTuple):
    """The bytes that a tile's slices read in one stage. `chunks` has a bit for each 16 bytes from `start` on.

    `offsets` are the slices' starts from there, and `trips` the distances by which a short inner loop moves them all.
    """

    tile: OperandTile
    start: Affine
    offsets: Sequence[int]
    trips: Sequence[int]
    chunks: int

    @classmethod
    def of(cls, tile: OperandTile) -> "Extent":
        offsets = list(dict.fromkeys(each.start.constant for each in tile.slices))
        first, terms = min(offsets), tile.slices[0].start.terms
        offsets = [offset - first for offset in offsets]
        # A short loop whose trips interleave walks along K within the tile.
        span = max(offsets) + tile.pattern.span
        inner = tuple([term for term in terms if _is_short_loop(term[0]) and 0 < term[1] < span])
        trips = staged_values(Affine(0, inner))
        offsets = [trip + offset for trip in trips for offset in offsets]
        chunks = 0
        for offset in offsets:
            chunks |= tile.pattern.chunks << offset // CHUNK
        return cls(tile, Affine(first, tuple([term for term in terms if term not in inner])), offsets, trips, chunks)

    @property
    def span(self) -> int:
        return self.chunks.bit_length() * CHUNK

    @property
    def stages(self) -> list[Stages]:
        return stages_of(self.start)

    def unbroken_from(self, offset: int) -> int:
        """How many bytes are read from an offset on, up to the first that is not."""
        rest = self.chunks >> offset // CHUNK
        return ((rest + 1 & ~rest).bit_length() - 1) * CHUNK


def joined(extents: Sequence[Extent]) -> list[Extent]:
    """The extents, with those that are parts of one tile merged. Each keeps the slices of its first part."""
    parts: dict[Hashable, list[Extent]] = {}
    for extent in extents:
        tile = extent.tile
        parts.setdefault((tile.name, tile.pattern, extent.start.terms, tile.partner or tile), []).append(extent)
    wholes = []
    for same in parts.values():
        first, chunks = min(same, key=lambda extent: extent.start.constant), 0
        for extent in same:
            chunks |= extent.chunks << (extent.start.constant - first.start.constant) // CHUNK
        wholes.append(first._replace(chunks=chunks))
    return wholes


def _is_short_loop(unknown: Unknown) -> bool:
    return unknown.cause is Cause.TRIP and unknown.root.has_few_values


def anchored(mmas: Sequence[MmaUse], written: Collection[int], facts: Facts) -> list[MmaUse]:
    """The MMAs, with each start that depends on the warp moved to that of the first warpgroup which runs them.

    In `base + (warpgroup - 1) * size`, warpgroup 0 is the producer and never gets there. The first real start is taken
    to be one at which a copy writes (`written`), or else the first that is not negative.
    """
    reach = (matrix_fields(facts.target).start_address + 1) * CHUNK
    shifts: dict[Hashable, int] = {}

    def shift_of(start: Affine) -> int:
        step, first = max(factor for unknown, factor in start.terms if unknown.cause is Cause.WARP), lowest(start)
        candidates = [step * skipped for skipped in range(_MOST_SKIPPED + 1)]
        to_a_copy = (shift for shift in candidates if (first + shift) % reach in written)
        past_zero = (shift for shift in candidates if first + shift >= reach)
        return next(to_a_copy, next(past_zero, 0))

    def moved(own: SliceUse | None) -> SliceUse | None:
        if not (own and own.start.has(Cause.WARP)):
            return own
        key = own.name, own.start.terms
        if key not in shifts:
            shifts[key] = shift_of(own.start)
        return own._replace(start=Affine((own.start.constant + shifts[key]) % reach, own.start.terms))

    return [mma._replace(a=moved(mma.a), b=moved(mma.b)) for mma in mmas]


def tiles_of(mmas: Sequence[MmaUse]) -> list[OperandTile]:
    tiles: list[OperandTile] = []
    for chain in _chains(mmas):
        tiles += _tiles_in(chain, "a")
        tiles += _tiles_in(chain, "b")
    return sorted(tiles, key=lambda tile: tile.slices[0].site.number)


def _chains(mmas: Sequence[MmaUse]) -> list[list[MmaUse]]:
    """The runs of MMAs that add to one accumulator, with operands of the same layouts."""
    chains: list[list[MmaUse]] = []
    latest: dict[Hashable, list[MmaUse]] = {}
    for mma in mmas:
        chain = latest.get(mma.accumulator)
        if chain is None or mma.overwrites or _layouts(mma) != _layouts(chain[-1]):
            chain = latest[mma.accumulator] = []
            chains.append(chain)
        chain.append(mma)
    return chains


def _layouts(mma: MmaUse) -> tuple[Pattern | None, Pattern | None]:
    return mma.a and mma.a.pattern, mma.b and mma.b.pattern


def _slice(mma: MmaUse, name: str) -> SliceUse | None:
    return mma.a if name == "a" else mma.b


def _other_operand(mma: MmaUse, name: str) -> Hashable:
    if other := mma.b if name == "a" else mma.a:
        return other.start
    return mma.a_in_tmem.address if mma.a_in_tmem else mma.a_register


def _tiles_in(chain: Sequence[MmaUse], name: str) -> Iterator[OperandTile]:
    tile, first, before = None, chain[0], chain[0]
    for mma in chain:
        if not (own := _slice(mma, name)):
            return
        if tile and (step := _step(before, mma, name)):
            tile.slices.append(own)
            tile.steps.append(step)
        else:
            if tile:
                yield _with_next_trip(tile, first, before)
            tile, first = OperandTile([own], _other_operand(mma, name)), mma
        before = mma
    if tile:
        yield _with_next_trip(tile, first, before)


def _step(before: MmaUse, after: MmaUse, name: str) -> Step | None:
    old, new = _slice(before, name), _slice(after, name)
    if not (old and new) or old.start.terms != new.start.terms:
        return None
    has_new_registers = name == "b" and before.a_register is not after.a_register
    return Step(old, new, new.start.constant - old.start.constant, _partner(before, after, name), has_new_registers)


def _partner(before: MmaUse, after: MmaUse, name: str) -> str | None:
    other = "b" if name == "a" else "a"
    old, new = _slice(before, other), _slice(after, other)
    if old and new:
        size = new.start.minus(old.start).value
        return f"{other} steps {size} bytes along K" if size and size == old.pattern.k_step else None
    if before.a_in_tmem and after.a_in_tmem:
        size = after.a_in_tmem.address.minus(before.a_in_tmem.address).value
        return f"a steps {size} columns along K" if size == before.a_in_tmem.extent.columns else None
    return None


def _with_next_trip(tile: OperandTile, first: MmaUse, last: MmaUse) -> OperandTile:
    """Add the step from the last MMA to the first of the next trip, if the starts follow one induction variable."""
    starts = [each.start for each in (first.a, first.b) if each]
    counters = {unknown.root for start in starts for unknown, _ in start.terms if unknown.cause is Cause.TRIP}
    if len(counters) != 1 or first.overwrites:
        return tile
    counter = counters.pop()
    if isinstance(first.accumulator, Affine) and first.accumulator.at(counter, 0) != first.accumulator.at(counter, 1):
        return tile
    if step := _step(_on_trip(last, counter, 0), _on_trip(first, counter, 1), tile.name):
        tile.steps.append(step._replace(has_new_registers=False, is_next_trip=True))
    return tile


def _on_trip(mma: MmaUse, counter: Unknown, trip: int) -> MmaUse:
    a, b = (each and each._replace(start=each.start.at(counter, trip)) for each in (mma.a, mma.b))
    a_in_tmem = mma.a_in_tmem and mma.a_in_tmem._replace(address=mma.a_in_tmem.address.at(counter, trip))
    return mma._replace(a=a, b=b, a_in_tmem=a_in_tmem)
