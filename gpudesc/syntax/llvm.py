"""Parses typed values and calls in LLVM IR."""

import re
from typing import NamedTuple

from gpudesc.findings import unreadable
from gpudesc.phrases import quote
from gpudesc.syntax.brackets import closing, split_list

NAME = r'(?:[-\w$.]++|"[^"]*+")'

_COMMENT = re.compile(r'("[^"]*+")|;[^\n]*+|/\*.*?(?:\*/|\Z)', re.S)
_SIMPLE_TYPE = re.compile(rf"%{NAME}|\w++")
_POINTER = re.compile(r"(?:\s*+addrspace\s*+\(\s*+(\d++)\s*+\))?(\s*+\*[\s*]*+)?")
_ATTRIBUTES = re.compile(
    r"""(?>(?:\s*+(?:
        align(?:\s++\d++|\(\d++\)) | "[^"]*+"(?:="[^"]*+")?
      | (?:dereferenceable\w*+|range|captures|byval|byref|sret|elementtype|nofpclass|initializes|alignstack)
        \s*+\((?>(?:[^()]++|\([^()]*+\)){0,99})\)
      | (?:noundef|nonnull|signext|zeroext|noext|immarg|readonly|writeonly|readnone|nocapture|noalias|inreg|returned
          |nofree|writable|nest|dead_on_\w++)\b
    )){0,99})\s*+""",
    re.X,
)
_CALLEE = re.compile(rf'\basm\s++(?:\w++\s++){{0,4}}"([^"]*+)"\s*+,\s*+"([^"]*+)"\s*+\(|([@%]{NAME})\s*+\(')
_ESCAPE = re.compile(rb"\\([0-9a-fA-F]{2}|\\)")
_PLACEHOLDER = re.compile(r"\$(?:\$|\{:uid\}|\{(\d++)(?::\w++)?\}|(\d++))")
_INTEGER = re.compile(r"-?\d{1,40}|[us]?0x[0-9a-fA-F]{1,32}")


class TypedValue(NamedTuple):
    """A value with its type, as in `i64 %a`. In a declaration the value is empty."""

    type: str
    value: str


class CallSyntax(NamedTuple):
    """A call or declaration. Inline assembly has no `callee`, but a `template` and `constraints`."""

    before: str
    callee: str
    arguments: list[TypedValue]
    after: str
    template: str = ""
    constraints: str = ""

    def assembly(self) -> tuple[str, dict[str, TypedValue], int]:
        """The template with its immediates filled in, the input for each other `$N`, and the number of results."""
        arguments, inputs, results = iter(self.arguments), dict[str, TypedValue](), 0
        immediates: dict[str, str] = {}
        constraints = (part.strip() for part in self.constraints.split(","))
        for number, constraint in enumerate(part for part in constraints if part and part[0] != "~"):
            # An indirect output is passed as a pointer, like an input.
            if constraint[0] == "=" and "*" not in constraint:
                results += 1
            elif argument := next(arguments, None):
                names = [number, constraint] if constraint.isdecimal() else [number]
                inputs |= dict.fromkeys((f"${name}" for name in names), argument)
                if constraint in ("n", "i") and (value := integer(argument.value)) is not None:
                    immediates[str(number)] = str(value)

        def fill(match: re.Match[str]) -> str:
            operand = match[1] or match[2]
            return immediates.get(operand, f"${operand}") if operand else "_"

        return _PLACEHOLDER.sub(fill, self.template), inputs, results


def strip_comments(text: str) -> str:
    if ";" not in text and "/*" not in text:
        return text
    return _COMMENT.sub(lambda match: match[1] or " " + "\n" * match[0].count("\n"), text)


def _escaped_byte(escape: re.Match[bytes]) -> bytes:
    return b"\\" if escape[1] == b"\\" else bytes([int(escape[1], 16)])


def unescape(text: str) -> str:
    """The text of an LLVM string, in which each escape stands for one byte of UTF-8."""
    return _ESCAPE.sub(_escaped_byte, text.encode(errors="replace")).decode(errors="backslashreplace")


def integer(value: str) -> int | None:
    if _INTEGER.fullmatch(value):
        return int(value.lstrip("us"), 16 if "x" in value else 10)
    return {"true": 1, "false": 0, "null": 0, "zeroinitializer": 0}.get(value)


def typed(text: str) -> TypedValue:
    """Split `ptr addrspace(3) nonnull %x` into a type in its usual spelling and a value, which may be empty."""
    text = text.strip()
    if text[:1] in ("<", "[", "{"):
        end = closing(text, 0) + 1
    elif simple := _SIMPLE_TYPE.match(text):
        end = simple.end()
    else:
        raise unreadable(f"expected a type in {quote(text)}")
    kind, pointer = " ".join(text[:end].split()), _POINTER.match(text, end)
    if pointer and (kind == "ptr" or pointer[2]):
        kind = "ptr" if pointer[1] in (None, "0") else f"ptr addrspace({pointer[1]})"
        end = pointer.end()
    attributes = _ATTRIBUTES.match(text, end)
    return TypedValue(kind, text[attributes.end() if attributes else end :])


def typed_list(text: str) -> list[TypedValue]:
    return [typed(part) for part in split_list(text, angles=True) if part != "..."]


def find_call(line: str) -> CallSyntax | None:
    """The call or declaration in a line that has no comments."""
    match = _CALLEE.search(line)
    if not match:
        return None
    end = closing(line, match.end() - 1)
    parts = line[: match.start()], match[3] or "", typed_list(line[match.end() : end]), line[end + 1 :].rstrip()
    return CallSyntax(*parts) if match[3] else CallSyntax(*parts, unescape(match[1]), match[2])
