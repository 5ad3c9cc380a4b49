"""Cuts a line into words, numbers and punctuation."""

import enum
import re
from collections.abc import Iterator
from typing import NamedTuple

from gpudesc.decoding.numbers import WHOLE_DIGITS, Numeral, little_endian, numeral_of


class TokenKind(enum.Enum):
    """The kinds of token. Most values are the names of groups in `_TOKEN`."""

    WORD = "word"
    NUMBER = "number"
    ASSIGN = "assign"
    ARROW = "arrow"
    SEPARATOR = "separator"
    OPEN = "open"
    CLOSE = "close"
    ASIDE = "aside"  # short brackets that hold no value: `[3]`, `(k=2)`, `(hi, lo)`, `/* A */`
    COMMENT = "comment"
    OPERATOR = "operator"
    FRAGMENT = "fragment"  # digits that are no number: part of a path, a date, a time or a version
    END = "end"


class Token(NamedTuple):
    """A word, a number or a mark. It is `attached` if no space comes before it."""

    kind: TokenKind
    text: str
    attached: bool = False
    numeral: Numeral | None = None


END = Token(TokenKind.END, "")
_KINDS: dict[str | None, TokenKind] = {kind.value: kind for kind in TokenKind}

_TOKEN = re.compile(
    r"""(?P<number>(?:(?<![\w)\]])[-+])?(?:\d(?:[.,]\d++)?[eE]\+\d++(?!\w)|\d(?>(?:\w++|(?:['`]|\.++)(?=\w))*)))
    |(?P<fragment>[$\#]\d++(?!\w))
    |(?P<word>(?:(?<![\w&])&)?[^\W\d](?>(?:[\w$]++|(?:\.|::|->)(?=[^\W\d])|\.(?=\d)|`(?=\w{8}\b))*)|[%$@][\w$.]++)
    |(?P<arrow>->|=>|\u2192)
    |(?P<comment>//|\#)
    |(?P<operator>[-+*|&^]=|<<|>>|[+&^;@])
    |(?P<assign>[:=!]=|[:=])
    |(?P<separator>[,|]|(?<!\*)/(?!\*))
    |(?P<open>[(\[{]|<(?=\s*+i(?:32|64)\b)|/\*)
    |(?P<close>[)\]}>])""",
    re.VERBOSE,
)
_TYPE = re.compile(
    r"(?:\w{1,9}(?:\.|::))?(?:[iusb](32|64)|u?int(32|64)(?:_t)?|c_u\w{1,8})|unsigned|long|int|const|constexpr|noundef"
)
_HEX_WORD = re.compile(r"[a-f][0-9a-f]", re.I)
_CAST = re.compile(r"\([-\w]{1,70}\)")
_BRACKETS = re.compile(r"\[[^\[\]]{0,60}\]|\([^()]{0,60}\)|\{[^{}]{0,60}\}|/\*.{0,60}?\*/")
# A subscript that the line ends in, or a number in one before an assignment. With a comma it is a list that goes on.
_UNCLOSED_INDEX = re.compile(r"(?<=[\w\]])\[(?:[^\[\]=:,]{1,60}+$|\d{1,4}+[)} ]{0,4}+(?==))")
_VALUE_INSIDE = re.compile(r"\b(?:0x[0-9a-f]|(?=[a-f]*+\d)[0-9a-f]{7})", re.I)
_VALUE_NEXT = re.compile(r" {0,8}+(?:[:=\[]|-?\d)")
_FIRST_GROUP = re.compile(r"-?\w{1,6}[,. ]\w\w")
# Left for re to compile when a line first needs them, as few logs group their digits.
_LONG_GROUPS = (
    r"(?i)(?:-?\d{1,3}([,. ])\d{3}(?:\1\d{3}){4,5}(?!\1\d)"
    r"|0x[0-9a-f]{4}(?: [0-9a-f]{4}){3}(?! [0-9a-f]{4}\b))\b"
)
_GROUPS = (
    r"(?i)(?:-?\d{1,3}([,. ])\d{3}(?:\1\d{3}){1,5}(?!\1\d)|(?:[0-9a-f]{4}(?: [0-9a-f]{4}){3}|0x[0-9a-f]{4} [0-9a-f]{4}"
    r"|(?P<bytes>[0-9a-f]{2}(?: [0-9a-f]{2}){7}))(?! [0-9a-f]{2,4}\b))\b"
)
_BEFORE_GROUPS = r"""(?i)desc[\w\[\]]*["']?(?: ?[:=] ?["']?| )$"""
_GLUE_BEFORE = re.compile(r"(?:\w-|[^\d/]/|\\)$")
_GLUE_AFTER = re.compile(r"-\w|/[^\W\d]\w*+(?![:=])|%")


