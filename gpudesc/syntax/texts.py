"""A compact list of strings, for the operands of a function's many instructions."""

import re
from array import array

# A name of PTX, or of a global in LLVM IR, where it may have hyphens or be quoted.
_NAME = re.compile(rb'@"[^"\n]*+"|@[-\w$.]++|[\w$%.]++')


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
        """Every name that occurs in the strings. Those of LLVM's globals keep their @."""
        return {name.decode(errors="replace") for name in set(_NAME.findall(self._bytes))}

    def match(self, pattern: re.Pattern[bytes]) -> bool:
        """Whether a pattern is found anywhere. The pattern sees each string as a line."""
        return bool(pattern.search(self._bytes))

    def __len__(self) -> int:
        return len(self._ends) - 1
