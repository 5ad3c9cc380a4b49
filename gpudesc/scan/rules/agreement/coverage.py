"""The rule that the MMAs read the bytes which the copies write for them.

A set of bytes is an integer with a bit for each 16 bytes of shared memory.
"""

import functools
import itertools
import operator
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

from gpudesc.findings import explain, naming, rule
from gpudesc.geometry.mistakes import step_hint
from gpudesc.geometry.storage import CHUNK
from gpudesc.scan.rules.agreement.boxes import ALL_MEMORY, Boxes, BoxSize, boxes_of
from gpudesc.scan.rules.agreement.evidence import Evidence
from gpudesc.scan.rules.agreement.feeds import Transfer, thread_stores
from gpudesc.scan.rules.agreement.slices import STEP
from gpudesc.scan.rules.agreement.starts import START
from gpudesc.scan.rules.agreement.sweeps import Sweeps
from gpudesc.scan.rules.agreement.tiles import Extent, OperandTile
from gpudesc.scan.rules.agreement.uses import SiteFinding, SliceUse
from gpudesc.scan.values.affine.addresses import has_any_warp
from gpudesc.scan.values.facts import Facts
from gpudesc.swizzles import LINE

COPY_OPERAND = rule("copy.operand", "9.7.18.3.3", "The MMAs read the bytes that the copies write for them")

explain(
    COPY_OPERAND,
    why="""The copies and the descriptors each work out for themselves where a tile lies. If they differ in the number
        of stages, the stride between stages or the place of a column of atoms, the product leaves out data that was
        loaded, and uses other bytes in its place.""",
    example="""
          mbarrier.init.shared.b64 [mbar], 1;
        - mbarrier.arrive.expect_tx.shared.b64 _, [mbar], 512; // a box of 16 rows, but N is 8
        + mbarrier.arrive.expect_tx.shared.b64 _, [mbar], 256;
          cp.async.bulk.tensor.2d.shared::cta.global.mbarrier::complete_tx::bytes [smem], [map, {0, 0}], [mbar];
          add.s64 desc_b, start, 0xC000001000010000; // at smem, 32B swizzle, SBO 256
          wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {d0, d1, d2, d3}, {r0, r1, r2, r3}, desc_b, 1, 1, 1, 0;
    """,
    fix="Take the addresses of the copies and of the descriptors from one layout.",
    exceptions="""The finding is only a warning, and needs every copy and operand of the kernel to be followed. Only
        a tensor map whose first box starts at an operand is judged. The end of a row may stay unread, as with a head of
        96 in boxes of 64. So may a whole box that comes together with those that MMAs read, which threads may read.""",
)

