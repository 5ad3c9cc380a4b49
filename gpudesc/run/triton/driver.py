"""A Triton driver whose device is the CPU. All that gpudesc knows of Triton's private interfaces is in this file.

Triton compiles as it does for a GPU. The driver takes each kernel's PTX, and its launcher hands that to `Program`.
"""

import contextlib
import functools
import inspect
import itertools
import math
import re
import subprocess
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import numpy as np
import triton

from gpudesc.geometry.fragments import WARP_SIZE
from gpudesc.geometry.storage import shared_memory
from gpudesc.memory.map_enums import L2Promotion
from gpudesc.memory.tensor_map import Im2colMap, TensorMap, TiledMap
from gpudesc.ptx.shared_layout import FIRST_ADDRESS
from gpudesc.run.launch import Program
from gpudesc.run.machine.memory import aligned_zeros
from gpudesc.run.program.kernel import Kernel
from gpudesc.run.program.specials import SM_COUNT
from gpudesc.run.results import RunResult
from gpudesc.run.triton.tensors import allocation_of, allocations_at, as_tensor, is_tensor
from gpudesc.run.values import Array
from gpudesc.targets import Target

_OLDEST, _NEWEST = (3, 5), (3, 9)
_KNOWN_RELEASES = "triton_on_cpu knows Triton 3.5 to 3.9"
_REGISTERS_PER_SM, _MOST_THREADS = 65536, 1024
_INLINE_ASSEMBLY = re.compile(r"// begin inline asm.*?// end inline asm", re.S)


def _other_release(difference: object) -> RuntimeError:
    return RuntimeError(f"{_KNOWN_RELEASES}, and Triton {triton.__version__} differs: {difference}")


try:
    from triton import knobs
    from triton.backends.compiler import GPUTarget
    from triton.backends.nvidia.driver import CudaDriver, make_tensordesc_arg
    from triton.compiler.compiler import CompiledKernel
    from triton.experimental.gluon.nvidia import hopper
    from triton.runtime.autotuner import Autotuner
    from triton.runtime.jit import JITFunction, TensorWrapper
    from triton.tools.tensor_descriptor import TensorDescriptor
except ImportError as error:
    raise _other_release(error) from None

# The drivers of the open blocks, outermost first.
_drivers: list["CpuDriver"] = []
# Triton keeps compiled kernels by device. Each driver has a number that no GPU and no other driver has.
_device_numbers = itertools.count(-1, -1)


