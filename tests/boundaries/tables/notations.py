"""Printed layouts: an atom's rows are as far apart as its swizzle is wide (PTX ISA Table 67)."""

from gpudesc.memory.notations.reading import read_text
from tests.boundaries.table import Table, error, note


@Table
def layout(xor=3, pitch=64, atoms=512, type="f16"):
    modes = f"((8,2),{8 << xor}):(({pitch},{atoms}),1)"
    return read_text(f"Sw<{xor},4,3> o smem_ptr[16b](unset) o {modes}", target="sm_100a", type=type).findings


for xor, pitch in [(1, 16), (2, 32), (3, 64)]:
    layout.limit(error("tile.layout"), "pitch", [pitch], [pitch // 2, pitch + 8], xor=xor, atoms=8 * pitch)
layout.limit(error("tile.layout"), "atoms", [512], [-512, 520, 768])
layout.expect(note("tile.layout"), atoms=1024)
layout.expect(note("tile.assumed"), type=None)
