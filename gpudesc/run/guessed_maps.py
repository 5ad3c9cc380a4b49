"""A guess at a tensor map that a launch does not give: from Triton's metadata, or from what the MMAs need."""

import functools
import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

from gpudesc.enums import ElementType
from gpudesc.findings import DescriptorError
from gpudesc.intrinsics.tensor import FOUR_ROWS
from gpudesc.intrinsics.tensor_map_ops import CODE_NAMES, MapField
from gpudesc.memory.maps.format import SIZE as MAP_BYTES
from gpudesc.memory.tensor_map import TiledMap
from gpudesc.run.machine.ctas import Cta
from gpudesc.run.program.kernel import Kernel
from gpudesc.run.program.typed import Typed
from gpudesc.scan import MapNeed, Report, scan

# Every guessed size and stride. It holds a few tiles of most kernels.
GUESSED_NUMBER = 256
_MOST_BOX_ROWS = 256


def _map_with(data_type: str, box: Sequence[int], swizzle: Any) -> TiledMap | None:
    dims = [max(size, GUESSED_NUMBER if axis < 2 else 1) for axis, size in enumerate(box)]
    try:
        return TiledMap(type=data_type, dims=dims, box=box, swizzle=swizzle)
    except DescriptorError:
        return None


class MapGuesser:
    """Guesses the tensor maps of one kernel."""

    def __init__(self, text: str, kernel: Kernel, metadata: Mapping[str, Any]) -> None:
        self._text, self._kernel, self._metadata = text, kernel, metadata

    def guess(self, index: int, offset: int, cta: Cta, copy: Typed) -> tuple[TiledMap | None, bool]:
        """The map at an offset in a parameter, and whether its box surely has the size that the kernel expects."""
        if from_triton := self._tritons(index):
            return from_triton, True
        rank = len(copy["coordinates"])
        if "src" in copy.draft.fields:
            # Nothing says what a store's map is like, and the smallest box does no harm.
            return _map_with("u64", [2, *[1] * (rank - 1)], "none"), True
        need = self._needs.get((index, offset))
        if not need:
            return None, False
        # A box holds at least what the MMAs read, also where the kernel expects fewer bytes.
        size = max(need.box_bytes or 0, 0 if need.is_exact else self._share_of_expected_bytes(cta, copy))
        rows = 1 if copy["mode"] in FOUR_ROWS else size // need.inner_bytes
        in_column = math.gcd(rows, _MOST_BOX_ROWS) if rows > _MOST_BOX_ROWS else max(rows, 1)
        box = [need.inner_bytes // self._element_bytes, in_column, rows // in_column, 1, 1][:rank]
        guess = _map_with(f"u{8 * self._element_bytes}", box, need.swizzle)
        return guess, bool(guess) and size == need.box_bytes

    def _tritons(self, index: int) -> TiledMap | None:
        parameters = self._kernel.entry.parameters
        place = sum(each.size == MAP_BYTES for each in parameters[:index])
        try:
            meta = self._metadata["tensordesc_meta"][place]
            return _map_with(
                CODE_NAMES[MapField.ELEMTYPE][meta["elem_type"]], meta["block_size"][::-1], meta["swizzle"]
            )
        except (LookupError, TypeError):
            return None

    def _share_of_expected_bytes(self, cta: Cta, copy: Typed) -> int:
        """What an mbarrier still expects, shared out among the loads from this one to the next use of an mbarrier."""
        expected = max((each.expected_bytes - each.completed_bytes for each in cta.mbarriers.values()), default=0)
        following = map(self._kernel.opcode_at, range(copy.instruction.pc, len(self._kernel.code)))
        opcodes = itertools.takewhile(lambda opcode: not opcode.startswith("mbarrier"), following)
        return expected // sum(opcode.startswith("cp.async.bulk.tensor") for opcode in opcodes)

    @functools.cached_property
    def _report(self) -> Report:
        return scan(self._text)

    @functools.cached_property
    def _needs(self) -> dict[tuple[int | None, int], MapNeed]:
        own = [each for each in self._report.memory if each.function == self._kernel.name]
        return {(need.index, need.offset): need for each in own for need in each.map_needs}

    @functools.cached_property
    def _element_bytes(self) -> int:
        """Those of the first MMA's A, as its opcode or its descriptor says."""
        for instruction in self._report.instructions:
            types = instruction.opcode.split(".")[-2:-1] if instruction.family.startswith("wgmma") else []
            types += [reading.fields["a_type"] for reading in instruction.operands.get("idesc", ())]
            if instruction.function == self._kernel.name and types and types[0] in list(ElementType):
                return max(ElementType(types[0]).bits // 8, 1)
        return 2
