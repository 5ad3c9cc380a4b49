"""Spells SASS's tensor-memory instructions, other than MMAs and allocations, as PTX."""

import re
from collections.abc import Sequence

from gpudesc.scan.frontends.sass.operands import SassOperands, inside_brackets
from gpudesc.scan.frontends.sass.spelling import Spelling, cta_group, vector
from gpudesc.scan.frontends.sass.writes import vector_length

_UTCCP = re.compile(r"UTCCP\.T\.S(?:\.2CTA)?(?:\.(\d\w++))?(?:\.(U\w++))?")
_COPY_SHAPES = {
    None: ".128x256b",
    "4dp256bit": ".4x256b",
    "128dp128bit": ".128x128b",
    "2x64dp128bit_lw02_lw13": ".64x128b.warpx2::02_13",
    "2x64dp128bit_lw01_lw23": ".64x128b.warpx2::01_23",
    "4x32dp128bit": ".32x128b.warpx4",
}
_COPY_FORMATS = {None: "", "U6x16P32": ".b8x16.b6x16_p32", "U4x16P64": ".b8x16.b4x16_p64"}

_ACCESS = re.compile(r"(?:LD|ST)TM(?:\.STAT)?(?:\.(16dp\w++))?(?:\.x(\d{1,3}))?(\.PACK16BIT|\.EXPAND16BIT)?(\..*)?")
# ptxas makes two instructions of a 16x32bx2. Each is read as one whose halves lie at the same place.
_ACCESS_SHAPES = {
    None: "32x32b",
    "16dp64bit": "16x64b",
    "16dp128bit": "16x128b",
    "16dp256bit": "16x256b",
    "16dp32bit_t0_t15": "16x32bx2",
    "16dp32bit_t16_t31": "16x32bx2",
}


def tmem_copy(opcode: str, operands: Sequence[str], read: SassOperands) -> Spelling:
    parts = _UTCCP.fullmatch(opcode)
    if not (parts and parts[1] in _COPY_SHAPES and parts[2] in _COPY_FORMATS and len(operands) == 2):
        return Spelling("tcgen05.cp")
    values = {"%dst": lambda: read.address(operands[0]), "%src": lambda: read.pair(inside_brackets(operands[1]))}
    spelled = f"tcgen05.cp{cta_group(opcode.split('.'))}{_COPY_SHAPES[parts[1]]}{_COPY_FORMATS[parts[2]]}"
    return Spelling(spelled, ["[%dst]", "%src"], values)


def tmem_access(opcode: str, operands: Sequence[str], read: SassOperands) -> Spelling:
    """Spell a tcgen05.ld or st. A load that also reduces reads what the plain one does, and is spelled as that."""
    is_load, parts = opcode.startswith("LDTM"), _ACCESS.fullmatch(opcode)
    name = "tcgen05.ld" if is_load else "tcgen05.st"
    addresses = [operand for operand in operands if operand.startswith("tmem[")]
    if not (parts and parts[1] in _ACCESS_SHAPES and len(addresses) == 1) or (parts[4] and ".STAT" not in opcode):
        return Spelling(name)
    shape, registers = _ACCESS_SHAPES[parts[1]], vector("r", vector_length(opcode))
    packing = ".pack::16b" if is_load else ".unpack::16b"
    place = ["[%address]", "0"] if shape == "16x32bx2" else ["[%address]"]
    return Spelling(
        f"{name}.sync.aligned.{shape}.x{parts[2] or 1}{packing if parts[3] else ''}.b32",
        [registers, *place] if is_load else [*place, registers],
        {"%address": lambda: read.address(addresses[0])},
    )


def tmem_shift(opcode: str, operands: Sequence[str], read: SassOperands) -> Spelling:
    if len(operands) != 1:
        return Spelling("tcgen05.shift")
    spelled = f"tcgen05.shift{cta_group(opcode.split('.'))}.down"
    return Spelling(spelled, ["[%address]"], {"%address": lambda: read.address(operands[0])})


def commit(opcode: str, operands: Sequence[str], read: SassOperands) -> Spelling:
    _, *modifiers = opcode.split(".")
    is_multicast = "MULTICAST" in modifiers
    if not {"2CTA", "MULTICAST"}.issuperset(modifiers) or len(operands) != (3 if is_multicast else 2):
        return Spelling("tcgen05.commit")
    values = {"%mbarrier": lambda: read.address(operands[0]), "%mask": lambda: read.word(operands[2])}
    head = f"tcgen05.commit{cta_group(modifiers)}.mbarrier::arrive::one.shared::cluster"
    if is_multicast:
        return Spelling(f"{head}.multicast::cluster.b64", ["[%mbarrier]", "%mask"], values)
    return Spelling(f"{head}.b64", ["[%mbarrier]"], values)