class CpuDriver(CudaDriver):  # type: ignore[misc]
    """Stands in for Triton's CUDA driver and its `utils`. `report` is given the outcome of each launch."""

    def __init__(self, target: Target, steps: int, report: Callable[[Kernel, RunResult], None]) -> None:
        self.target, self.steps, self.report, self.utils = target, steps, report, self
        self.device, self.arch = next(_device_numbers), int(target.removeprefix("sm_").rstrip("af"))
        # What Triton has built for this driver: @jit functions with caches, loaded kernels, and autotuners' choices.
        self.functions: dict[int, Any] = {}
        self.kernels: list[Any] = []
        self.choices: dict[Any, dict[Any, Any]] = {}
        # While an autotuner tries a configuration, kernels are compiled and loaded, but do not run.
        self.is_tuning = False

    @contextlib.contextmanager
    def activated(self) -> Iterator[None]:
        release = tuple(map(int, re.findall(r"\d+", triton.__version__)[:2]))
        if release < _OLDEST:
            raise _other_release("it is older")
        if release > _NEWEST:
            warnings.warn(f"{_KNOWN_RELEASES}, but this is {triton.__version__}", RuntimeWarning, stacklevel=5)
        if knobs.runtime.interpret:
            raise RuntimeError("TRITON_INTERPRET is set, so Triton would compile no PTX for gpudesc to run. Unset it.")
        with contextlib.ExitStack() as undo:
            try:
                undo.enter_context(patch.object(triton.runtime.driver, "_active", self))
                if not _drivers:
                    for owner, name, wrapper in _wrappers():
                        undo.enter_context(patch.object(owner, name, _around(getattr(owner, name), wrapper)))
            except AttributeError as error:
                raise _other_release(error) from None
            _drivers.append(self)
            undo.callback(self._deactivate)
            yield

    def _deactivate(self) -> None:
        _drivers.remove(self)
        for function in self.functions.values():
            function.device_caches.pop(self.device, None)
        # The program may still hold a kernel. Unloaded, it is never handed to a GPU's driver with our handles.
        for kernel in self.kernels:
            kernel.module = kernel.function = kernel._run = None  # noqa: SLF001

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"the CPU driver has no {name}; {_KNOWN_RELEASES}, and this is {triton.__version__}")

    def get_current_target(self) -> Any:
        return GPUTarget("cuda", self.arch, WARP_SIZE)

    def get_current_device(self) -> int:
        return self.device

    def get_current_stream(self, device: object = None) -> int:
        return 0

    def get_active_torch_device(self) -> Any:
        import torch

        return torch.device("cpu")

    def get_device_capability(self, device: object = None) -> tuple[int, int]:
        return divmod(self.arch, 10)

    def get_device_properties(self, device: object = None) -> dict[str, int]:
        return {
            "max_shared_mem": shared_memory(self.target) - FIRST_ADDRESS,
            "max_num_regs": _REGISTERS_PER_SM,
            "multiprocessor_count": SM_COUNT,
            "warpSize": WARP_SIZE,
        } | dict.fromkeys(["sm_clock_rate", "mem_clock_rate", "mem_bus_width"], 1)

    def get_device_interface(self) -> Any:
        """The part of `torch.cuda` that `do_bench` uses."""
        return SimpleNamespace(Event=_TimingEvent, synchronize=lambda *_: None, current_device=self.get_current_device)

    def get_empty_cache_for_benchmark(self) -> Any:
        warnings.warn("under triton_on_cpu, do_bench times the CPU and says nothing of a GPU", RuntimeWarning, 3)
        return as_tensor(np.zeros(0))

    def set_printf_fifo_size(self, size: int) -> None:
        """A run's buffer has a fixed size."""

    def launcher_cls(self, source: Any, metadata: Any) -> "_Launcher":
        return _Launcher(self, self.kernels[-1])

    def load_binary(self, name: str, cubin: bytes, shared: int, device: int) -> tuple[object, ...]:
        """Two handles, the registers and spilled words that ptxas gave the kernel, and its most threads."""
        command = [knobs.nvidia.cuobjdump.path, "-res-usage", _file_of(self.kernels[-1], ".cubin")]
        listing = subprocess.check_output(command, text=True).partition(f"Function {name}:")[2]
        usage = dict(re.findall(r"(\w+):(\d+)", listing.split("Function")[0]))
        return name, name, int(usage["REG"]), int(usage["STACK"]) // 4, _MOST_THREADS

    def unload_module(self, module: object) -> None:
        """Only a GPU's kernel that is freed inside the block comes here."""

    def fill_tma_descriptor_tiled(self, *arguments: Any) -> TensorMap:
        address, swizzle, element_size, data_type, box, shape, strides, padding, *im2col = arguments
        common = {
            "address": address,
            "type": data_type,
            "shape": shape,
            "strides": [stride * element_size for stride in strides],
            "swizzle": swizzle,
            "oob_fill": padding,
            "l2_promotion": L2Promotion.B128,
        }
        if not im2col:
            return TiledMap.from_array(box=box, **common)
        window = dict(zip(["lower_corner", "upper_corner", "element_strides"], im2col, strict=True))
        return Im2colMap.from_array(pixels_per_column=box[0], channels_per_pixel=box[1], **window, **common)

    # The last is the tiled one's name in earlier releases.
    fill_tma_descriptor_im2col = fill_tma_descriptor = fill_tma_descriptor_tiled


