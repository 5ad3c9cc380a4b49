"""Kernels' names: demangles them, matches them with globs, and shortens them for headings."""

import fnmatch
import functools
import re
import shutil
import zlib
from collections import Counter
from collections.abc import Collection, Iterable

from gpudesc.phrases import one_of, quote

_DEMANGLERS = ("c++filt", "llvm-cxxfilt", "cu++filt")
_SECONDS = 10
_LONGEST_HEADING, _HASH_DIGITS = 100, 8
_KERNELS_NAMED, _LONGEST_NAME_SHOWN = 8, 200
# What comes before each part of a C++ name in a mangled symbol.
_MANGLED_LENGTH = re.compile(r"(?:^_ZN?|(?!^))L?([1-9]\d{0,3})")


def cpp_name(symbol: str) -> list[str]:
    """The namespaces and the name at the start of a mangled symbol. One that is not mangled is its own name."""
    parts, position = [], 0
    while match := _MANGLED_LENGTH.match(symbol, position):
        position = match.end() + int(match[1])
        parts.append(symbol[match.end() : position])
        if not symbol.startswith("_ZN"):
            break
    return parts or [symbol]


def kernel_choices(symbols: Collection[str]) -> str:
    """The first few kernels, by their names in C++ unless those are the same."""
    names = ["::".join(cpp_name(symbol)) for symbol in symbols]
    shown = names if len(set(names)) == len(names) else list(symbols)
    return one_of(quote(name, _LONGEST_NAME_SHOWN) for name in shown[:_KERNELS_NAMED])


def is_named(symbol: str, glob: str) -> bool:
    """Whether a glob matches a kernel's symbol, its name with or without namespaces, or its whole demangled name."""
    parts = cpp_name(symbol)
    names = [symbol, *("::".join(parts[start:]) for start in range(len(parts)))]
    # Only the demangled name has template arguments, and it costs a process.
    if re.search(r"[<>*(]", glob):
        names.append(demangled([symbol])[symbol])
    return any(fnmatch.fnmatchcase(name, glob) for name in names)


def demangled(names: Iterable[str]) -> dict[str, str]:
    """Each name as it reads in C++, without a kernel's parameters. With no demangler at hand, each stays as it is."""
    found = {name: name for name in names}
    mangled = tuple(name for name in found if name.startswith("_Z") and name.isidentifier() and name.isascii())
    tool = next(filter(None, map(shutil.which, _DEMANGLERS)), None) if mangled else None
    return found | _demangled_by(tool, mangled) if tool else found


@functools.lru_cache(maxsize=16)
def _demangled_by(tool: str, mangled: tuple[str, ...]) -> dict[str, str]:
    # Most scans have no such name, and need not load this.
    import subprocess

    try:
        names = "\n".join(mangled).encode()
        output = subprocess.run([tool], input=names, capture_output=True, timeout=_SECONDS, check=True).stdout
        return dict(zip(mangled, map(_without_signature, output.decode(errors="replace").splitlines()), strict=True))
    except (OSError, ValueError, subprocess.SubprocessError):
        # A name is only a label, so the scan goes on without.
        return {}


def _without_signature(name: str) -> str:
    name, depth = name.removeprefix("void "), 0
    for position in range(len(name) - 1, 0, -1) if name.endswith(")") else ():
        depth += {")": 1, "(": -1}.get(name[position], 0)
        if not depth:
            return name[:position]
    return name


def headings(readable: dict[str, str]) -> dict[str, str]:
    """A short heading for each name. One that is cut, or reads like another, ends in a hash of the whole name."""
    sharers = Counter(readable.values())
    found = {}
    for name, text in readable.items():
        if len(text) <= _LONGEST_HEADING and sharers[text] == 1:
            found[name] = text
        else:
            cut = text if len(text) <= _LONGEST_HEADING else f"{text[:_LONGEST_HEADING]}..."
            found[name] = f"{cut} [{zlib.crc32(name.encode(errors='replace')):0{_HASH_DIGITS}x}]"
    return found
