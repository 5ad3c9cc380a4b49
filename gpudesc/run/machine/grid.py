"""One launch: its clusters, one after another, and its findings."""

import io
import itertools
from collections.abc import Callable

import numpy as np

from gpudesc.ptx.shared_layout import FIRST_ADDRESS
from gpudesc.run.checks.operands import Tally
from gpudesc.run.checks.watch import Watch
from gpudesc.run.machine.batches import run_batches
from gpudesc.run.machine.clusters import TURNS_OF_GRACE, Cluster
from gpudesc.run.machine.endings import hang_of, leftover_faults, timeline_of
from gpudesc.run.machine.memory import Block, aligned_zeros
from gpudesc.run.machine.reports import Reports, causes_among
from gpudesc.run.observer import Observer
from gpudesc.run.program.kernel import Kernel
from gpudesc.run.program.specials import GRID_WORKSPACE, LaunchShape
from gpudesc.run.results import RunResult, Stop

# So many clusters can be set aside while they poll global memory for one that has not run yet.
_MOST_RESIDENT = 148
# A loop that polls memory may give up after a number of tries. It gets so many before it counts as hung.
_TURNS_BEFORE_A_HANG = 20_000
# As on a GPU, printf has a buffer. What comes after so many characters is dropped.
_MOST_PRINTED = 1 << 20
_WORKSPACE_BYTES = 8


def shared_end(kernel: Kernel, dynamic_bytes: int) -> int:
    """The address after a CTA's last byte of shared memory."""
    variables = kernel.shared.variables.values()
    return max((each.start + (each.size or 0) for each in variables), default=FIRST_ADDRESS) + dynamic_bytes


class Grid:
    """One launch of a kernel, which runs its clusters and gathers their findings.

    `parameters` has the kernel's arguments. `progress` is told how many clusters have begun, and of how many.
    """

    def __init__(
        self,
        kernel: Kernel,
        shape: LaunchShape,
        parameters: Block,
        most_steps: int,
        progress: Callable[[int, int], None],
        *,
        checks: bool = True,
        observer: Observer | None = None,
    ) -> None:
        self.kernel, self.shape, self.parameters, self.memory = kernel, shape, parameters, kernel.module.memory
        self.most_steps, self._progress = most_steps, progress
        self.shared_end = shared_end(kernel, shape.shared)
        self.observer, self.workspace = observer, 0
        if GRID_WORKSPACE[0] in kernel.operand_names:
            self.memory.add(workspace := aligned_zeros(_WORKSPACE_BYTES), "the workspace of grid.sync()")
            self.workspace = workspace.ctypes.data
        self.clusters, self._has_checks = int(np.prod(shape.clusters)), checks and not kernel.is_plain
        self.rewind()

    def rewind(self) -> None:
        """Go back to before the first cluster. Global memory stays as it is."""
        self.begun, self.printed = 0, io.StringIO()
        # The MMAs and copies that some thread has executed.
        self.reached: set[int] = set()
        self.reports, self.tally = Reports(self.kernel), Tally()

    def run(self) -> RunResult:
        try:
            with np.errstate(all="ignore"):
                run_batches(self)
                self._run_clusters()
            for pc, finding in self.tally.findings():
                self.reports.add_at(finding, pc)
            finished = True
        except Stop:
            finished = False
        causes = causes_among(found := self.reports.found)
        return RunResult(
            kernel=self.kernel.name,
            finished=finished,
            found=found,
            placed=tuple(placed for placed, _ in causes),
            pictures=tuple(picture for _, picture in causes if picture),
            reached=len(self.reached),
            reachable=self.kernel.mmas_and_copies,
            printed=self.printed.getvalue(),
        )

    def _run_clusters(self) -> None:
        """A cluster that polls global memory may be waiting for a later one, so it is set aside and tried again."""
        resident: list[Cluster] = []
        while resident or self.begun < self.clusters:
            stuck = min(resident, key=lambda cluster: cluster.polls_memory, default=None)
            if not stuck or (stuck.polls_memory and self.begun < self.clusters and len(resident) < _MOST_RESIDENT):
                resident.append(Cluster(self, self.begun))
                self.begun += 1
            elif not (stuck.polls_memory and self._gives_up(stuck, resident)):
                strand, pc, finding = hang_of(stuck)
                self.reports.add(finding, strand, pc, picture=timeline_of(stuck))
                raise Stop(finding)
            while sum(self._moves_on(cluster, resident, is_brief=True) for cluster in resident[::-1]):
                pass

    def _gives_up(self, cluster: Cluster, resident: list[Cluster]) -> bool:
        """Whether a loop that polls ends by itself. It leaves a quarter of the steps, so that a hang is called one."""
        rounds, most_steps = _TURNS_BEFORE_A_HANG // TURNS_OF_GRACE, self.most_steps * 3 // 4
        others = [each for each in resident if each.is_busy and each is not cluster]
        if any(
            each.steps < most_steps and self._moves_on(each, resident)
            for each in itertools.islice(itertools.cycle(others), rounds)
        ):
            return True
        while cluster.is_busy or (rounds > 0 and cluster.steps < most_steps):
            rounds -= 1
            if self._moves_on(cluster, resident):
                return True
        return False

    def _moves_on(self, cluster: Cluster, resident: list[Cluster], *, is_brief: bool = False) -> bool:
        """Run a cluster, and say whether it ended or saw another value where it polls.

        In a brief run, one that is polling memory looks just once.
        """
        before = cluster.new_values
        if is_brief and cluster.polls_memory:
            cluster.run(turns_of_grace=1)
        if not (is_brief and cluster.polls_memory):
            cluster.run()
        if cluster.strands:
            return cluster.new_values != before
        resident.remove(cluster)
        for pc, finding in leftover_faults(cluster):
            self.reports.add_at(finding, pc)
        if cluster.watch:
            cluster.watch.check_end()
        cluster.release()
        return True

    def new_watch(self, cluster: Cluster) -> Watch | None:
        return Watch(cluster) if self._has_checks else None

    def cancel_next_cluster(self) -> int | None:
        """For launch control: the number of a cluster that has not begun, and now never will."""
        if self.begun == self.clusters:
            return None
        self.begun += 1
        return self.begun - 1

    @property
    def can_print(self) -> bool:
        return self.printed.tell() < _MOST_PRINTED

    def show_progress(self) -> None:
        self._progress(self.begun, self.clusters)
