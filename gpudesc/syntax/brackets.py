"""Splitting at commas and matching brackets, for PTX, LLVM IR and MLIR alike."""

import re

from gpudesc.findings import unreadable
from gpudesc.phrases import quote

NESTING_LIMIT = 100

_MARKS = re.compile(r'"[^"]*+"|[()\[\]{},]')
# A vector with no bracket inside is passed over whole, like a string. It may have 256 commas.
_MARKS_OUTSIDE_VECTORS = re.compile(r'\{[^"()\[\]{}]*+\}|' + _MARKS.pattern)
_MARKS_WITH_ANGLES = re.compile(r'"[^"]*+"|[()\[\]{}<>,]')
_OPENERS = re.compile(r'["(\[{<]')


def split_list(text: str, *, angles: bool = False) -> list[str]:
    """Split at the commas that are outside brackets and quotes. `angles` makes < and > brackets."""
    if not _OPENERS.search(text):
        return [part.strip() for part in text.split(",")] if text.strip() else []
    parts, start, depth = [], 0, 0
    for mark in (_MARKS_WITH_ANGLES if angles else _MARKS_OUTSIDE_VECTORS).finditer(text):
        character = mark[0]
        if character == ",":
            if not depth:
                parts.append(text[start : mark.start()].strip())
                start = mark.end()
        elif len(character) == 1:
            depth += 1 if character in "([{<" else -1
            if depth > NESTING_LIMIT:
                raise unreadable(f"brackets are nested deeper than the limit of {NESTING_LIMIT}")
    if depth:
        raise unreadable(f"unbalanced brackets in {quote(text)}")
    return [*parts, text[start:].strip()]


def closing(text: str, opening: int) -> int:
    """The index of the bracket that closes the one at `opening`."""
    depth = 0
    for mark in (_MARKS_WITH_ANGLES if text[opening] == "<" else _MARKS).finditer(text, opening):
        if mark[0] in "([{<)]}>":
            depth += 1 if mark[0] in "([{<" else -1
            if not depth:
                return mark.start()
    raise unreadable(f"{quote(text[opening:])} has no closing bracket", "Is the line cut short?")
