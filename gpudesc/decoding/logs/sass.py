"""Recognises lines of SASS, whose addresses and encodings must not be read as values."""

import re

_ENCODING = re.compile(r"/\* ?0x[0-9a-f]{16} ?\*/")
# An offset as nvdisasm and cuobjdump write it, or an address as cuda-gdb does, with the raw bytes of `disassemble /r`.
_PLACE = r"(?:/\*[0-9a-f]{4,8}\*/|\b0x[0-9a-f]{1,16}+(?: <.{1,400}?>)?:(?>(?:\s++(?:0x)?[0-9a-f]{2,16}\b){0,16}))"
_OPCODE = r"\s*+\{?\s*+(?:@!?U?P\w\s++)?(?P<opcode>[A-Z][A-Z0-9_]++(?:\.[\w.]++)?)"
# Left for re to compile when a line first needs them, as most logs hold no SASS.
_PLACED_INSTRUCTION = _PLACE + _OPCODE + r"(?=\s*+(?:;|$)|\s++(?:[-!|~]?(?:U?[RP]|S?B)[\dZT]|0x|[`\[]|\w++\[))"
_BARE_INSTRUCTION = _OPCODE + r"\s++U?[RP][\dZT]++,"


def sass_instruction(line: str) -> tuple[str, str] | None:
    """The opcode and operands of a line of SASS. Both are empty for the line that only ends an encoding."""
    has_capitals = line != line.lower()
    if has_capitals and (match := re.search(_PLACED_INSTRUCTION, line) or re.match(_BARE_INSTRUCTION, line)):
        return match["opcode"], _ENCODING.sub("", line[match.end() :])
    encoding = _ENCODING.search(line)
    if encoding and encoding.end() == len(line) and not re.search(r"desc|=", line, re.I):
        return "", ""
    return None
