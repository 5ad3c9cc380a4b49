"""Finds the integers in a line as source code, compilers, debuggers and logs write them."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from gpudesc.findings import unreadable
from gpudesc.phrases import quote

_TOKEN = re.compile(r"(?:(?<![\w)\]])[-+])?[\w$%@](?:[\w$]++|['`.](?=\w))*+", re.ASCII)
_NUMBER = re.compile(
    r"([-+]?)(?:0x([0-9a-f]++)|0b([01]++)(?![0-9a-f])|(?:32|64)h([0-9a-f]++)|([0-9a-f]++)(h?))"
    r"(u?ll|llu|u?l|lu|u|[ui]size|u?i?(?:32|64))?"
)
_TYPE_WORD = re.compile(r"(?:[iusb]|u?int)(32|64)(?:_t)?|unsigned|long|int|const|constexpr|noundef|np\.u?int(32|64)")
_HALF = re.compile(r"(.*?)(?:(?<![a-z])|(?<=desc))(hi|high|upper|lo|low|lower)(?:_?(?:32|word|half))?_?")
_MEMORY_DUMP = re.compile(r"\s*0x[0-9a-f]++\s*(?:<.*>)?:((?:\s++-?(?:0x)?[0-9a-f]++)++)\s*")
_GROUPED = re.compile(r"-?\d{1,3}(?:,\d{3}){2,6}|(?:0x)?[0-9a-f]{4}(?: [0-9a-f]{4}){3}|0x[0-9a-f]{4} [0-9a-f]{4}")
_BYTES = re.compile(r"[0-9a-f]{2}(?: [0-9a-f]{2}){7}")
_LONGEST = 200


class Number(NamedTuple):
    """An unsigned value and the width that its size or spelling implies. `half` is "hi", "lo" or ""."""

    value: int
    width: int
    base: int
    half: str = ""


class Candidate(NamedTuple):
    """A number in a line. `meanings` has two entries if its digits could be decimal or hex, none if it is too big.

    `label` is the word that it is assigned to. `marked` says that its base is written out, as by 0x.
    """

    text: str
    label: str
    meanings: tuple[Number, ...]
    digits: int
    marked: bool
    alone: bool = False


def find_numbers(line: str, *, words: bool = False) -> list[Candidate]:
    """The numbers of a clean line, with halves and dumped bytes joined into 64 bits, or into 32 if `words`."""
    line = line.strip()
    lower = line.lower() if line.isascii() else "".join(c.lower() if c.isascii() else c for c in line)
    if _GROUPED.fullmatch(lower):
        line = lower = lower.replace(",", "").replace(" ", "")
    elif _BYTES.fullmatch(lower):
        return list(_join_dump([f"0x{byte}" for byte in lower.split()], words))
    elif (
        ":" in line and (dump := _MEMORY_DUMP.fullmatch(lower)) and (joined := list(_join_dump(dump[1].split(), words)))
    ):
        return joined
    found: list[tuple[Candidate, int, int]] = []
    label, label_end, width, prose = "", 0, 0, False
    for token in _TOKEN.finditer(lower):
        start, end = token.span()
        if typed := _TYPE_WORD.fullmatch(token[0]):
            width = int(typed[1] or typed[2] or 0)
            continue
        if label_end == start - 1 > 0 and lower[label_end] == "[" and lower[end : end + 1] == "]":
            continue
        attached = label and (start - label_end > 40 or "," not in lower[label_end:start])
        candidate = _candidate(token[0], width, line[start:end], label if attached else "")
        if candidate:
            found.append((candidate, start, end))
            label = ""
        elif token[0][0] != "$":
            label, label_end, prose = token[0], end, True
        width = 0
    if not found and re.fullmatch(r"[-+]?0[xb]\S*", lower):
        raise unreadable(f"{quote(line)} is not a well-formed number")
    candidates = _join_halves([c for c, _, _ in found] if words else list(_join_pairs(found, lower)))
    if not prose and (len(candidates) == 1 or all(candidate.marked for candidate in candidates)):
        return [candidate._replace(alone=True) for candidate in candidates]
    return candidates


def number_of(value: int, base: int, width: int = 0) -> Number | None:
    """A value as 32 or 64 bits, negative ones in two's complement; None if it needs more."""
    width = width if width == 64 or -(1 << 31) <= value < 1 << 32 else 64
    width = width or 32
    return Number(value & (1 << width) - 1, width, base) if -(1 << 63) <= value < 1 << 64 else None


