"""Finds code in pasted text: in a log, a chat, a shell's transcript, a patch or a FileCheck test.

Each line keeps its number, except where one line of the input holds escaped newlines.
"""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from gpudesc.findings import unreadable

if TYPE_CHECKING:
    from gpudesc.pastes.lines import LogLine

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
_SASS_START = r"/\*[0-9a-f]{4,8}\*/[ \t]"
_LINE_COMMENTS = r"(?>(?:\s*+(?://|;(?!\sModuleID)).*+)*)\s*+"
# A file as a tool wrote it begins with two lines of code, or with a heading of cuobjdump. Other text may be wrapped.
_PLAIN_FILE = re.compile(
    rf"""{_LINE_COMMENTS}(?:
        (?:\.\w|;\sModuleID|source_filename\s).*+\n{_LINE_COMMENTS}(?:[.%@]|source_filename\s|target\s|define\s)
      | Fatbin[ ]\w++[ ]code:\n= | code[ ]for[ ]sm_\w++\n\s
    )""",
    re.X,
)

# The patterns below are left for re to compile, as a plain file needs few of them.
_PREFIXED_CODE = rf"(?x)(?:(?<=[\s:|>\])→])|(?<=^[-+]))(?:{_START}|{_SASS_START})"
# A line that may well be code, although no statement that we know begins on it.
_LIKE_CODE = r"\s*+(?:[.!@%$;{}]|#\S|/[/*]|attributes\s|[a-z]\w*+\.\w|[\w$]++:\s*+$|.*[;{}]\s*+(?://.*)?$)"
_MODULE_START = r"(?:\.version\s|;\sModuleID|source_filename\s)"
_FUNCTION_START = r"\s*+(?:\.version|define|(?:\.visible\s++)?\.entry)\s"
_SENTENCE = r"\s*+[A-Z][a-z]++[ ][^\W\d](?!.*(?:\*/|[;:,{]\s*+$| : ))"

# What stands between the outputs of commands: a shell's prompt, or a line of the GitHub Actions runner.
# This and _DIFF match from the newline before a line, which is much faster to search for than the start of a line.
_COMMAND_LINE = re.compile(
    r"""\n(?!\t)(?:(?:\([^()\n]{1,80}+\)[ ])?(?:              # a virtual environment, and then:
        [$%\u276f\u279c](?!\S)                                # a sign alone
      | (?:\[?[\w.-]{1,80}+@[\w.-]++[: ]?|(?:ba)?sh-\d|~|/(?![/*]))
        [^\s:$%\#]*+(?:[ ]\(\S+\))?[ ]?[$%\#](?!\S)           # user, host, folder and branch before a sign
      | (?:PS[ ])?[A-Z]:\\[^\n:<>]*+>                         # Windows
    ) | \#\#\[[a-z]++\] | [ ]*+shell:[ ].*\{0\})""",
    re.X,
)
_FENCE = r"[\s>]*+(?:```|~~~)[^`]*+"
_IN_BACKTICKS = r"(`{1,3})([^`]++)\1"
_DIFF = re.compile(
    r"\n(?:@@ -\d|diff --git |(?:---|\+\+\+) [ab]/|index \w++\.\."
    r"|[-+][ \t]*+(?:[a-z]\w*+\.\w|[.@%]\w|(?:tail )?call\s|//|;|\#?[ ]?CHECK))"
)
_DIFF_HEADERS = ("diff ", "index ", "--- ", "+++ ", "@@ ", "\\ No newline")
_BULLET = r"\A\s*+[-+]\s++"

# Each piece is padded to its line number, so many would take quadratic time.
_MOST_PIECES = 1000
_LINES_SAMPLED = 200
_MOST_PATTERNS = 16


def pieces_of_code(text: str) -> Iterator[str]:
    """The code in clean text: one piece, or one for each process, fenced block, command or FileCheck prefix."""
    for output in process_outputs(text):
        yield from code_in_output(output)


def process_outputs(text: str) -> list[str]:
    """What each process that printed code wrote into a log, unwrapped. Any other text is one output."""
    if _is_plain(text):
        return [text]
    # A scan of a plain file starts faster without the front end.
    from gpudesc.pastes.lines import log_lines

    lines: list[LogLine] = []
    added = previous = 0
    for line in log_lines(text.split("\n")):
        if not line.is_envelope:
            added += line.number == previous
            previous = line.number
            lines.append(line._replace(number=line.number + added))
    # The front end for SASS is handed the text before `code_in_output` could look for unknown prefixes.
    is_sass = re.search(_SASS_START, text)
    if is_sass and not any(_begins_code(line.text) for line in lines):
        lines = _behind_unknown_prefixes(lines)
    return _outputs(lines) or [_placed((line.number - 1, line.text) for line in lines)]


