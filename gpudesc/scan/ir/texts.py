"""A compact list of strings."""

from array import array


class Texts:
    """Costs four bytes for each string beside its characters, where a list costs about sixty."""

    def __init__(self) -> None:
        self._bytes, self._ends = bytearray(), array("I", [0])

    def append(self, text: str) -> None:
        self._bytes += text.encode(errors="replace")
        self._ends.append(len(self._bytes))

    def __getitem__(self, index: int) -> str:
        return self._bytes[self._ends[index] : self._ends[index + 1]].decode()

    def __len__(self) -> int:
        return len(self._ends) - 1