def _candidate(token: str, width: int, text: str, label: str) -> Candidate | None:
    match = _NUMBER.fullmatch(token.replace("_", "").replace("'", "").replace("`", ""))
    if not match or token[0] == "_":
        return None
    sign, hexadecimal, binary, verilog, bare, h_suffix, _ = match.groups()
    digits = hexadecimal or binary or verilog or bare
    if bare and not h_suffix:
        if not bare.isdigit() and (len(bare) < 7 or not any(c.isdigit() for c in bare)) and len(bare) not in (8, 16):
            return None
        if len(bare) > 20 and not bare.strip("01"):
            bases = [2]
        elif not bare.isdigit():
            bases = [16]
        else:
            bases = [10, 16] if 4 <= len(bare) <= 16 and not sign and not width and not match[7] else [10]
    elif h_suffix and len(bare) < 7:
        return None
    else:
        bases = [2 if binary else 16]
    meanings = []
    for base in bases if len(digits) <= _LONGEST else []:
        # A small value counts as 64 bits only if it is written out in full.
        wide = (base, len(digits)) in ((16, 16), (2, 64)) or (width == 64 and sign == "-")
        if number := number_of(int(sign + digits, base), base, 64 if wide else 0):
            meanings.append(number)
    return Candidate(text, label, tuple(meanings), len(digits), not bare or bool(h_suffix))


def _is_word(candidate: Candidate) -> bool:
    return any(number.width == 32 for number in candidate.meanings)


def _joined(low: Candidate, high: Candidate, text: str, label: str) -> Candidate:
    """Halves are printed alike, so their readings pair up by base where one of them leaves the base open."""
    lows, highs = ([number for number in half.meanings if number.width == 32] for half in (low, high))
    pairs = [(a, b) for a in lows for b in highs if a.base == b.base] or [(lows[0], highs[0])]
    meanings = tuple(Number(b.value << 32 | a.value, 64, b.base) for a, b in pairs)
    return Candidate(text, label, meanings, 8 + high.digits, high.marked)


def _join_pairs(found: list[tuple[Candidate, int, int]], line: str) -> Iterator[Candidate]:
    """`{low, high}` as gdb and PTX write it, LLVM's `<i32 low, i32 high>`, and `high:low`."""
    index = 0
    while index < len(found):
        low, start, _ = found[index]
        index += 1
        if index < len(found) and _is_word(low) and _is_word(high := found[index][0]) and not high.label:
            end = found[index][2]
            opening = re.search(r"(?:\{|<\s*i32)\s*$", line[max(0, start - 12) : start])
            if line[found[index - 1][2] : found[index][1]] == ":" and low.digits == high.digits == 8:
                low = _joined(high, low, f"{low.text}:{high.text}", low.label)
                index += 1
            elif opening and line[end : end + 8].lstrip()[:1] in ("}", ">"):
                low = _joined(low, high, f"{{{low.text}, {high.text}}}", low.label)
                index += 1
        yield low


def _join_halves(candidates: list[Candidate]) -> list[Candidate]:
    """`hi=... lo=...` in either order. A half that stays single is marked as that half."""
    result: list[Candidate] = []
    waiting: dict[tuple[str, str], int] = {}
    for candidate in candidates:
        named = _HALF.fullmatch(candidate.label[-64:]) if _is_word(candidate) else None
        if not named:
            result.append(candidate)
            continue
        stem, half = named[1], "lo" if named[2].startswith("lo") else "hi"
        partner = waiting.pop((stem, "hi" if half == "lo" else "lo"), None)
        if partner is None:
            waiting[stem, half] = len(result)
            halves = tuple(number._replace(half=half) for number in candidate.meanings if number.width == 32)
            result.append(candidate._replace(meanings=halves))
        else:
            low, high = (candidate, result[partner]) if half == "lo" else (result[partner], candidate)
            result[partner] = _joined(low, high, f"hi={high.text} lo={low.text}", stem)
    return result


def _join_dump(items: list[str], words: bool) -> Iterator[Candidate]:
    """The little-endian values in a line of gdb's `x` command."""
    if any(len(item) > 20 for item in items):
        return
    if all(item.startswith("0x") for item in items):
        base, size = 16, max(len(item) - 2 for item in items) * 4
    elif all(item.lstrip("-").isdigit() for item in items):
        largest = max(abs(int(item)) for item in items)
        base, size = 10, 64 if largest >> 32 else 8 if largest < 256 and len(items) >= 4 else 32
    else:
        return
    size = next((bits for bits in (8, 16, 32, 64) if bits >= size), 0)
    if not size:
        return
    if size * len(items) % 32:
        raise unreadable(f"the memory dump holds {size * len(items) // 8} bytes", "Dump whole values, as with x/gx.")
    step = max(1, (32 if words else 64) // size)
    for start in range(0, len(items), step):
        group = items[start : start + step]
        value = sum((int(item, base) & (1 << size) - 1) << size * i for i, item in enumerate(group))
        number = Number(value, size * len(group), base)
        yield Candidate(" ".join(group), "", (number,), number.width // 4, True, alone=True)
