"""Checks that A and B agree along K: within one MMA, and from one MMA to the next."""

from typing import NamedTuple

import numpy as np

from gpudesc.findings import Finding
from gpudesc.run.checks.layouts import Misfit
from gpudesc.run.checks.origins import ACCUMULATOR, origin_name
from gpudesc.run.machine.memory import GlobalMemory
from gpudesc.run.values import Array
from gpudesc.run_rules import K_ORDER


class AlongK(NamedTuple):
    """The origins of an operand's first row at each k. `across` is the step in the source to its second row."""

    origins: Array
    across: int

    @classmethod
    def of(cls, origins: Array, k: int, element_bits: int, *, is_k_major: bool) -> "AlongK | None":
        """From the origins of each row's parts. None unless they are known, and lie in global memory."""
        if is_k_major:
            in_part = k // origins.shape[1]
            line = origins[0, :: max(origins.shape[1] // k, 1), None] + np.arange(max(in_part, 1)) * element_bits // 8
            known, across = origins[:2], int(origins[1, 0] - origins[0, 0])
        else:
            line, known, across = origins[:, 0], origins[:, :1], 0
        return cls(line.ravel(), across) if known.min() > 0 and known.max() < ACCUMULATOR else None

    def first_out_of_order(self) -> Misfit | None:
        """For an MN-major operand, in which each k is a row."""
        step = int(np.abs(np.diff(self.origins)).min())
        expected = self.origins[0] + step * np.arange(len(self.origins))
        k = int((self.origins != expected).argmax())
        return Misfit(k, 0, int(self.origins[k]), int(expected[k])) if k else None

    def elements_after(self, earlier: "AlongK") -> int | None:
        """How far along K this slice lies from an earlier one. None if it is no part of the same rows."""
        half = len(self.origins) // 2
        distance, span = int(self.origins[0] - earlier.origins[0]), int(self.origins[half] - self.origins[0])
        if span <= 0 or distance * half % span or (self.across and abs(distance) >= abs(self.across)):
            return None
        return distance * half // span


def disagreement(a: AlongK, b: AlongK, before: tuple[AlongK, AlongK] | None, memory: GlobalMemory) -> Finding | None:
    """`before` are the operands of the last MMA into the same accumulator. A sparse A has half as many elements."""

    def name(operand: AlongK, k: int = 0) -> str:
        return origin_name(int(operand.origins[k]), memory)

    if len(a.origins) == len(b.origins):
        orders = [np.argsort(each.origins, kind="stable") for each in (a, b)]
        if (is_wrong := orders[0] != orders[1]).any():
            k = min(int(order[is_wrong.argmax()]) for order in orders)
            message = f"A and B hold K in different orders: at k = {k} the MMA multiplies {name(a, k)} by {name(b, k)}"
            return K_ORDER.warning(message, "Write both tiles with the same order along K.")
    if not before or any(
        memory.region_at(int(x.origins[0])) is not memory.region_at(int(y.origins[0]))
        for x, y in zip((a, b), before, strict=True)
    ):
        return None
    of_a, of_b = a.elements_after(before[0]), b.elements_after(before[1])
    if of_a is None or of_b is None or of_a * len(b.origins) == of_b * len(a.origins):
        return None
    message = f"since the last MMA into this accumulator, A has moved {of_a} elements along K, but B {of_b}"
    starts = f"A went from {name(before[0])} to {name(a)}, and B from {name(before[1])} to {name(b)}."
    return K_ORDER.warning(message, f"{starts} Check each descriptor's K step and stage, and the copies' coordinates.")