class _TimingEvent:
    def __init__(self, enable_timing: bool = False) -> None:
        self.seconds = 0.0

    def record(self) -> None:
        self.seconds = time.perf_counter()

    def elapsed_time(self, end: "_TimingEvent") -> float:
        return 1000 * (end.seconds - self.seconds)


def _file_of(kernel: Any, suffix: str) -> str:
    """The path of one stage of a compiled kernel in Triton's cache."""
    for name, path in kernel.metadata_group.items():
        if name.endswith(suffix):
            return str(path)
    raise RuntimeError(f"Triton has kept no {suffix} file of {kernel.name}. Unset TRITON_STORE_BINARY_ONLY.")


class _Launcher:
    """Launches one compiled kernel."""

    def __init__(self, driver: CpuDriver, kernel: Any) -> None:
        self.driver, self.signature, self.metadata = driver, kernel.src.signature, kernel.metadata
        name = _file_of(kernel, ".ptx")
        # In inline assembly, LLVM counts on from the statement's line, as if the assembly stood in the Python.
        text = _INLINE_ASSEMBLY.sub(lambda match: re.sub(r"\.loc\s.*", "", match[0]), kernel.asm["ptx"])
        self.program = Program(text, name)

    def __call__(self, x: int, y: int, z: int, *rest: Any) -> None:
        __tracebackhide__ = True
        _stream, _function, _packed, about, enter_hook, exit_hook, *args = rest
        if self.driver.is_tuning:
            return
        if enter_hook:
            enter_hook(about)
        if x * y * z:
            kernel = self.program.kernel(self.metadata.name)
            self.driver.report(kernel, self._run(kernel, (x, y, z), args))
        if exit_hook:
            exit_hook(about)

    def _run(self, kernel: Kernel, programs: tuple[int, int, int], args: Sequence[object]) -> RunResult:
        metadata = self.metadata
        cluster = getattr(metadata, "cluster_dims", (metadata.num_ctas, 1, 1))
        grid = [count * size for count, size in zip(programs, cluster, strict=True)]
        arguments = _Arguments(getattr(metadata, "tensordesc_meta", None) or [])
        for (name, kind), value in zip(self.signature.items(), args, strict=True):
            arguments.add(str(name), kind, value)
        # Device descriptors live in scratch memory. The program's allocator is not asked: most name device="cuda".
        for size in (metadata.global_scratch_size, metadata.profile_scratch_size):
            arguments.add("scratch memory", "*i8", aligned_zeros(size * math.prod(grid)) if size else None)
        if (given := len(arguments.values)) != (declared := len(kernel.entry.parameters)):
            raise _other_release(f"{kernel.name} has {declared} parameters where {given} were expected")
        with contextlib.ExitStack() as undo:
            for name, array in arguments.memory():
                self.program.memory.add(array, name)
                undo.callback(self.program.memory.remove, array)
            shape = {"grid": grid, "block": WARP_SIZE * metadata.num_warps, "cluster": cluster}
            return self.program.launch(
                kernel, arguments.values, shared=metadata.shared, steps=self.driver.steps, **shape
            )


