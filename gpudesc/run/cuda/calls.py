"""How a function of the CUDA runtime is declared and called here, and how it fails."""

import enum
import inspect
import re
import struct
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, TypeVar

from gpudesc.findings import Finding, InputError
from gpudesc.run.program.specials import Dims
from gpudesc.run_rules import REFUSED, UNCOVERED

if TYPE_CHECKING:
    from gpudesc.run.cuda.context import Context

F = TypeVar("F", bound=Callable[..., int | None])

# The types of arguments, each with the format of the words in which it is passed.
Pointer = Annotated[int, "Q"]
Size = Annotated[int, "Q"]
Int = Annotated[int, "i 4x"]
Dim3 = Annotated[Dims, "3I 4x"]

# NVIDIA's libraries of kernels, by the prefix of their functions. They need a GPU, so a call to one stops the program.
LIBRARIES = {
    "cublas": "cuBLAS",
    "cudnn": "cuDNN",
    "cufft": "cuFFT",
    "curand": "cuRAND's host API",
    "cusolver": "cuSOLVER",
    "cusparse": "cuSPARSE",
    "nccl": "NCCL",
}
# Per-thread default streams and new versions of a function add these to its name.
_SUFFIXES = ("", "_ptds", "_ptsz", "_v2", "_v2_ptsz")


class Error(enum.IntEnum):
    """The runtime's error codes that a program can get here, without their prefix cudaError."""

    InvalidValue = 1
    MemoryAllocation = 2
    InvalidConfiguration = 9
    InvalidPitchValue = 12
    InvalidSymbol = 13
    InvalidMemcpyDirection = 21
    MissingConfiguration = 52
    InvalidDeviceFunction = 98
    InvalidDevice = 101
    InvalidResourceHandle = 400
    IllegalAddress = 700
    LaunchFailure = 719
    InvalidClusterSize = 912


class Refusal(Exception):
    """Makes a call return an error code, as the real runtime would. The findings say why."""

    def __init__(self, code: Error, *findings: Finding) -> None:
        self.code, self.findings = code, findings


class Abandoned(Exception):
    """Stops the program, after a launch that gpudesc could not run to its end."""


def refusal(code: Error, reason: str, hint: str | None = None) -> Refusal:
    return Refusal(code, REFUSED.error(f"{reason}, so it returns cudaError{code.name}", hint))


def uncovered(what: str, hint: str = "docs/exec.md lists what is.") -> InputError:
    """The error that stops the program."""
    return InputError([UNCOVERED.error(f"{what} is not covered, so the program was stopped", hint)])


def uncovered_library(name: str) -> InputError | None:
    """The error for a function or a file of one of the `LIBRARIES`, and None for any other."""
    for prefix, library in LIBRARIES.items():
        if name.removeprefix("lib").startswith(prefix):
            hint = "Its kernels need a GPU. Compute what it does in a loop on the host, or in a plain kernel."
            return uncovered(f"{library} ({name})", hint)
    return None


class ApiFunction(NamedTuple):
    """`formats` has that of each argument. One that `needs_device` fails after a kernel has failed."""

    run: Callable[..., int | None]
    formats: list[str]
    needs_device: bool

    def __call__(self, context: "Context") -> int:
        arguments, offset = [], 0
        for each in self.formats:
            values = struct.unpack_from(f"<{each}", context.caller.arguments, offset)
            arguments.append(values if len(values) > 1 else values[0])
            offset += struct.calcsize(f"<{each}")
        return self.run(context, *arguments) or 0


FUNCTIONS: dict[str, ApiFunction] = {}


def covers(names: str, *, needs_device: bool = True) -> Callable[[F], F]:
    """Declare what some CUDA functions do. The function takes the context, and then as many arguments as it needs.

    It returns the call's result, or None for success.
    """

    def register(run: F) -> F:
        parameters: list[Any] = list(inspect.signature(run).parameters.values())
        function = ApiFunction(run, [each.annotation.__metadata__[0] for each in parameters[1:]], needs_device)
        FUNCTIONS.update({name + suffix: function for name in names.split() for suffix in _SUFFIXES})
        return run

    return register


def plain_name(name: str) -> str:
    """A function's name as the program's source has it."""
    return re.sub(r"^__|_v2|_pt(?:ds|sz)$", "", name)
