"""The findings of one launch, gathered so that one cause gives one finding."""

import enum
from collections.abc import Collection, Hashable

import attrs

from gpudesc.findings import Finding, Severity, operand_of
from gpudesc.geometry.fragments import WARP_SIZE
from gpudesc.pictures.runs import Picture
from gpudesc.places import PlacedFinding
from gpudesc.run.machine.threads import Strand, in_thread
from gpudesc.run.program.kernel import Kernel
from gpudesc.run_rules import ACCUMULATOR, ADDRESS, ARRIVAL, HANG, K_ORDER, LAYOUT, MBARRIER, RACE, UNREAD, UNWRITTEN

# What is read and written is wrong in many ways once the order is, or a descriptor. So the findings of a rule in this
# list are dropped if one before it has any, and all from the third on if the judge has found an error.
_CAUSES_FIRST = [rule.name for rule in (MBARRIER, RACE, LAYOUT, K_ORDER, UNWRITTEN, ACCUMULATOR, UNREAD)]
_FIRST_OF_LAYOUTS = 2
# The rules by which a descriptor that reads the wrong bytes shows, and those by which any fault may stop a run later.
_SYMPTOMS = (RACE.name, UNWRITTEN.name, UNREAD.name, ADDRESS.name)
_LATE_STOPS = (HANG.name, ADDRESS.name, ARRIVAL.name)

_Found = tuple[PlacedFinding, Picture | None]


class Suspicion(enum.IntEnum):
    """Something odd about an operand that a correct kernel may do on purpose. The most telling comes first."""

    SWIZZLE = enum.auto()
    K_STEP = enum.auto()
    EXTENT = enum.auto()
    STAGE = enum.auto()


class Reports:
    """The findings of one launch."""

    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel
        self._found: dict[Hashable, _Found] = {}
        self._suspicions: dict[Suspicion, str] = {}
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

    def suspect(self, kind: Suspicion, hint: str) -> None:
        """The hint is given only if the run also has a finding that it may explain."""
        self._suspicions.setdefault(kind, hint)

    def has(self, rule: str, pc: int) -> bool:
        return (rule, pc) in self._instructions

    @property
    def has_error(self) -> bool:
        return any(placed.finding.severity is Severity.ERROR for placed, _ in self._found.values())

    def soften(self, rule: str, pcs: Collection[int]) -> None:
        """Make a note of each warning of a rule at these instructions."""
        for pc in pcs:
            if pair := self._found.get(key := (rule, Severity.WARNING, pc, None)):
                note = attrs.evolve(pair[0].finding, severity=Severity.NOTE)
                self._found[key] = pair[0]._replace(finding=note), pair[1]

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
    def found(self) -> tuple[_Found, ...]:
        found = list(self._found.values())
        for index, (placed, picture) in enumerate(found):
            finding = placed.finding
            if self._suspicions and finding.rule in _SYMPTOMS and finding.severity is not Severity.NOTE:
                hint = self._suspicions[min(self._suspicions)]
                if finding.rule != UNREAD.name:
                    hint += f" If that is meant: {finding.hint}"
                found[index] = placed._replace(finding=attrs.evolve(finding, hint=hint)), picture
        return tuple(found)


def causes_among(found: Collection[_Found]) -> list[_Found]:
    """The findings, without those that follow from others or repeat in an unrolled loop. The last stays last."""
    findings = [placed.finding for placed, _ in found if placed.finding.severity is not Severity.NOTE]
    ranks = [_CAUSES_FIRST.index(each.rule) for each in findings if each.rule in _CAUSES_FIRST]
    if any(_is_about_a_descriptor(each) for each in findings):
        ranks.append(_FIRST_OF_LAYOUTS - 1)
    dropped = _CAUSES_FIRST[min(ranks, default=len(_CAUSES_FIRST)) + 1 :]
    kept = [pair for pair in found if pair[0].finding.rule not in dropped]
    firsts: dict[Hashable, _Found] = {}
    for pair in kept:
        finding, place, repeat_key = pair[0]
        key = finding.rule, finding.severity, repeat_key or finding.message, place.source, place.inlined_at
        firsts.setdefault(key, pair)
        if pair is kept[-1]:
            firsts[key] = firsts.pop(key)
    return _with_late_stop_as_note(list(firsts.values()))


def _is_about_a_descriptor(finding: Finding) -> bool:
    return finding.message.startswith("operand") and not finding.rule.startswith("tmem.")


def _with_late_stop_as_note(found: list[_Found]) -> list[_Found]:
    """After a race or a wrong descriptor, a hang or a stray access most likely has the same cause."""
    errors = [placed.finding for placed, _ in found[:-1] if placed.finding.severity is Severity.ERROR]
    if not any(each.rule in _CAUSES_FIRST or _is_about_a_descriptor(each) for each in errors):
        return found
    stop, picture = found[-1]
    if stop.finding.rule not in _LATE_STOPS:
        return found
    note = attrs.evolve(stop.finding, severity=Severity.NOTE, hint="This may follow from the error before it.")
    return [*found[:-1], (stop._replace(finding=note), picture)]


def _key(finding: Finding, pc: int) -> Hashable:
    """An instruction has one finding for each rule and operand. A note is given once."""
    if finding.severity is Severity.NOTE:
        return finding.rule, finding.hint
    return finding.rule, finding.severity, pc, operand_of(finding)
