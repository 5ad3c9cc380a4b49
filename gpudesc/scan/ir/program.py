"""What a front end hands to the checks: a module, its functions, and the instructions of interest in them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, Protocol

from gpudesc.scan.ir.nodes import Node


class Site(NamedTuple):
    """An instruction. `operands` are PTX operands, or the typed values of an intrinsic call whose `types` are given.

    `node` turns the text of an operand into the node for its value at this point, of a given width. `conditions` gives
    predicates that hold whenever the instruction runs.
    """

    line: int
    source: str | None
    opcode: str
    operands: Sequence[str]
    node: Callable[[str, int], Node]
    conditions: Callable[[], list[Node]]
    types: Sequence[str] | None = None


class Function(NamedTuple):
    """`sites` can be walked once. `cluster` is the CTAs that it demands."""

    name: str
    sites: Iterable[Site]
    target: str | None
    version: str | None = None
    cluster: int | None = None


class Module(Protocol):
    """A text in one language. It keeps no function that it has lifted, so a long file costs little memory.

    Each lifting makes new nodes, numbered from 0, so it needs an analysis of its own.
    """

    def functions(self) -> Iterator[Function]:
        """Each function in turn. At a damaged place it raises `InputError`, after giving those before it."""

    def function(self, name: str) -> Function | None:
        """The function of this name, if it is defined before any damaged place."""


def is_of_interest(opcode: str) -> bool:
    """For a PTX opcode, or an intrinsic's name without its prefix."""
    if opcode.startswith("tcgen05."):
        return ".cta_group" in opcode or ".cg" in opcode or opcode.startswith(("tcgen05.mma", "tcgen05.cp"))
    bulk = opcode.startswith(("cp.async.bulk.", "cp.reduce.async.bulk."))
    return opcode.startswith("wgmma.mma_async") or (
        bulk and not opcode.startswith(("cp.async.bulk.commit", "cp.async.bulk.wait"))
    )
