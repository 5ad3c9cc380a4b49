"""Gathers the loads through each tensor map, and bounds the size of their boxes."""

import functools
import itertools
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import attrs

from gpudesc.scan.rules.agreement.feeds import Feeds, Transfer
from gpudesc.scan.rules.agreement.phases import Phase, together
from gpudesc.scan.rules.agreement.sweeps import Sweep, Sweeps
from gpudesc.scan.rules.agreement.transactions import exact_bytes, least_bytes, most_bytes, room_of

ALL_MEMORY = 1 << 19


class BoxSize(NamedTuple):
    """The bytes of a box, with the parts that other warps or CTAs add to it.

    It has from `least` to `most`. `likely` is its size if the other boxes of its phase hold only what the MMAs read.
    """

    least: int = 0
    likely: int = 0
    most: int = ALL_MEMORY

    def narrowed(self, other: "BoxSize") -> "BoxSize":
        return BoxSize(max(self.least, other.least), max(self.likely, other.likely), min(self.most, other.most))


@attrs.define(eq=False, slots=False)
class Boxes:
    """The loads through one tensor map, or the bulk loads of one size."""

    loads: list[tuple[Transfer, Sweep]] = attrs.Factory(list)
    size: BoxSize = attrs.Factory(BoxSize)

    @functools.cached_property
    def starts(self) -> list[int]:
        return sorted({stage for _, sweep in self.loads for stage in sweep.stages})

    @functools.cached_property
    def starts_of_parts(self) -> set[int]:
        return {stage + part for _, (stages, parts, _) in self.loads for stage in stages for part in parts}


def sizes_in(phase: Phase, feeds: Feeds, *, may_be_padded: bool) -> dict[int, BoxSize]:
    """By instruction: a load brings no more than is expected, and at least what the others have no room for."""
    loads = together(phase.loads)
    rooms = [exact_bytes(load) or most_bytes(load, loads, feeds) for load in loads]
    guesses = [room or least_bytes(load, phase, feeds) for room, load in zip(rooms, loads, strict=True)]
    expected = max(each.size.bounds()[0] for each in phase.expectations) // phase.senders
    # An mbarrier does not count the padding of narrow types, which at most doubles a box.
    most = phase.most_expected * (phase.most_runs or ALL_MEMORY) * (2 if may_be_padded else 1) or ALL_MEMORY
    has_all = len(loads) == len({load.copy.address for load in phase.loads}) and not phase.is_split

    def rest(sizes: Sequence[int | None], index: int) -> int:
        others = [*sizes[:index], *sizes[index + 1 :]]
        return expected - sum(filter(None, others)) if has_all and all(others) else 0

    found = {}
    for index, load in enumerate(loads):
        least = rest(rooms, index) if load.runs_once else 0
        # To expect more than there is room for is the fault of another rule.
        least = least if least <= (rooms[index] or least) else 0
        found[load.copy.site.number] = BoxSize(least, rest(guesses, index), min(most, room_of(load, loads) or most))
    return found


def boxes_of(transfers: Sequence[Transfer], sizes: dict[int, BoxSize], sweeps: Sweeps) -> list[Boxes]:
    by_map: dict[Hashable, Boxes] = {}
    for load in (each for each in transfers if each.copy.is_load):
        copy, key = load.copy, (load.copy.tensor_map, load.size)
        boxes = by_map.setdefault(key, Boxes())
        boxes.loads.append((load, sweeps.of(key, copy.site, copy.address, copy.origin)))
        own = sizes.get(copy.site.number, BoxSize())
        if load.size:
            own = BoxSize(
                load.size, load.size, load.size if load.runs_once and copy.multicast_mask is None else own.most
            )
        boxes.size = boxes.size.narrowed(own)
    for boxes in by_map.values():
        distances = (after - before for before, after in itertools.pairwise(boxes.starts))
        boxes.size = boxes.size.narrowed(BoxSize(most=min(distances, default=ALL_MEMORY)))
    return [boxes for boxes in by_map.values() if boxes.starts]
