"""Takes off what surrounds pasted code. Each line keeps its number, except where one line holds escaped newlines.

Nothing here lists loggers. The text before the first words of code is the prefix, whatever it says.
"""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator

PTX_START = r"""
    \.(?:version|target|address_size|visible|extern|entry|func|reg)\s
  | (?:@!?[\w%$]++\s++)?(?:tcgen05|wgmma|cp|mov|ld|add|or|setp|mbarrier|fence|tensormap|prefetch)
    \.(?!ptx\b|ll\b|log\b|py\b|cu\b)\w++[.:\s;]
"""
_IR_START = r"""
    (?:define|declare|call|CALL|(?:must|no)?tail\s++call|target\s++(?:triple|datalayout)|source_filename)\s
  | ;\sModuleID | %[-\w$.]{1,200}+\s*+=\s | @?llvm\.nvvm\. | "?nvvm\. | llvm\.inline_asm
"""
_START = rf"(?:\{{[ \t]*+)?(?:{PTX_START}|{_IR_START})"
_BARE_CODE = re.compile(rf"^[ \t]*+{_START}", re.X | re.M)
_PREFIXED_CODE = re.compile(rf"(?:(?<=[\s:|>\])→])|(?<=^[-+])){_START}", re.X)
# A line that may well be code, although no statement that we know begins on it.
_LIKE_CODE = re.compile(r"\s*+(?:[.!@%$#;{}]|/[/*]|attributes\s|[a-z]\w*+\.\w|[\w$]++:\s*+$|.*[;{}]\s*+(?://.*)?$)")

_FENCE = re.compile(r"[\s>]*+(?:```|~~~)[^`]*+")
_IN_BACKTICKS = re.compile(r"(`{1,3})([^`]++)\1")
_DIFF = re.compile(
    r"^(?:@@ -\d|diff --git |(?:---|\+\+\+) [ab]/|index \w++\.\."
    r"|[-+][ \t]*+(?:[a-z]\w*+\.\w|[.@%]\w|(?:tail )?call\s))",
    re.M,
)
_DIFF_HEADERS = ("diff ", "index ", "--- ", "+++ ", "@@ ", "\\ No newline")
_MARKERS = re.compile(r"\A\s*+(?:[-+>]\s++|(?:[^\s:]++:)?\d++:\s*+){1,9}")
_QUOTED = re.compile(r"""(?<![\w\\])b?(["'])(?:(.*?)(?<!\\)\1|.*)""")
_ESCAPES = {"n": "\n", "t": "\t", "r": "", "u001b": "\x1b"}
_WRITER = re.compile(r"(?:pid|rank|tp|dp|pp|ep|worker|default)[\s=:_-]?\d++|^\s*+\[\d++(?:,\d++)?\]", re.I)

LONGEST_PREFIX = 300
_MOST_WRITERS = 64


def writer_of(prefix: str) -> tuple[str, ...]:
    """What tells the lines of one process from another's in a shared log: a pid, a rank or the like."""
    return tuple(_WRITER.findall(prefix))


def pieces_of_code(text: str) -> Iterator[str]:
    """The code in clean text: one piece, or one for each fenced block, logging process or FileCheck prefix."""
    if "\\n" in text and _has_escaped_newlines(text):
        text = "\n".join(map(_unescaped, text.split("\n")))
    for block in _fenced_blocks(text):
        if _DIFF.search(block):
            block = _new_side(block)
        if _BARE_CODE.search(block):
            yield _without_prose(block)
        else:
            yield from _unprefixed(block.split("\n"))


def _strings_with_newlines(line: str) -> list[str]:
    return [match[2] for match in _QUOTED.finditer(line) if "\\n" in (match[2] or "")]


def _has_escaped_newlines(text: str) -> bool:
    """Code has them only inside its own strings. So it is escaped if it is one line that has them outside."""
    is_one_line = text.find("\n", 0, len(text) - 1) < 0
    return not _BARE_CODE.search(text) or (is_one_line and not _strings_with_newlines(text))


def _unescaped(line: str) -> str:
    """What the strings of a line of JSON, or of a Python repr, hold. A copy from inside a string has no quotes."""
    if "\\n" not in line:
        return line
    escaped = "".join(_strings_with_newlines(line)) or line
    return re.sub(r"\\(u001b|.)", lambda match: _ESCAPES.get(match[1], match[1]), escaped).removesuffix("\n")