def code_in_output(text: str) -> Iterator[str]:
    """The code in one process's output: one piece, or one for each fenced block, command or FileCheck prefix."""
    blocks = _blocks(text)
    _check_count(len(blocks))
    for start, block in blocks or [(0, text)]:
        if _DIFF.search("\n" + block):
            block = _new_side(block)
        if _BARE_CODE.search(block):
            yield "\n" * start + _without_prose(block, is_log=bool(blocks))
        else:
            yield from ("\n" * start + piece for piece in _code_inside_lines(block.split("\n")))


def without_log_after(module: str) -> str:
    """A whole module without the lines that a program printed after it."""
    end = len(module)
    while end:
        start = module.rfind("\n", 0, end - 1) + 1
        line = module[start:end].strip()
        if line.startswith(("}", "!", "attributes #", "declare ", ".file")):
            # One word at the very end is more likely code that was cut short.
            return module[:end] if len(module[end:].split()) > 1 else module
        if line.startswith((".", "@", "%", "/*", "define ")) or line.endswith(";") or (line and _BARE_CODE.match(line)):
            break
        end = start
    return module


def is_chatter(line: "LogLine") -> bool:
    """Whether a line is a shell's prompt, or a sentence or a line of a log that holds no statement."""
    if _has_command_line(line.text):
        return True
    is_code = _before_code(line.text) is not None or line.text.rstrip().endswith(";")
    return not is_code and (line.is_logged or bool(re.match(r"[A-Z][a-z]*+(?:[ ,!?]|\.?$)", line.text)))


def _is_plain(text: str) -> bool:
    """Whether the text is a file as a tool wrote it, or one bare statement."""
    if "&" in text and ("&lt;" in text or "&quot;" in text):
        return False
    return bool(_PLAIN_FILE.match(text) or ("\n" not in text.strip() and "\\n" not in text and _BARE_CODE.match(text)))


def _check_count(pieces: int) -> None:
    if pieces > _MOST_PIECES:
        raise unreadable(f"the text has more separate pieces of code than the limit of {_MOST_PIECES}", "Split it.")


def _begins_code(text: str) -> bool:
    return bool(_BARE_CODE.match(text) or re.match(rf"\s*+{_SASS_START}", text))


def _before_code(text: str) -> str | None:
    """What stands before the code on a line; None if it has none, or only in a comment or after other code."""
    if _begins_code(text):
        return ""
    start = re.search(_PREFIXED_CODE, text[:400])
    if not start or re.search(r"[;{`]|(?<!:)//|/\*|^\s*+@", text[: start.start()]):
        return None
    return text[: start.start()]


def _holds_code(text: str) -> bool:
    return _before_code(text) is not None and not text.rstrip().endswith((":", ".", "?"))


def _outputs(lines: "list[LogLine]") -> list[str]:
    """The text of each process that printed code, without the lines that other logging statements put between."""
    from gpudesc.pastes.lines import Writer, writer_of
    from gpudesc.pastes.prefixes import shape_of

    code = [line for line in lines if _begins_code(line.text) and not line.text.rstrip().endswith((":", ".", "?"))]
    code = code or [line for line in lines if _holds_code(line.text)]
    shapes = set(map(shape_of, {line.prefix for line in code}))
    with_code = {line.serial for line in code}
    by_writer: dict[Writer, list[LogLine]] = {}
    for line in lines:
        text = line.text.strip()
        if line.serial in with_code or _is_border(line.text):
            kept = line
        elif shape_of(line.prefix) in shapes:
            if not text or (line.is_logged and re.match(_SENTENCE, text)):
                continue
            kept = line
        elif text.endswith(";") or text in ("{", "}") or re.search(_MODULE_START, text):
            # A statement under another prefix is still read, or refused: never passed over.
            kept = line._replace(text=line.text.removeprefix(_before_code(line.text) or ""))
        else:
            continue
        writer = writer_of(line, by_writer)
        by_writer[writer] = by_writer.pop(writer, [])
        by_writer[writer].append(kept)
    outputs = [own for own in by_writer.values() if any(_holds_code(line.text) for line in own)]
    _check_count(len(outputs))
    outputs.sort(key=lambda own: own[0].number)
    return [_placed((line.number - 1, line.text) for line in own) for own in outputs]


