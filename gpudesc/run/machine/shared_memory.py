"""A CTA's shared memory."""

from typing import TYPE_CHECKING

import numpy as np

from gpudesc.ptx.shared_layout import FIRST_ADDRESS
from gpudesc.run.machine.memory import Block
from gpudesc.run.program.specials import GROUP_SCRATCH, GROUP_SCRATCH_START
from gpudesc.run.results import Stop
from gpudesc.run_rules import ADDRESS

if TYPE_CHECKING:
    from gpudesc.run.machine.ctas import Cta


class SharedMemory(Block):
    """The bytes of one CTA's shared memory.

    Offsets are addresses, and the system keeps the first 1,024 bytes.

    It starts with every bit set, which is a NaN, so that no result passes on zeros that nothing wrote.
    """

    def __init__(self, cta: "Cta") -> None:
        self.cta, self.end = cta, cta.cluster.grid.shared_end
        super().__init__(np.full(self.end + -self.end % FIRST_ADDRESS, 0xFF, np.uint8))

    def check_bounds(self, start: int, end: int) -> None:
        if start < FIRST_ADDRESS and (
            start < GROUP_SCRATCH_START or GROUP_SCRATCH not in self.cta.cluster.grid.kernel.operand_names
        ):
            message = f"it accesses shared memory at {start:#x}, before its first variable at {FIRST_ADDRESS:#x}"
            raise Stop(ADDRESS.error(message, "Was the variable's address left out, or divided by 16 twice?"))
        if end > self.end:
            dynamic = self.cta.cluster.grid.shape.shared
            message = f"it accesses shared memory up to {self.name_of(end)}, which is {end - self.end} bytes too far"
            hint = f"The launch gives {dynamic} dynamic bytes. Give it {dynamic + end - self.end} or more"
            raise Stop(ADDRESS.error(message, f"{hint}, or check the offsets."))

    def name_of(self, offset: int) -> str:
        """Such as "tiles + 1024"."""
        variables = self.cta.cluster.grid.kernel.shared.variables.values()
        variable = next((each for each in reversed(variables) if each.start <= offset), None)
        return f"{variable.label} + {offset - variable.start}" if variable else f"{offset:#x}"
