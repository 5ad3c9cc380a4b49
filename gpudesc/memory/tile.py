"""From a tile, stored as TMA writes it, to its descriptors and boxes."""

from collections.abc import Iterable
from typing import Any, NamedTuple, SupportsIndex

import attrs

from gpudesc.arguments import Dtype, to_integer
from gpudesc.descriptors.base import Packed
from gpudesc.descriptors.matrix import SMEM, SmemDescriptor, WgmmaDescriptor
from gpudesc.enums import ElementType, Major, MajorName, Swizzle, to_element_type, to_major, to_swizzle
from gpudesc.findings import Finding, bad_argument, raise_errors
from gpudesc.geometry.footprint import LBO, SBO
from gpudesc.geometry.fragments import Index
from gpudesc.memory.formula import to_index
from gpudesc.memory.layout import UNCONFIRMED, Layout, operand_of
from gpudesc.memory.storage import Packing, storage_of, to_packing, to_shape
from gpudesc.memory.tiles.rules import tiling_findings
from gpudesc.memory.tiles.slice_answers import SliceAnswer, slice_answers
from gpudesc.memory.tiles.tiling import Tiling
from gpudesc.phrases import hex_value, quote
from gpudesc.targets import WGMMA, Target, to_target


class Slice(NamedTuple):
    """The part of a `Tile` that one MMA reads: its first element along K, and its descriptor.

    >>> from gpudesc.memory import Tile
    >>> tile = Tile(shape=(128, 128), type="bf16", major="k")
    >>> tile.slices[1].k, tile.slices[1].descriptor.start_address
    (16, 32)
    """

    k: int
    descriptor: SmemDescriptor | WgmmaDescriptor


class Box(NamedTuple):
    """One TMA copy into a `Tile`: it writes to `address` the part that begins at element (mn, k).

    >>> from gpudesc.memory import Tile
    >>> tile = Tile(shape=(128, 128), type="bf16", major="k")
    >>> tile.boxes
    (Box(mn=0, k=0, address=0), Box(mn=0, k=64, address=16384))
    """

    mn: int
    k: int
    address: int


class _Assumptions:
    """What `from_text` took for granted. It is no attrs field, so tiles compare and evolve by their arguments."""

    _assumed: tuple[Finding, ...] = ()