# The first 16 bytes of each line.
_LINE_STARTS = int("00000001" * (ALL_MEMORY // LINE), 2)
_ALL_OF_THE_TEXT = range(1 << 32)
_OFFSETS_NAMED = 8


def _run(address: int, size: int) -> int:
    return (1 << -(-size // CHUNK)) - 1 << address // CHUNK


def _repeated(chunks: int, addresses: Iterable[int]) -> int:
    return _union(chunks << address // CHUNK for address in addresses)


def _union(sets: Iterable[int]) -> int:
    return functools.reduce(operator.or_, sets, 0)


def _whole_lines(chunks: int) -> int:
    """The 128-byte lines that a set of bytes touches."""
    for distance in (1, 2, 4):
        chunks |= chunks >> distance
    return (chunks & _LINE_STARTS) * 0xFF


def _may_write(boxes: Boxes) -> int:
    """Evenly spaced parts that begin within a box's room end there too, since boxes do not overlap."""
    most, chunks = boxes.size.most, 0
    for _, (stages, parts, _) in boxes.loads:
        is_inside = len(parts) > 1 and parts[1] < most and parts[-1] == parts[1] * (len(parts) - 1)
        chunks |= _repeated(_repeated(_run(0, most), (0,) if is_inside else parts), stages)
    return chunks


class _ReadTile(NamedTuple):
    """An operand's tile in each of its `stages`, and the bytes that the first warpgroup has `read` in them all."""

    extent: Extent
    stages: Sequence[int]
    parts: Sequence[int]
    is_rough: bool
    read: int

    @property
    def first(self) -> SliceUse:
        return min(self.extent.tile.slices, key=lambda each: each.start.constant)


def _layout(tile: OperandTile) -> Hashable:
    return tile.name, tile.pattern


def _tiles_of(extents: Sequence[Extent], sweeps: Sweeps) -> Iterator[_ReadTile]:
    for extent in extents:
        for own in {each.site.block: each for each in extent.tile.slices}.values():
            offsets = [own.start.constant - extent.start.constant + trip for trip in extent.trips]
            stages, parts, is_rough = sweeps.of(_layout(extent.tile), own.site, extent.start, own.origin, offsets)
            if stages:
                yield _ReadTile(extent, stages, parts, is_rough, _repeated(extent.chunks, stages))


def _likely_parts(tile: _ReadTile, tiles: Sequence[_ReadTile]) -> Sequence[int]:
    """Warpgroups are taken to end before one would read the first one's other operand, or its other stages."""
    if not has_any_warp(tile.extent.start):
        return tile.parts
    own, taken = tile.extent.tile, 0
    mmas = {each.site.number for each in own.slices}
    for other in tiles:
        if _layout(other.extent.tile) == _layout(own) or any(
            each.site.number in mmas for each in other.extent.tile.slices
        ):
            taken |= other.read
    first_stage = tile.extent.chunks << tile.stages[0] // CHUNK
    return [0, *itertools.takewhile(lambda part: not first_stage << part // CHUNK & taken, tile.parts[1:])]


def coverage_faults(
    extents: Sequence[Extent],
    judged: Collection[OperandTile],
    transfers: Sequence[Transfer],
    sizes: dict[int, BoxSize],
    facts: Facts,
    evidence: Evidence,
) -> list[SiteFinding]:
    """At most one finding for each tensor map. Only the `judged` tiles can be what its boxes are for."""
    faults: list[SiteFinding] = []
    # A quick look at a ring may miss stages, and so only raises a suspicion.
    for is_thorough in (False, True):
        sweeps = Sweeps(facts, is_thorough=is_thorough)
        tiles = list(_tiles_of(extents, sweeps))
        maps = [] if sweeps.lost else boxes_of(transfers, sizes, sweeps)
        if sweeps.lost:
            evidence.abstain(next(each.copy.site for each in transfers if each.copy.is_load), COPY_OPERAND)
            return []
        faults = list(_Coverage(tiles, maps, facts, evidence).faults(judged))
        if not (faults and sweeps.sampled):
            break
    return faults


class _Coverage:
    """Compares the bytes that one function's loads write with those that its MMAs read."""

    def __init__(self, tiles: Sequence[_ReadTile], maps: Sequence[Boxes], facts: Facts, evidence: Evidence) -> None:
        self._tiles, self._maps, self._facts, self._evidence = tiles, maps, facts, evidence
        self._may_write = {boxes: _may_write(boxes) for boxes in maps}
        self._box_starts = {start for boxes in maps for start in boxes.starts_of_parts}
        self._read, self._tile_starts = 0, set[int]()
        for tile in tiles:
            parts = _likely_parts(tile, tiles)
            self._read |= _repeated(tile.read, parts)
            self._tile_starts.update(stage + part for stage in tile.stages for part in parts)

    def faults(self, judged: Collection[OperandTile]) -> Iterator[SiteFinding]:
        tiles = [tile for tile in self._tiles if tile.extent.tile in judged]
        for boxes in self._maps:
            starts = set(boxes.starts)
            filled = [tile for tile in tiles if tile.stages[0] in starts]
            # Where memory is reused for boxes in another order, it is not known which are for the MMAs.
            is_reused = any(other.starts != boxes.starts and starts.intersection(other.starts) for other in self._maps)
            fault = self._beside(boxes, tiles)
            if not (fault or is_reused) and any(tile.stages[0] == boxes.starts[0] for tile in filled):
                fault = self._unread(boxes, filled) or self._unwritten(boxes, filled) or self._one_slice(boxes, filled)
            if fault:
                yield fault

    def _least_box(self, boxes: Boxes, filled: Sequence[_ReadTile]) -> int:
        """A box has the bytes that are expected of it, and the lines that a tile reads up to the next box."""
        size = min(tile.extent._replace(chunks=_whole_lines(tile.extent.chunks)).unbroken_from(0) for tile in filled)
        borders = set(boxes.starts).union(*(other.starts_of_parts for other in self._maps if other is not boxes))
        for start in {tile.stages[0] for tile in filled}:
            size = min([size, *(other - start for other in borders if other > start)])
        # Of two maps with the same starts, the one with the larger boxes may be for another use.
        has_rival = any(other is not boxes and other.starts == boxes.starts for other in self._maps)
        return min(size if has_rival else max(size, boxes.size.least), boxes.size.most)

    def _unread(self, boxes: Boxes, filled: Sequence[_ReadTile]) -> SiteFinding | None:
        """A finding if a box has a line that no MMA reads.

        Threads may read some whole boxes of those that come together. Such a box is blamed only if it is a stage of
        its own, or if the operand goes elsewhere in its place.
        """
        size, read = self._least_box(boxes, filled), _whole_lines(self._read)
        unread = {start for start in boxes.starts if _run(start, size) & ~read}
        untouched = {start for start in unread if not _run(start, size) & read}
        goes_elsewhere = any(tile.read & ~self._may_write[boxes] for tile in filled)
        for load, (stages, _, is_rough) in boxes.loads if unread else ():
            copy = load.copy
            if is_rough or has_any_warp(copy.address):
                continue
            in_its_phase = [each.stages for other, each in boxes.loads if other.copy.barrier == copy.barrier]
            has_stages = load.runs_once or bool(copy.barrier and copy.barrier.terms)
            is_stage = all(map(untouched.issuperset, in_its_phase)) or (has_stages and not untouched.issuperset(stages))
            for start in sorted(unread.intersection(stages)):
                is_blamed = start not in untouched or is_stage or goes_elsewhere
                if (
                    is_blamed
                    and self._knows_first_warps
                    and self._evidence.takes(copy.site, COPY_OPERAND, copy.origin, start)
                ):
                    first = filled[0].first
                    message = (
                        f"the copy fills operand {first.name} of the MMA {first.site.place}, but the MMAs do not read "
                        f"all that it writes at {self._place(start)}"
                    )
                    finding = COPY_OPERAND.warning(message, self._comparison(boxes, filled))
                    return SiteFinding(copy.site, copy.name, naming(finding, first.site.place))
        return None

    def _unwritten(self, boxes: Boxes, filled: Sequence[_ReadTile]) -> SiteFinding | None:
        """A finding if a slice starts in no box. It may end past one, as when M is more than a problem has rows."""
        written = _union(self._may_write.values())
        for tile in filled:
            if tile.is_rough or not tile.read & ~written:
                continue
            for stage, own in itertools.product(tile.stages, tile.extent.tile.slices):
                start = stage + own.start.constant - tile.extent.start.constant
                if _run(start, CHUNK) & written or self._is_stored(stage, tile.extent.span):
                    continue
                if self._evidence.takes(own.site, COPY_OPERAND, own.origin, start):
                    message = f"operand {own.name} starts at {self._place(start)}, where no copy writes"
                    finding = COPY_OPERAND.warning(message, self._comparison(boxes, filled))
                    return SiteFinding(own.site, own.name, finding)
        return None

    def _one_slice(self, boxes: Boxes, filled: Sequence[_ReadTile]) -> SiteFinding | None:
        """A finding if the MMAs never go past the first K slice of the swizzled rows that a tensor map brings."""
        first, copy = filled[0].first, boxes.loads[0][0].copy
        footprint, k_step = first.pattern.footprint, first.pattern.k_step
        if not (footprint.is_swizzled_k_major and k_step and copy.tensor_map):
            return None
        if self._read & _repeated(_run(k_step, footprint.atom.width - k_step), boxes.starts):
            return None
        message = (
            f"the copy {copy.site.place} brings rows of {footprint.atom.width} bytes for operand {first.name}, but the "
            f"MMAs read only the first {k_step} of each"
        )
        hint = f"Multiply each slice of K. {step_hint(0, k_step)}"
        return SiteFinding(first.site, first.name, naming(STEP.warning(message, hint), copy.site.place))

    def _beside(self, boxes: Boxes, tiles: Sequence[_ReadTile]) -> SiteFinding | None:
        """A finding if no tile starts at a map's first box, and its boxes overlap a tile that nothing else fills."""
        written = boxes.starts[0]
        if written in self._tile_starts:
            return None
        copy = next(load.copy for load, sweep in boxes.loads if written in sweep.stages)
        by_boxes = _repeated(_run(0, min(max(boxes.size.likely, 2 * LINE), boxes.size.most)), boxes.starts)
        by_others = _union(chunks for other, chunks in self._may_write.items() if other is not boxes)
        for tile in () if has_any_warp(copy.address) else sorted(tiles, key=lambda tile: abs(tile.stages[0] - written)):
            first, start = tile.first, tile.stages[0]
            footprint, distance, read = first.pattern.footprint, start - written, tile.extent.chunks << start // CHUNK
            is_later_slice = footprint.is_swizzled_k_major and 0 < distance < footprint.atom.width
            if start in self._box_starts or is_later_slice or first.pattern.has_base_offset:
                continue
            if not (read & by_boxes and read & ~by_others) or self._is_stored(start, abs(distance)):
                continue
            if self._evidence.takes(first.site, START, first.origin, start):
                message = (
                    f"operand {first.name} starts {abs(distance)} bytes {'after' if distance > 0 else 'before'} where "
                    f"the copy {copy.site.place} writes, and no MMA starts there"
                )
                finding = START.warning(message, "Give both the same address.")
                return SiteFinding(first.site, first.name, naming(finding, copy.site.place))
        return None

    @functools.cached_property
    def _knows_first_warps(self) -> bool:
        """Whether each tile starts where it is taken to. With `warpgroup - 1` in its address, that is a guess."""
        guessed = (tile for tile in self._tiles if has_any_warp(tile.extent.start))
        return all(
            self._evidence.takes(tile.first.site, COPY_OPERAND, tile.first.origin, tile.stages[0]) for tile in guessed
        )

    @functools.cached_property
    def _stores(self) -> Collection[int]:
        return thread_stores(self._facts, _ALL_OF_THE_TEXT)

    def _is_stored(self, address: int, size: int) -> bool:
        return any(0 <= store - address < size for store in self._stores)

    def _place(self, address: int) -> str:
        variable = self._facts.layout.variable_at(address)
        return f"{variable.label} + {address - variable.start}" if variable else f"{address:#x}"

    def _comparison(self, boxes: Boxes, filled: Sequence[_ReadTile]) -> str:
        def offsets(addresses: Iterable[int]) -> str:
            words = [f"{address - boxes.starts[0]:+}" for address in sorted(addresses)]
            return ", ".join([*words[:_OFFSETS_NAMED], "..."] if len(words) > _OFFSETS_NAMED else words)

        stages = {stage for tile in filled for stage in tile.stages}
        return (
            f"From {self._place(boxes.starts[0])}, boxes start at {offsets(boxes.starts)}, and tiles of "
            f"{filled[0].extent.span} bytes at {offsets(stages)}. Check the stages, the steps along K and the LBO."
        )
