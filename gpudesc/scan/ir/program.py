"""What a front end hands to the checks: a module and its functions."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, Protocol

from gpudesc.scan.ir.joins import Joins
from gpudesc.scan.ir.leaves import Symbol
from gpudesc.scan.ir.nodes import Node
from gpudesc.scan.ir.sites import Site

# What printf and assert call. Neither touches what a kernel's checks are about.
HARMLESS_CALLS = ("vprintf", "__assertfail")


class Frame(NamedTuple):
    """What a function has around its instructions.

    It `is_whole` if it is a kernel that calls nothing of its own, so that what it lacks is truly missing. `shared` has
    the variables that get shared memory; if `is_in_order`, in the order in which ptxas places them.
    """

    is_whole: bool = False
    shared: Sequence[Symbol] = ()
    is_in_order: bool = False


def _no_stores(lines: range) -> Iterable[tuple[int, Node]]:
    return ()


class Function(NamedTuple):
    """`sites` can be walked once. `cluster` is the CTAs that it demands.

    `stores` gives the line and the address of each write by a thread to shared memory, within some lines.
    `joins` gives its control flow, or None for a fragment that has none.
    """

    name: str
    sites: Iterable[Site]
    target: str | None
    version: str | None = None
    cluster: int | None = None
    parameters: Sequence[str] = ()
    frame: Callable[[], Frame] = Frame
    stores: Callable[[range], Iterable[tuple[int, Node]]] = _no_stores
    joins: Callable[[], Joins | None] = lambda: None


class Module(Protocol):
    """A text in one language. It keeps no function that it has lifted, so a long file costs little memory.

    Each lifting makes new nodes, numbered from 0, so it needs an analysis of its own.
    """

    def functions(self) -> Iterator[Function]:
        """Each function in turn. At a damaged place it raises `InputError`, after giving those before it."""

    def function(self, name: str) -> Function | None:
        """The function of this name, if it is defined before any damaged place."""
