"""`run`, and the checks on a launch that the driver would make."""

import math
import os
import sys
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import SupportsIndex

from gpudesc.arguments import is_sequence, to_integer
from gpudesc.findings import bad_argument, unreadable
from gpudesc.geometry.storage import shared_memory
from gpudesc.phrases import quote
from gpudesc.ptx.declarations import directive_of
from gpudesc.ptx.shared_layout import FIRST_ADDRESS
from gpudesc.run.arguments import as_array, parameter_block
from gpudesc.run.hiding import with_comments_applied
from gpudesc.run.machine.grid import Grid, shared_end
from gpudesc.run.machine.memory import GlobalMemory
from gpudesc.run.observer import Observer
from gpudesc.run.ops.building import build
from gpudesc.run.program.kernel import Kernel
from gpudesc.run.program.module import Module, no_kernel
from gpudesc.run.program.specials import Dims, LaunchShape
from gpudesc.run.results import RunResult
from gpudesc.syntax.text import to_text

Sizes = SupportsIndex | Sequence[SupportsIndex]

STEP_LIMIT = 5_000_000
_MOST_THREADS, _MOST_CTAS_IN_CLUSTER = 1024, 16
_MOST_LOCAL_BYTES = 512 << 10
_LARGEST = {"grid": (2**31 - 1, 65535, 65535), "block": (1024, 1024, 64), "cluster": (16, 16, 16)}
# How an ELF file and a fatbin begin.
_BINARIES = (b"\x7fELF", b"\x50\xed\x55\xba")
_SECONDS_BEFORE_PROGRESS = 2


def run(
    ptx: str | bytes | os.PathLike[str],
    args: Sequence[object] = (),
    *,
    grid: Sizes = 1,
    block: Sizes | None = None,
    shared: SupportsIndex = 0,
    cluster: Sizes | None = None,
    kernel: str | None = None,
    memory: Iterable[object] | Mapping[str, object] = (),
    steps: SupportsIndex = STEP_LIMIT,
    checks: bool = True,
) -> RunResult:
    """Run one launch of a kernel on the CPU. `ptx` is the text of a module, or a `Path` to one.

    `args` has a value for each parameter: an array, which stands for a pointer and is changed in place, a number, a
    `TensorMap`, or `bytes` for a struct. `memory` has the arrays that only maps and structs point to. If it is a
    mapping, findings call them by its keys. `block` and `cluster` default to what the kernel declares, and `kernel` to
    the only one. `shared` is the dynamic shared memory in bytes. A cluster may take at most `steps` steps.
    Without `checks`, nothing looks for races, layout faults or reads of what was never written.

    >>> import numpy as np
    >>> from gpudesc.run import run
    >>> ptx = '''.version 8.8 .target sm_90a .entry square(.param .u64 out) {
    ...     .reg .b32 %r<2>; .reg .b64 %rd; ld.param.u64 %rd, [out]; mov.u32 %r0, %tid.x;
    ...     mad.wide.u32 %rd, %r0, 4, %rd; mul.lo.u32 %r1, %r0, %r0; st.global.u32 [%rd], %r1; }'''
    >>> run(ptx, [out := np.zeros(4, np.int32)], block=4).finished, out.tolist()
    (True, [0, 1, 4, 9])
    """
    if not isinstance(args, Sequence) or isinstance(args, str | bytes):
        raise bad_argument(f"args is {quote(args)}, must be a list with a value for each parameter")
    if not isinstance(memory, Iterable) or isinstance(memory, str) or as_array(memory, "memory") is not None:
        raise bad_argument(f"memory is {quote(memory)}, must be a list or a dict of arrays")
    program = Program(*_text_and_name(ptx))
    named = memory if isinstance(memory, Mapping) else {f"memory[{place}]": each for place, each in enumerate(memory)}
    for name, value in named.items():
        if (array := as_array(value, name)) is None:
            raise bad_argument(f"{name} is {quote(value)}, must be an array")
        program.memory.add(array, name)
    options = {"grid": grid, "block": block, "cluster": cluster, "shared": shared, "steps": steps}
    return program.launch(program.kernel(kernel), args, checks=checks, **options)  # type: ignore[arg-type]


class Program:
    """A module that can be launched many times. Its kernels are decoded once, and its variables keep their values.

    Several programs may share one `memory`. The arrays among a launch's arguments are in it only during that launch.
    """

    def __init__(self, text: str, name: str, memory: GlobalMemory | None = None) -> None:
        self.text, self.memory = text, memory or GlobalMemory()
        self.module = Module(text, name, self.memory)
        self._kernels: dict[str, Kernel] = {}

    def kernel(self, name: str | None = None) -> Kernel:
        definition = self.module.kernel(name)
        if definition.header.name not in self._kernels:
            self._kernels[definition.header.name] = Kernel(self.module, definition, build)
        return self._kernels[definition.header.name]

    def launch(
        self,
        kernel: Kernel,
        args: Sequence[object],
        *,
        grid: Sizes,
        block: Sizes | None = None,
        cluster: Sizes | None = None,
        shared: SupportsIndex = 0,
        steps: SupportsIndex = STEP_LIMIT,
        checks: bool = True,
        observer: Observer | None = None,
    ) -> RunResult:
        """As `run`."""
        shape, most_steps = shape_of(kernel, grid, block, cluster, shared), to_integer(steps, "steps")
        if most_steps < 1:
            raise bad_argument(f"steps is {most_steps}, must be 1 or more")
        with self.memory.for_one_launch(), Progress(kernel.name) as progress:
            parameters = parameter_block(kernel, list(args), self.memory)
            result = Grid(kernel, shape, parameters, most_steps, progress, checks=checks, observer=observer).run()
        return with_comments_applied(result, self.module.comments)