def tokens_of(line: str) -> Iterator[Token]:
    """The tokens of a line. A type's name is no token, and only gives the next number its width."""
    position = width = 0
    cast_end = -1
    while match := _TOKEN.search(line, position):
        start, end = match.span()
        kind, text = _KINDS[match.lastgroup], match[0]
        attached = start == position
        numeral = None
        if start == cast_end:
            position = end
            continue
        if kind is TokenKind.OPEN and (aside := _aside_at(line, start)):
            kind, text = TokenKind.ASIDE, aside
        elif kind is TokenKind.WORD and (typed := _TYPE.fullmatch(text.lower())):
            position, width = end, int(typed[1] or typed[2] or 0)
            if cast := _CAST.match(line, end):
                position, cast_end = end + 1, cast.end() - 1
            continue
        elif kind is TokenKind.NUMBER or (kind is TokenKind.WORD and _HEX_WORD.match(text)):
            numeral = _grouped_at(line, start) or numeral_of(text, width)
            if numeral and not _is_fragment(numeral, line, start):
                kind, text = TokenKind.NUMBER, numeral.text
            elif numeral or kind is TokenKind.NUMBER:
                kind, numeral = TokenKind.FRAGMENT, None
        position = start + len(text)
        if kind is not TokenKind.OPEN:
            width = 0
        if text != "/*":
            yield Token(kind, text, attached, numeral)


def _aside_at(line: str, start: int) -> str:
    """A subscript, a short comment, or brackets that stand between a name and its value."""
    match = _BRACKETS.match(line, start)
    if not match:
        index = _UNCLOSED_INDEX.match(line, start)
        return index[0] if index and not _VALUE_INSIDE.search(index[0]) else ""
    text, before = match[0], line[start - 1 : start]
    if text.startswith("[") and (before.isalnum() or before in ("_", "]")):
        return "" if re.search(r"[0-9a-fA-F]{8}|\d{7}", text) else text
    if _VALUE_INSIDE.search(text) or (text.startswith("/*") and "desc" in text.lower()):
        return ""
    if text.startswith("/*") or text.lower() in ("(hi)", "(lo)", "(high)", "(low)"):
        return text
    return text if _VALUE_NEXT.match(line, match.end()) else ""


def _grouped_at(line: str, start: int) -> Numeral | None:
    """The number whose digits stand in groups here. A short one must fill the line or follow a descriptor's name."""
    if not _FIRST_GROUP.match(line, start):
        return None
    match = re.compile(_GROUPS).match(line, start) or re.compile(_LONG_GROUPS).match(line, start)
    if not match:
        return None
    text = match[0]
    fills_line = len(text) == len(line) and match[1] in (None, ",")
    is_long = bool(re.fullmatch(_LONG_GROUPS, text)) and line[start - 1 : start] not in ("[", "(", "{", ",")
    if not (fills_line or is_long or re.search(_BEFORE_GROUPS, line[max(0, start - 40) : start])):
        return None
    if match.lastgroup == "bytes":
        guess = "the bytes were read in memory order, lowest first"
        return little_endian(text, list(bytes.fromhex(text)), 8)._replace(guess=guess)
    numeral = numeral_of(re.sub("[,. ]", "", text))
    return numeral._replace(text=text) if numeral else None


def _is_fragment(numeral: Numeral, line: str, start: int) -> bool:
    if numeral.marked or numeral.digits >= WHOLE_DIGITS:
        return False
    before, end = line[max(0, start - 2) : start], start + len(numeral.text)
    if numeral.is_small and (re.fullmatch(r"\d[:/]", before) or re.match(r"/\d", line[end : end + 2])):
        return True
    return before == "/" or bool(_GLUE_BEFORE.search(before) or _GLUE_AFTER.match(line, end))
