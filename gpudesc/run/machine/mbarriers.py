"""An mbarrier's state. Its eight bytes in shared memory are opaque, so the state is kept beside them."""

from typing import TYPE_CHECKING

from gpudesc.geometry.fragments import WARP_SIZE
from gpudesc.phrases import count
from gpudesc.run.results import Stop
from gpudesc.run_rules import ARRIVAL

if TYPE_CHECKING:
    from gpudesc.run.machine.ctas import Cta

MBARRIER_BYTES = 8


class Mbarrier:
    """The state of one mbarrier.

    A phase completes when no arrival is `pending` and the bytes that have come are those that are expected.
    """

    def __init__(self, cta: "Cta", offset: int, arrivals: int, init_pc: int) -> None:
        self.cta, self.offset, self.init_pc = cta, offset, init_pc
        self.arrivals = self.pending = arrivals
        self.phase = self.expected_bytes = self.completed_bytes = 0
        # The instructions that have arrived in this phase, expected bytes or completed bytes, with their amounts.
        self.arrived_from: dict[int, int] = {}
        self.expected_from: dict[int, int] = {}
        self.completed_from: dict[int, int] = {}
        self.arrived_before: dict[int, int] = {}
        # The last phase that a wait has passed for. It is -1 if waits have only passed at once.
        self.last_awaited: int | None = None

    @property
    def name(self) -> str:
        return f"the mbarrier at {self.cta.shared.name_of(self.offset)}"

    @property
    def unawaited_phases(self) -> int:
        """How many phases have completed since a wait last passed."""
        return self.phase if self.last_awaited is None else self.phase - 1 - self.last_awaited

    def has_passed(self, parity: int) -> bool:
        """Whether the latest phase of this parity is complete."""
        return self.phase & 1 != parity & 1

    def expect(self, size: int, pc: int) -> None:
        self.expected_bytes += size
        self.expected_from[pc] = self.expected_from.get(pc, 0) + size

    def complete(self, size: int, pc: int) -> None:
        self.completed_bytes += size
        self.completed_from[pc] = self.completed_from.get(pc, 0) + size
        self.settle()

    def arrive(self, arrivals: int, pc: int) -> None:
        if arrivals > self.pending:
            raise self._too_many(arrivals)
        self.pending -= arrivals
        self.arrived_from[pc] = self.arrived_from.get(pc, 0) + arrivals
        self.settle()

    def settle(self) -> None:
        if self.pending == 0 and self.expected_bytes == self.completed_bytes:
            self.phase += 1
            if watch := self.cta.cluster.watch:
                watch.sync.complete_phase(self)
            self.pending, self.expected_bytes, self.completed_bytes = self.arrivals, 0, 0
            self.arrived_before = self.arrived_from
            self.arrived_from, self.expected_from, self.completed_from = {}, {}, {}
            self.cta.cluster.wake_pollers_of(self.cta, self.offset)

    def _too_many(self, arrivals: int) -> Stop:
        line = self.cta.cluster.grid.kernel.line_name(self.init_pc)
        message = (
            f"this makes {count(arrivals, 'arrival')} on {self.name}, which awaits only {self.pending} more of the"
            f" {self.arrivals} that line {line} gave it"
        )
        if self.pending == 0:
            missing = self.expected_bytes - self.completed_bytes
            hint = f"Its phase is held up by {abs(missing)} bytes too {'few' if missing > 0 else 'many'}."
            return Stop(ARRIVAL.error(message, f"{hint} Check the bytes that are expected, and the count."))
        needed = "the number of all that do" if arrivals == WARP_SIZE else self.arrivals - self.pending + arrivals
        hint = f"Each thread that runs this arrives. Let fewer run it, or initialise the mbarrier with {needed}."
        return Stop(ARRIVAL.error(message, hint))


def mbarrier_at(cta: "Cta", offset: int) -> Mbarrier:
    if offset not in cta.mbarriers:
        message = f"no mbarrier is initialised at {cta.shared.name_of(offset)} of {cta.name_of()}"
        hint = "Check the address, and put a barrier between the init and this: barrier.cluster, for another CTA's."
        raise Stop(ARRIVAL.error(message, hint))
    return cta.mbarriers[offset]
