"""The code that the CHECK lines of an LLVM test expect."""

import itertools
import re

_DIRECTIVE = re.compile(
    r"\s*+(?:[^\s:]++:\d++:\s*+)?(?:[;/\#!]++\s*+|(?=CHECK))"
    r"(?P<prefix>[A-Z][-\w]{0,60}?)(?:-(?P<kind>NEXT|SAME|DAG|LABEL|NOT|EMPTY|COUNT-\d++))?(?:\{LITERAL\})?:"
)
_NO_PREFIXES = ("RUN", "COM", "NOTE", "TODO", "FIXME", "XFAIL", "REQUIRES", "UNSUPPORTED")
_OF_INTEREST = re.compile(r"\b(?:tcgen05|wgmma|async\.bulk)\.")
_VARIABLE = r"\[\[(?P<name>[A-Za-z_$][\w$]*+)(?::.{0,200}?)?\]\](?!\](?![,;]))"
_HOLE = re.compile(rf"(?P<before>[%\w]?)(?:\{{\{{(?!\{{)(?P<pattern>.{{0,200}}?)\}}\}}|{_VARIABLE})")


def checked_code(lines: list[str]) -> list[list[tuple[int, str]]]:
    """For each check prefix that expects an MMA or a copy: its lines of code, each after its index."""
    by_prefix: dict[str, list[tuple[int, str]]] = {}
    for number, line in enumerate(lines):
        directive = _DIRECTIVE.match(line)
        if directive and directive["prefix"] not in _NO_PREFIXES and directive["kind"] not in ("LABEL", "NOT"):
            by_prefix.setdefault(directive["prefix"], []).append((number, _filled(line[directive.end() :])))
    return [code for code in by_prefix.values() if any(_OF_INTEREST.search(line) for _, line in code)]


def _filled(line: str) -> str:
    """A line in which each variable has become a name, and each pattern a name of its own."""
    numbers = itertools.count(1)

    def fill(hole: re.Match[str]) -> str:
        pattern = hole["pattern"]
        if pattern is not None and re.fullmatch(r"\\\W|[$^]|\[\[:space:]].?", pattern):
            return hole["before"] + (pattern[1] if pattern[0] == "\\" else " ")
        return (hole["before"] or "%") + (hole["name"] or f"any{next(numbers)}")

    return _HOLE.sub(fill, line)
