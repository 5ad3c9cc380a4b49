"""Lists the addresses that a copy or an operand takes, from its affine form or else from witness paths."""

import itertools
from collections.abc import Collection, Hashable, Iterator, Sequence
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
_ENOUGH_LONG_PATHS = 2
# The blocks that paths may enter for one instruction: until its buffer's ring is known, and from then on.
_QUICK_STEPS, _THOROUGH_STEPS = (300, 60), (3200, 300)


class Sweep(NamedTuple):
    """The first thread's address in each of the `stages`. Others may add one of the `parts`, which begin with 0.

    It `is_rough` if it comes from paths on which it does not repeat. No launch may take such a path.
    """

    stages: Sequence[int]
    parts: Sequence[int] = (0,)
    is_rough: bool = False


class _PathSample(NamedTuple):
    """What paths show of the terms of an address: the `moves` that they add to its constant."""

    moves: Collection[int] = ()
    goes_round: bool = False


class Sweeps:
    """The sweeps of one function.

    An affine form does not bound a pointer that a counter rewinds, and a compiler's unrolling can hide any ring. Such a
    ring is followed along paths: until an address comes again or, if this `is_thorough`, to the end of long paths.

    Paths seldom show much of a prologue, or of the remainder of an unrolled loop. These are taken to stay in the ring
    that another instruction goes round with the same `buffer`, which is a key such as a tensor map.
    """

    def __init__(self, facts: Facts, *, is_thorough: bool) -> None:
        self._facts, self._is_thorough = facts, is_thorough
        self._samples: dict[Hashable, _PathSample] = {}
        self.sampled: set[Hashable] = set()
        self._rings: set[Hashable] = set()
        self._unfollowed: set[Hashable] = set()

    @property
    def lost(self) -> set[Hashable]:
        """The buffers that may be used at more addresses than their sweeps have."""
        return self._unfollowed | (self.sampled - self._rings)

    def of(
        self, buffer: Hashable, site: SiteRef, address: Affine, origin: AddressNode, offsets: Sequence[int] = (0,)
    ) -> Sweep:
        """`origin` evaluates to the `address` plus one of the `offsets`, which an inner loop goes through."""
        is_listed = _is_listed(address, self._facts)
        others = [term for term in address.terms if not is_stepping(term[0])]
        parts = _parts(others if is_listed else [term for term in others if term[0].cause in THREADS])
        if not (parts and (is_listed or _can_be_sampled(address))):
            self._unfollowed.add(buffer)
            return Sweep(())
        if is_listed:
            if address.has(Cause.STAGE):
                self._rings.add(buffer)
            return Sweep(staged_values(address), parts)
        trips = tuple([offset - offsets[0] for offset in offsets])
        key = site.block, address.terms, trips
        if key not in self._samples:
            steps = (_THOROUGH_STEPS if self._is_thorough else _QUICK_STEPS)[buffer in self._rings]
            self._samples[key] = self._sample(site, address.offset(offsets[0]), origin, steps)
        moves, goes_round = self._samples[key]
        self.sampled.add(buffer)
        if goes_round:
            self._rings.add(buffer)
        stages = sorted((address.constant + move) % origin.reach for move in _first_trips(moves, trips))
        return Sweep(stages, parts, not goes_round)

    def _sample(self, site: SiteRef, address: Affine, origin: AddressNode, steps: int) -> _PathSample:
        by_path: dict[SymbolicPath, list[int]] = {}
        long_paths: set[SymbolicPath] = set()
        for visit in self._facts.witnesses.visits(site, steps):
            if len(long_paths) == _ENOUGH_LONG_PATHS and visit.path not in by_path:
                break
            value = origin.exactly_at(visit)
            if value is None and visit.may_have_skipped_trips:
                continue
            if value is None:
                return _PathSample()
            move, moves = value - _own_part(address, visit) - address.constant, by_path.setdefault(visit.path, [])
            if move in moves and not self._is_thorough:
                return _PathSample(moves, goes_round=True)
            moves.append(move)
            if len(moves) >= FEW or visit.is_late:
                long_paths.add(visit.path)
        if address.has(*THREADS):
            first = min((path.thread or () for path in by_path), default=None)
            by_path = {path: moves for path, moves in by_path.items() if path.thread == first}
        seen = set[int]().union(*by_path.values())
        # An inner loop repeats its addresses too, so a path that may have been cut off must have gone round twice.
        halves = {path: moves[: len(moves) // 2 if path in long_paths else -1] for path, moves in by_path.items()}
        return _PathSample(seen, any(seen == set(half) for half in halves.values()))


def begins_at_lowest(site: SiteRef, address: Affine, origin: AddressNode, facts: Facts) -> bool:
    """False if an address is followed along paths, and these do not show it to take the lowest value of its form."""
    if _is_listed(address, facts) or not _can_be_sampled(address):
        return True
    visits = itertools.islice(facts.witnesses.visits(site, _QUICK_STEPS[0]), FEW)
    return any(origin.at(visit) - _own_part(address, visit) == lowest(address) for visit in visits)


def _is_listed(address: Affine, facts: Facts) -> bool:
    """Whether a form tells the stages. An unrolled ring may leave a sum of choices, of which few values occur."""
    choices = sum(unknown.cause is Cause.CHOICE for unknown, _ in address.terms)
    if choices > 1 or not variable_of(address, facts.layout):
        return False
    stepping = (term for term in address.terms if is_stepping(term[0]))
    return all(unknown.root.has_few_values and is_bounded(unknown, factor) for unknown, factor in stepping)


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


def _first_trips(moves: Collection[int], trips: Sequence[int]) -> Iterator[int]:
    later = set[int]()
    for move in sorted(moves):
        if move not in later:
            later.update(move + trip for trip in trips)
            yield move


def _parts(terms: Sequence[tuple[Unknown, int]]) -> list[int]:
    """The distances above their least at which some terms may lie, in order. It is empty if there are too many."""
    parts = {0}
    for unknown, factor in terms:
        if not is_bounded(unknown, factor) or len(parts) * unknown.most > _MOST_PARTS:
            return []
        parts = {part + abs(factor) * value for part in parts for value in range(unknown.most + 1)}
    return sorted(parts)
