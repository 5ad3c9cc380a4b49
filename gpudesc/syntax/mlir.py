"""One op of MLIR's nvvm dialect, in the generic form or in a short syntax, cut into its parts."""

import re
from typing import NamedTuple

from gpudesc.findings import unreadable
from gpudesc.phrases import quote
from gpudesc.syntax.brackets import closing, split_list
from gpudesc.syntax.llvm import CallSyntax, Typed, unescape

OP_NAME = re.compile(r"(?<![\w.#!])(nvvm\.[\w.]++)", re.I)

VALUE = r"%[\w$.#-]++"
_CONSTANT = re.compile(
    rf"({VALUE})\s*+=\s*+(?:llvm\.mlir|arith)\.constant[\s(]++(?:(-?\d{{1,20}}|true|false)\b|dense<\[([-\d, ]*+)\]>)"
)
_POINTER = re.compile(rf"({VALUE})\s*+=\s*+llvm\.inttoptr\s++({VALUE})")
_INSERTION = re.compile(rf"({VALUE})\s*+=\s*+llvm\.insertelement\s++({VALUE}),\s*+({VALUE})\[({VALUE})")
_ASSEMBLY = re.compile(r'llvm\.inline_asm[\w\s=<>#.]{0,200}+"([^"]*+)"\s*+,\s*+"([^"]*+)"([^:]*+):')
_MEMBER = re.compile(rf"({VALUE})\s*+=\s*+llvm\.extractvalue\b")
_RESULTS = re.compile(rf'({VALUE}(?::\d)?(?:\s*+,\s*+{VALUE})?)\s*+=\s*+"?\Z')
_PART = re.compile(
    rf"""(?:(?P<key>[a-z_]\w*+)\s*+(?:=\s*+|(?=\[)))?(?:
        (?P<value>{VALUE})
      | \[(?P<list>[^\[\]]*+)\]
      | (?:\#nvvm(?:\.\w++<|<\w++\s++)|array<i32:|<)(?P<attribute>[^<>{{}}]*+)>
      | (?P<word>-?\w++)(?:\s*+:\s*+i\d++(?=\s*+[,}}]))?
    ) | (?P<types>:|loc\() | [\s,()\[]++ | <\{{ | \}}>? | \{{""",
    re.X | re.I,
)


class Setting(NamedTuple):
    """An attribute. One without a `key` is a unit attribute, or is known by its place or its word."""

    key: str
    word: str


class OpSyntax(NamedTuple):
    """`labelled` holds the operands that follow a keyword. `constants` are those that earlier ops define."""

    name: str
    is_generic: bool
    results: list[str]
    operands: list[str]
    labelled: dict[str, list[str]]
    settings: list[Setting]
    types: list[str]
    constants: dict[str, object]


def find_op(text: str) -> OpSyntax | None:
    text = re.sub(r"//.*", "", text)
    name = OP_NAME.search(text)
    if not name:
        return None
    before, is_generic = text[: name.start()], text[name.end() :].startswith('"')
    op = OpSyntax(name[1].lower(), is_generic, _results(before), [], {}, [], [], constants_in(before))
    position = name.end() + len('"') if is_generic else name.end()
    while position < len(text):
        part = _PART.match(text, position)
        if not part:
            raise unreadable(f"cannot read {quote(text[position:])} in {op.name}")
        position = part.end()
        if part["types"]:
            op.types.extend(_types(text[position:]) if part["types"] == ":" else ())
            break
        _add(op, part)
    return op


def find_inline_assembly(text: str) -> tuple[CallSyntax, list[str]] | None:
    """An `llvm.inline_asm` as the call that it lowers to, and the names of its results."""
    op = _ASSEMBLY.search(text)
    if not op:
        return None
    before = text[: op.start()]
    constants = constants_in(before)
    arguments = [Typed("i64", str(constants.get(name, name))) for name in split_list(op[3])]
    results = _MEMBER.findall(text, op.end()) or _results(before)
    return CallSyntax("", "", arguments, "", unescape(op[1]), op[2]), results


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


def _results(before: str) -> list[str]:
    match = _RESULTS.search(before[-400:].rstrip())
    if not match:
        return []
    # `%r:2` names two results, `%r#0` and `%r#1`.
    name, _, number = match[1].partition(":")
    return [f"{name}#{index}" for index in range(int(number[0]))] if number else split_list(name)


def constants_in(before: str) -> dict[str, object]:
    found: dict[str, object] = {}
    for name, scalar, vector in _CONSTANT.findall(before):
        if scalar:
            found[name] = int(scalar == "true") if scalar.isalpha() else int(scalar)
        else:
            found[name] = tuple(int(number) for number in re.findall(r"-?\d{1,20}", vector))
    found |= {name: found[source] for name, source in _POINTER.findall(before) if source in found}
    for name, item, source, place in _INSERTION.findall(before):
        items, index = found.get(source), found.get(place)
        if isinstance(items, tuple) and isinstance(index, int):
            found[name] = (*items[:index], found.get(item, item), *items[index + 1 :])
    return found


def _types(text: str) -> list[str]:
    """The types after the colon, those of the results last. A pointer's may be short for `!llvm.ptr<N>`."""
    types = []
    for side in text.partition("loc(")[0].split("->"):
        side = side.strip()
        if side.startswith("("):
            side = side[1 : closing(side, 0)]
        types += ["".join(kind.split()) for kind in split_list(side, angles=True)]
    return [f"!llvm.ptr{kind}" if kind.startswith("<") else kind for kind in types]
