"""Lists the addresses that a copy or an operand takes, from its affine form or else from witness paths."""

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from gpudesc.scan.rules.agreement.uses import AddressNode, SiteRef
from gpudesc.scan.values.affine.addresses import is_bounded, is_stepping, staged_values, variable_of
from gpudesc.scan.values.affine.forms import FEW, THREADS, Affine, Cause, Unknown
from gpudesc.scan.values.facts import Facts
from gpudesc.swizzles import LINE

if TYPE_CHECKING:
    from gpudesc.scan.values.witness.path import SymbolicPath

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
        is_listed = all(_is_listed(*term) for term in address.terms)
        parts = _parts(
            [term for term in address.terms if not is_stepping(term[0]) and (is_listed or term[0].cause in THREADS)]
        )
        if parts and is_listed and variable_of(address, self._facts.layout):
            self._rings.update([buffer] if address.has(Cause.STAGE) else [])
            return Sweep(staged_values(address), parts)
        if is_listed or not (parts and all(_can_be_sampled(*term) for term in address.terms)):
            self._unfollowed.add(buffer)
            return Sweep((), (0,))
        key = site.block, address.terms
        if key not in self.samples:
            steps = (_THOROUGH_STEPS if self._is_thorough else _QUICK_STEPS)[buffer in self._rings]
            values, is_ring = self._sample(site, origin, steps, by_thread=address.has(*THREADS))
            self.samples[key] = [value - address.constant - offset for value in values], is_ring
        moves, is_ring = self.samples[key]
        self._rings.update([buffer] if is_ring else [])
        self._unreached.update([] if moves else [buffer])
        return Sweep(sorted((address.constant + move) % (origin.unit << origin.bits) for move in moves), parts)

    def _sample(self, site: SiteRef, origin: AddressNode, steps: int, *, by_thread: bool) -> tuple[set[int], bool]:
        """The addresses on some paths, and whether they repeat. There are none if there may be more."""
        by_path: dict[SymbolicPath, list[int]] = {}
        long_paths = set()
        for visit in self._facts.witnesses.visits(site, steps):
            value = origin.exactly_at(visit)
            if value is None and visit.may_have_skipped_trips:
                continue
            if value is None:
                return set(), False
            values = by_path.setdefault(visit.path, [])
            if value in values and not self._is_thorough:
                return set(values), len(values) > 1
            values.append(value)
            if len(values) >= FEW or visit.is_late:
                long_paths.add(visit.path)
        if any(set(values) != set(values[: len(values) // 2]) for values in map(by_path.__getitem__, long_paths)):
            return set(), False
        first = min((path.thread or () for path in by_path), default=None)
        kept = (values for path, values in by_path.items() if path.thread == first or not by_thread)
        return set().union(*kept), bool(long_paths)


def _is_listed(unknown: Unknown, factor: int) -> bool:
    return is_bounded(unknown, factor) and (unknown.root.has_few_values or not is_stepping(unknown))


def _can_be_sampled(unknown: Unknown, factor: int) -> bool:
    """Paths are those of a few threads, so each term that may tell threads apart must be known to, and go up."""
    if unknown.cause in THREADS:
        return factor > 0
    return unknown.cause is not Cause.OTHER or (factor % LINE == 0 and (factor < 0 or not is_bounded(unknown, factor)))


def _parts(terms: Sequence[tuple[Unknown, int]]) -> list[int]:
    """The distances above their least at which some terms may lie, in order. It is empty if there are too many."""
    parts = {0}
    for unknown, factor in terms:
        if not is_bounded(unknown, factor) or len(parts) * unknown.most > _MOST_PARTS:
            return []
        parts = {part + abs(factor) * value for part in parts for value in range(unknown.most + 1)}
    return sorted(parts)
