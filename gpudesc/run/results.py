"""What a run returns, and how its findings are gathered."""

from pathlib import PurePath

import attrs

from gpudesc.findings import Finding
from gpudesc.phrases import count
from gpudesc.pictures.canvas import escaped
from gpudesc.pictures.runs import Picture, run_svg
from gpudesc.places import Place, PlacedFinding
from gpudesc.run_rules import UNMODELLED


def source_of(place: Place, *, short: bool = False) -> str:
    """The user's line, as "gemm.cu:23", or as "gemm.cu:23 from 84" if line 84 calls the function that has it.

    A kernel often wraps each instruction in a function, and then only the call tells the uses apart.
    """
    if not (source := place.users_source):
        return place.label()
    frames, file = [place.source, *place.inlined_at], source.rpartition(":")[0]
    callers = [frame.rpartition(":") for frame in place.inlined_at[frames.index(source) :]]
    calls = [f" from {line}" for name, _, line in callers if name == file]
    return "".join([PurePath(source).name if short else source, *calls[:2]])


@attrs.frozen(kw_only=True)
class RunResult:
    """The outcome of one launch. The kernel's numbers are in the arrays that it was given.

    It has not `finished` if a fault, a limit or an instruction that is not modelled stopped it. `placed` has each
    finding with its line, and `printed` is what the kernel wrote with printf. Of the kernel's `reachable` MMAs and
    copies, the run has `reached` so many. `silenced` has the findings that comments on their lines accept.

    >>> from gpudesc.run import run
    >>> result = run(".version 8.8 .target sm_90a .entry k() { trap; }", block=32)
    >>> result.finished, [(each.place.line, each.finding.rule) for each in result.placed]
    (False, [(1, 'run.trap')])
    """

    kernel: str
    finished: bool
    placed: tuple[PlacedFinding, ...]
    printed: str = ""
    reached: int = 0
    reachable: int = 0
    pictures: tuple[Picture, ...] = attrs.field(default=(), repr=False)
    silenced: tuple[PlacedFinding, ...] = attrs.field(default=(), repr=False)
    # Every finding with its picture, also those that follow from others. `hiding.py` needs them.
    _found: tuple[tuple[PlacedFinding, Picture | None], ...] = attrs.field(default=(), repr=False, alias="found")

    @property
    def findings(self) -> tuple[Finding, ...]:
        return tuple(each.finding for each in self.placed)

    @property
    def summary(self) -> str:
        """Such as "finished, and reached 6 of 6 MMAs and copies"."""
        ending = "finished" if self.finished else "stopped"
        silenced = f"; comments silence {count(len(self.silenced), 'finding')}" if self.silenced else ""
        return f"{ending}, and reached {self.reached} of {self.reachable} MMAs and copies{silenced}"

    def to_svg(self) -> str:
        """A picture of each layout fault, race and hang."""
        return run_svg(self.pictures)

    def __str__(self) -> str:
        lines = (f"{source_of(each.place)}: {each.finding}" for each in self.placed)
        return "\n".join([f"{self.kernel} {self.summary}", *lines])

    def _repr_html_(self) -> str:
        text = "\n".join(map(escaped, str(self).split("\n")))
        return f'<pre style="white-space:pre-wrap">{text}</pre>' + (self.to_svg() if self.pictures else "")


class Stop(Exception):
    """Ends a run with a finding about the instruction that is being executed."""

    def __init__(self, finding: Finding) -> None:
        self.finding = finding


def unmodelled(what: str) -> Stop:
    return Stop(UNMODELLED.error(f"{what} is not modelled", "docs/run.md lists what a run can execute."))