def _behind_unknown_prefixes(lines: "list[LogLine]") -> "list[LogLine]":
    """Takes the text before the first words of code for a prefix, whatever it says, and finds it on other lines."""
    from gpudesc.pastes.prefixes import pattern_of, process_of, recurring_words

    starts = [_before_code(line.text) if _holds_code(line.text) else None for line in lines]
    samples = [start for start in starts if start is not None]
    usual = Counter(map(pattern_of, samples[:: len(samples) // _LINES_SAMPLED + 1])).most_common(_MOST_PATTERNS)
    # A label before an instruction, or a sentence about one, gives a pattern that few lines have.
    patterns = [pattern for pattern, times in usual if _MOST_PATTERNS * times >= usual[0][1]]
    known = re.compile("|".join(sorted(patterns, key=len)))
    prefixes = [
        match[0] if (match := known.match(line.text)) else (start or "") * line.text.rstrip().endswith(";")
        for line, start in zip(lines, starts, strict=True)
    ]
    # A word of the prefix names the process if each of its values comes with the start of a function.
    names: list[list[str]] = []
    behind = [index for index, prefix in enumerate(prefixes) if prefix]
    for column in recurring_words([prefixes[index] for index in behind]):
        pairs = zip(column, behind, strict=True)
        starting = {word for word, i in pairs if re.match(_FUNCTION_START, lines[i].text[len(prefixes[i]) :])}
        if starting == set(column):
            names.append(column)
    name_of = dict(zip(behind, zip(*names, strict=True), strict=False))
    return [
        line._replace(
            text=line.text[len(prefix) :],
            prefix=line.prefix + prefix,
            process=line.process + process_of(prefix) + name_of.get(index, ()),
        )
        for index, (line, prefix) in enumerate(zip(lines, prefixes, strict=True))
    ]


def _code_inside_lines(texts: list[str]) -> list[str]:
    """The code in lines none of which begins with code: in CHECK lines, in backticks or behind an unknown prefix."""
    from gpudesc.pastes import filecheck
    from gpudesc.pastes.lines import LogLine

    if checked := filecheck.checked_code(texts):
        return list(map(_placed, checked))
    texts = list(map(_out_of_backticks, texts))
    lines = [LogLine(index + 1, text, serial=index) for index, text in enumerate(texts)]
    outputs = _outputs(_behind_unknown_prefixes(lines))
    return [_without_prose(text, is_log=True) for text in outputs] or [re.sub(_BULLET, "", "\n".join(texts))]


def _blocks(text: str) -> list[tuple[int, str]]:
    """The parts with code between a text's fences and command lines, each after the index of its first line.

    A text with neither has no blocks.
    """
    if "```" not in text and "~~~" not in text and not _has_command_line(text):
        return []
    lines = text.split("\n")
    borders = list(_borders(lines))
    blocks = []
    # A selection may begin or end inside a block, so text on either side of a fence counts if it holds statements.
    for opening, closing in itertools.pairwise([-1, *borders, len(lines)]) if borders else ():
        inside = lines[opening + 1 : closing]
        if any(map(_holds_code, inside)):
            blocks.append((opening + 1, "\n".join(inside)))
    if borders and not blocks:
        for number in borders:
            lines[number] = ""
        return [(0, "\n".join(lines))]
    return blocks


def _has_command_line(text: str) -> bool:
    return bool(_COMMAND_LINE.search("\n" + text))


def _is_border(line: str) -> bool:
    return bool(re.fullmatch(_FENCE, line) or _has_command_line(line))


def _borders(lines: list[str]) -> Iterator[int]:
    """The indexes of the fences and command lines, less those that a block comment quotes."""
    in_comment = False
    for number, line in enumerate(lines):
        if in_comment or line.lstrip().startswith("/*"):
            in_comment = "*/" not in line
        elif _is_border(line):
            yield number


def _new_side(diff: str) -> str:
    """The code after a patch. If it only removes lines, those are the code."""
    lines = ["" if line.startswith(_DIFF_HEADERS) else line for line in diff.split("\n")]
    has_new_side = any(line.strip() and not line.startswith("-") for line in lines)
    lines = ["" if has_new_side and line.startswith("-") else line for line in lines]
    return "\n".join(line[1:] if line.startswith(("+", "-")) else line for line in lines)


def _out_of_backticks(line: str) -> str:
    spans = [match[2] for match in re.finditer(_IN_BACKTICKS, line)]
    return max(spans, key=len) if spans else line


def _placed(lines: Iterable[tuple[int, str]]) -> str:
    """Text that has each of these lines at its index, and blank lines between."""
    parts, previous = [], 0
    for number, line in lines:
        parts += ["\n" * (number - previous), line]
        previous = number
    return "".join(parts)


def _is_prose(line: str) -> bool:
    return bool(line.strip()) and not re.match(_LIKE_CODE, line[:2000]) and not _BARE_CODE.match(line)


def _without_prose(text: str, *, is_log: bool = False) -> str:
    """Blanks the sentences before the code and, if there are any or the text is from a log, those after it."""
    first = _BARE_CODE.search(text)
    head = text[: first.start()].split("\n") if first else [""]
    if not is_log and all(line.lstrip().startswith(("//", ";")) for line in head if line.strip()):
        return text
    has_block_comment = any("/*" in line and not _is_prose(line) for line in head)
    if has_block_comment or not (is_log or any(map(_is_prose, head))):
        return text
    lines = text.split("\n")
    start = len(head) - 1
    # No part of a module stands before its first line. A fragment may begin with statements that we do not know.
    is_module = re.match(_MODULE_START, lines[start].lstrip()) and all(_before_code(line) is None for line in head)
    while start and not is_module and not _is_prose(lines[start - 1]):
        start -= 1
    end = len(lines)
    while end > start + 1 and (not lines[end - 1].strip() or _is_prose(lines[end - 1])):
        end -= 1
    return "\n" * start + "\n".join(lines[start:end])
