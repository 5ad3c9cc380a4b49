"""Takes off what surrounds pasted code. Each line keeps its number, except where one line holds escaped newlines.

Nothing here lists loggers. The text before the first words of code is the prefix, whatever it says.
"""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator

from gpudesc.findings import unreadable

PTX_START = r"""
    \.(?:version|target|address_size|visible|extern|entry|func|reg)\s
  | (?:@!?[\w%$]++\s++)?(?:tcgen05|wgmma|cp|mov|ld|add|or|setp|mbarrier|fence|tensormap|prefetch)
    \.(?!ptx\b|ll\b|log\b|py\b|cu\b)\w++[.:\s;]
"""
_IR_START = r"""
    (?:define|declare|call|CALL|(?:must|no)?tail\s++call|target\s++(?:triple|datalayout)|source_filename)\s(?!-)
  | ;\sModuleID | %[-\w$.]{1,200}+(?::\d++|,\s*+%[-\w$.]{1,200}+)?\s*+=\s | @?llvm\.nvvm\. | "?nvvm\. | llvm\.inline_asm
"""
_START = rf"(?:\{{[ \t]*+)?(?:{PTX_START}|{_IR_START})"
_BARE_CODE = re.compile(rf"^[ \t]*+{_START}", re.X | re.M)
_PREFIXED_CODE = re.compile(rf"(?:(?<=[\s:|>\])→])|(?<=^[-+])){_START}", re.X)
# A line that may well be code, although no statement that we know begins on it.
_LIKE_CODE = re.compile(r"\s*+(?:[.!@%$;{}]|#\S|/[/*]|attributes\s|[a-z]\w*+\.\w|[\w$]++:\s*+$|.*[;{}]\s*+(?://.*)?$)")
_MODULE_START = re.compile(r"[ \t]*+(?:\.version\s|;\sModuleID|source_filename\s)")

# The time with which GitHub Actions begins each line of a log. `gh run view` puts the job and the step before it.
_RUNNER_TIME = r"(?:[^\t\n]*+\t[^\t\n]*+\t)?\d{4}-\d\d-\d\dT[\d:]{8}\.\d{7}Z(?:[ ]|$)"
# What stands between the outputs of commands: a shell's prompt, or a line of the GitHub Actions runner.
_COMMAND_LINE = re.compile(
    rf"""^(?!\t)(?:(?:\([^()\n]{{1,80}}+\)[ ])?(?:             # a virtual environment, and then:
        [$%\u276f\u279c](?!\S)                                    # a sign alone
      | (?:\[?[\w.-]{{1,80}}+@[\w.-]++[: ]?|(?:ba)?sh-\d|~|/(?![/*]))
        [^\s:$%\#]*+(?:[ ]\(\S+\))?[ ]?[$%\#](?!\S)               # user, host, folder and branch before a sign
      | (?:PS[ ])?[A-Z]:\\[^\n:<>]*+>                             # Windows
    ) | (?:{_RUNNER_TIME})?(?:\#\#\[[a-z]++\]|[ ]*+shell:[ ].*\{{0\}}))""",
    re.X | re.M,
)

_FENCE = re.compile(r"[\s>]*+(?:```|~~~)[^`]*+")
_IN_BACKTICKS = re.compile(r"(`{1,3})([^`]++)\1")
_DIFF = re.compile(
    r"^(?:@@ -\d|diff --git |(?:---|\+\+\+) [ab]/|index \w++\.\."
    r"|[-+][ \t]*+(?:[a-z]\w*+\.\w|[.@%]\w|(?:tail )?call\s|//|;|\#?[ ]?CHECK))",
    re.M,
)
_DIFF_HEADERS = ("diff ", "index ", "--- ", "+++ ", "@@ ", "\\ No newline")
_MARKERS = re.compile(r"\A\s*+(?:[-+>]\s++|(?:[^\s:]++:)?\d++:\s*+){1,9}")
_QUOTED = re.compile(r"""(?<![\w\\])b?(["'])(?:(.*?)(?<!\\)\1|.*)""")
_ESCAPES = {"n": "\n", "t": "\t", "r": ""}
_WRITER = re.compile(r"(?:pid|rank|tp|dp|pp|ep|worker|default)[\s=:_-]?\d++|^\s*+\[\d++(?:,\d++)?\]", re.I)

