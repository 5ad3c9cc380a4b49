"""Finds bytes that are brought from global memory for an MMA, and that nothing reads."""

import attrs
import numpy as np

from gpudesc.geometry.storage import CHUNK
from gpudesc.run.machine.ctas import Cta
from gpudesc.run.values import Array


@attrs.define
class Batch:
    """The chunks that one execution of a copy or a store brought."""

    pc: int
    chunks: Array
    unread: int
    reader: int | None = None


class UnreadBytes:
    """The bytes that copies have brought into one CTA, and that nothing has read yet.

    Tails and masks skip some bytes. So an instruction is cleared for good once one of its batches is read whole.
    """

    def __init__(self, cta: Cta, cleared: set[int]) -> None:
        self._cleared = cleared
        self._batches: dict[int, Batch] = {}
        self._batch_of: Array = np.zeros(len(cta.shared.data) // CHUNK, np.int32)
        self._count = 0

    def bring(self, pc: int, chunks: Array) -> None:
        if pc not in self._cleared and len(chunks := np.unique(chunks)):
            self._count += 1
            self._batches[self._count] = Batch(pc, chunks, len(chunks))
            self._batch_of[chunks] = self._count

    def read(self, chunks: Array, mma_pc: int | None) -> None:
        if self._batches and (numbers := self._batch_of.take(chunks)).any():
            self._batch_of[chunks] = 0
            for number, count in zip(*np.unique(numbers[numbers > 0], return_counts=True), strict=True):
                if batch := self._batches.get(number):
                    batch.unread -= count
                    batch.reader = batch.reader or mma_pc
                    if batch.unread <= 0:
                        self._cleared.add(batch.pc)
                        self._batches = {key: each for key, each in self._batches.items() if each.pc != batch.pc}

    @property
    def partly_multiplied(self) -> list[Batch]:
        return [batch for batch in self._batches.values() if batch.reader and batch.pc not in self._cleared]
