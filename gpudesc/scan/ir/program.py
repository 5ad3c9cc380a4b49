"""What the two front ends hand to the checks: functions, and the instructions of interest in them."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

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
    """`sites` can be walked only until the next function is asked for. `cluster` is the CTAs that it demands."""

    name: str
    sites: Iterable[Site]
    target: str | None
    version: str | None = None
    cluster: int | None = None


def is_of_interest(opcode: str) -> bool:
    """For a PTX opcode, or an intrinsic's name without its prefix."""
    if opcode.startswith("tcgen05."):
        return ".cta_group" in opcode or ".cg" in opcode or opcode.startswith(("tcgen05.mma", "tcgen05.cp"))
    bulk = opcode.startswith(("cp.async.bulk.", "cp.reduce.async.bulk."))
    return opcode.startswith("wgmma.mma_async") or (
        bulk and not opcode.startswith(("cp.async.bulk.commit", "cp.async.bulk.wait"))
    )