LONGEST_PREFIX = 300
_MOST_WRITERS = 64
# Each piece is padded to its line number, so many would take quadratic time.
_MOST_BLOCKS = 1000


def writer_of(prefix: str) -> tuple[str, ...]:
    """What tells the lines of one process from another's in a shared log: a pid, a rank or the like."""
    return tuple(_WRITER.findall(prefix))


def pieces_of_code(text: str) -> Iterator[str]:
    """The code in clean text: one piece, or one for each fenced block, command, logging process or FileCheck prefix."""
    if "\\n" in text and _has_escaped_newlines(text):
        text = "\n".join(map(_unescaped, text.split("\n")))
    blocks = _blocks(text)
    if len(blocks) > _MOST_BLOCKS:
        raise unreadable(f"the text has more separate pieces of code than the limit of {_MOST_BLOCKS}", "Split it.")
    for start, block in blocks or [(0, text)]:
        if _DIFF.search(block):
            block = _new_side(block)
        if _BARE_CODE.search(block):
            yield "\n" * start + _without_prose(block, is_log=bool(blocks))
        else:
            yield from ("\n" * start + piece for piece in _unprefixed(block.split("\n")))


def is_transcript_line(line: str) -> bool:
    """Whether a line is a shell's prompt, or a line of a GitHub Actions log that holds no statement."""
    if _COMMAND_LINE.match(line):
        return True
    return bool(re.match(_RUNNER_TIME, line)) and _prefix_of(line) is None and not line.rstrip().endswith(";")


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
    return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), escaped).removesuffix("\n")


def _blocks(text: str) -> list[tuple[int, str]]:
    """The parts with code between a text's fences and command lines, each after the index of its first line.

    A text with neither has no blocks.
    """
    if "```" not in text and "~~~" not in text and not _COMMAND_LINE.search(text):
        return []
    lines = text.split("\n")
    borders = list(_borders(lines))
    blocks = []
    # A selection may begin or end inside a block, so text on either side of a fence counts if it holds statements.
    for opening, closing in itertools.pairwise([-1, *borders, len(lines)]) if borders else ():
        inside = lines[opening + 1 : closing]
        if any(_prefix_of(line) is not None and not line.rstrip().endswith((":", ".", "?")) for line in inside):
            blocks.append((opening + 1, "\n".join(inside)))
    if borders and not blocks:
        for number in borders:
            lines[number] = ""
        return [(0, "\n".join(lines))]
    return blocks


def _borders(lines: list[str]) -> Iterator[int]:
    """The indexes of the fences and command lines, less those that a block comment quotes."""
    in_comment = False
    for number, line in enumerate(lines):
        if in_comment or line.lstrip().startswith("/*"):
            in_comment = "*/" not in line
        elif _FENCE.fullmatch(line) or _COMMAND_LINE.match(line):
            yield number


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
    from gpudesc.pastes import filecheck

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
    head = text[: first.start()].split("\n") if first else [""]
    has_block_comment = any("/*" in line and not _is_prose(line) for line in head)
    if has_block_comment or not (is_log or any(map(_is_prose, head))):
        return text
    lines = text.split("\n")
    start = len(head) - 1
    # No part of a module stands before its first line. A fragment may begin with statements that we do not know.
    is_module = _MODULE_START.match(lines[start]) and all(_prefix_of(line) is None for line in head)
    while start and not is_module and not _is_prose(lines[start - 1]):
        start -= 1
    end = len(lines)
    while end > start + 1 and (not lines[end - 1].strip() or _is_prose(lines[end - 1])):
        end -= 1
    return "\n" * start + "\n".join(lines[start:end])
