"""A compact list of strings."""

import re
from array import array

# A name of PTX, or of a global in LLVM IR, where it may have hyphens or be quoted.
_NAME = re.compile(rb'@"[^"\n]*+"|@[-\w$.]++|[\w$%.]++')


class Texts:
    """Costs five bytes for each string beside its characters, where a list costs about sixty."""

    def __init__(self) -> None:
        self._bytes, self._ends = bytearray(), array("I", [0])

    def append(self, text: str) -> None:
        self._bytes += text.encode(errors="replace") + b"\n"
        self._ends.append(len(self._bytes))

    def __getitem__(self, index: int) -> str:
        return self._bytes[self._ends[index] : self._ends[index + 1] - 1].decode()

    def names(self) -> set[str]:
        """Every whole word in the strings. Those of LLVM's globals have their @."""
        return {name.decode(errors="replace") for name in set(_NAME.findall(self._bytes))}

    def match(self, pattern: re.Pattern[bytes]) -> bool:
        """Whether a pattern is found. To it, each string is a line."""
        return bool(pattern.search(self._bytes))

    def __len__(self) -> int:
        return len(self._ends) - 1
