"""Lists the addresses that a copy or an operand takes, from its affine form or else from witness paths."""

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from gpudesc.scan.rules.agreement.uses import AddressNode, SiteRef
from gpudesc.scan.values.affine.addresses import (
    has_any_warp,
    is_bounded,
    is_stepping,
    is_thread_index,
    lowest,
    staged_values,
    variable_of,
)
from gpudesc.scan.values.affine.forms import FEW, THREADS, Affine, Cause, Unknown
from gpudesc.scan.values.facts import Facts
from gpudesc.swizzles import LINE

if TYPE_CHECKING:
    from gpudesc.scan.values.witness.path import SymbolicPath
    from gpudesc.scan.values.witness.search import Visit

_MOST_PARTS = 256
# The blocks that paths may enter for one instruction: until its buffer's ring is known, and from then on.
_QUICK_STEPS, _THOROUGH_STEPS = (300, 0), (3200, 300)


class Sweep(NamedTuple):
    """The first thread's address in each of the `stages`. Others may add one of the `parts`, which begin with 0."""

    stages: Sequence[int]
    parts: Sequence[int]


class Sweeps:
    """The sweeps of one function. `samples` has those moves of an address that came from paths.

    An affine form does not bound a pointer that a counter rewinds, and a compiler's unrolling can hide any ring. Such a
    ring is followed along paths: once round or, if this `is_thorough`, until long paths bring nothing new.

    Paths seldom reach the remainder of an unrolled loop. It is taken to stay in the ring that another instruction goes
    round with the same `buffer`, which is a key such as a tensor map.
    """

    def __init__(self, facts: Facts, *, is_thorough: bool) -> None:
        self._facts, self._is_thorough = facts, is_thorough
        self.samples: dict[Hashable, tuple[list[int], bool]] = {}
        self._rings: set[Hashable] = set()
        self._unreached: set[Hashable] = set()
        self._unfollowed: set[Hashable] = set()

    @property
    def lost(self) -> set[Hashable]:
        """The buffers that may be used at more addresses than their sweeps have."""
        return self._unfollowed | (self._unreached - self._rings if self._is_thorough else set())

    def of(self, buffer: Hashable, site: SiteRef, address: Affine, origin: AddressNode, offset: int = 0) -> Sweep:
        """`origin` evaluates to the `address` plus `offset`."""
        if self._is_listed(address, origin):
            if address.has(Cause.STAGE):
                self._rings.add(buffer)
            stages, moves = staged_values(address), [term for term in address.terms if not is_stepping(term[0])]
        elif _can_be_sampled(address):
            stages = self._sampled_stages(buffer, site, address, origin, offset)
            moves = [term for term in address.terms if term[0].cause in THREADS]
        else:
            self._unfollowed.add(buffer)
            return Sweep((), (0,))
        parts = _parts(moves)
        if not parts:
            self._unfollowed.add(buffer)
        return Sweep(stages, parts or (0,))

    def begins_at_lowest(self, site: SiteRef, address: Affine, origin: AddressNode) -> bool:
        """False if paths do not show an address to take the lowest value of its form."""
        if self._is_listed(address, origin) or not _can_be_sampled(address):
            return True
        return lowest(address) in self._sampled_stages(None, site, address, origin, 0)

    def _is_listed(self, address: Affine, origin: AddressNode) -> bool:
        """Whether a form tells the stages. An unrolled ring may leave a sum of choices, or one that wraps."""
        choices = Affine(address.constant, tuple([term for term in address.terms if term[0].cause is Cause.CHOICE]))
        if (
            len(choices.terms) > 1
            or choices.bounds()[1] >= origin.reach
            or not variable_of(address, self._facts.layout)
        ):
            return False
        stepping = (term for term in address.terms if is_stepping(term[0]))
        return all(unknown.root.has_few_values and is_bounded(unknown, factor) for unknown, factor in stepping)

    def _sampled_stages(
        self, buffer: Hashable, site: SiteRef, address: Affine, origin: AddressNode, offset: int
    ) -> list[int]:
        key = site.block, address.terms
        if key not in self.samples:
            steps = (_THOROUGH_STEPS if self._is_thorough else _QUICK_STEPS)[buffer in self._rings]
            values, is_ring = self._sample(site, address, origin, steps)
            self.samples[key] = [value - address.constant - offset for value in values], is_ring
        moves, is_ring = self.samples[key]
        if is_ring:
            self._rings.add(buffer)
        if not moves:
            self._unreached.add(buffer)
        return sorted((address.constant + move) % origin.reach for move in moves)

    def _sample(self, site: SiteRef, address: Affine, origin: AddressNode, steps: int) -> tuple[set[int], bool]:
        """The addresses on some paths, and whether they repeat. There are none if there may be more."""
        by_path: dict[SymbolicPath, list[int]] = {}
        long_paths = set()
        for visit in self._facts.witnesses.visits(site, steps):
            value = origin.exactly_at(visit)
            if value is None and visit.may_have_skipped_trips:
                continue
            if value is None:
                return set(), False
            value -= _own_part(address, visit)
            values = by_path.setdefault(visit.path, [])
            if value in values and not self._is_thorough:
                return set(values), len(values) > 1
            values.append(value)
            if len(values) >= FEW or visit.is_late:
                long_paths.add(visit.path)
        if any(set(values) != set(values[: len(values) // 2]) for values in map(by_path.__getitem__, long_paths)):
            return set(), False
        first = min((path.thread or () for path in by_path), default=None)
        kept = (values for path, values in by_path.items() if path.thread == first or not address.has(*THREADS))
        return set().union(*kept), bool(long_paths)


def _can_be_sampled(address: Affine) -> bool:
    """Paths are those of a few threads, so each term that may tell threads apart must be known to."""
    for unknown, factor in address.terms:
        if unknown.cause is Cause.OTHER and (factor % LINE or (factor > 0 and is_bounded(unknown, factor))):
            return False
        if unknown.cause in THREADS and (factor < 0 or (unknown.cause is Cause.WARP and unknown.root.low)):
            return False
    return any(unknown.cause not in THREADS for unknown, _ in address.terms)


def _own_part(address: Affine, visit: "Visit") -> int:
    """What a path's warp adds to an address as in `warpgroup % 2`, where the first to come need not add the least."""
    if has_any_warp(address) or not (thread := visit.path.thread):
        return 0
    by_warp = (term for term in address.terms if term[0].cause is Cause.WARP and is_thread_index(term[0].root))
    return sum(factor * unknown.table[thread.warp] for unknown, factor in by_warp if unknown.table)


def _parts(terms: Sequence[tuple[Unknown, int]]) -> list[int]:
    """The distances above their least at which some terms may lie, in order. It is empty if there are too many."""
    parts = {0}
    for unknown, factor in terms:
        if not is_bounded(unknown, factor) or len(parts) * unknown.most > _MOST_PARTS:
            return []
        parts = {part + abs(factor) * value for part in parts for value in range(unknown.most + 1)}
    return sorted(parts)
