"""What a front end hands to the checks: a module and its functions."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, Protocol

from gpudesc.scan.ir.sites import Site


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
