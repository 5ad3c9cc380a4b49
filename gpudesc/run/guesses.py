"""A launch for `gpudesc run`: what the options give, and a guess for the rest."""

import json
import math
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import attrs
import numpy as np

from gpudesc.findings import bad_argument
from gpudesc.geometry.storage import shared_memory
from gpudesc.memory.maps.format import SIZE as MAP_BYTES
from gpudesc.memory.tensor_map import TensorMap
from gpudesc.ptx.declarations import PtxSpace, Variable, directive_of
from gpudesc.run.arguments import POINTER_BYTES, short_name, type_of
from gpudesc.run.guessed_maps import GUESSED_NUMBER, MapGuesser
from gpudesc.run.launch import Program
from gpudesc.run.machine.ctas import Cta
from gpudesc.run.machine.grid import shared_end
from gpudesc.run.machine.memory import aligned_zeros
from gpudesc.run.machine.spaces import WINDOWS
from gpudesc.run.observer import Observer
from gpudesc.run.program.kernel import Kernel
from gpudesc.run.program.typed import Typed
from gpudesc.run.results import RunResult
from gpudesc.run.values import Array

NOISE_BYTES, LARGEST_ARRAY = 16 << 20, 1 << 30
_USUAL_THREADS = 128
# Made of these, every float is small and finite, and every nibble is legal metadata for a sparse MMA.
_NOISE = np.array([high << 4 | low for high in (2, 3, 0xB) for low in range(16) if low & 3 != low >> 2], np.uint8)
_NOISE_PERIOD = 100_003


class Fill(NamedTuple):
    """An array that the run makes up: `size` bytes of noise or of zeros."""

    is_noise: bool
    size: int = NOISE_BYTES

    def array(self, seed: int) -> Array:
        if not 0 < self.size <= LARGEST_ARRAY:
            raise bad_argument(f"an array of {self.size} bytes is past the limit of 1 GiB", "Use a smaller problem.")
        array = aligned_zeros(self.size)
        if self.is_noise:
            array[:] = np.resize(np.random.default_rng(seed).choice(_NOISE, _NOISE_PERIOD), self.size)
        return array


class GivenLaunch(NamedTuple):
    """What the options say. `args` are by a parameter's index, and `maps` by that and an offset."""

    grid: tuple[int, ...] | None
    block: tuple[int, ...] | None
    cluster: tuple[int, ...] | None
    shared: int | None
    args: Mapping[int, object]
    maps: Mapping[tuple[int, int], TensorMap]


def triton_metadata(ptx: Path | None) -> Mapping[str, Any]:
    """What Triton's cache keeps beside a kernel's PTX, or nothing."""
    try:
        metadata = json.loads(ptx.with_suffix(".json").read_bytes()) if ptx else {}
    except (OSError, ValueError):
        return {}
    is_tritons = isinstance(metadata, dict) and all(type(metadata.get(key)) is int for key in ("shared", "num_warps"))
    return metadata if is_tritons else {}


