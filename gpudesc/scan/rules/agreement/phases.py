"""Groups each expect_tx with the copies whose bytes it announces, which make one phase of an mbarrier."""

import itertools
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from gpudesc.scan.rules.agreement.feeds import Transfer
from gpudesc.scan.rules.agreement.uses import ExpectTx, SiteRef, Uses
from gpudesc.scan.values.affine.addresses import lowest, staged_values, stages_of
from gpudesc.scan.values.affine.forms import Affine
from gpudesc.scan.values.affine.operations import WARP_SIZE

# Telling apart more copies than this would cost more than it finds.
MOST_COMPARED = 64


class Phase(NamedTuple):
    """The expect_tx instructions and the copies of one phase. It `is_whole` if no other part of the code adds to it.

    `arrivals` is the count that the mbarrier is initialised with, if known. In a phase that `is_split`, one warp
    expects and another copies.
    """

    expectations: list[ExpectTx]
    loads: list[Transfer]
    arrivals: int | None
    is_whole: bool
    is_split: bool = False

    @property
    def barrier(self) -> Affine:
        return self.expectations[0].address

    @property
    def is_joined(self) -> bool:
        """Whether both CTAs of a pair may complete their copies on the first one's mbarrier, as under cta_group 2."""
        return any(load.copy.is_for_a_pair and load.copy.is_remote for load in self.loads)

    @property
    def senders(self) -> int:
        """The number of CTAs whose copies one expect_tx must cover. It is 1 if each CTA of a pair expects its own."""
        all_joined = all(load.copy.is_for_a_pair and load.copy.is_remote for load in self.loads)
        return 2 if all_joined and not any(each.is_remote for each in self.expectations) else 1

    @property
    def most_expected(self) -> int:
        """The bytes that are expected if each expect_tx runs once."""
        return sum(each.size.bounds()[1] for each in self.expectations)

    @property
    def most_arrivals(self) -> int | None:
        """How often the expect_tx can run in a phase. It is known only if each one also arrives."""
        return self.arrivals if all(each.arrives for each in self.expectations) else None

    @property
    def most_runs(self) -> int | None:
        """How many threads may each expect a share, for one thread that copies. None if there is no known bound."""
        arrivals, copy = self.most_arrivals, self.loads[0].copy.site
        if arrivals and self.is_joined and self.senders == 1:
            # Both CTAs of the pair arrive, each for its own copies.
            arrivals = max(arrivals // 2, 1)
        # In machine code a copy runs once for a warp, and the guard that elects a lane is not seen.
        may_be_each_lane = copy.offset is not None and (arrivals is None or arrivals >= WARP_SIZE)
        if arrivals == 1 or may_be_each_lane:
            return arrivals
        return 1 if all(each.site.implies(copy) for each in self.expectations) else arrivals

    @property
    def is_one_block(self) -> bool:
        return len({each.site.block for each in self.expectations} | {load.copy.site.block for load in self.loads}) == 1


class Phases:
    """The phases of all of a function's mbarriers.

    An expect_tx or a copy that matches no other is a stray. It may count towards any mbarrier at an overlapping
    address.
    """

    def __init__(self, uses: Uses, transfers: Sequence[Transfer]) -> None:
        self._arrivals: dict[int, int] = {}
        for init in uses.barriers:
            for address in staged_values(init.address):
                self._arrivals[address] = max(self._arrivals.get(address, 0), init.arrivals.bounds()[1])
        events: dict[Affine, list[ExpectTx | Transfer]] = {}
        for expectation in uses.expectations:
            events.setdefault(expectation.address, []).append(expectation)
        for transfer in transfers:
            if transfer.copy.barrier:
                events.setdefault(transfer.copy.barrier, []).append(transfer)
        self.phases: list[Phase] = []
        self.stray_expectations: list[ExpectTx] = []
        self.stray_copies: dict[Affine, list[Transfer]] = {}
        for barrier, found in events.items():
            self._sort(barrier, sorted(found, key=lambda event: _site(event).number))
        self._pair_strays()

    def _sort(self, barrier: Affine, events: list[ExpectTx | Transfer]) -> None:
        """Pair one mbarrier's events by their order in the text: expect_tx before its copies, or after them."""
        runs = [list(run) for _, run in itertools.groupby(events, key=type)]
        expecting = [
            [each for each in run if isinstance(each, ExpectTx)] for run in runs if isinstance(run[0], ExpectTx)
        ]
        copying = [[each for each in run if isinstance(each, Transfer)] for run in runs if isinstance(run[0], Transfer)]
        loads = [load for run in copying for load in run]
        if len(expecting) == 1 and loads:
            copying = [loads]
        if len(expecting) != len(copying):
            self.stray_expectations += [each for run in expecting for each in run]
            self.stray_copies |= {barrier: loads} if loads else {}
            return
        for pair in zip(expecting, copying, strict=True):
            self.phases.append(Phase(*pair, self._arrivals.get(lowest(barrier)), is_whole=len(copying) == 1))

    def _pair_strays(self) -> None:
        """Pair the strays of two warps that each count the stages: their addresses have the same start and strides."""
        largest: dict[Hashable, ExpectTx] = {}
        for stray in sorted(self.stray_expectations, key=lambda each: each.size.bounds()[1]):
            largest[_shape(stray.address)] = stray
        written: dict[Hashable, set[frozenset[int]]] = {}
        for barrier, loads in self.stray_copies.items():
            written.setdefault(_shape(barrier), set()).add(frozenset(lowest(load.copy.address) for load in loads))
        for barrier, loads in self.stray_copies.items():
            shape = _shape(barrier)
            if barrier.terms and shape in largest:
                # If all copy to the same places, they are the trips of one loop, and not the parts of one phase.
                arrivals, is_whole = self._arrivals.get(lowest(barrier)), len(written[shape]) == 1
                self.phases.append(Phase([largest[shape]], loads, arrivals, is_whole, is_split=True))


def _shape(barrier: Affine) -> Hashable:
    return lowest(barrier), tuple(stages_of(barrier))


def _site(event: ExpectTx | Transfer) -> SiteRef:
    return event.site if isinstance(event, ExpectTx) else event.copy.site


def together(loads: Sequence[Transfer]) -> list[Transfer]:
    """A subset of the copies that can all run in one phase: one for each address, and none that exclude each other."""
    by_place: dict[Affine, Transfer] = {}
    for load in loads:
        by_place.setdefault(load.copy.address, load)
    kept: list[Transfer] = []
    for load in itertools.islice(by_place.values(), MOST_COMPARED):
        if not any(load.copy.site.excludes(other.copy.site) for other in kept):
            kept.append(load)
    return kept
