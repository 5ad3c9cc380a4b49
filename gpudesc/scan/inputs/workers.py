"""A pool of worker processes that runs tasks, and gives their outcomes in the order of the tasks.

The standard pools do not serve: one waits for ever for a worker that was killed, and the other cannot stop a busy one.
"""

import collections
import contextlib
import multiprocessing
import multiprocessing.connection
import signal
import sys
from collections.abc import Iterator

import attrs

from gpudesc.findings import unreadable
from gpudesc.scan.inputs.outcomes import Outcome, failed
from gpudesc.scan.inputs.signals import TERMINATING, handled
from gpudesc.scan.inputs.tasks import Task
from gpudesc.scan.settings import Settings

# A forked worker starts with everything imported. Other systems cannot fork, or not safely.
if sys.platform == "linux":
    _CONTEXT = multiprocessing.get_context("fork")
else:
    _CONTEXT = multiprocessing.get_context("spawn")

# How far each worker may run ahead of a slow task, since its outcomes must be kept until then.
_TASKS_AHEAD = 64


@attrs.define
class _Ticket:
    """A task's place in the queue, which receives its outcome."""

    task: Task
    is_done: bool
    outcome: Outcome | None = None


def _serve(own_end: multiprocessing.connection.Connection, parents_end: multiprocessing.connection.Connection) -> None:
    """A worker's loop, until the parent closes the pipe or dies. The parent handles a terminal's signals."""
    for number in (signal.SIGINT, *TERMINATING):
        signal.signal(number, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    parents_end.close()
    with contextlib.suppress(EOFError, ConnectionError):
        while True:
            own_end.send(own_end.recv()())


class _Worker:
    """One process, with the `ticket` that it is working on."""

    def __init__(self) -> None:
        self.pipe, other_end = _CONTEXT.Pipe()
        self.process = _CONTEXT.Process(target=_serve, args=(other_end, self.pipe), daemon=True)
        self.process.start()
        other_end.close()
        self.ticket: _Ticket | None = None


class Pool:
    """Up to `jobs` worker processes. Each starts only when there is a task for it."""

    def __init__(self, jobs: int, settings: Settings) -> None:
        self._jobs, self._settings = jobs, settings
        self._workers: list[_Worker] = []
        self._owner = multiprocessing.current_process()

    def outcomes(self, tasks: Iterator[Task]) -> Iterator[tuple[Task, Outcome | None]]:
        tickets = collections.deque[_Ticket]()
        with handled(TERMINATING, self._stop_and_die), contextlib.closing(self):
            while True:
                while self._has_room(len(tickets)) and (task := next(tasks, None)):
                    tickets.append(self._hand_out(task))
                if not tickets:
                    return
                if tickets[0].is_done:
                    first = tickets.popleft()
                    yield first.task, first.outcome
                else:
                    self._collect()

    def close(self) -> None:
        """Stop the workers. One that is running a tool ends it and removes its files first."""
        for worker in self._workers:
            worker.pipe.close()
            worker.process.terminate()
        for worker in self._workers:
            worker.process.join()
        self._workers.clear()

    def _stop_and_die(self, number: int) -> None:
        # A forked worker has this handler too, but the other workers are not its children.
        if multiprocessing.current_process() is self._owner:
            self.close()
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    def _busy(self) -> list[_Worker]:
        return [worker for worker in self._workers if worker.ticket]

    def _has_room(self, tickets: int) -> bool:
        return len(self._busy()) < self._jobs and tickets < self._jobs * _TASKS_AHEAD

    def _hand_out(self, task: Task) -> _Ticket:
        # The ticket must not keep the code alive.
        ticket = _Ticket(task._replace(work=None), is_done=task.work is None)
        if task.work:
            if len(self._busy()) == len(self._workers):
                self._workers.append(_Worker())
            worker = next(worker for worker in self._workers if not worker.ticket)
            worker.ticket = ticket
            # If the worker is dead, `_collect` will find that.
            with contextlib.suppress(ConnectionError):
                worker.pipe.send(task.work)
        return ticket

    def _collect(self) -> None:
        ready = multiprocessing.connection.wait([worker.pipe for worker in self._busy()])
        for worker in self._busy():
            if worker.pipe in ready and (ticket := worker.ticket):
                ticket.outcome, ticket.is_done = self._receive(worker, ticket.task), True
                worker.ticket = None

    def _receive(self, worker: _Worker, task: Task) -> Outcome:
        try:
            outcome: Outcome = worker.pipe.recv()
        except (EOFError, OSError):
            worker.pipe.close()
            worker.process.join()
            self._workers.remove(worker)
            cause = f"the process that scanned it ended with status {worker.process.exitcode}"
            return failed(task.source.name, unreadable(cause, "If memory ran out, use fewer jobs."), self._settings)
        return outcome
