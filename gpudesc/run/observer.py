"""What a host of runs can be told while a kernel executes."""

from collections.abc import Mapping

from gpudesc.descriptors.reading import Reading
from gpudesc.memory.tensor_map import TensorMap
from gpudesc.run.machine.ctas import Cta
from gpudesc.run.program.typed import Typed
from gpudesc.run.values import Array


class Observer:
    """Callbacks by which a host follows a run.

    A subclass overrides what it wants to know. An instruction is given by its pc, for `Kernel.place_of`.
    """

    def before_map(self, cta: Cta, copy: Typed, address: int, data: Array) -> None:
        """A copy is about to read the map at a generic address. Its bytes may still be changed."""

    def saw_map(self, pc: int, tensor_map: TensorMap) -> None:
        """A copy goes through a legal map."""

    def saw_descriptors(self, pc: int, readings: Mapping[str, Reading]) -> None:
        """An instruction executes with these descriptors, by operand."""
