"""Which tiles an MMA can read and TMA can write."""

from collections.abc import Iterator

from gpudesc.enums import Swizzle
from gpudesc.findings import Finding, explain, rule
from gpudesc.geometry.storage import capacity_findings
from gpudesc.memory.storage import operand_findings
from gpudesc.memory.tiles.tiling import Tiling
from gpudesc.phrases import one_of, quote
from gpudesc.targets import Target

TILE_SHAPE = rule("tile.shape", "9.7.18.3.3", "A tile is a whole number of atoms and of K slices")
TILE_SWIZZLE = rule("tile.swizzle", "9.7.18.10.3", "The swizzle suits the tile's type and major-ness")
TILE_ALIGNMENT = rule("tile.alignment", "9.7.18.4.1", "A tile begins on a multiple of its swizzle's period")

explain(
    TILE_SHAPE,
    why="""A tile is built of atoms, blocks of 8 rows that are as wide as the swizzle, and an MMA reads it in slices of
        32 bytes of K. Under the 128B swizzle a row of an atom holds 64 elements of bf16, so a K-major tile's K is a
        multiple of 64.""",
    example="""
        - gpudesc tile --type bf16 --major k --shape 128,96 --swizzle 128B
        + gpudesc tile --type bf16 --major k --shape 128,96 --swizzle 64B
    """,
    fix="Pad the tile, or take a narrower swizzle. If you leave the swizzle out, gpudesc picks the widest that fits.",
)
explain(
    TILE_ALIGNMENT,
    why="""A swizzle is computed from bits of the shared-memory address, and not from the row's number in the tile. So
        the tile has the layout that everyone expects only if it starts where the pattern does. TMA itself asks for only
        128 bytes, which is too little.""",
    example="""
        - gpudesc tile --type bf16 --major k --shape 128,64 --swizzle 128B --address 1152
        + gpudesc tile --type bf16 --major k --shape 128,64 --swizzle 128B --address 2048
    """,
    fix="""Align it to 1024 bytes for the 128B swizzle, 512 for 64B and 256 for 32B. Give an offset into shared memory,
        not a generic pointer.""",
    exceptions="""The ISA also allows other starts, with a base offset in the descriptor, which tiles do not use. In a
        kernel, `scan` applies the milder rule slice.start.""",
)

# Shared-memory addresses have 32 bits.
_LEAST_GENERIC_POINTER = 2**32


def tiling_findings(tiling: Tiling, target: Target) -> Iterator[Finding]:
    """What is wrong with a tile. A wrong type or swizzle ends the findings, since the other limits depend on them."""
    if unreadable := list(operand_findings(tiling.type, tiling.storage, tiling.major, target)):
        yield from unreadable
        return
    if tiling.storage.pitch == 6:
        message = f"densely packed {tiling.type} is read in 48-byte slices, which tiles do not model"
        yield TILE_SHAPE.error(message, "Use padded packing, as base K does.")
        return
    if tiling.swizzle not in tiling.swizzles:
        message = f"swizzle is {tiling.swizzle}, must be {one_of(tiling.swizzles)} for {_in_words(tiling)}"
        yield TILE_SWIZZLE.error(message, f"Use swizzle {tiling.best_swizzle}.")
        return
    yield from _shape(tiling)
    yield from _alignment(tiling)
    if tiling.address >= _LEAST_GENERIC_POINTER:
        yield TILE_ALIGNMENT.error("address is no offset into shared memory", "Convert the generic pointer first.")
    elif any(_capacity(tiling, target)):
        yield from _capacity(tiling, target, _how_to_fit(tiling, target))
    if tiling.storage.padded and tiling.swizzle is not Swizzle.B128:
        yield TILE_SWIZZLE.warning(f"TMA writes padded {tiling.type} in rows of 128 bytes only, so no map has this box")


def _in_words(tiling: Tiling) -> str:
    return f"{tiling.major.upper()}-major {tiling.type}"


def padded_shape(tiling: Tiling) -> tuple[int, int]:
    mn, k = tiling.shape
    mn_multiple, k_multiple = tiling.multiples
    return mn + -mn % mn_multiple, k + -k % k_multiple


def _shape(tiling: Tiling) -> Iterator[Finding]:
    for name, size, multiple in zip(("MN", "K"), tiling.shape, tiling.multiples, strict=True):
        if size % multiple:
            message = (
                f"{name} is {size}, must be a multiple of {multiple}"
                f" for {_in_words(tiling)} with swizzle {tiling.swizzle}"
            )
            mn, k = padded_shape(tiling)
            alternative = f", or use swizzle {tiling.widest_fit}" if tiling.widest_fit else ""
            yield TILE_SHAPE.error(message, f"Pad the shape to {mn},{k}{alternative}.")


def _alignment(tiling: Tiling) -> Iterator[Finding]:
    address, period = tiling.address, tiling.atom.size
    if address < 0 or address % period:
        message = f"address is {quote(address)}, must be a multiple of {period} for swizzle {tiling.swizzle}"
        aligned = max(0, address + -address % period)
        yield TILE_ALIGNMENT.error(message, f"Align it to {quote(aligned)}.")


def _capacity(tiling: Tiling, target: Target, hint: str | None = None) -> Iterator[Finding]:
    return capacity_findings(tiling.address + tiling.bytes, target, "the tile ends at byte", hint)


def _how_to_fit(tiling: Tiling, target: Target) -> str:
    mn, k = padded_shape(tiling)
    step, _ = tiling.multiples
    for smaller in range(mn - step, 0, -step):
        if not any(_capacity(tiling._replace(shape=(smaller, k)), target)):
            return f"The shape {smaller},{k} fits at this address."
    return "Lower the address, or shorten K."
