"""How messages spell lists, bit ranges and the user's own text."""

from collections.abc import Iterable, Sequence


def one_of(items: Iterable[object], joiner: str = "or") -> str:
    words = [str(item) for item in items]
    return f"{', '.join(words[:-1])} {joiner} {words[-1]}" if len(words) > 1 else "".join(words)


def did_you_mean(name: str | None, known: Iterable[str]) -> str | None:
    import difflib

    close = difflib.get_close_matches((name or "")[:80], list(known), 2)
    return f"Did you mean {one_of(close)}?" if close else None


def number_list(numbers: Iterable[int]) -> str:
    """Spell numbers with their long runs folded: "8, 16, 24, 32 or 48 to 256 in steps of 16"."""
    rest, parts = sorted(numbers), []
    while rest:
        step, length = rest[1] - rest[0] if len(rest) > 1 else 0, 1
        while length < len(rest) and rest[length] - rest[length - 1] == step:
            length += 1
        if length < 5:
            length = 1
            parts.append(str(rest[0]))
        else:
            parts.append(f"{rest[0]} to {rest[length - 1]}" + (f" in steps of {step}" if step > 1 else ""))
        rest = rest[length:]
    return one_of(parts)


def runs_of(mask: int) -> list[tuple[int, int]]:
    """The inclusive ranges of set bits, lowest first."""
    starts, ends = mask & ~(mask << 1), mask & ~(mask >> 1)
    places = range(mask.bit_length())
    return list(zip((b for b in places if starts >> b & 1), (b for b in places if ends >> b & 1), strict=True))


def bit_ranges(mask: int) -> str:
    return ", ".join(str(low) if low == high else f"{low}-{high}" for low, high in runs_of(mask))


def bit_names(mask: int) -> str:
    return f"{'bit' if mask.bit_count() == 1 else 'bits'} {bit_ranges(mask)}"


def hex_value(value: int, width: int) -> str:
    return f"0x{value:0{width // 4}x}"


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number} {noun if number == 1 else plural or noun + 's'}"


def printable(text: str) -> str:
    """The text with its control characters escaped, so that a terminal shows them and does not obey them."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text.replace("\t", " "))


def quote(value: object, limit: int = 60) -> str:
    """The user's value, short and harmless enough for a message."""
    if isinstance(value, int) and value.bit_length() > 128:
        return f"a number of {value.bit_length()} bits"
    text = str(value) if isinstance(value, str) else repr(value)
    text = printable(text if len(text) <= limit else text[: limit - 3] + "...")
    return f"'{text}'" if isinstance(value, str) else text


def warps_in_words(warps: Sequence[int]) -> str:
    """Such as "warps 0-3 and 8"."""
    runs = runs_of(sum(1 << warp for warp in set(warps)))
    spans = [str(low) if low == high else f"{low}-{high}" for low, high in runs]
    return f"warp{'s' * (len(set(warps)) > 1)} {one_of(spans, 'and')}"
