"""Lines that debuggers and disassemblers print: memory dumps and SASS."""

import re

from gpudesc.decoding.formats import Options, readings_of
from gpudesc.decoding.logs.halves import are_instructions
from gpudesc.decoding.logs.names import NO_NAME, Role, name_of
from gpudesc.decoding.logs.runs import Run
from gpudesc.decoding.numbers import WORD_LIMIT, Numeral, little_endian
from gpudesc.findings import unreadable

_DUMP = re.compile(r"0x0*+[0-9a-f]{0,12}+\s*+(?:<(?P<symbol>.*)>)?:(?P<items>\s[-\s0-9a-fx]++)", re.I)
_ITEM_LENGTH = 20
_ENCODING = re.compile(r"/\* ?0x[0-9a-f]{16} ?\*/")
# An offset as nvdisasm and cuobjdump write it, or an address as cuda-gdb does, with the raw bytes of `disassemble /r`.
_PLACE = r"(?:/\*[0-9a-f]{4,8}\*/|\b0x[0-9a-f]{1,16}+(?: <.{1,400}?>)?:(?>(?:\s++(?:0x)?[0-9a-f]{2,16}\b){0,16}))"
_OPCODE = r"\s*+\{?\s*+(?:@!?U?P\w\s++)?(?P<opcode>[A-Z][A-Z0-9_]++(?:\.[\w.]++)?)"
# Left for re to compile when a line first needs them, as most logs hold no SASS.
_PLACED_INSTRUCTION = _PLACE + _OPCODE + r"(?=\s*+(?:;|$)|\s++(?:[-!|~]?(?:U?[RP]|S?B)[\dZT]|0x|[`\[]|\w++\[))"
_BARE_INSTRUCTION = _OPCODE + r"\s++U?[RP][\dZT]++,"


def dump_run(line: str, options: Options) -> Run | None:
    """The little-endian values in a line of gdb's `x` command."""
    match = _DUMP.fullmatch(line)
    items = match["items"].lower().split() if match else []
    if not match or not items or any(len(item) > _ITEM_LENGTH for item in items):
        return None
    if all(re.fullmatch(r"0x[0-9a-f]{1,16}", item) for item in items):
        base, needed = 16, 4 * max(len(item.removeprefix("0x")) for item in items)
    elif all(re.fullmatch(r"-?\d+", item) for item in items):
        base, needed = 10, _decimal_width([abs(int(item)) for item in items])
        if not match["symbol"] and needed == 32 and all(len(item) <= 4 for item in items):
            return None
    else:
        return None
    width = next(bits for bits in (8, 16, 32, 64) if bits >= needed)
    if width * len(items) % 32:
        raise unreadable(f"the memory dump holds {width * len(items) // 8} bytes", "Dump whole values, as with x/gx.")
    symbol = (match["symbol"] or "").partition("+")[0][-80:]
    name = name_of((symbol,)) if symbol else NO_NAME
    as_words = options.format in ("idesc", "tmem") or name.format == "idesc"
    step = max(1, (32 if as_words else 64) // width)
    numerals = []
    for start in range(0, len(items), step):
        group = items[start : start + step]
        whole = little_endian(" ".join(group), [int(item, base) for item in group], width, base)
        numerals += _unfused(whole, options) if step > 1 else [whole]
    # Whoever dumps memory wants to see all of it, whatever its symbol is called.
    return Run(name._replace(role=Role.DESCRIPTOR, own=True, half=""), numerals, "[")


def _decimal_width(values: list[int]) -> int:
    if max(values) >= WORD_LIMIT:
        return 64
    return 8 if max(values) < 256 and len(values) >= 4 else 32


def _unfused(whole: Numeral, options: Options) -> list[Numeral]:
    """Two words in memory are halves of one value, unless only apart do they make sense."""
    if whole.words or options.format or readings_of(whole.meanings[0], options)[0].legal:
        return [whole]
    high, low = (little_endian(f"{word:#010x}", [word], 32) for word in divmod(whole.value, WORD_LIMIT))
    return [low, high] if are_instructions(low, high, options) else [whole]


def sass_instruction(line: str) -> tuple[str, str] | None:
    """The opcode and operands of a line of SASS. Both are empty for the line that only ends an encoding."""
    has_capitals = line != line.lower()
    if has_capitals and (match := re.search(_PLACED_INSTRUCTION, line) or re.match(_BARE_INSTRUCTION, line)):
        return match["opcode"], _ENCODING.sub("", line[match.end() :])
    encoding = _ENCODING.search(line)
    if encoding and encoding.end() == len(line) and not re.search(r"desc|=", line, re.I):
        return "", ""
    return None
