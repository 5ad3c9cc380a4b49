"""A compact list of strings."""

import re
from array import array

_IN_A_NAME = re.compile(rb"[\w$%.]")


class Texts:
    """Costs five bytes for each string beside its characters, where a list costs about sixty."""

    def __init__(self) -> None:
        self._bytes, self._ends = bytearray(), array("I", [0])

    def append(self, text: str) -> None:
        self._bytes += text.encode(errors="replace") + b"\n"
        self._ends.append(len(self._bytes))

    def __getitem__(self, index: int) -> str:
        return self._bytes[self._ends[index] : self._ends[index + 1] - 1].decode()

    def mention(self, name: str) -> bool:
        """Whether any string has the name as a whole word."""
        spelled = name.encode(errors="replace")
        start = self._bytes.find(spelled)
        while start >= 0:
            end = start + len(spelled)
            if not (_IN_A_NAME.match(self._bytes, end) or (start and _IN_A_NAME.match(self._bytes, start - 1))):
                return True
            start = self._bytes.find(spelled, end)
        return False

    def match(self, pattern: re.Pattern[bytes]) -> bool:
        """Whether a pattern is found. To it, each string is a line."""
        return bool(pattern.search(self._bytes))

    def __len__(self) -> int:
        return len(self._ends) - 1
