"""From the options of `gpudesc run` to the launch of each kernel in a file."""

import fnmatch
import os
import shlex
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gpudesc.cli.maps import map_for_parameter
from gpudesc.cli.tensormap import map_from_options
from gpudesc.findings import bad_argument
from gpudesc.kernel_names import demangled
from gpudesc.memory.tensor_map import TensorMap
from gpudesc.phrases import one_of, quote
from gpudesc.run.arguments import short_name
from gpudesc.run.guesses import LARGEST_ARRAY, Fill, Given, GuessedLaunch, triton_metadata
from gpudesc.run.launch import STEP_LIMIT, Program
from gpudesc.run.machine.memory import aligned_zeros
from gpudesc.run.program.kernel import Kernel
from gpudesc.run.results import RunResult
from gpudesc.scan.inputs.loading import InputFile
from gpudesc.syntax.expressions import evaluate

# A guess that runs this long is more likely lost in a loop than near its end.
_STEPS_OF_A_GUESS = 1_000_000
_VALUES = "Give a number, noise, zeros, a .npy file, or a file with the bytes of a struct."


class Outcome(NamedTuple):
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


def _pairs(arguments: Sequence[str], option: str) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for argument in arguments:
        parameter, _, value = (part.strip() for part in argument.partition("="))
        if not value:
            raise bad_argument(f"{option} is {quote(argument)}, must be PARAM=VALUE", "PARAM is an index or a name.")
        if parameter in pairs:
            raise bad_argument(f"{option} gives parameter {quote(parameter)} twice")
        pairs[parameter] = value
    return pairs


def _value(text: str) -> object:
    word, _, size = text.partition(":")
    if word in ("noise", "zeros") and (not size or evaluate(size)):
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
    has = f"Give an index from 0 to {len(parameters) - 1}, or a name." if parameters else "It has none."
    raise bad_argument(f"{quote(kernel.name)} has no parameter {quote(name)}", has)


class LaunchOptions:
    """`skipped` counts the kernels that were passed over, for having no MMA and no copy."""

    def __init__(self, given: Mapping[str, Any]) -> None:
        self.kernel, self.shared, self.steps, self.skipped = given["kernel"], given["shared"], given["steps"], 0
        self.grid, self.block, self.cluster = (
            _sizes(given[name], f"--{name}") for name in ("grid", "block", "cluster")
        )
        self.args, self.maps = _pairs(given["args"], "--arg"), _pairs(given["maps"], "--map")

    def outcomes(self, text: str, file: InputFile) -> Iterator[Outcome]:
        program = Program(text, file.name)
        for kernel in self._kernels(program, is_named=file.is_named):
            args = {_index_of(kernel, name): _value(value) for name, value in self.args.items()}
            given = Given(self.grid, self.block, self.cluster, self.shared, args, dict(self._maps(kernel)))
            launch = GuessedLaunch(program, kernel, given, triton_metadata(file.path))
            result = launch.run(self.steps or (STEP_LIMIT if self.grid else _STEPS_OF_A_GUESS))
            yield Outcome(file.name, result, launch.options, launch.doubts)
            for array in launch.arrays.values():
                program.memory.remove(array)

    def _kernels(self, program: Program, *, is_named: bool) -> list[Kernel]:
        names = program.module.kernel_names or [program.kernel().name]
        if self.kernel:
            plain = demangled(names)
            chosen = [
                name
                for name in names
                if any(
                    fnmatch.fnmatchcase(each, self.kernel)
                    for each in (name, plain[name], plain[name].partition("(")[0])
                )
            ]
            if is_named and not chosen:
                raise bad_argument(
                    f"no kernel is named {quote(self.kernel)}",
                    f"Name {one_of(quote(plain[name]) for name in names[:8])}.",
                )
            return [program.kernel(name) for name in chosen]
        kernels = [program.kernel(name) for name in names]
        if is_named and len(kernels) == 1:
            return kernels
        kept = [kernel for kernel in kernels if kernel.mmas_and_copies]
        if len(kept) > 1 and (self.args or self.maps):
            raise bad_argument(
                f"there are {len(kept)} kernels, and --arg and --map are for one", "Name it with --kernel."
            )
        self.skipped += len(kernels) - len(kept)
        return kept

    def _maps(self, kernel: Kernel) -> Iterator[tuple[tuple[int, int], TensorMap]]:
        for parameter, source in self.maps.items():
            name, _, offset = parameter.partition("+")
            if (place := evaluate(offset or "0")) is None or place < 0:
                raise bad_argument(f"{quote(parameter)} names no parameter", "Give an offset in bytes, as in 0+128.")
            if source.startswith("--"):
                tensor_map = map_from_options(shlex.split(source), kernel.target)
            else:
                tensor_map = map_for_parameter(source, parameter, kernel.target)
            yield (_index_of(kernel, name.strip()), place), tensor_map
