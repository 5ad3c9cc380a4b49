"""A compact list of strings, for the operands of a function's many instructions."""

import re
from array import array

# Turns each byte that no PTX name has into a space. Splitting at those is much faster than searching with a pattern.
_ONLY_NAMES = bytes(byte if bytes([byte]).isalnum() or byte in b"_$%." else ord(" ") for byte in range(256))


class Texts:
    """A list of strings in one buffer. Each costs five bytes beside its characters, where a list costs about sixty."""

    def __init__(self) -> None:
        self._bytes, self._ends = bytearray(), array("I", [0])

    def append(self, text: str) -> None:
        self._bytes += text.encode(errors="replace") + b"\n"
        self._ends.append(len(self._bytes))

    def __getitem__(self, index: int) -> str:
        return self._bytes[self._ends[index] : self._ends[index + 1] - 1].decode()

    def names(self) -> set[str]:
        """Every PTX name that occurs in the strings."""
        return set(self._bytes.translate(_ONLY_NAMES).decode().split())

    def matches(self, pattern: re.Pattern[bytes]) -> set[str]:
        """Every text that a pattern matches. The pattern sees each string as a line."""
        return {match[0].decode(errors="replace") for match in pattern.finditer(self._bytes)}

    def __len__(self) -> int:
        return len(self._ends) - 1