class GuessedLaunch(Observer):
    """A kernel's launch, completed by guesses.

    `options` repeat its guesses. `doubts` are the options without which even a hang says nothing of the kernel.

    A map that is not given is guessed when a copy first uses it, since only then is its place known.
    """

    def __init__(self, program: Program, kernel: Kernel, given: GivenLaunch, metadata: Mapping[str, Any]) -> None:
        self._program, self._kernel, self._given, self._metadata = program, kernel, given, metadata
        self.options: list[str] = []
        self.doubts: list[str] = []
        self.arrays: dict[str, Array] = {}
        # By a parameter's index: the bytes in which a map may yet be guessed.
        self._blank: dict[int, Array] = {}
        self._maps = MapGuesser(program.text, kernel, metadata)

    def run(self, steps: int) -> RunResult:
        kernel, given, header = self._kernel, self._given, self._kernel.definition.header
        pairs = 1 + any("cta_group::2" in opcode for opcode in kernel.opcodes)
        cluster = given.cluster or directive_of(header, "reqnctapercluster")
        if not cluster and (ctas := self._metadata.get("num_ctas", pairs)) != 1:
            cluster = self._guess("--cluster", (ctas,))
        grid = given.grid or self._guess("--grid", cluster or (1,))
        block = given.block or directive_of(header, "reqntid") or directive_of(header, "maxntid")
        if not block:
            block = self._guess("--block", (_USUAL_THREADS,))
            self.doubts.append("--block")
        shared = self._metadata.get("shared", 0) if given.shared is None else given.shared
        if given.shared is None and not shared and any(each.size is None for each in kernel.shared.variables.values()):
            (shared,) = self._guess("--shared", (shared_memory(kernel.target) - shared_end(kernel, 0),))
        args = [self._argument(index, parameter) for index, parameter in enumerate(kernel.entry.parameters)]
        return self._program.launch(
            kernel, args, grid=grid, block=block, cluster=cluster or None, shared=shared, steps=steps, observer=self
        )

    def _guess(self, option: str, sizes: tuple[int, ...]) -> tuple[int, ...]:
        self.options.append(f"{option} {','.join(map(str, sizes))}")
        return sizes

    def _argument(self, index: int, parameter: Variable) -> object:
        value, name = self._given.args.get(index), short_name(self._kernel, parameter)
        maps = {offset: each for (at, offset), each in self._given.maps.items() if at == index}
        if maps:
            return self._holder_of_maps(index, parameter, maps, value)
        is_struct = type_of(parameter) == "b8" and parameter.size != 1
        if value is None and is_struct:
            self._blank[index] = np.zeros(parameter.size or 0, np.uint8)
            if parameter.size != MAP_BYTES:
                self.doubts.append(f"--arg {index}=FILE")
                self.options.append(f"--arg {index}=zeros")
            return bytes(parameter.size or 0)
        if value is None:
            value = self._guessed_value(parameter)
            self.options.append(f"--arg {index}={'noise' if isinstance(value, Fill) else value}")
        if isinstance(value, Fill) and is_struct:
            return Fill(value.is_noise, parameter.size or 0).array(index).tobytes()
        if isinstance(value, Fill):
            value = value.array(index)
            if index not in self._given.args:
                self._blank[index] = value[: 64 * MAP_BYTES].copy()
        if isinstance(value, np.ndarray):
            self.arrays[name] = value
        return value

    def _guessed_value(self, parameter: Variable) -> object:
        """A compiler that marks some parameters as pointers marks all."""
        marks_pointers = any(".ptr" in each.modifiers for each in self._kernel.entry.parameters)
        if type_of(parameter)[0] == "f":
            return 1.0
        if parameter.size == POINTER_BYTES and (".ptr" in parameter.modifiers or not marks_pointers):
            return Fill(is_noise=True)
        return GUESSED_NUMBER if (parameter.size or 0) >= 4 else 0

    def _holder_of_maps(self, index: int, parameter: Variable, maps: Mapping[int, TensorMap], value: object) -> object:
        """A struct that has the maps, or an array of them for a pointer. An array as `value` is the map's tensor."""
        is_pointer, end = parameter.size == POINTER_BYTES, max(maps) + MAP_BYTES
        holder = aligned_zeros(min(end, NOISE_BYTES) if is_pointer else parameter.size or 0)
        if end > len(holder):
            raise bad_argument(f"a map at offset {max(maps)} does not fit the {len(holder)} bytes of parameter {index}")
        if isinstance(value, bytes) and len(value) == len(holder):
            holder[:] = np.frombuffer(value, np.uint8)
        for offset, tensor_map in maps.items():
            tensor = value if isinstance(value, np.ndarray) else None
            holder[offset : offset + MAP_BYTES] = self._with_tensor(tensor_map, index, offset, tensor)
        return holder if is_pointer else holder.tobytes()

    def _with_tensor(self, tensor_map: TensorMap, index: int, offset: int, tensor: Array | None = None) -> Array:
        """The bytes of a map that points to `tensor`, or else to new noise."""
        outer = zip(tensor_map.dims[1:], tensor_map.strides, strict=True)
        size = -(-tensor_map.dims[0] * tensor_map.type.bits // 8) + sum((dim - 1) * stride for dim, stride in outer)
        if tensor is None:
            tensor = Fill(is_noise=True, size=size).array(index + offset)
            # With the map's shape, findings name elements by their coordinates.
            if tensor_map.type.bits >= 8 and size * 8 == math.prod(tensor_map.dims) * tensor_map.type.bits:
                tensor = tensor.view(f"u{tensor_map.type.bits // 8}").reshape(tensor_map.dims[::-1])
        name = short_name(self._kernel, self._kernel.entry.parameters[index]) + (f"+{offset}" if offset else "")
        self.arrays[f"{name}_tensor"] = tensor
        self._program.memory.add(tensor, f"{name}_tensor")
        return np.frombuffer(attrs.evolve(tensor_map, address=tensor.ctypes.data).to_bytes(), np.uint8)

    def before_map(self, cta: Cta, copy: Typed, address: int, data: Array) -> None:
        for index, blank in self._blank.items():
            parameter = self._kernel.entry.parameters[index]
            array = self.arrays.get(short_name(self._kernel, parameter))
            in_parameters = WINDOWS[PtxSpace.PARAM] + self._kernel.parameter_offsets[parameter.name]
            offset = address - (in_parameters if array is None else array.ctypes.data)
            if offset < 0 or not np.array_equal(data, blank[offset : offset + MAP_BYTES]):
                continue
            where = f"{index}+{offset}" if offset else str(index)
            guess, is_sure = self._maps.guess(index, offset, cta, copy)
            if not is_sure:
                self.doubts.append(f"--map {where}=MAP")
            if guess:
                data[:] = self._with_tensor(guess, index, offset)
                dims, box = (",".join(map(str, sizes)) for sizes in (guess.dims, guess.box))
                spelled = f"{where}=--type {guess.type} --dims {dims} --box {box} --swizzle {guess.swizzle}"
                self.options = [each for each in self.options if each != f"--arg {index}=noise"]
                self.options.append(f"--map {shlex.quote(spelled)}")
