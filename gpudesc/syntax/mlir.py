"""Parses one op of MLIR's nvvm dialect, in the generic form or in the op's custom syntax."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from gpudesc.findings import unreadable
from gpudesc.phrases import quote
from gpudesc.syntax.brackets import closing, split_list

NVVM_OP = re.compile(r"(?<![\w.#!])(nvvm\.[\w.]++)", re.I)

SSA_VALUE = r"%[\w$.#-]++"
_STRING_OR_COMMENT = re.compile(r'"(?>(?:[^"\\\n]++|\\.)*)"?|//.*')
_HEX_ESCAPES = {'"': r"\22", "n": r"\0A", "t": r"\09"}
_CONSTANT = re.compile(
    rf"({SSA_VALUE})\s*+=\s*+(?:llvm\.mlir|arith)\.constant[\s(]++"
    r"(?:(-?(?:0x[\da-fA-F]{1,16}|\d{1,20})|true|false)\b|dense<\[([-\d, ]*+)\]>)"
)
_POINTER = re.compile(rf"({SSA_VALUE})\s*+=\s*+llvm\.inttoptr\s++({SSA_VALUE})")
_INSERTION = re.compile(rf"({SSA_VALUE})\s*+=\s*+llvm\.insertelement\s++({SSA_VALUE}),\s*+({SSA_VALUE})\[({SSA_VALUE})")
_RESULTS = re.compile(rf'({SSA_VALUE}(?::\d{{1,3}})?(?:\s*+,\s*+{SSA_VALUE})*)\s*+=\s*+"?\Z')
_PART = re.compile(
    rf"""(?:(?P<key>[a-z_]\w*+)\s*+(?:=\s*+|(?=\[)))?(?:
        (?P<value>{SSA_VALUE})
      | \[(?P<list>[^\[\]]*+)\]
      | (?:\#nvvm(?:\.\w++<|<\w++\s++)|array<i32:|<)(?P<attribute>[^<>{{}}]*+)>
      | (?P<word>-?\w++)(?:\s*+:\s*+i\d++\Z)?
    ) | (?P<types>:) | (?P<dictionary><?\{{) | [\s,()\[]++""",
    re.X | re.I,
)
_LOCATION = re.compile(r"loc\(")
_TYPE_NAME = re.compile(r"\s*+([!%]?[\w.$]*+)")
_SEPARATOR = re.compile(r"\s*+(,|->|[()]|)")
_PLAIN_TYPE = r"(?:[\w!.]++(?:<[\w ]*+>)?)"
# The type of an argument of a function or a block, of a constant, and of a constant pointer.
_TYPED_VALUES = re.compile(
    rf"""[(,]\s*+({SSA_VALUE})\s*+:\s*+({_PLAIN_TYPE})(?=\s*+(?:,\s*+%|\)\s*+(?:[{{:]|->|attributes)))
    | ({SSA_VALUE})\s*+=\s*+
      (?:llvm\.mlir\.constant\([^()]*+\)\s*+: | arith\.constant[^:%]*+: | llvm\.inttoptr[^:=]*+:\s*+\w++\s++to)
      \s*+({_PLAIN_TYPE})""",
    re.X,
)


class Setting(NamedTuple):
    """An attribute. One without a `key` is a unit attribute, or is known by its place or its word.

    In a dictionary it also has a `spelling`, as `spelled_entry` gives it. MLIR lets the dictionary in plain braces hold
    attributes that the op does not define, and ignores those: there it `may_be_discarded`.
    """

    key: str
    word: str
    spelling: str = ""
    may_be_discarded: bool = False


class Types(NamedTuple):
    """The types after an op's colon, before the arrow and after it."""

    listed: list[str]
    results: list[str]


class OpSyntax(NamedTuple):
    """The parts of an op as they are written.

    `labelled` holds the operands that follow a keyword. `constants` and `declared` types come from earlier text.
    """

    name: str
    is_generic: bool
    results: list[str]
    operands: list[str]
    labelled: dict[str, list[str]]
    settings: list[Setting]
    types: Types
    constants: dict[str, object]
    declared: dict[str, str]


def without_comments(text: str) -> str:
    """The text without comments, and with the escapes in its strings in hex, so that each quote ends a string."""

    def plain(match: re.Match[str]) -> str:
        return "" if match[0][0] == "/" else re.sub(r"\\(.)", lambda each: _HEX_ESCAPES.get(each[1], each[0]), match[0])

    return _STRING_OR_COMMENT.sub(plain, text)


def find_op(text: str) -> OpSyntax | None:
    """The first nvvm op in a text without comments."""
    name = NVVM_OP.search(text)
    if not name:
        return None
    before, is_generic = text[: name.start()], text[name.end() :].startswith('"')
    earlier = constants_in(before), declared_in(before)
    op = OpSyntax(name[1].lower(), is_generic, results_in(before), [], {}, [], Types([], []), *earlier)
    position = name.end() + len('"') if is_generic else name.end()
    while position < len(text) and not _LOCATION.match(text, position):
        part = _PART.match(text, position)
        if not part:
            raise unreadable(f"cannot read {quote(text[position:])} in {op.name}")
        position = part.end()
        if part["types"]:
            return op._replace(types=types_at(text, position))
        if part["dictionary"]:
            end = closing(text, position - 1)
            op.settings.extend(_entries(text[position:end], may_be_discarded=part[0] == "{"))
            position = end + len(part[0])
        else:
            _add(op, part)
    return op


def _add(op: OpSyntax, part: re.Match[str]) -> None:
    key = (part["key"] or "").lower()
    if part["value"] and not key:
        op.operands.append(part["value"])
    elif part["value"]:
        op.labelled[key] = [part["value"]]
    elif part["list"] and part["list"].isdecimal() and not key:
        op.settings.append(Setting(key, part["list"]))
    elif part["list"] is not None:
        op.labelled[key] = split_list(part["list"], angles=True)
    elif word := part["attribute"] or part["word"]:
        op.settings.append(Setting(key, word.strip().lower()))


def _entries(dictionary: str, *, may_be_discarded: bool) -> Iterator[Setting]:
    # The arrows and comparisons of other dialects' attributes are no brackets.
    for entry in filter(None, split_list(re.sub(r"->|[<>]=", " ", dictionary), angles=True)):
        key, _, value = (side.strip() for side in entry.partition("="))
        part = _PART.fullmatch(value)
        word = (part["attribute"] or part["word"] or value) if part else value
        word = "true" if word in ("", "unit") else word.strip()
        yield Setting(key.strip('"').lower(), word.lower(), spelled_entry(entry), may_be_discarded)


def spelled_entry(entry: str) -> str:
    """One spelling for all the ways to write an entry of a dictionary. A number without a type is an i64."""
    entry = re.sub(r"#nvvm<(\w++)\s", r"#nvvm.\1<", entry.lower())
    entry = "".join(entry.replace('"', "").split()).removesuffix("=unit")
    return f"{entry}:i64" if re.search(r"=-?\d++\Z", entry) else entry


def results_in(before: str) -> list[str]:
    """The names that the text before an op gives to its results."""
    match = _RESULTS.search(before[-400:].rstrip())
    if not match:
        return []
    # `%r:2` names two results, `%r#0` and `%r#1`.
    groups = (group.partition(":") for group in split_list(match[1]))
    return [f"{name}#{index}" if size else name for name, _, size in groups for index in range(int(size or 1))]


def constants_in(before: str) -> dict[str, object]:
    """The value of each integer, pointer and vector constant that a text defines."""
    found: dict[str, object] = {}
    for name, scalar, vector in _CONSTANT.findall(before):
        if scalar:
            found[name] = int(scalar == "true") if scalar.isalpha() else int(scalar, 16 if "x" in scalar else 10)
        else:
            found[name] = tuple(int(number) for number in re.findall(r"-?\d{1,20}", vector))
    found |= {name: found[source] for name, source in _POINTER.findall(before) if source in found}
    for name, item, source, place in _INSERTION.findall(before):
        items, index = found.get(source), found.get(place)
        if isinstance(items, tuple) and isinstance(index, int):
            found[name] = (*items[:index], found.get(item, item), *items[index + 1 :])
    return found


def declared_in(before: str) -> dict[str, str]:
    """The type of each argument and constant that a text defines."""
    return {
        argument or constant: _usual_spelling(argument_type or constant_type)
        for argument, argument_type, constant, constant_type in _TYPED_VALUES.findall(before)
    }


def types_at(text: str, position: int) -> Types:
    """The list of types that begins here, in brackets or not, and the one after its arrow."""
    types = Types([], [])
    side = types.listed
    while True:
        name = _TYPE_NAME.match(text, position)
        assert name
        start, position = name.start(1), name.end()
        if text.startswith("<", position):
            position = closing(text, position) + 1
        if position > start:
            side.append(_usual_spelling(text[start:position]))
        separator = _SEPARATOR.match(text, position)
        assert separator
        position = separator.end()
        if separator[1] == "->":
            side = types.results
        elif separator[1] == ")" and (arrow := re.match(r"\s*+->", text[position : position + 100])):
            side, position = types.results, position + arrow.end()
        elif separator[1] in ("", ")"):
            return types


def _usual_spelling(kind: str) -> str:
    """A pointer's type may be short for `!llvm.ptr<N>`, and address space 0 is the generic one."""
    kind = "".join(kind.lower().split())
    kind = f"!llvm.ptr{kind}" if kind.startswith("<") else kind
    return "!llvm.ptr" if kind == "!llvm.ptr<0>" else kind


def is_spelled_out(kind: str) -> bool:
    """Whether the text shows what a type is. It does not for an alias, or for a pattern of FileCheck."""
    return "%" not in kind and not re.fullmatch(r"!\w++", kind)
