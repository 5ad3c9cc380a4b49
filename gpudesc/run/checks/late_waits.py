"""Finds waits that could miss their phase: a parity tells only the last two phases of an mbarrier apart."""

from gpudesc.findings import Finding, Severity
from gpudesc.run.checks.clocks import Party
from gpudesc.run.machine.mbarriers import Mbarrier
from gpudesc.run.values import Array
from gpudesc.run_rules import HANG


class LateWaits:
    """A wait that passes must come before the next phase completes, in any schedule. Later, it would block.

    Often several warps wait and one of them goes on to work, so one such warp for each instruction will do.
    """

    def __init__(self) -> None:
        # By mbarrier and pc: who has passed a wait in the present phase.
        self._passed: dict[Mbarrier, dict[int, list[Party]]] = {}
        self.firsts: dict[Severity, tuple[int, Finding]] = {}

    def note_wait(self, barrier: Mbarrier, party: Party) -> None:
        self._passed.setdefault(barrier, {}).setdefault(party.pc, []).append(party)

    def complete_phase(self, barrier: Mbarrier, clock: Array) -> None:
        """`clock` is what the arrivals of the phase that is now complete have known."""
        for pc, parties in self._passed.pop(barrier, {}).items():
            if not any(party.is_known_to(clock) for party in parties):
                finding = _finding(barrier)
                self.firsts.setdefault(finding.severity, (pc, finding))


def _finding(barrier: Mbarrier) -> Finding:
    """Libraries count on a wait coming within a whole trip of the other side, so after the first phase it is a note."""
    phase = barrier.phase - 1
    passed = f"passed for phase {phase - 1}" if phase else "passed at once"
    message = f"this wait {passed}, but would block if phase {phase} of {barrier.name} completed first, as it may"
    hint = f"If it is for phase {phase}, use parity {phase % 2}. Else make that phase await an arrival after this wait."
    return HANG.note(message, hint) if phase else HANG.warning(message, hint)