@attrs.frozen(kw_only=True, init=False)
class Tile(_Assumptions):
    """An MMA operand of `shape` (MN, K), stored in shared memory as TMA writes it. It gives its descriptors and boxes.

    With no `swizzle` it takes the widest that fits.

    >>> from gpudesc.memory import Tile
    >>> tile = Tile(shape=(128, 128), type="bf16", major="k")
    >>> str(tile.swizzle), tile.box
    ('128B', (64, 128))
    >>> hex(tile.descriptor(k=16).pack())
    '0x4000404000010002'
    """

    shape: tuple[int, int]
    type: ElementType
    major: Major
    swizzle: Swizzle
    address: int
    target: Target
    packing: Packing | None

    def __init__(
        self,
        *,
        shape: Iterable[SupportsIndex],
        type: ElementType | str | Dtype,
        major: MajorName,
        swizzle: Swizzle | str | SupportsIndex | None = None,
        address: SupportsIndex = 0,
        target: Target | str = SMEM.default_target,
        packing: Packing | str | None = None,
    ) -> None:
        shape = to_shape(shape)
        type = to_element_type(type)
        major = to_major(major)
        asked = None if swizzle is None else to_swizzle(swizzle)
        address = to_integer(address, "address")
        target = to_target(target)
        packing = to_packing(packing)
        tiling = Tiling(shape, type, storage_of(type, packing), major, asked or Swizzle.NONE, address)
        if asked is None:
            tiling = tiling._replace(swizzle=tiling.best_swizzle)
        raise_errors(tiling_findings(tiling, target))
        self.__attrs_init__(
            shape=shape, type=type, major=major, swizzle=tiling.swizzle, address=address, target=target, packing=packing
        )

    @property
    def findings(self) -> tuple[Finding, ...]:
        """The warnings and notes that the tile earns, and a note for each thing that `from_text` assumed."""
        unconfirmed = [finding for finding in self.layout().findings if finding.rule == UNCONFIRMED.name]
        return *tiling_findings(tiling_of(self), self.target), *unconfirmed, *self._assumed

    @property
    def bytes(self) -> int:
        return tiling_of(self).bytes

    @property
    def alignment(self) -> int:
        """The swizzle's period, of which the address is a multiple."""
        return tiling_of(self).atom.size

    @property
    def slice_k(self) -> int:
        """The K of one dense MMA."""
        return tiling_of(self).slice_k

    def descriptor(self, *, mn: int = 0, k: int = 0) -> SmemDescriptor | WgmmaDescriptor:
        """The descriptor of the MMA operand that begins at element (mn, k) of the tile."""
        tiling = tiling_of(self)
        mn = _to_start("mn", mn, size=self.shape[0], multiple=tiling.multiples[0])
        k = _to_start("k", k, size=self.shape[1], multiple=tiling.slice_k)
        offsets = tiling.offsets
        descriptor_class = WgmmaDescriptor if self.target in WGMMA else SmemDescriptor
        return descriptor_class(
            start_address=tiling.start_of(mn, k),
            leading_byte_offset=offsets[LBO],
            stride_byte_offset=offsets[SBO],
            swizzle=self.swizzle,
            target=self.target,
        )

    @property
    def slices(self) -> tuple[Slice, ...]:
        return tuple(Slice(k, self.descriptor(k=k)) for k in range(0, self.shape[1], self.slice_k))

    def check(self, descriptor: "str | Packed") -> tuple[Finding, ...]:
        """The tile's warnings, and each way in which a descriptor is not one of its slices."""
        return *self.findings, *_answer(self, descriptor).findings

    def locate(self, descriptor: "str | Packed") -> tuple[int, int] | None:
        """The (mn, k) of the slice that a descriptor reads, or None if it is no slice of the tile."""
        position = _answer(self, descriptor).position
        return None if position is None else (position.mn, position.k)

    def layout(self, k: int = 0) -> Layout:
        """The addresses of the slice that begins at element `k`."""
        shape = self.shape[0], self.slice_k
        return Layout(self.descriptor(k=k), type=self.type, major=self.major, shape=shape, packing=self.packing)

    def address_of(self, mn: Index, k: Index) -> Index:
        """The byte address of an element, after the swizzle: an integer, an array, or for a name a `Formula`.

        >>> from gpudesc.memory import Tile
        >>> tile = Tile(shape=(128, 64), type="bf16", major="k", address=1024)
        >>> tile.address_of(1, 0), tile.address_of("row", 0).to_c()
        (1168, 'row * 128 + (row & 7) * 16 + 1024')
        """
        return tiling_of(self).address_of(to_index(mn, "mn", self.shape[0]), to_index(k, "k", self.shape[1]))

    @property
    def box(self) -> tuple[int, int]:
        """The TMA box that writes this layout, in elements, innermost first."""
        return tiling_of(self).box

    @property
    def boxes(self) -> tuple[Box, ...]:
        """The copies of that box which fill the tile."""
        tiling = tiling_of(self)
        width, height = tiling.box
        mn_step, k_step = (height, width) if self.major is Major.K else (width, height)
        boxes = [
            Box(mn, k, tiling.start_of(mn, k))
            for mn in range(0, self.shape[0], mn_step)
            for k in range(0, self.shape[1], k_step)
        ]
        return tuple(sorted(boxes, key=lambda box: box.address))

    @classmethod
    def from_text(
        cls,
        text: str,
        *,
        shape: Iterable[SupportsIndex] | None = None,
        type: ElementType | str | Dtype | None = None,
        major: MajorName | None = None,
        swizzle: Swizzle | str | SupportsIndex | None = None,
        address: SupportsIndex | None = None,
        target: Target | str = SMEM.default_target,
        packing: Packing | str | None = None,
    ) -> "Tile":
        """The tile of a layout as CuTe, Triton or Gluon prints it, or of its first stage.

        The other arguments fill in what the text lacks. For a mere width the type is bf16, e4m3, tf32 or e2m1, and
        without `major` a tensor of Triton's is taken as [MN, K]. `findings` says what was assumed.

        >>> from gpudesc.memory import Tile
        >>> tile = Tile.from_text("S<3,4,3> o 0 o ((8,16),64):((64,512),1)", type="half")
        >>> tile == Tile(shape=(128, 64), type="f16", major="k", swizzle="128B")
        True
        """
        from gpudesc.memory.notations.reading import read_text

        found = read_text(
            text, shape=shape, type=type, major=major, swizzle=swizzle, address=address, target=target, packing=packing
        )
        tile = cls(**found.tile_arguments())
        object.__setattr__(tile, "_assumed", found.findings)
        return tile

    def to_cute(self) -> str:
        """The layout of (MN, K), as `cute::print` shows it.

        >>> from gpudesc.memory import Tile
        >>> Tile(shape=(128, 64), type="bf16", major="k").to_cute()
        'Sw<3,4,3> o smem_ptr[16b](unset) o (_128,_64):(_64,_1)'
        """
        from gpudesc.memory.notations.cute import cute_text

        return cute_text(tiling_of(self))

    def to_triton(self) -> str:
        """The type of a buffer of [MN, K] in Triton's IR. Raises `DescriptorError` if Triton has no such layout.

        >>> from gpudesc.memory import Tile
        >>> Tile(shape=(128, 64), type="bf16", major="k").to_triton()
        '!ttg.memdesc<128x64xbf16, #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, ...'
        """
        from gpudesc.memory.notations.triton import triton_text

        return triton_text(tiling_of(self))

    def to_json(self) -> dict[str, Any]:
        return {
            "slices": [{"k": k, "descriptor": hex_value(descriptor.pack(), 64)} for k, descriptor in self.slices],
            "box": list(self.box),
            "boxes": [box._asdict() for box in self.boxes],
            "swizzle": self.swizzle,
            "bytes": self.bytes,
            "alignment": self.alignment,
            "findings": [finding.to_json() for finding in self.findings],
        }

    def to_svg(self) -> str:
        """A picture of the slices and the TMA boxes, and of how the first atoms lie in shared memory."""
        from gpudesc.pictures.chunks import heading
        from gpudesc.pictures.plans import tile_svg

        atoms = whole = attrs.evolve(self.layout(), shape=self.shape)
        if self.major is Major.K and self.swizzle is not Swizzle.NONE:
            # No field of the descriptor leads to the next column of atoms.
            atoms = attrs.evolve(whole, shape=(self.shape[0], self.box[0]))
        title = f"{heading(operand_of(whole))}: {self.bytes} bytes at address {self.address}"
        slices = [(k, descriptor.start_address, descriptor.pack()) for k, descriptor in self.slices]
        return tile_svg(title, self.shape, slices, self.boxes, operand_of(atoms))

    _repr_svg_ = to_svg


def tiling_of(tile: Tile) -> Tiling:
    return Tiling(tile.shape, tile.type, storage_of(tile.type, tile.packing), tile.major, tile.swizzle, tile.address)


def _answer(tile: Tile, descriptor: "str | Packed") -> SliceAnswer:
    (answer,) = slice_answers(tiling_of(tile), tile.target, [descriptor], is_placed=tile.address != 0)
    return answer


def _to_start(name: str, value: int, *, size: int, multiple: int) -> int:
    start = to_integer(value, name)
    if start not in range(0, size, multiple):
        raise bad_argument(f"{name} is {quote(value)}, must be a multiple of {multiple} below {size}")
    return start