class _Arguments:
    """Turns a launch's Python arguments into `values` for the PTX parameters. `maps` describes its host descriptors."""

    def __init__(self, maps: Sequence[object]) -> None:
        self.values: list[object] = []
        self._maps = iter(maps)
        self._allocations: dict[str, Array] = {}
        # Integers of 64 bits may be pointers to tensors that are no arguments.
        self._integers: dict[str, Array] = {}

    def add(self, name: str, kind: Any, value: Any) -> None:
        """`kind` is the type in Triton's signature, such as "*fp16" or "i32", or a tuple of those."""
        if isinstance(kind, tuple):
            for index, pair in enumerate(zip(kind, value, strict=True)):
                self.add(f"{name}[{index}]", *pair)
        elif kind.startswith("tensordesc"):
            self._add_pointer(name, value.base)
            # Later releases have a third parameter, which they do not use.
            unused = [None] * (len(inspect.signature(make_tensordesc_arg).parameters) - 2)
            self.values[-1:] = make_tensordesc_arg(value, next(self._maps), *unused)
        elif kind.startswith("*"):
            self._add_pointer(name, value)
            if kind.endswith(("i64", "u64")) and name in self._allocations:
                data = self._allocations[name].ravel("K").view(np.uint8)
                self._integers[name] = np.frombuffer(data, np.int64, data.size // 8)
        elif kind == "bf16":
            self.values.append(int(np.float32(value).view(np.uint32)) >> 16)
        elif kind.startswith("f"):
            self.values.append(np.dtype(f"float{kind[-2:]}").type(value))
        elif kind != "constexpr":
            self.values.append(value)
            if kind in ("i64", "u64"):
                self._integers[name] = np.array([value])

    def _add_pointer(self, name: str, value: Any) -> None:
        tensor = value.base if isinstance(value, TensorWrapper) else as_tensor(value)
        if is_tensor(tensor):
            self._allocations[name] = allocation_of(tensor, name)
            self.values.append(tensor.data_ptr())
        else:
            self.values.append(value.data_ptr() if value and not isinstance(value, int) else value or 0)
            self._integers[name] = np.array(self.values[-1:])

    def memory(self) -> Iterator[tuple[str, Array]]:
        """Each array that the kernel may use, with its name."""
        yield from self._allocations.items()
        for name, integers in self._integers.items():
            for allocation in allocations_at(integers):
                yield f"a tensor that {name} points to", allocation


def _wrappers() -> Iterator[tuple[type, str, Callable[..., Any]]]:
    """The methods of Triton that are wrapped while a block is open."""
    yield JITFunction, "run", _run_function
    yield Autotuner, "run", _run_autotuner
    yield CompiledKernel, "_init_handles", _load_kernel
    for descriptor in (TensorDescriptor, *(getattr(hopper, name) for name in hopper.__all__)):
        yield descriptor, "__post_init__", _check_descriptor
        yield descriptor, "from_tensor", _call_with_tensors


def _around(original: Any, wrapper: Callable[..., Any]) -> Any:
    @functools.wraps(original)
    def method(*args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        return wrapper(original, *args, **kwargs)

    return method


def _call_with_tensors(original: Any, /, *args: Any, **kwargs: Any) -> Any:
    __tracebackhide__ = True
    return original(*map(as_tensor, args), **{name: as_tensor(value) for name, value in kwargs.items()})


def _run_function(run: Any, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    __tracebackhide__ = True
    _drivers[-1].functions[id(function)] = function
    return _call_with_tensors(run, function, *args, **kwargs)


def _run_autotuner(run: Any, tuner: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Takes the first configuration that fits. The choice reaches neither the tuner's own cache nor the disk."""
    __tracebackhide__ = True
    driver, has_found = _drivers[-1], False

    def do_bench(launch: Callable[[], None], quantiles: Sequence[float]) -> list[float]:
        nonlocal has_found
        if has_found:
            return [math.inf for _ in quantiles]
        with patch.object(driver, "is_tuning", True):
            launch()
        has_found = True
        return [0.0 for _ in quantiles]

    cache = driver.choices.setdefault(tuner, {})
    with patch.multiple(tuner, create=True, cache=cache, cache_results=False, do_bench=do_bench):
        return _call_with_tensors(run, tuner, *args, **kwargs)


def _load_kernel(load: Any, kernel: Any) -> None:
    if kernel.module is None:
        _drivers[-1].kernels.append(kernel)
    load(kernel)


def _check_descriptor(check: Any, descriptor: Any) -> None:
    descriptor.base = as_tensor(descriptor.base)
    if isinstance(descriptor.base, np.ndarray) and descriptor.padding == "nan":
        # Triton would ask the dtype whether it is a float, as only PyTorch's can tell. The map's own rules check that.
        with patch.object(descriptor, "padding", "zero"):
            check(descriptor)
    else:
        check(descriptor)
