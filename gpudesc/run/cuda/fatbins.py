"""The device code that a program registers, and which of its PTX the device runs."""

import io
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import attrs

from gpudesc.findings import InputError, unreadable
from gpudesc.phrases import one_of, quote
from gpudesc.run.cuda.calls import uncovered
from gpudesc.run.launch import Program
from gpudesc.run.machine.memory import GlobalMemory
from gpudesc.run.program.kernel import Kernel
from gpudesc.run.results import Stop
from gpudesc.run.values import Array
from gpudesc.scan.inputs.binaries.fatbins import EntryKind, FatbinEntry, fatbin_of, fatbins_in
from gpudesc.scan.inputs.binaries.listings import extracted
from gpudesc.scan.inputs.binaries.spans import FileSpan
from gpudesc.scan.inputs.loading import text_of
from gpudesc.targets import TARGET_NAMES, Target


def architecture_of(target: str) -> int:
    """Such as 100 for sm_100a."""
    return int(target.removeprefix("sm_").rstrip("af"))


def _runs_on(entry: FatbinEntry, device: int) -> bool:
    if entry.target.endswith("a"):
        return entry.architecture == device
    if entry.target.endswith("f") or entry.kind != EntryKind.PTX:
        return entry.architecture // 10 == device // 10 and entry.architecture <= device
    return entry.architecture <= device


def _preference(entry: FatbinEntry) -> tuple[bool, int, bool, bool]:
    """Only a target with a suffix has tensor-core instructions. After that, the newest comes first."""
    return (
        entry.target.endswith(("a", "f")),
        entry.architecture,
        entry.target.endswith("a"),
        entry.kind == EntryKind.PTX,
    )


def _entries_of(fatbin: bytes) -> list[FatbinEntry]:
    return [entry for entries in fatbins_in(FileSpan.whole(io.BytesIO(fatbin))) for entry in entries]


class Fatbin:
    """The code of one source file in `file`. With -rdc, it is linked from several, whose fatbins are its `parts`."""

    def __init__(self, file: str, linked: bytes, parts: Sequence[bytes], memory: GlobalMemory) -> None:
        self.file, self.entries, self._memory = file, _entries_of(linked), memory
        self._parts = [_entries_of(part) for part in parts] or [self.entries]
        self._programs: dict[int, Program] = {}

    def has_ptx_for(self, target: str) -> bool:
        return any(each.kind == EntryKind.PTX and each.target == target for part in self._parts for each in part)

    def kernel(self, name: str, device: Target) -> tuple[Program, Kernel]:
        for program in self._loaded(device):
            if name in program.module.kernel_names:
                return program, program.kernel(name)
        raise self._no_ptx(device)

    def variable(self, name: str, device: Target) -> Array:
        """The bytes of a __device__ or __constant__ variable."""
        for program in self._loaded(device):
            for definition in list(program.module.definitions.values())[:1]:
                if (variable := definition.module_variables.by_name.get(name)) and ".extern" not in variable.modifiers:
                    try:
                        return program.module.array_of(variable, definition)
                    except Stop as stop:
                        raise InputError([stop.finding]) from None
        raise uncovered(f"the variable {quote(name)}, which the PTX of no kernel defines,")

    def unload(self) -> None:
        """Its variables start again from their initial values."""
        self._programs.clear()

    def _loaded(self, device: Target) -> Iterable[Program]:
        """The PTX of each part that has any for the device. It is decompressed and parsed when first needed."""
        for index, part in enumerate(self._parts):
            if index not in self._programs and (entry := _ptx_for(part, architecture_of(device))):
                code = extracted(fatbin_of(entry), is_ptx=True) if entry.is_compressed else entry.code.read()
                self._programs[index] = Program(text_of(code.rstrip(b"\0")), self.file, self._memory)
            if index in self._programs:
                yield self._programs[index]

    def _no_ptx(self, device: Target) -> InputError:
        usable = [each for each in self.entries if _runs_on(each, architecture_of(device))]
        target = max(usable, key=_preference).target if usable else device
        virtual = target.replace("sm_", "compute_")
        flag = f"`-gencode arch={virtual},code={virtual}`"
        hint = f"Build with {flag} too. In CMake, drop `-real` from the architecture."
        if any(each.kind == EntryKind.BUNDLE for each in self.entries):
            hint = "Build without `--concat`."
        elif not usable:
            targets = one_of(dict.fromkeys(each.target for each in self.entries), "and")
            hint = f"It has code for {targets}. Choose that with --target, or build with {flag}."
        return unreadable(f"the binary has no PTX for {target}, and machine code cannot be run", hint)


def _ptx_for(entries: Sequence[FatbinEntry], device: int) -> FatbinEntry | None:
    """PTX for sm_90 does not stand for a cubin for sm_90a, since it lacks the kernel's MMAs."""
    usable = [each for each in entries if _runs_on(each, device)]
    if any(each.target.endswith(("a", "f")) for each in usable):
        best = max(usable, key=_preference).target
        usable = [each for each in usable if each.target == best]
    return max((each for each in usable if each.kind == EntryKind.PTX), key=_preference, default=None)


def best_target(fatbins: Iterable[Fatbin]) -> Target:
    """The device that suits a program's kernels best. Code for older GPUs runs on sm_90."""
    ranked = [
        (entry.target.endswith(("a", "f")), fatbin.has_ptx_for(entry.target), _preference(entry), target)
        for fatbin in set(fatbins)
        for entry in fatbin.entries
        if (target := TARGET_NAMES.get(entry.target))
    ]
    return max(ranked)[-1] if ranked else Target.SM_90A


@attrs.define
class DeviceFunction:
    """A registered kernel, with the attributes that cudaFuncSetAttribute has given it."""

    fatbin: Fatbin
    name: str
    attributes: dict[int, int] = attrs.Factory(dict)


class DeviceVariable(NamedTuple):
    """A registered __device__ or __constant__ variable."""

    fatbin: Fatbin
    name: str
    size: int
