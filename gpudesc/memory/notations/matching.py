"""Settles what a printed layout leaves open so that descriptors read it, or says why none can."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from gpudesc.enums import ElementType, Major, Swizzle
from gpudesc.findings import (
    DescriptorError,
    Finding,
    bad_argument,
    errors_in,
    explain,
    raise_errors,
    rule,
)
from gpudesc.geometry.operand_rules import OVERLAP
from gpudesc.geometry.storage import CAPACITY, CHUNK, capacity_findings
from gpudesc.memory.notations import cute
from gpudesc.memory.notations.fitting import Fit, Fitting
from gpudesc.memory.notations.printed import ASSUMED, Given, Grouping, Printed, Xor, offsets_of
from gpudesc.memory.storage import Packing, operand_findings, storage_of
from gpudesc.memory.tiles.rules import TILE_ALIGNMENT, padded_shape, tiling_findings
from gpudesc.memory.tiles.tiling import Tiling
from gpudesc.phrases import count, hex_value, one_of
from gpudesc.swizzles import ATOMS, LONGEST_PERIOD
from gpudesc.targets import Target

LAYOUT = rule("tile.layout", "9.7.18.3.3", "Descriptors can describe a layout given in CuTe's or Triton's notation")
explain(
    LAYOUT,
    why="""A descriptor has a start, two strides and a swizzle. Within an atom of 8 rows the distance between rows is
        fixed: it is the swizzle's width, or 16 bytes without one. So an MMA cannot read padded rows, or a plain
        row-major matrix.""",
    example="""
        - gpudesc tile --type bf16 --from 'Sw<0,4,3> o (128,64):(72,1)'
        + gpudesc tile --type bf16 --from 'Sw<3,4,3> o (128,64):(64,1)'
    """,
    fix="Take the nearest tile, which the hint spells out. A swizzle avoids bank conflicts as padding does.",
    exceptions="A layout that descriptors can read gives a note if its atoms are not in the order of a `Tile`.",
)

T = ElementType
# The type that stands for each width, the likeliest first.
_TYPES = {16: T.BF16, 8: T.E4M3, 32: T.TF32, 4: T.E2M1, 1: T.B1, 6: T.E2M3}
_NO_TILE = "descriptors read this layout, but it is no Tile: a Tile is whole columns of atoms, one after another"


class Found(NamedTuple):
    """A layout that descriptors can describe. `findings` say what was assumed."""

    fit: Fit
    target: Target
    packing: Packing | None
    findings: tuple[Finding, ...]

    def tile_arguments(self) -> dict[str, Any]:
        """The arguments of `Tile`. Raises if the atoms are not in a tile's order."""
        tiling = self.fit.tiling
        if not self.fit.is_tile:
            first = hex_value(self.fit.slices(self.target)[0][1].pack(), 64)
            hint = f"Its first descriptor is {first}, and `gpudesc tile --from` lists all. {_nearest(tiling)}"
            raise DescriptorError([LAYOUT.error(_NO_TILE, hint)])
        fields = {name: getattr(tiling, name) for name in ("shape", "type", "major", "swizzle", "address")}
        return fields | {"target": self.target, "packing": self.packing}


class _LayoutReading(NamedTuple):
    """One choice of what a text leaves open: the width of an element, and whether its swizzle is meant for bytes."""

    type: ElementType
    packing: Packing | None
    on_bytes: Xor
    on_elements: Xor

    @property
    def bits(self) -> int:
        return storage_of(self.type, self.packing).pitch

    @property
    def swizzle(self) -> Swizzle | None:
        """The mode that is spelled, if descriptors have it."""
        spelled = self.on_bytes
        if self.on_elements.bits:
            spelled = self.on_elements._replace(base=self.on_elements.base + self.bits.bit_length() - 4)
        if self.on_elements.bits and self.on_bytes.bits:
            return None
        return next((each for each in ATOMS if Xor.of(each) == spelled), None) if spelled.bits else Swizzle.NONE

    def bit_address(self, pointer: int, offset: int) -> Callable[[int], int]:
        """The function from an element's offset to its place in shared memory."""
        bits, on_elements = self.bits, self.on_elements
        on_bits = self.on_bytes._replace(base=self.on_bytes.base + 3)
        return lambda element: on_bits(8 * pointer + on_elements(offset + element) * bits)


def _types(printed: Printed, given: Given) -> list[tuple[ElementType, Packing | None]]:
    """The types that the elements may have, each with its packing."""
    if printed.type and given.type and given.type not in (printed.type, T.TF32 if printed.type is T.F32 else None):
        raise bad_argument(f"type is given as {given.type}, but the layout's is {printed.type}", "Leave it out.")
    element = given.type or printed.type or _TYPES.get(printed.bits or 0)
    if printed.bits and not element:
        raise DescriptorError([LAYOUT.error(f"no MMA reads elements of {printed.bits} bits")])
    if not element:
        if not (printed.on_elements or given.swizzle):
            hint = "Give --type and, if the pointer has one, --swizzle. Or print the whole tensor."
            raise bad_argument("the layout shows neither the width of its elements nor a swizzle", hint)
        return [(_TYPES[bits], None) for bits in (16, 8, 32, 4)]
    packing = given.packing
    if packing is None and printed.bits and storage_of(element, None).pitch != printed.bits:
        packing = Packing.PADDED if printed.bits == 8 else Packing.DENSE
    if printed.bits not in (None, storage_of(element, packing).pitch):
        message = f"the layout's elements take {printed.bits} bits, and {element} as given does not"
        raise bad_argument(message, "Leave out --type and --packing.")
    return [(element, packing)]


