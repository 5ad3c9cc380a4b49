"""Checks that A and B agree along K: within one MMA, and from one MMA to the next."""

from typing import NamedTuple

import numpy as np

from gpudesc.findings import Finding
from gpudesc.run.checks.misfits import Misfit
from gpudesc.run.checks.origins import ACCUMULATOR, origin_name
from gpudesc.run.machine.memory import GlobalMemory
from gpudesc.run.values import Array
from gpudesc.run_rules import K_ORDER


class AlongK(NamedTuple):
    """The origins of an operand's first row at each k, and those `along_mn` at its first k."""

    origins: Array
    along_mn: Array
    is_k_major: bool

    @classmethod
    def of(cls, origins: Array, k: int, element_bits: int, *, is_k_major: bool) -> "AlongK | None":
        """From the origins of each row's parts. None unless they are known, and lie in global memory."""
        if is_k_major:
            in_part = k // origins.shape[1]
            line = origins[0, :: max(origins.shape[1] // k, 1), None] + np.arange(max(in_part, 1)) * element_bits // 8
            along_mn, known = origins[:, 0], origins[:2]
        else:
            line, along_mn, known = origins[:, 0], origins[0], origins[:, :1]
        return cls(line.ravel(), along_mn, is_k_major) if known.min() > 0 and known.max() < ACCUMULATOR else None

    def first_out_of_order(self) -> Misfit | None:
        """For an MN-major operand, in which each k is a row."""
        step = int(np.abs(np.diff(self.origins)).min())
        expected = self.origins[0] + step * np.arange(len(self.origins))
        k = int((self.origins != expected).argmax())
        return Misfit((k - 1, k), (0,)) if k else None

    def elements_after(self, earlier: "AlongK") -> int | None:
        """How far along K this slice lies from an earlier one. None if it is no part of the same rows."""
        half = len(self.origins) // 2
        distance, span = int(self.origins[0] - earlier.origins[0]), int(self.origins[half] - self.origins[0])
        across = abs(int(self.along_mn[1] - self.along_mn[0])) if self.is_k_major else 0
        if span <= 0 or distance * half % span or 0 < across <= abs(distance):
            return None
        return distance * half // span

    def overlap(self, earlier: "AlongK", name: str, memory: GlobalMemory) -> str | None:
        """A hint, if this slice starts inside the last one. Convolutions do that on purpose."""
        along_mn = self.origins[0] in earlier.along_mn[1:]
        if not (along_mn or self.origins[0] in earlier.origins[1:]):
            return None
        start, end = (origin_name(int(each.origins[0]), memory) for each in (earlier, self))
        moves = f"From one MMA to the next, {name} moves from {start} to {end}"
        step = "its K step, which a descriptor counts in units of 16 bytes"
        if not along_mn:
            return f"{moves}, but each takes {len(self.origins)} elements of K. Check {step}."
        major, axis = "K-major" if self.is_k_major else "MN-major", "M" if name == "A" else "N"
        return f"{moves}. It is read as {major}, so that is along {axis}, not K. Check its transpose flag, and {step}."


Slices = tuple[AlongK | None, AlongK | None]


def disagreement(a: AlongK, b: AlongK, before: Slices | None, memory: GlobalMemory) -> Finding | None:
    """`before` are the operands of the last MMA into the same accumulator. A sparse A has half as many elements."""

    def name(operand: AlongK, k: int = 0) -> str:
        return origin_name(int(operand.origins[k]), memory)

    if len(a.origins) == len(b.origins):
        orders = [each.origins.argsort(kind="stable") for each in (a, b)]
        # A convolution takes its filter backwards.
        if (is_wrong := orders[0] != orders[1]).any() and (orders[0] != orders[1][::-1]).any():
            k = max(int(order[is_wrong.argmax()]) for order in orders)
            message = f"A and B hold K in different orders: at k = {k} the MMA multiplies {name(a, k)} by {name(b, k)}"
            return K_ORDER.warning(message, "Check each descriptor's LBO and SBO, and the order in which K is written.")
    last_a, last_b = before or (None, None)
    if not (last_a and last_b) or any(
        memory.region_at(int(x.origins[0])) is not memory.region_at(int(y.origins[0]))
        for x, y in ((a, last_a), (b, last_b))
    ):
        return None
    of_a, of_b = a.elements_after(last_a), b.elements_after(last_b)
    if of_a is None or of_b is None or of_a * len(b.origins) == of_b * len(a.origins):
        return None
    message = f"since the last MMA into this accumulator, A has moved {of_a} elements along K, but B {of_b}"
    starts = f"A went from {name(last_a)} to {name(a)}, and B from {name(last_b)} to {name(b)}."
    return K_ORDER.warning(message, f"{starts} Check each descriptor's K step and stage, and the copies' coordinates.")
