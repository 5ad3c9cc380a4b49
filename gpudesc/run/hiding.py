"""Takes the findings that a user accepts out of a run's result: by a comment, an ignored rule or a baseline."""

from collections.abc import Iterable

import attrs

from gpudesc.comments import Comments
from gpudesc.places import PlacedFinding
from gpudesc.run.machine.reports import causes_among
from gpudesc.run.results import RunResult


def acceptable(result: RunResult) -> list[PlacedFinding]:
    """Every finding of a run, consequences included, except the one that stopped it: its outputs are incomplete."""
    found = [placed for placed, _ in result._found]  # noqa: SLF001
    return found if result.finished else found[:-1]


def without(result: RunResult, hidden: Iterable[PlacedFinding], added: Iterable[PlacedFinding] = ()) -> RunResult:
    """The result without some findings. Those that were left out as their consequences come back.

    Otherwise one accepted race would hide every layout fault of its kernel.
    """
    gone = set(hidden)
    found = [(placed, None) for placed in added] + [pair for pair in result._found if pair[0] not in gone]  # noqa: SLF001
    causes = causes_among(found)
    return attrs.evolve(
        result,
        found=tuple(found),
        placed=tuple(placed for placed, _ in causes),
        pictures=tuple(picture for _, picture in causes if picture),
    )


def without_rules(result: RunResult, ignored: frozenset[str]) -> RunResult:
    return without(result, (placed for placed in acceptable(result) if placed.finding.rule in ignored))


def with_comments_applied(result: RunResult, comments: Comments) -> RunResult:
    """The result without what the comments in the PTX and in its sources silence."""
    silenced, remarks = [], []
    for placed in acceptable(result):
        if comments.silence(placed.finding, placed.place):
            silenced.append(placed)
        remarks += [PlacedFinding(remark, placed.place) for remark in comments.take_remarks(placed.place)]
    if not (silenced or remarks):
        return result
    return attrs.evolve(without(result, silenced, remarks), silenced=tuple(silenced))
