"""From a tile, stored as TMA writes it, to its descriptors and boxes."""

from collections.abc import Iterator
from typing import Any, NamedTuple, SupportsIndex

import attrs

from gpudesc.arguments import to_integer
from gpudesc.descriptors.matrix import SMEM, SmemDescriptor, WgmmaDescriptor
from gpudesc.enums import ElementType, Major, Swizzle, to_element_type, to_major, to_swizzle
from gpudesc.findings import Finding, bad_argument, raise_errors, rule
from gpudesc.geometry.footprint import LBO, Steps
from gpudesc.geometry.storage import SLICE_BYTES, Storage, capacity_findings
from gpudesc.memory.layout import UNCONFIRMED, Layout
from gpudesc.memory.storage import Packing, operand_findings, storage_of, to_packing, to_shape
from gpudesc.phrases import hex_value, one_of, quote
from gpudesc.swizzles import ATOMS, Atom
from gpudesc.targets import WGMMA, Target, to_target

SHAPE = rule("tile.shape", "9.7.18.3.3", "A tile is a whole number of atoms and of K slices")
SWIZZLE = rule("tile.swizzle", "9.7.18.10.3", "The swizzle suits the tile's type and major-ness")
ALIGNMENT = rule("tile.alignment", "9.7.18.4.1", "A tile begins on a multiple of its swizzle's period")

LARGEST_BOX = 256
_WIDEST_FIRST = (Swizzle.B128, Swizzle.B64, Swizzle.B32, Swizzle.NONE)


class Slice(NamedTuple):
    """What one MMA reads: the tile from element `k` on."""

    k: int
    descriptor: SmemDescriptor | WgmmaDescriptor


class Box(NamedTuple):
    """One TMA copy: it writes to `address` the part of the tile that begins at (mn, k)."""

    mn: int
    k: int
    address: int


def _to_address(value: SupportsIndex) -> int:
    return to_integer(value, "address")


def _to_any_swizzle(value: Swizzle | str | None) -> Swizzle:
    # None stands only until the constructor has chosen.
    return None if value is None else to_swizzle(value)  # type: ignore[return-value]


