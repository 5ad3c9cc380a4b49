"""What a front end hands to the checks: one function at a time.

A front end keeps no function that it has lifted, so a long file costs little memory. Each function's nodes are numbered
from 0, so it needs an analysis of its own. At a damaged place a front end raises `InputError`.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from gpudesc.ptx.declarations import Variable
from gpudesc.scan.ir.control import ControlFlow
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
    shared: Sequence[Variable] = ()
    is_in_order: bool = False


def _no_stores(lines: range) -> Iterable[tuple[int, Node]]:
    return ()


class Function(NamedTuple):
    """`sites` can be walked once. `cluster` is the CTAs that it demands.

    `stores` gives the line and the address of each write by a thread to shared memory, within some lines.
    `control_flow` gives its control flow, or None for a fragment that has none.
    """

    name: str
    sites: Iterable[Site]
    target: str | None
    version: str | None = None
    cluster: int | None = None
    parameters: Sequence[str] = ()
    frame: Callable[[], Frame] = Frame
    stores: Callable[[range], Iterable[tuple[int, Node]]] = _no_stores
    control_flow: Callable[[], ControlFlow | None] = lambda: None
