"""A tile in the notations of CuTe and Triton, and the descriptors of a layout that is no `Tile`."""

from typing import Any

from gpudesc.findings import InputError
from gpudesc.geometry.footprint import LBO, SBO
from gpudesc.memory.notations.cute import cute_text
from gpudesc.memory.notations.matching import Found, in_words
from gpudesc.memory.notations.triton import triton_text
from gpudesc.memory.tiles.tiling import Tiling
from gpudesc.phrases import count, hex_value
from gpudesc.render.terminal import Paint, finding_lines, table


def notations_json(tiling: Tiling) -> dict[str, Any]:
    """What the tile is, in gpudesc's terms and in the others'. `triton` is None if it has no such layout."""
    try:
        triton = triton_text(tiling)
    except InputError:
        triton = None
    return _operand_json(tiling) | {"cute": cute_text(tiling), "triton": triton}


def notation_lines(tiling: Tiling) -> list[str]:
    record = notations_json(tiling)
    return [f"{name}: {record[name.lower()]}" for name in ("CuTe", "Triton") if record[name.lower()]]


def _operand_json(tiling: Tiling) -> dict[str, Any]:
    return {"shape": list(tiling.shape), "type": tiling.type, "major": tiling.major, "swizzle": tiling.swizzle}


def _slices(found: Found) -> list[tuple[int, str, int]]:
    return [(k, hex_value(each.pack(), 64), each.start_address) for k, each in found.fit.slices(found.target)]


def slices_json(found: Found) -> dict[str, Any]:
    slices = [{"k": k, "descriptor": value} for k, value, _ in _slices(found)]
    findings = [finding.to_json() for finding in found.findings]
    return {"slices": slices, **_operand_json(found.fit.tiling), "findings": findings}


def slices_screen(found: Found, paint: Paint) -> list[str]:
    tiling, starts, offsets = found.fit
    return [
        paint(f"{in_words(tiling)}, {found.target}", "bold"),
        f"{count(len(starts), 'slice')} of K={tiling.slice_k}, with LBO {offsets[LBO]} and SBO {offsets[SBO]}:",
        *table([("k", "descriptor", "start"), *(list(map(str, row)) for row in _slices(found))]),
        *finding_lines(found.findings, paint),
    ]