def _fenced_blocks(text: str) -> Iterator[str]:
    """Markdown's code blocks, less those that hold other code; or the whole text if it has none."""
    lines = text.split("\n") if "```" in text or "~~~" in text else []
    fences = [number for number, line in enumerate(lines) if _FENCE.fullmatch(line)]
    # A selection may begin or end inside a block, so text on either side of a fence counts if it holds statements.
    found = False
    for opening, closing in itertools.pairwise([-1, *fences, len(lines)]) if fences else ():
        inside = lines[opening + 1 : closing]
        if any(_prefix_of(line) is not None and not line.rstrip().endswith((":", ".", "?")) for line in inside):
            found = True
            yield "\n" * (opening + 1) + "\n".join(inside)
    if not found:
        yield "\n".join("" if _FENCE.fullmatch(line) else line for line in lines) if fences else text


def _new_side(diff: str) -> str:
    """The code after a patch. Removed lines alone are the code that was asked about."""
    lines = ["" if line.startswith(_DIFF_HEADERS) else line for line in diff.split("\n")]
    has_new_side = any(line.strip() and not line.startswith("-") for line in lines)
    lines = ["" if has_new_side and line.startswith("-") else line for line in lines]
    return "\n".join(line[1:] if line.startswith(("+", "-")) else line for line in lines)


def _prefix_of(line: str) -> str | None:
    """What stands before the code on a line; None if it has none, or only in a comment or after other code."""
    if _BARE_CODE.match(line):
        return ""
    start = _PREFIXED_CODE.search(line[: LONGEST_PREFIX + 40])
    prefix = line[: start.start()] if start else ""
    if not start or re.search(r"[;{`]|(?<!:)//|/\*|^\s*+@", prefix):
        return None
    return prefix


def _pattern_of(prefix: str) -> str:
    """A pattern for a prefix in which numbers and spacing may vary. grep marks lines of context with - for :."""
    pattern = r"\s*+"
    for part in re.findall(r"\d++|\s++|.", prefix.strip()):
        if part.isdecimal():
            pattern += r"\d++"
        elif part.isspace():
            pattern += r"\s*+"
        else:
            pattern += "[-:]" if part in "-:" else re.escape(part)
    return pattern


def _unprefixed(lines: list[str]) -> Iterator[str]:
    """The code in lines none of which begins with code."""
    # A plain file never gets here, and its scan starts faster without this module's patterns.
    from gpudesc.syntax import filecheck

    if checked := filecheck.checked_code(lines):
        yield from (_placed(code) for code in checked)
        return
    lines = [_out_of_backticks(line) for line in lines]
    prefixes = itertools.islice((prefix for line in lines if (prefix := _prefix_of(line)) is not None), 200)
    patterns = Counter(map(_pattern_of, prefixes))
    if not patterns:
        yield _MARKERS.sub("", "\n".join(lines))
        return
    usual = re.compile(patterns.most_common(1)[0][0])
    by_writer: dict[tuple[str, ...], list[tuple[int, str]]] = {}
    writer: tuple[str, ...] = ()
    for number, line in enumerate(lines):
        if match := usual.match(line):
            writer, code = writer_of(match[0]), line[match.end() :]
        elif line.rstrip().endswith((";", "{", "}")) and not line.lstrip().startswith('{"'):
            # A statement under another prefix is still read, or refused: never passed over.
            code = line.removeprefix(_prefix_of(line) or "")
        else:
            continue
        by_writer.setdefault(writer if len(by_writer) < _MOST_WRITERS else next(iter(by_writer)), []).append(
            (number, code)
        )
    texts = (_placed(code) for code in by_writer.values())
    yield from (_without_prose(text, is_log=True) for text in texts if _BARE_CODE.search(text))


def _out_of_backticks(line: str) -> str:
    spans = [match[2] for match in _IN_BACKTICKS.finditer(line)]
    return max(spans, key=len) if spans else line


def _placed(lines: Iterable[tuple[int, str]]) -> str:
    """Text that has each of these lines at its index, and blank lines between."""
    parts, previous = [], 0
    for number, line in lines:
        parts += ["\n" * (number - previous), line]
        previous = number
    return "".join(parts)


def _is_prose(line: str) -> bool:
    return bool(line.strip()) and not _LIKE_CODE.match(line[:2000]) and not _BARE_CODE.match(line)


def _without_prose(text: str, *, is_log: bool = False) -> str:
    """Blank the words before the code and, since then it is no plain file, those after it."""
    first = _BARE_CODE.search(text)
    head = text[: first.start()] if first else ""
    if "/*" in head or not (is_log or any(map(_is_prose, head.split("\n")))):
        return text
    lines = text.split("\n")
    start = head.count("\n")
    while start and not _is_prose(lines[start - 1]):
        start -= 1
    end = len(lines)
    while end > start + 1 and (not lines[end - 1].strip() or _is_prose(lines[end - 1])):
        end -= 1
    return "\n" * start + "\n".join(lines[start:end])
