"""The interface between the front ends and the rules: one lifted function at a time.

A front end keeps no function that it has handed over, so a long file costs little memory. Each function's nodes are
numbered from 0, so each needs its own analyses. Where the text is damaged, a front end raises `InputError`.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from gpudesc.ptx.declarations import Variable
from gpudesc.scan.ir.control import ControlFlow
from gpudesc.scan.ir.nodes import Node
from gpudesc.scan.ir.sites import Site

# The functions behind printf and assert. A call to either does nothing that a rule is about.
HARMLESS_CALLS = ("vprintf", "__assertfail")


class Frame(NamedTuple):
    """What the rules know about a function apart from its instructions.

    `is_whole` says that it is a kernel which calls no other code that matters, so an instruction that it lacks is truly
    missing. `shared` has the variables that get shared memory, and `is_in_order` says that ptxas places them in that
    order.
    """

    is_whole: bool
    shared: Sequence[Variable]
    is_in_order: bool


class Function(NamedTuple):
    """One lifted function. Its `sites` can be iterated only once. `cluster` is the number of CTAs that it requires.

    `frame`, `stores` and `control_flow` are computed only when they are called. `stores` gives the line and the address
    of each store by a thread to shared memory, within a range of lines. `control_flow` gives None for a fragment whose
    branches cannot be followed. `results` has, by an instruction's index, its value if an analysis has reached it, and
    `place_of` its line and its source lines. Machine code has neither.
    """

    name: str
    sites: Iterable[Site]
    target: str | None
    cluster: int | None
    frame: Callable[[], Frame]
    stores: Callable[[range], Iterable[tuple[int, Node]]]
    control_flow: Callable[[], ControlFlow | None]
    version: str | None = None
    parameters: Sequence[str] = ()
    results: Sequence[Node | None] = ()
    place_of: Callable[[int], tuple[int, Sequence[str]]] = lambda index: (0, ())
