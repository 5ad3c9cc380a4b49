"""From the options of `gpudesc run` to the launch of each kernel in a file."""

import os
from collections.abc import Container, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gpudesc.cli.kernel_options import by_parameter
from gpudesc.cli.tensormap import given_map
from gpudesc.findings import bad_argument, unreadable
from gpudesc.kernel_names import cpp_name, is_named
from gpudesc.memory.tensor_map import TensorMap
from gpudesc.phrases import quote
from gpudesc.run.arguments import short_name
from gpudesc.run.guesses import LARGEST_ARRAY, Fill, GivenLaunch, GuessedLaunch, triton_metadata
from gpudesc.run.launch import STEP_LIMIT, Program
from gpudesc.run.machine.memory import aligned_zeros
from gpudesc.run.program.kernel import Kernel
from gpudesc.run.results import RunResult
from gpudesc.scan.inputs.loading import InputFile
from gpudesc.syntax.expressions import evaluate

# A guess that runs this long is more likely lost in a loop than near its end.
_STEPS_OF_A_GUESS = 1_000_000
_VALUES = "Give a number, noise, zeros, a .npy file, or a file with the bytes of a struct."


class LaunchOutcome(NamedTuple):
    """One kernel's run. `guessed` and `doubts` are those of `GuessedLaunch`."""

    file: str
    result: RunResult
    guessed: Sequence[str]
    doubts: Sequence[str]


def _sizes(text: str | None, option: str) -> tuple[int, ...] | None:
    if text is None:
        return None
    sizes = [evaluate(part) for part in text.strip("() ").replace("x", ",").rstrip(",").split(",")]
    if None in sizes:
        raise bad_argument(f"{option} is {quote(text)}, must be up to three numbers, as in 2,2")
    return tuple(size or 0 for size in sizes)


def _value(text: str) -> object:
    word, _, size = text.partition(":")
    if word in ("noise", "zeros"):
        if size and (evaluate(size) or 0) < 1:
            raise bad_argument(f"the size in {quote(text)} must be a number of bytes, as in {word}:4096")
        return Fill(word == "noise", evaluate(size) or 0) if size else Fill(word == "noise")
    if os.path.isfile(text):
        return _file_value(Path(text))
    if (number := evaluate(text)) is not None:
        return number
    try:
        return float(text)
    except ValueError:
        raise bad_argument(f"the value {quote(text)} is no number and no file", _VALUES) from None


def _file_value(path: Path) -> object:
    """An array is copied to an address such as cudaMalloc gives. The file is never changed."""
    if path.stat().st_size > LARGEST_ARRAY:
        raise bad_argument(f"{quote(str(path))} is past the limit of 1 GiB", "Use a smaller problem.")
    if path.suffix != ".npy":
        return path.read_bytes()
    try:
        loaded = np.load(path, mmap_mode="r")
    except (ValueError, EOFError):
        raise bad_argument(f"{quote(str(path))} holds no array of numbers", "Save it with numpy.save.") from None
    array = (
        aligned_zeros(loaded.nbytes)
        .view(loaded.dtype)
        .reshape(loaded.shape, order="F" if np.isfortran(loaded) else "C")
    )
    array[...] = loaded
    return array


def _index_of(kernel: Kernel, name: str) -> int:
    parameters = kernel.entry.parameters
    for index, parameter in enumerate(parameters):
        if name in (str(index), parameter.name, short_name(kernel, parameter)):
            return index
    has = "It has none."
    if parameters:
        example = quote(short_name(kernel, parameters[0]))
        has = f"Give an index from 0 to {len(parameters) - 1}, or a name in the PTX, such as {example}."
    raise bad_argument(f"{quote(cpp_name(kernel.name)[-1])} has no parameter {quote(name)}", has)


class LaunchOptions:
    """Chooses the kernels of each file, and launches them.

    `skipped` counts those that were passed over for having no MMA and no copy, and `unselected` has the names of those
    that --kernel left out. `unused` has the values of --arg and --map that are for a kernel which was not met.
    """

    def __init__(self, given: Mapping[str, Any], baseline_rules: Container[str]) -> None:
        self._baseline_rules = baseline_rules
        self.kernel, self.shared, self.steps, self.skipped = given["kernel"], given["shared"], given["steps"], 0
        self.grid, self.block, self.cluster = (
            _sizes(given[name], f"--{name}") for name in ("grid", "block", "cluster")
        )
        self.args, self.maps = by_parameter(given["args"], "--arg"), by_parameter(given["maps"], "--map")
        self.unselected: dict[str, None] = {}
        self.unused = {key for key in (*self.args, *self.maps) if ":" in key}

    def outcomes(self, modules: Sequence[str], file: InputFile) -> Iterator[LaunchOutcome]:
        programs = [Program(text, file.name) for text in modules]
        for program, kernel in self._kernels(programs, is_file_named=file.is_named):
            program.module.baseline_rules = self._baseline_rules
            args = {_index_of(kernel, name): _value(value) for name, value in self._meant_for(kernel, self.args)}
            given = GivenLaunch(self.grid, self.block, self.cluster, self.shared, args, dict(self._maps(kernel)))
            launch = GuessedLaunch(program, kernel, given, triton_metadata(file.path))
            result = launch.run(self.steps or (STEP_LIMIT if self.grid else _STEPS_OF_A_GUESS))
            yield LaunchOutcome(file.name, result, launch.options, launch.doubts)
            for array in launch.arrays.values():
                program.memory.remove(array)

    def _meant_for(self, kernel: Kernel, values: Mapping[str, str]) -> Iterator[tuple[str, str]]:
        """Each parameter and its value, less those that are given for other kernels."""
        for key, value in values.items():
            glob, _, parameter = key.rpartition(":")
            if not glob or is_named(kernel.name, glob):
                self.unused.discard(key)
                yield parameter, value

    def _kernels(self, programs: Sequence[Program], *, is_file_named: bool) -> list[tuple[Program, Kernel]]:
        """The kernels to run. A build's folder has modules without any, so that is an error only in a named file."""
        names = [(program, name) for program in programs for name in program.module.kernel_names]
        if is_file_named and not names:
            raise unreadable("the PTX has no kernel", "Is the file truncated?")
        if self.kernel is not None:
            self.unselected |= dict.fromkeys(name for _, name in names if not is_named(name, self.kernel))
            return [(program, program.kernel(name)) for program, name in names if is_named(name, self.kernel)]
        kernels = [(program, program.kernel(name)) for program, name in names]
        if is_file_named and len(kernels) == 1:
            return kernels
        kept = [(program, kernel) for program, kernel in kernels if kernel.mmas_and_copies]
        if len(kept) > 1 and any(":" not in key for key in (*self.args, *self.maps)):
            raise bad_argument(
                f"there are {len(kept)} kernels, and --arg and --map are for one",
                "Name it with --kernel, or as in gemm:0.",
            )
        self.skipped += len(kernels) - len(kept)
        return kept

    def _maps(self, kernel: Kernel) -> Iterator[tuple[tuple[int, int], TensorMap]]:
        for parameter, source in self._meant_for(kernel, self.maps):
            name, _, offset = parameter.partition("+")
            if (place := evaluate(offset or "0")) is None or place < 0:
                raise bad_argument(f"{quote(parameter)} names no parameter", "Give an offset in bytes, as in 0+128.")
            yield (_index_of(kernel, name.strip()), place), given_map(source, parameter, kernel.target)
