"""From text, files and folders to reports."""

import functools
import os
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from gpudesc.findings import SYNTAX, InputError, bad_argument, rules_named, unreadable
from gpudesc.phrases import quote
from gpudesc.scan import llvm_module, ptx_module
from gpudesc.scan.checks import Checker
from gpudesc.scan.results import Instruction, Report
from gpudesc.scan.sites import Function
from gpudesc.syntax.text import encoding_of, to_text
from gpudesc.targets import Target, to_target

SIZE_LIMIT = 256 << 20
SUFFIXES = (".ptx", ".ll", ".llir")

_CUBIN = "If it was built with PTX, `cuobjdump --dump-ptx FILE` prints it; otherwise compile again with `nvcc -ptx`."
_BITCODE = ("LLVM bitcode", "Get text with `llvm-dis FILE`.")
_BINARIES = {
    b"\x7fELF": ("a cubin or another ELF file", _CUBIN),
    b"\x50\xed\x55\xba": ("a fat binary", _CUBIN),
    b"BC\xc0\xde": _BITCODE,
    b"\xde\xc0\x17\x0b": _BITCODE,
    b"\x1f\x8b": ("a gzip file", "Unpack it first."),
}
_PTX = re.compile(
    r"^[ \t]*+(?:\.(?:version|target|visible|entry|func|reg)\b|(?:@\S++\s++|\{\s*+)?(?:tcgen05|wgmma|cp|mov)\.)", re.M
)
_LLVM = re.compile(
    r"^[ \t]*+(?:(?:define|declare)\s|target triple|source_filename|; ModuleID|(?:tail )?call\s.*@)", re.M
)
_HEADER = re.compile(r"^(?:Fatbin \w+ code:|=+|member \S+:|\w[\w ]* = .*|compressed|has debug info)$", re.M)


def _too_large() -> InputError:
    return unreadable(f"the input exceeds the limit of {SIZE_LIMIT >> 20} MiB", "Scan one kernel at a time.")


def _refuse_binary(head: bytes) -> None:
    for magic, (what, hint) in _BINARIES.items():
        if head.startswith(magic):
            raise unreadable(f"this is {what}, not text", hint)
    if b"\0" in head.rstrip(b"\0") and encoding_of(head) == "utf-8-sig":
        raise unreadable("this is a binary file, not PTX or LLVM IR text", _CUBIN)


def _text_of(code: str | bytes) -> str:
    if len(code) > SIZE_LIMIT:
        raise _too_large()
    if isinstance(code, bytes):
        _refuse_binary(code[:4096])
    # NVRTC ends its PTX with a zero byte.
    return to_text(code).rstrip("\0")


def _functions(text: str) -> Iterator[Function]:
    ptx, llvm = _PTX.search(text), _LLVM.search(text)
    if llvm and (not ptx or llvm.start() < ptx.start()):
        return llvm_module.functions(text)
    if not ptx:
        problem = "the input is empty" if not text or text.isspace() else "this is neither PTX nor LLVM IR"
        raise unreadable(problem, "Get PTX with `nvcc -ptx`, or from a Triton kernel's asm['ptx'].")
    return ptx_module.functions(_HEADER.sub("", text) if "Fatbin " in text[: ptx.start()] else text)


def _ignored(names: Iterable[str]) -> frozenset[str]:
    return frozenset(rule.name for name in ([names] if isinstance(names, str) else names) for rule in rules_named(name))


def _report(name: str, load: Callable[[], str | bytes], target: Target | str | None, ignore: Iterable[str]) -> Report:
    checker = Checker(name, None if target is None else to_target(target), _ignored(ignore))
    found: list[Instruction] = []
    problem = None
    try:
        for function in _functions(_text_of(load())):
            found += checker.instructions(function)
    except InputError as error:
        problem = error.findings[0]
    except OSError as error:
        problem = SYNTAX.error(f"cannot read the file: {error.strerror}")
    return Report(file=name, instructions=tuple(found), problem=problem)


def scan(
    code: str | bytes, *, name: str = "<text>", target: Target | str | None = None, ignore: Iterable[str] = ()
) -> Report:
    """Check the PTX or LLVM IR in `code`. `target` applies where the code names none; `ignore` names rules."""
    if not isinstance(code, str | bytes):
        raise bad_argument(f"expected PTX or LLVM IR as text, not {quote(code)}", "scan_files takes paths.")
    return _report(name, lambda: code, target, ignore)


def files_under(paths: Iterable[str | os.PathLike[str]]) -> list[Path]:
    """Each file named, and those with a known suffix in each folder. A folder without any stands for itself."""
    found = []
    for path in map(Path, paths):
        inside = (Path(folder, name) for folder, _, names in os.walk(path) for name in names)
        found += sorted(file for file in inside if file.suffix.lower() in SUFFIXES and file.is_file()) or [path]
    return list(dict.fromkeys(found))


def _load(path: Path) -> bytes:
    if path.is_dir():
        raise unreadable(f"the folder has no {', '.join(SUFFIXES[:-1])} or {SUFFIXES[-1]} file")
    with path.open("rb") as file:
        _refuse_binary(file.peek(4096)[:4096])
        if os.fstat(file.fileno()).st_size > SIZE_LIMIT:
            raise _too_large()
        return read_limited(file.read)


def read_limited(read: Callable[[int], bytes]) -> bytes:
    """A stream's bytes, stopping just past the limit. Asking for that many at once would reserve them all."""
    chunks: list[bytes] = []
    while len(chunks) <= SIZE_LIMIT >> 20 and (chunk := read(1 << 20)):
        chunks.append(chunk)
    return b"".join(chunks)


def scan_files(
    paths: str | os.PathLike[str] | Iterable[str | os.PathLike[str]],
    *,
    target: Target | str | None = None,
    ignore: Iterable[str] = (),
) -> Iterator[Report]:
    """A report for each file, and for each .ptx, .ll and .llir file in a folder. One bad file stops no other."""
    ignore = _ignored(ignore)
    for path in files_under([paths] if isinstance(paths, str | os.PathLike) else paths):
        yield _report(str(path), functools.partial(_load, path), target, ignore)


def assert_clean(
    code: str | bytes,
    *,
    target: Target | str | None = None,
    ignore: Iterable[str] = (),
    strict: bool = False,
    known: bool = False,
) -> Report:
    """Scan `code` and raise `AssertionError` unless it is clean, as `Report.assert_clean` judges it."""
    report = scan(code, target=target, ignore=ignore)
    report.assert_clean(strict=strict, known=known)
    return report
