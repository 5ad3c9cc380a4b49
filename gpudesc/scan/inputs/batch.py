"""Scans a batch of files: it runs their tasks, here or in worker processes, and makes a report for each file."""

import itertools
import os
import sys
from collections.abc import Callable, Iterator, Sequence

import attrs

from gpudesc.phrases import count
from gpudesc.scan.inputs.duplicates import SeenKernels, without
from gpudesc.scan.inputs.folders import Survey
from gpudesc.scan.inputs.outcomes import Artifact, Outcome, other_targets, with_target_notes
from gpudesc.scan.inputs.tasks import Planner, Task
from gpudesc.scan.results import Instruction, Report
from gpudesc.scan.settings import GivenKey, Settings
from gpudesc.targets import Target

# Less text than this is scanned in the time that workers take to start.
_BYTES_WORTH_A_POOL = 100_000


def usable_cores() -> int:
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


class ScanBatch:
    """One scan of the files of a survey. `size` is the bytes of all of them.

    `skipped` and `matched_maps` are complete once `reports` has ended. So are `has_selected`, which says that some
    function was checked, and `unselected`, the names of those that --kernel left out.
    """

    def __init__(self, survey: Survey, settings: Settings, jobs: int = 1) -> None:
        self._survey, self._settings, self._jobs = survey, settings, jobs
        self.skipped, self.size = survey.skipped, sum(source.size for source in survey.sources)
        self.matched_maps: set[GivenKey] = set()
        self.has_selected = False
        self.unselected: dict[str, None] = {}
        self._seen_in_folders = SeenKernels()
        self._has_binaries = not all(source.must_have_code for source in survey.sources)

    def reports(self, advance: Callable[[int], object] = lambda size: None) -> Iterator[Report]:
        """A report for each file, in order. `advance` is called with each further number of bytes that is done."""
        results = self._results()
        for source in self._survey.sources:
            seen = SeenKernels() if source.is_named else self._seen_in_folders
            parts, size_done, has_code, has_copies = list[Report](), 0, False, False
            own_targets: dict[Target, Instruction] = {}
            for task, outcome in results:
                if task.is_last:
                    break
                has_code = True
                has_copies |= task.is_copy
                if outcome:
                    self.matched_maps |= outcome.matched_maps
                    self.has_selected |= bool(outcome.targets)
                    self.unselected |= dict.fromkeys(outcome.unselected)
                    self.skipped.look_alikes += outcome.artifact is Artifact.LOOK_ALIKE
                    repeated = self._repeated(task, outcome, seen)
                    has_copies |= bool(repeated) or outcome.artifact is Artifact.COPY
                    parts.append(without(outcome.report, repeated) if repeated else outcome.report)
                    own_targets = other_targets(outcome, self._settings) | own_targets
                size_done += task.size
                advance(task.size)
            advance(max(source.size - size_done, 0))
            if has_copies:
                self.skipped.copies += 1
            if has_code:
                yield with_target_notes(_joined(source.name, parts), own_targets, self._settings)

    def _repeated(self, task: Task, outcome: Outcome, seen: SeenKernels) -> set[str]:
        """The kernels to leave out as duplicates. A text has none, and is remembered only for later binaries."""
        if task.is_binary:
            return seen.add(outcome)
        if self._has_binaries:
            seen.add(outcome)
        return set()

    def _results(self) -> Iterator[tuple[Task, Outcome | None]]:
        tasks = itertools.chain.from_iterable(map(Planner(self._survey, self._settings).tasks, self._survey.sources))
        ahead, pool_pays = self._look_ahead(tasks)
        # Popped one by one, so that no task keeps its code alive after it is done.
        tasks_again = itertools.chain((ahead.pop(0) for _ in range(len(ahead))), tasks)
        if pool_pays:
            from gpudesc.scan.inputs.workers import Pool

            yield from Pool(self._jobs, self._settings).outcomes(tasks_again)
        else:
            for task in tasks_again:
                yield task, task.work() if task.work else None

    def _look_ahead(self, tasks: Iterator[Task]) -> tuple[list[Task], bool]:
        """The first tasks, and whether workers would pay: that takes two tasks, and a binary or enough text."""
        ahead: list[Task] = []
        working, is_long = 0, self.size >= _BYTES_WORTH_A_POOL
        while self._jobs > 1 and (task := next(tasks, None)):
            ahead.append(task)
            if task.work:
                working += 1
                is_long |= task.is_binary
            if working > 1 and is_long:
                return ahead, True
        return ahead, False


def _joined(name: str, parts: Sequence[Report]) -> Report:
    """One report from those of a file's parts."""
    problems = [part.problem for part in parts if part.problem]
    problem = problems[0] if problems else None
    if problem and len(problems) > 1:
        others = count(len(problems) - 1, "other part")
        problem = attrs.evolve(problem, message=f"{problem.message}; {others} of the file could not be read either")
    return Report(
        file=name,
        instructions=tuple(each for part in parts for each in part.instructions),
        kernels=tuple(each for part in parts for each in part.kernels),
        problem=problem,
        memory=tuple(each for part in parts for each in part.memory),
    )