def _text_and_name(ptx: object) -> tuple[str, str]:
    name = "<ptx>"
    if isinstance(ptx, os.PathLike):
        try:
            ptx, name = Path(ptx).read_bytes(), str(ptx)
        except OSError as error:
            raise unreadable(f"{quote(Path(str(ptx)).name)}: {error.strerror}") from None
    if isinstance(ptx, bytes) and ptx.startswith(_BINARIES):
        raise unreadable("this is a binary, and a run needs PTX", "Build with `nvcc -ptx`.")
    if not isinstance(ptx, str | bytes):
        raise bad_argument(f"ptx is {quote(ptx)}, must be the text of a module or a Path")
    if isinstance(ptx, str) and ptx.endswith(".ptx") and "\n" not in ptx:
        raise bad_argument(f"ptx is the name {quote(ptx)}, not a module's text", "Pass a pathlib.Path.")
    if ".entry" not in (text := to_text(ptx)):
        raise no_kernel()
    return text, name


def _dims(given: Sizes, name: str) -> Dims:
    sizes = [to_integer(size, name) for size in (given if is_sequence(given) else [given])]  # type: ignore[union-attr]
    if not 1 <= len(sizes) <= 3 or not all(
        1 <= size <= most for size, most in zip(sizes, _LARGEST[name], strict=False)
    ):
        raise bad_argument(f"{name} is {quote(given)}, must be up to three sizes from 1 to {_LARGEST[name]}")
    x, y, z, *_ = *sizes, 1, 1
    return x, y, z


def shape_of(
    kernel: Kernel, grid: Sizes, block: Sizes | None, cluster: Sizes | None, shared: SupportsIndex
) -> LaunchShape:
    """Refuses a launch that the driver would."""
    header = kernel.definition.header
    required, bound, clustered = (directive_of(header, name) for name in ("reqntid", "maxntid", "reqnctapercluster"))
    if block is None and not (required or bound):
        raise bad_argument("the kernel does not declare its threads", "Give them as `block`.")
    shape = LaunchShape(
        _dims(grid, "grid"),
        _dims(required or bound if block is None else block, "block"),
        _dims(clustered or 1 if cluster is None else cluster, "cluster"),
        to_integer(shared, "shared"),
    )
    for name, given, declared in (("block", shape.block, required), ("cluster", shape.cluster, clustered)):
        if declared and given != _dims(declared, name):
            raise bad_argument(
                f"{name} is {given}, but the kernel requires {_dims(declared, name)}", f"Leave `{name}` out."
            )
    if (threads := math.prod(shape.block)) > (most := min(math.prod(bound) if bound else threads, _MOST_THREADS)):
        raise bad_argument(f"block has {threads} threads, but this kernel can have at most {most}")
    if math.prod(shape.cluster) > _MOST_CTAS_IN_CLUSTER:
        raise bad_argument(f"cluster has {math.prod(shape.cluster)} CTAs, but can have at most {_MOST_CTAS_IN_CLUSTER}")
    if any(ctas % size for ctas, size in zip(shape.grid, shape.cluster, strict=True)):
        raise bad_argument(f"grid {shape.grid} is no multiple of cluster {shape.cluster}", "The grid counts CTAs.")
    if kernel.frame.size > _MOST_LOCAL_BYTES:
        raise bad_argument(f"a thread needs {kernel.frame.size} bytes of local memory, but has {_MOST_LOCAL_BYTES}")
    room = shared_memory(kernel.target) - shared_end(kernel, 0)
    if not 0 <= shape.shared <= room:
        static = shared_end(kernel, 0) - FIRST_ADDRESS
        raise bad_argument(
            f"shared is {quote(shape.shared)}, must be 0 to {room} beside the kernel's {static} static bytes"
        )
    return shape


class Progress:
    """On a terminal, one line that says how far a long run has come. It is wiped when the run ends."""

    def __init__(self, name: str) -> None:
        self._name, self._next, self._is_shown = quote(name), time.monotonic() + _SECONDS_BEFORE_PROGRESS, False

    def __call__(self, begun: int, clusters: int) -> None:
        if time.monotonic() > self._next and sys.stderr and sys.stderr.isatty():
            self._next, self._is_shown = time.monotonic() + 0.25, True
            print(f"\rrunning {self._name}: cluster {begun:,} of {clusters:,}", end="", file=sys.stderr, flush=True)

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_: object) -> None:
        if self._is_shown:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
