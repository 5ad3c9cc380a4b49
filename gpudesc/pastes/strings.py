"""Logged text inside a quoted string: the message of a JSON or logfmt record, or any string with escaped newlines."""

import re
from typing import NamedTuple

from gpudesc.pastes.prefixes import Process

# The patterns are left for re to compile, as most logs have no strings.
_STRING = r"""(?x)
    (?: ["'](?P<key>[\w@.-]{1,60}+)["']\s*+:\s*+ | \b(?P<name>\w{1,60}+)= )?
    (?: (?<![\w\\])b?(?P<quote>["'])(?P<contents>(?>(?:[^"'\\]++|\\.|(?!(?P=quote))["'])*))(?P=quote)?
      | (?:(?<=MESSAGE":)|(?<=MESSAGE":[ ]))\[(?P<bytes>[\d,\s]++)\] )
"""
_MESSAGE_KEY = r"(?i)@?(?:log|m|msg|(?:\w+[._])?message|textPayload|_raw)"
# These keys may as well hold a single word or number, which is then no message.
_LIKELY_KEY = r"(?i)text|content|output|std(?:out|err)|data|code"
_VALUE_KEY = r"(?i)desc(?!ri[bp]ti)|opaque"
_PROCESS_MEMBER = r"""(?ix)
    \b(?:\w*(?:rank|pid)|process|_?host(?:name)?|(?:pod|container)(?:_?name|_id)?) ["']?[:=]\s*+["']?([\w.-]++)
"""
# A statement whose strings are its own: a directive, an instruction, a comment or inline assembly.
_CODE = r"""^[-+\s]*+(?:[.%@!;]|//)|(?:\basm|inline_asm|inline_ptx)\b(?!\[)|\.file\s"""
_CUDA_TEMPLATE = r"\[%\d|%%\w"
# An escaped zero byte shows binary data, unless it is the terminator of a C string.
_BINARY = r"""(?<!\\)\\(?:x00|000)(?!["']\W*$)"""
_NEWLINE = r"(?<!\\)(?:\\\\)*\\n|\\n.*\\n"
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "\\": "\\", '"': '"', "'": "'", "/": "/"}


class Unpacked(NamedTuple):
    """The `messages` in a line's strings, and the `envelope` that is left without them.

    If the line `is_record` of a structured log, its members may name the `process`.
    """

    messages: list[str]
    envelope: str = ""
    is_record: bool = False
    process: Process = ()


def unpacked(line: str) -> Unpacked | None:
    """The logged text in a line without its prefix, or None if the line is itself the text."""
    if re.search(_BINARY, line):
        return None
    strings = list(re.finditer(_STRING, line))
    if "\\n" in line and "\\n" in re.sub(_STRING, "", line):
        # The text was copied from inside a string, unless the backslash belongs to a Windows path.
        return None if re.search(r"\b[A-Z]:\\", line) else Unpacked([_unescaped(line)])
    messages = _messages_of_record(line, strings)
    taken = [string for string in strings if string.span() in messages or _holds_lines(string, line)]
    if not taken or (not messages and _is_code(line, taken[0])):
        return None
    # Some records have their message twice: as it was logged, and as it was formatted.
    first = next(iter(messages.values()), None)
    copies = [string for string in strings if first and string.span() not in messages and _repeats(string, first)]
    spans = sorted({string.span() for string in taken + copies})
    ends, starts = [0, *(end for _, end in spans)], [*(start for start, _ in spans), len(line)]
    envelope = " ".join(line[end:start] for end, start in zip(ends, starts, strict=True))
    process = tuple(re.findall(_PROCESS_MEMBER, envelope)) if len(messages) == 1 else ()
    return Unpacked([_text_of(string) for string in taken if string not in copies], envelope, bool(messages), process)


def _key_of(string: re.Match[str]) -> str:
    return string["key"] or string["name"] or ""


def _is_word(string: re.Match[str]) -> bool:
    return bool(re.fullmatch(r"[-+\w.]*", string["contents"] or ""))


def _messages_of_record(line: str, strings: list[re.Match[str]]) -> dict[tuple[int, int], re.Match[str]]:
    """The strings that are lines of a log by their place in a record or in a list of lines, by their spans."""
    if re.match(r"""\s*+\[\s*+["']""", line) and re.fullmatch(r"[\s,\[\]]*+", re.sub(_STRING, "", line)):
        is_list_of_lines = len(strings) > 2 * sum(_is_word(string) for string in strings if string["contents"])
        return {string.span(): string for string in strings if is_list_of_lines}
    if not re.match(r"""\s*+(?:\[?\{\s*+["']|"[^"]*+"\s*+:|[\w.]++=)""", line):
        return {}
    keys = [key for key in map(_key_of, strings) if re.fullmatch(_MESSAGE_KEY, key)]
    keys += [key for key in map(_key_of, strings) if key.lower() in ("event", "body", "line")]
    keys += [_key_of(each) for each in strings if re.fullmatch(_LIKELY_KEY, _key_of(each)) and not _is_word(each)]
    return {string.span(): string for string in strings if keys and _key_of(string) == keys[0]}


def _repeats(string: re.Match[str], message: re.Match[str]) -> bool:
    is_message = re.fullmatch(_MESSAGE_KEY, _key_of(string)) or _key_of(string) == "text"
    return bool(is_message) and (message["contents"] or "") in (string["contents"] or "")


def _holds_lines(string: re.Match[str], line: str) -> bool:
    """Whether a string has escaped newlines, or is a line's only content, as in jq's output."""
    if re.search(_VALUE_KEY, _key_of(string)):
        return False
    is_whole_line = not _key_of(string) and len(string[0]) == len(line.strip().removesuffix(","))
    if is_whole_line and string[0].startswith('"') and string[0].endswith('"'):
        return not _is_word(string)
    return bool(re.search(_NEWLINE, string["contents"] or ""))


def _is_code(line: str, string: re.Match[str]) -> bool:
    before = line[: string.start()]
    return bool(re.search(_CODE, before) if before.strip() else re.search(_CUDA_TEMPLATE, line))


def _text_of(string: re.Match[str]) -> str:
    if numbers := string["bytes"]:
        # journald gives a message with colours in it as a list of bytes.
        return bytes(int(number) % 256 for number in re.findall(r"\d{1,3}", numbers)).decode(errors="replace")
    return _unescaped(string["contents"])


def _unescaped(text: str) -> str:
    """Undoes the escapes of JSON and of Python. Any other backslash stays."""
    return re.sub(r"\\(?:u([\da-fA-F]{4})|x([\da-fA-F]{2})|(.))", _escaped_character, text)


def _escaped_character(escape: re.Match[str]) -> str:
    if escape[3]:
        return _ESCAPES.get(escape[3], escape[0])
    character = chr(int(escape[1] or escape[2], 16))
    # Half of a surrogate pair could not be printed.
    return "" if character == "\0" or "\ud800" <= character <= "\udfff" else character
