"""The state of the CUDA runtime in one program, and what it tells the command."""

import collections
import functools
import struct
from collections.abc import Container, Sequence
from typing import NamedTuple, Protocol

from gpudesc.descriptors.reading import Reading
from gpudesc.findings import Finding
from gpudesc.memory.tensor_map import TensorMap
from gpudesc.run.cuda.allocations import DeviceAllocations
from gpudesc.run.cuda.caller import Caller
from gpudesc.run.cuda.calls import Error, refusal
from gpudesc.run.cuda.fatbins import DeviceFunction, DeviceVariable, Fatbin, best_target
from gpudesc.run.cuda.stand_in import StandIn
from gpudesc.run.program.specials import LaunchShape
from gpudesc.run.results import RunResult
from gpudesc.targets import Target


class Launch(NamedTuple):
    """A kernel that has run, from the PTX for `target` in `file`.

    For a trace, it has each distinct map, and each distinct descriptor by its operand, with the line of the first use.
    """

    file: str
    target: str
    shape: LaunchShape
    result: RunResult
    maps: dict[TensorMap, int]
    descriptors: dict[tuple[str, Reading], int]


class Listener(Protocol):
    """Is told what a program does, while the program waits in the call."""

    def launched(self, launch: Launch) -> None: ...

    def found(self, findings: Sequence[Finding], file: str, function: str, kernel: str = "") -> None:
        """Findings about a call of a CUDA function from a file, and the kernel that the call names."""

    def stopped(self, reason: Finding, file: str) -> None:
        """The program is stopped, because gpudesc cannot do what it asks."""


class ExecSettings(NamedTuple):
    """`target` is that of the device, or None to take it from the program. `steps` is the limit of a cluster."""

    target: Target | None
    steps: int
    trace: bool
    baseline_rules: Container[str] = ()


class Context:
    """The runtime's state for one program and its forks. `caller` is the call that is being served."""

    def __init__(self, caller: Caller, settings: ExecSettings, stand_in: StandIn, listener: Listener) -> None:
        self.caller, self.settings, self.stand_in, self.listener = caller, settings, stand_in, listener
        self.allocations = DeviceAllocations()
        # By the program's addresses for them.
        self.fatbins: dict[int, Fatbin] = {}
        self.functions: dict[int, DeviceFunction] = {}
        self.symbols: dict[int, DeviceVariable] = {}
        # By their handles. An event has the time at which it was last recorded.
        self.streams: set[int] = set()
        self.events: dict[int, float | None] = {}
        # By thread: what cudaGetLastError will return, and the stack of <<<...>>> that have not launched yet.
        self.last_errors: dict[int, int] = {}
        self.configurations: dict[int, list[tuple[tuple[int, ...], ...]]] = collections.defaultdict(list)
        # After a kernel's fault, every call that needs the device returns this.
        self.sticky_error = 0

    @functools.cached_property
    def target(self) -> Target:
        """The device's. It is chosen when the program first needs it, by which time its kernels are registered."""
        return self.settings.target or best_target(each.fatbin for each in self.functions.values())

    def store(self, address: int, layout: str, *values: object) -> None:
        """Write a call's results to the program's memory. `layout` is a format of the struct module."""
        if not address:
            raise refusal(Error.InvalidValue, "the pointer for its result is null")
        self.caller.write(address, struct.pack(f"<{layout}", *values))
