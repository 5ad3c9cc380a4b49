"""The steps that commit asynchronous work and wait for it. It is done when issued, so only the checks take notice."""

from gpudesc.run.checks.clocks import Work
from gpudesc.run.machine.threads import Strand
from gpudesc.run.program.kernel import Step


def committing(work: Work) -> Step:
    def step(strand: Strand) -> None:
        if strand.watch:
            strand.watch.sync.commit(work, strand)

    return step


def waiting(work: Work, pc: int, pending: int | None) -> Step:
    def step(strand: Strand) -> None:
        if strand.watch:
            strand.watch.sync.wait(work, strand, pc, pending)

    return step