def _readings(printed: Printed, given: Given) -> Iterator[_LayoutReading]:
    on_elements = printed.on_elements or Xor()
    for element, packing in _types(printed, given):
        if printed.on_bytes:
            yield _LayoutReading(element, packing, printed.on_bytes, on_elements)
        elif printed.on_elements:
            yield _LayoutReading(element, packing, Xor(), on_elements)
            if not printed.bits:
                # The DSL keeps the swizzle of bytes in a layout, until it moves it to a pointer.
                yield _LayoutReading(element, packing, on_elements, Xor())
        else:
            yield _LayoutReading(element, packing, Xor.of(given.swizzle) if given.swizzle in ATOMS else Xor(), Xor())


def _major_of(grouping: Grouping) -> Major | None:
    if 1 in grouping.k[1:2]:
        return Major.K
    return Major.MN if 1 in grouping.mn[1:2] else None


def _tiling(grouping: Grouping, reading: _LayoutReading, swizzle: Swizzle, major: Major) -> Tiling:
    return Tiling(grouping.shape, reading.type, storage_of(reading.type, reading.packing), major, swizzle, 0)


class _Match(NamedTuple):
    fit: Fit
    grouping: Grouping
    reading: _LayoutReading


def _matches(groupings: list[Grouping], readings: list[_LayoutReading], pointer: int, offset: int) -> Iterator[_Match]:
    """Each way to take the text under which descriptors read all of its elements.

    A swizzle may act as a narrower one on a few rows, so the swizzle that is spelled is tried for every type first.
    """
    spelled = [(reading, reading.swizzle or Swizzle.NONE) for reading in readings]
    choices = dict.fromkeys([*spelled, *itertools.product(readings, ATOMS)])
    for grouping in groupings:
        if major := _major_of(grouping):
            for reading, swizzle in choices:
                tiling = _tiling(grouping, reading, swizzle, major)
                fitting = Fitting(tiling, grouping, reading.bit_address(pointer, offset))
                if not any(fitting.faults()):
                    yield _Match(fitting.fit, grouping, reading)


def _is_whole_slices(tiling: Tiling) -> bool:
    """Whether the shape is one that MMAs read, although it may be narrower than an atom."""
    return padded_shape(tiling._replace(swizzle=Swizzle.NONE)) == tiling.shape


def _is_atom(tiling: Tiling) -> bool:
    """Whether it is one of CuTe's layout atoms. The DSL gives 8 rows to all of them."""
    return tiling.rows in (tiling.atom.rows, 8) and tiling.bytes == tiling.column_bytes


def matched(printed: Printed, given: Given) -> Found:
    readings, notes = list(_readings(printed, given)), list(printed.notes)
    pointer = printed.address if given.address is None else given.address
    if given.address is None and printed.is_generic:
        message = f"the pointer is a generic address, so it is taken modulo {LONGEST_PERIOD}"
        notes.append(ASSUMED.note(message, "Give --address for the start addresses of your kernel."))
    groupings = sorted(printed.groupings, key=lambda grouping: grouping.shape != given.shape)
    matches = _matches(groupings, readings, pointer, printed.offset)
    match = next((each for each in matches if _is_whole_slices(each.fit.tiling)), None)
    if not match or given.shape not in (None, match.grouping.shape):
        at_zero = next(_matches(printed.groupings[:1], readings, 0, 0), None)
        if at_zero and given.shape and _is_atom(at_zero.fit.tiling) and not printed.offset:
            tiling = at_zero.fit.tiling._replace(shape=given.shape, address=pointer)
            raise_errors(tiling_findings(tiling, given.target))
            match = at_zero._replace(fit=Fit.of(tiling))
            notes.append(ASSUMED.note("the layout is one swizzle atom, and is repeated in the order of a Tile"))
        elif not match:
            raise _wrong_size_or_place(at_zero.fit.tiling, given) if at_zero else _refusal(printed, readings, given)
    fit, grouping, reading = match
    notes += _assumptions(printed, given, grouping, reading)
    if not fit.is_tile:
        notes += _findings_without_tile(fit, grouping, given.target)
    raise_errors(notes)
    return Found(fit, given.target, reading.packing, tuple(notes))