@attrs.frozen(kw_only=True)
class Tile:
    """An operand tile of `shape` (MN, K) in shared memory. With no `swizzle` it takes the widest that fits."""

    shape: tuple[int, int] = attrs.field(converter=to_shape)
    type: ElementType = attrs.field(converter=to_element_type)
    major: Major = attrs.field(converter=to_major)
    swizzle: Swizzle = attrs.field(default=None, converter=_to_any_swizzle)
    address: int = attrs.field(default=0, converter=_to_address)
    target: Target = attrs.field(default=SMEM.default_target, converter=to_target)
    packing: Packing | None = attrs.field(default=None, converter=to_packing)

    def __attrs_post_init__(self) -> None:
        raise_errors(operand_findings(self.type, self._storage, self.major, self.target))
        if self._storage.pitch == 6:
            message = f"densely packed {self.type} is read in 48-byte slices, which tiles do not model"
            raise_errors([SHAPE.error(message, "Use padded packing, as base K does.")])
        if self.swizzle is None:
            object.__setattr__(self, "swizzle", self._widest() or self._swizzles[-1])
        raise_errors(self._faults())

    @property
    def _storage(self) -> Storage:
        return storage_of(self.type, self.packing)

    @property
    def _atom(self) -> Atom:
        return ATOMS[self.swizzle]

    @property
    def _swizzles(self) -> tuple[Swizzle, ...]:
        return (Swizzle.B128_ATOM32,) if self.major is Major.MN and self.type.bits == 32 else _WIDEST_FIRST

    def _multiples(self, swizzle: Swizzle) -> tuple[int, int]:
        """What MN and K must be multiples of."""
        width = self._storage.elements_in(ATOMS[swizzle].width)
        return (8, max(width, self.slice_k)) if self.major is Major.K else (max(width, 8), self.slice_k)

    def _widest(self) -> Swizzle | None:
        fitting = (s for s in self._swizzles if not any(map(int.__mod__, self.shape, self._multiples(s))))
        return next(fitting, None)

    def _faults(self) -> Iterator[Finding]:
        widest, kind = self._widest(), f"{self.major.upper()}-major {self.type}"
        if self.swizzle not in self._swizzles:
            message = f"swizzle is {self.swizzle}, must be {one_of(self._swizzles)} for {kind}"
            yield SWIZZLE.error(message, f"Use swizzle {widest or self._swizzles[-1]}.")
            return
        multiples = self._multiples(self.swizzle)
        mn, k = (-(-size // multiple) * multiple for size, multiple in zip(self.shape, multiples, strict=True))
        hint = f"Pad the shape to {mn},{k}" + (f", or use swizzle {widest}." if widest else ".")
        for name, size, multiple in zip(("MN", "K"), self.shape, multiples, strict=True):
            if size % multiple:
                yield SHAPE.error(
                    f"{name} is {size}, must be a multiple of {multiple} for {kind} with swizzle {self.swizzle}", hint
                )
        if self.address < 0 or self.address % self.alignment:
            message = (
                f"address is {quote(self.address)}, must be a multiple of {self.alignment} for swizzle {self.swizzle}"
            )
            yield ALIGNMENT.error(
                message, f"Align it to {quote(max(0, self.address + -self.address % self.alignment))}."
            )
        if self.address >> 32 > 0:
            yield ALIGNMENT.error("address is no offset into shared memory", "Convert the generic pointer first.")
        else:
            fits = (s for s in range(mn - multiples[0], 0, -multiples[0]) if not any(self._capacity(s * k)))
            smaller = next(fits, None)
            advice = f"The shape {smaller},{k} fits at this address." if smaller else "Lower the address, or shorten K."
            yield from self._capacity(self.shape[0] * self.shape[1], advice)

    def _capacity(self, elements: int, hint: str | None = None) -> Iterator[Finding]:
        return capacity_findings(
            self.address + elements * self._storage.pitch // 8, self.target, "the tile ends at byte", hint
        )

    @property
    def findings(self) -> tuple[Finding, ...]:
        """The warnings and notes that the tile earns."""
        found = [*self._faults()]
        if self._storage.padded and self.swizzle is not Swizzle.B128:
            found.append(
                SWIZZLE.warning(f"TMA writes padded {self.type} in rows of 128 bytes only, so no map has this box")
            )
        return (*found, *(finding for finding in self.layout().findings if finding.rule == UNCONFIRMED.name))

    @property
    def bytes(self) -> int:
        return self.shape[0] * self.shape[1] * self._storage.pitch // 8

    @property
    def alignment(self) -> int:
        """The swizzle's period, of which the address is a multiple."""
        return self._atom.size

    @property
    def slice_k(self) -> int:
        """The K of one dense MMA."""
        return self._storage.elements_in(SLICE_BYTES)

    @property
    def _rows(self) -> int:
        return self.shape[self.major is Major.MN]

    def _start(self, mn: int, k: int) -> int:
        row, column = (mn, k) if self.major is Major.K else (k, mn)
        atoms, byte = divmod(self._storage.byte_of(column), self._atom.width)
        return self.address + (atoms * self._rows + row) * self._atom.width + byte

    def descriptor(self, *, mn: int = 0, k: int = 0) -> SmemDescriptor | WgmmaDescriptor:
        """The descriptor of the MMA operand that begins at element (mn, k) of the tile."""
        multiples = self._multiples(self.swizzle)[0], self.slice_k
        for name, start, size, multiple in zip(("mn", "k"), (mn, k), self.shape, multiples, strict=True):
            if to_integer(start, name) not in range(0, size, multiple):
                raise bad_argument(f"{name} is {quote(start)}, must be a multiple of {multiple} below {size}")
        steps = Steps.of(self.major, self.swizzle)
        column = self._rows * self._atom.width
        strides: dict[str, Any] = {steps.along: column, steps.across: self._atom.size}
        if self.major is Major.K and self.swizzle is not Swizzle.NONE:
            strides[LBO] = 16
        cls = WgmmaDescriptor if self.target in WGMMA else SmemDescriptor
        return cls(start_address=self._start(int(mn), int(k)), swizzle=self.swizzle, target=self.target, **strides)

    @property
    def slices(self) -> tuple[Slice, ...]:
        return tuple(Slice(k, self.descriptor(k=k)) for k in range(0, self.shape[1], self.slice_k))

    def layout(self, k: int = 0) -> Layout:
        """The addresses of the slice that begins at element `k`."""
        shape = self.shape[0], self.slice_k
        return Layout(self.descriptor(k=k), type=self.type, major=self.major, shape=shape, packing=self.packing)

    @property
    def box(self) -> tuple[int, int]:
        """The TMA box that writes this layout, in elements, innermost first."""
        rows = next(rows for rows in range(LARGEST_BOX, 0, -8) if not self._rows % rows)
        return self._storage.elements_in(self._atom.width), rows

    @property
    def boxes(self) -> tuple[Box, ...]:
        """The copies of that box which fill the tile."""
        step_mn, step_k = self.box[::-1] if self.major is Major.K else self.box
        starts = ((mn, k) for mn in range(0, self.shape[0], step_mn) for k in range(0, self.shape[1], step_k))
        return tuple(sorted((Box(mn, k, self._start(mn, k)) for mn, k in starts), key=lambda box: box.address))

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
