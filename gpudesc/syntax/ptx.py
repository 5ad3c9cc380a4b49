"""Cuts PTX text into statements: instructions, directives, labels, braces and function headers."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from gpudesc.findings import unreadable
from gpudesc.phrases import quote

# The opcodes that stand for a brace, a label and a function's header.
OPEN, CLOSE, LABEL, FUNCTION = "{", "}", ":", ".func"

# A string or a comment. The pattern has no leading group, so the search skips straight to the next quote or slash.
_COMMENT = re.compile(r'"[^"\n]*+"|//[^\n]*+|/\*.*?(?:\*/|\Z)', re.S)
# tileiras embeds the source that it compiled, which may hold any text, unpaired quotes and braces too.
_EMBEDDED_SOURCE = r"\.source_begin[ \t]*+\n.*?(?:(?P<source_end>(?<=\n)[ \t]*+\.source_end\b)|\Z)"
_UNBRACED = r'"[^"\n]*+"|[^{}"]++'
_NAME = r"[\w$%]++"
_STATEMENT = re.compile(
    rf"""\s*+(?:
        (?P<mark>[{{}}]|;)
      | (?P<label>{_NAME})\s*+:(?!:)
      | (?P<short>\.(?:version|address_size)\b|\.loc\b|\.file\b|\.target\b)
        (?P<setting>(?<=version)\s*+[\d.]*+|(?<=size)\s*+\d*+
                   |(?<=target)\s*+\w*+(?>(?:\s*+,\s*+\w++){{0,9}})
                   |(?<=loc)[\d \t]*+(?:,[^\n]*+)?|(?<=file)\s*+\d*+\s*+(?:"[^"\n]*+")?[\d \t,]*+)
      | (?P<skipped>\#[^\n]*+|\.section\b[^{{;]*+\{{[^}}]*+\}}|\.loc_intermediate\b[\d\s]*+
                   |\.nv_intermediate_source_section\s*+\{{(?>(?:{_UNBRACED}|\{{(?>(?:{_UNBRACED})*)\}})*)\}})
      | (?:\.(?:visible|extern|weak)\s++){{0,3}}
        (?P<function>\.(?:entry|func)\b(?>(?:(?>[^{{;]*?\.pragma)[^;]*+;){{0,99}})[^{{;]*+)(?=[{{;])
      | (?:@\s*+(?P<guard>!?\s*+{_NAME})\s++)?
        (?P<opcode>\.?[a-zA-Z_][\w.:]*+)(?P<operands>[^;"]*+(?>(?:"[^"]*+"[^;"]*+){{0,999}}))(?P<end>;?)
    )""",
    re.X,
)
# For the last group of a match, the group at which its statement begins, where the two differ.
_FIRST_GROUP = {"end": "opcode", "setting": "short"}
# A line that begins an instruction, after one that does not go on with a comma or a bracket.
_NEXT_INSTRUCTION = r"(?:^|[^,{(\[|=\s])[ \t]*+\n\s*+(?:@!?[\w%$]++\s++)?[a-z]\w*+\.\w[\w.:]*+(?:\s++[^,\s]|\s*+$)"
_MORE_MODIFIERS = re.compile(r"(?>(?:\s*+\.[\w:]++){1,99})")


class Statement(NamedTuple):
    """One statement. A label's name and a function's header stand in `operands`. `guard` is such as `!%p1`."""

    line: int
    opcode: str
    operands: str = ""
    guard: str | None = None


def _blank(comment: re.Match[str]) -> str:
    """What replaces a comment: its line breaks. A string stays as it is."""
    text = comment[0]
    if text.startswith('"'):
        return text
    if text.startswith("/*") and not text[2:].endswith("*/"):
        raise unreadable("a comment is not closed", "Is the file truncated?")
    if text.startswith(".source_begin") and not comment["source_end"]:
        raise unreadable(".source_begin has no .source_end", "Is the file truncated?")
    return " " + "\n" * text.count("\n")


def without_comments(text: str) -> str:
    """The text without comments and embedded source. Every statement stays on its line."""
    if ".source_begin" in text:
        return re.sub(f"{_COMMENT.pattern}|{_EMBEDDED_SOURCE}", _blank, text, flags=re.S)
    return _COMMENT.sub(_blank, text) if "/" in text else text


def _swallows_an_instruction(opcode: str, operands: str) -> bool:
    """Whether a statement of several lines runs on into the next, which would then go unchecked."""
    is_prose = "." not in opcode and opcode not in ("bra", "call") and "\n" in operands.rstrip()
    return is_prose or bool(re.search(_NEXT_INSTRUCTION, operands))


def statements(text: str, line: int = 1, *, fragment: bool = False) -> Iterator[Statement]:
    """The statements of a text that begins on `line`. A `fragment` may lack its last semicolon."""
    text = without_comments(text)
    position = counted = 0
    while match := _STATEMENT.match(text, position):
        position, kind = match.end(), match.lastgroup or ""
        start = match.start(_FIRST_GROUP.get(kind, kind))
        line += text.count("\n", counted, start)
        counted = start
        if kind == "end":
            guard, opcode, operands, end = match.groups()[-4:]
            if not end and not (fragment and position == len(text)):
                raise unreadable(f"line {line}: the text ends inside {quote(opcode)}", "Is the file truncated?")
            if "." in operands and opcode[0] != "." and (more := _MORE_MODIFIERS.match(operands)):
                opcode, operands = opcode + "".join(more[0].split()), operands[more.end() :]
            if "\n" in operands and _swallows_an_instruction(opcode, operands):
                message = f"line {line}: {quote(opcode)} has no semicolon, or is not PTX"
                raise unreadable(message, "Remove any output of a program from the kernel's text.")
            yield Statement(line, opcode, operands.strip(), guard)
        elif kind == "setting":
            yield Statement(line, match["short"], match["setting"].strip())
        elif kind == "label":
            yield Statement(line, LABEL, match["label"])
        elif kind == "function":
            yield Statement(line, FUNCTION, match["function"])
        elif kind == "mark":
            yield Statement(line, match["mark"])
    if rest := text[position:].strip():
        line += text.count("\n", counted, text.index(rest[0], position))
        hint = "Is the file truncated?" if ";" not in rest else None
        raise unreadable(f"line {line}: {quote(rest.partition(chr(10))[0])} is not a PTX statement", hint)