def _assumptions(printed: Printed, given: Given, grouping: Grouping, reading: _LayoutReading) -> Iterator[Finding]:
    if not (printed.type or given.type):
        what = f"gives only a width of {reading.bits} bits" if printed.bits else f"fits elements of {reading.bits} bits"
        yield ASSUMED.note(f"the layout {what}, so {reading.type} is assumed", "Give --type for another.")
    if printed.on_elements and not printed.on_bytes and reading.on_bytes.bits:
        message = f"{reading.on_bytes} is taken as a swizzle of byte addresses, so it belongs on the tensor's pointer"
        yield ASSUMED.note(message)
    if len(stages := grouping.stages) > 1:
        step = stages[1] * reading.bits // 8
        apart = f"{step} bytes apart" if list(stages) == offsets_of(((len(stages), stages[1]),)) else "unevenly spaced"
        yield ASSUMED.note(f"the layout is taken as {count(len(stages), 'stage')}, {apart}; this is the first")


def _findings_without_tile(fit: Fit, grouping: Grouping, target: Target) -> Iterator[Finding]:
    """What `Tile` would judge, for a layout that has its atoms in another order."""
    tiling = fit.tiling
    whole = tiling._replace(shape=padded_shape(tiling), address=0)
    yield from (finding for finding in tiling_findings(whole, target) if finding.rule != CAPACITY.name)
    extent = (max(grouping.mn) + max(grouping.k) + 1) * tiling.storage.pitch // 8
    yield from capacity_findings(tiling.address + extent, target, "the layout ends at byte", None)
    if len({mn + k for mn in grouping.mn for k in grouping.k}) < len(grouping.mn) * len(grouping.k):
        yield OVERLAP.warning("some elements of the layout share an address")
    yield LAYOUT.note(_NO_TILE, _nearest(tiling))


def _nearest(tiling: Tiling) -> str:
    """The hint that names the nearest tile: with the same swizzle, if its atoms divide a row."""
    mn, k = tiling.shape
    padded_mn, padded_k = padded_shape(tiling)
    tiling = tiling._replace(shape=(padded_mn, k) if tiling.major is Major.K else (mn, padded_k))
    if tiling.swizzle not in tiling.swizzles or padded_shape(tiling) != tiling.shape:
        tiling = tiling._replace(swizzle=tiling.best_swizzle)
        tiling = tiling._replace(shape=padded_shape(tiling))
    return f"The nearest tile is {in_words(tiling)}: {cute.cute_text(tiling)}"


def in_words(tiling: Tiling) -> str:
    mn, k = tiling.shape
    return f"{mn} x {k} {tiling.type}, {tiling.major.upper()}-major, swizzle {tiling.swizzle}"


def _wrong_size_or_place(tiling: Tiling, given: Given) -> DescriptorError:
    """The error for a layout whose elements would lie right at address 0."""
    if _is_whole_slices(tiling):
        unit = CHUNK if tiling.swizzle is Swizzle.NONE else tiling.atom.size
        message = f"the layout's pointer or offset is no multiple of {unit} bytes, as swizzle {tiling.swizzle} needs"
        return DescriptorError([TILE_ALIGNMENT.error(message, f"Align the buffer to {tiling.atom.size} bytes.")])
    if _is_atom(tiling):
        return bad_argument("the layout is one swizzle atom, which is less than an MMA reads", "Give --shape MN,K.")
    return DescriptorError(errors_in(tiling_findings(tiling, given.target)))


def _refusal(printed: Printed, readings: list[_LayoutReading], given: Given) -> DescriptorError:
    """The error with the reason why no descriptor can describe the layout, and the nearest tile."""
    grouping = printed.groupings[0]
    major = _major_of(grouping) or given.major or Major.K
    rows = grouping.mn if major is Major.K else grouping.k

    def row_bytes(reading: _LayoutReading) -> int:
        return rows[1] * reading.bits // 8 if len(rows) > 1 else 0

    def likeness(reading: _LayoutReading) -> tuple[bool, bool]:
        swizzle = reading.swizzle
        return swizzle is not None, swizzle is not None and ATOMS[swizzle].width == row_bytes(reading)

    reading = max(readings, key=likeness)
    tiling = _tiling(grouping, reading, reading.swizzle or Swizzle.NONE, major)
    if not _major_of(grouping):
        reason = "its elements are adjacent neither along MN nor along K"
    elif reading.swizzle:
        reason = next(Fitting(tiling, grouping, reading.bit_address(0, 0)).faults())
    else:
        units = [(reading.on_bytes, "bytes"), (reading.on_elements, f"{reading.bits}-bit elements")]
        own = one_of((f"{xor} of {unit}" for xor, unit in units if xor.bits), "and")
        reason = f"its swizzle is {own}, and a descriptor has {one_of(map(Xor.of, ATOMS))} of bytes"
    # Rows that are as wide as a swizzle can stay as they are.
    kept = [swizzle for swizzle in tiling.swizzles if ATOMS[swizzle].width == row_bytes(reading)]
    if kept or tiling.swizzle is Swizzle.NONE:
        tiling = tiling._replace(swizzle=kept[0] if kept else tiling.best_swizzle)
    hint = _nearest(tiling)
    if not (printed.on_bytes or printed.on_elements or given.swizzle) and kept:
        hint = f"If the pointer has a swizzle, give --swizzle {kept[0]}. {hint}"
    others = errors_in(operand_findings(tiling.type, tiling.storage, major, given.target))
    return DescriptorError([LAYOUT.error(f"no descriptor can describe this layout: {reason}", hint), *others])
