"""The findings of one launch, gathered so that one cause gives one finding."""

from collections.abc import Collection, Hashable

from gpudesc.findings import Finding, Severity, operand_of
from gpudesc.geometry.fragments import WARP_SIZE
from gpudesc.pictures.runs import Picture
from gpudesc.places import PlacedFinding
from gpudesc.run.machine.threads import Strand, in_thread
from gpudesc.run.program.kernel import Kernel
from gpudesc.run_rules import ACCUMULATOR, K_ORDER, LAYOUT, MBARRIER, RACE, UNREAD, UNWRITTEN

# What is read and written is wrong in many ways once the order is, or a descriptor. So the findings of a rule in this
# list are dropped if one before it has any, and all from the third on if the judge has found an error.
_CAUSES_FIRST = [rule.name for rule in (MBARRIER, RACE, LAYOUT, K_ORDER, UNWRITTEN, ACCUMULATOR, UNREAD)]
_FIRST_OF_LAYOUTS = 2


class Reports:
    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel
        self._found: dict[Hashable, tuple[PlacedFinding, Picture | None]] = {}
        self._seen: set[tuple[str, Hashable]] = set()
        self._instructions: set[tuple[str, int]] = set()
        # What the last call of `is_first` added to `_seen`.
        self._claimed: set[tuple[str, Hashable]] = set()

    def is_first(self, rule: str, *subjects: Hashable) -> bool:
        """Whether no finding of a rule has been about any of these subjects. From now on, one has."""
        keys = {(rule, subject) for subject in subjects}
        is_new, self._claimed = self._seen.isdisjoint(keys), keys - self._seen
        self._seen |= keys
        return is_new or rule in self.kernel.module.baseline_rules

    def has(self, rule: str, pc: int) -> bool:
        return (rule, pc) in self._instructions

    def add(
        self, finding: Finding, strand: Strand, pc: int, thread: int | None = None, picture: Picture | None = None
    ) -> None:
        """With the CTA, the warp and the trip that show it. Trips count from 0."""
        if self._claimed and self.kernel.module.comments.silence(finding, self.kernel.place_of(pc)):
            # The comment accepts one line, so the same fault on another must still be found.
            self._seen -= {key for key in self._claimed if key[0] == finding.rule}
        if _key(finding, pc) not in self._found:
            thread = strand.threads.first if thread is None else thread
            parts = [strand.cta.name_of(thread), f"warp {thread % strand.cta.padded_size // WARP_SIZE}"]
            if (slot := self.kernel.trip_slot(strand.calls, pc)) is not None:
                parts.append(f"trip {in_thread(strand.registers[slot], thread)}")
            self.add_at(finding, pc, ", ".join(parts), picture)

    def add_last(self, finding: Finding, strand: Strand) -> None:
        """The finding that stops a run comes last, even if it was reported before."""
        self.add(finding, strand, strand.pc)
        key = _key(finding, strand.pc)
        self._found[key] = self._found.pop(key)

    def add_at(self, finding: Finding, pc: int, whereabouts: str = "", picture: Picture | None = None) -> None:
        message = f"{finding.message} ({whereabouts})" if whereabouts else finding.message
        placed = Finding(finding.rule, finding.severity, message, finding.hint)
        self._found.setdefault(
            _key(finding, pc), (PlacedFinding(placed, self.kernel.place_of(pc), finding.message), picture)
        )
        self._instructions.add((finding.rule, pc))

    @property
    def found(self) -> tuple[tuple[PlacedFinding, Picture | None], ...]:
        return tuple(self._found.values())


def causes_among(found: Collection[tuple[PlacedFinding, Picture | None]]) -> list[tuple[PlacedFinding, Picture | None]]:
    """The findings, without those that follow from others."""
    findings = [placed.finding for placed, _ in found if placed.finding.severity is not Severity.NOTE]
    ranks = [_CAUSES_FIRST.index(each.rule) for each in findings if each.rule in _CAUSES_FIRST]
    if any(each.message.startswith("operand") and not each.rule.startswith("tmem.") for each in findings):
        ranks.append(_FIRST_OF_LAYOUTS - 1)
    dropped = _CAUSES_FIRST[min(ranks, default=len(_CAUSES_FIRST)) + 1 :]
    return [pair for pair in found if pair[0].finding.rule not in dropped]


def _key(finding: Finding, pc: int) -> Hashable:
    """An instruction has one finding for each rule and operand. A note is given once."""
    if finding.severity is Severity.NOTE:
        return finding.rule, finding.hint
    return finding.rule, finding.severity, pc, operand_of(finding)
