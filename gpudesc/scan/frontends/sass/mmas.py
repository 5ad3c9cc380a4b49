"""Spells SASS's MMAs as PTX: tcgen05.mma for Blackwell, and wgmma for Hopper."""

import re
from collections.abc import Sequence

from gpudesc.bits.known import KnownBits
from gpudesc.descriptors.instruction import PLAIN, SCALED
from gpudesc.scan.frontends.sass.operands import SassOperands, immediate, inside_brackets
from gpudesc.scan.frontends.sass.spelling import Spelling, cta_group, flag, vector
from gpudesc.scan.frontends.sass.writes import vector_length
from gpudesc.targets import Target

_TCGEN05_MODIFIERS = {"2CTA", "WS", "ASHIFT", "4X", "BLOCK16", "LUTB"}
_TCGEN05_OPERANDS = re.compile(
    r"""(?P<a>(?:gdesc|tmem)\[[^\]]++\](?P<a_use>[.\w]*+)),(?P<b>gdesc\[\w++\](?P<b_use>[.\w]*+)),
    (?P<d>tmem\[[^\]]++\]),(?P<metadata>tmem\[\w++\]),idesc\[(?P<idesc>\w++)\],
    (?:tmem\[(?P<scales>\w++)\],|(?P<mask>UR\w++),)?(?P<adds>!?UP\w)(?:,(?P<scale>0x\w))?""",
    re.X,
)
# By whether an operand is taken from the collector, and whether it is kept there.
_COLLECTOR_USES = {(False, True): "fill", (True, True): "use", (True, False): "lastuse", (False, False): "discard"}
_COLLECTOR_BUFFER = re.compile(r"\.BUFFER(\d)")
# The kinds that share UTCHMMA with f16, by their code for the type of A or B.
_KINDS_BY_TYPE = {2: "tf32", 3: "ti16"}
_UE8M0 = 1

# cuSPARSELt's sparse MMAs have .REGOFFSET, and the same operands as the others.
_WGMMA_SHAPE = re.compile(
    r"(?P<unit>[HQIB])GMMA(?P<sparse>\.SP)?(?:\.REGOFFSET)?\.64x(?P<n>\d{1,3})x(?P<k>\d{1,3})(?P<types>[.\w]*+)"
)
_WGMMA_OPERANDS = re.compile(
    r"""R\d++,(?:(?P<negated>-?)(?P<a>R\d++|RZ),)?gdesc\[(?P<descriptors>\w++)\](?P<options>(?:\.(?:neg|tnsp)[AB])*),
    R\w++(?:,(?P<adds>!?UP\w))?(?P<sparsity>,R\w++(?:,0x\w)?)?(?:,gsb\d)?""",
    re.X,
)
_A_REGISTERS = 4


def idesc_of(operands: Sequence[str]) -> str | None:
    """The register that holds a tcgen05 MMA's instruction descriptor."""
    parts = _TCGEN05_OPERANDS.fullmatch(",".join(operands))
    return parts["idesc"] if parts else None


def tcgen05_mma(opcode: str, operands: Sequence[str], read: SassOperands, idesc: KnownBits) -> Spelling:
    """Spell a tcgen05.mma. Machine code has lost `.sp` and part of the kind, so those are inferred from `idesc`."""
    family, *modifiers = opcode.split(".")
    parts = _TCGEN05_OPERANDS.fullmatch(",".join(operands))
    kind = parts and _kind(family, modifiers, idesc, is_scaled=bool(parts["scales"]))
    if not (parts and kind and _TCGEN05_MODIFIERS.issuperset(modifiers)):
        return Spelling("tcgen05.mma")
    is_ws, has_table, a_in_tmem = "WS" in modifiers, "LUTB" in modifiers, parts["a"].startswith("tmem")
    is_sparse = not has_table and _code(idesc, "sparse") == 1
    words = [
        "tcgen05.mma",
        ".ws" if is_ws else "",
        ".sp" if is_sparse else "",
        cta_group(modifiers),
        f".kind::{kind}",
        ".decompress::lut::b" if has_table else "",
        ".ashift" if "ASHIFT" in modifiers else "",
        _collector("a", parts["a_use"]),
        _collector(f"b{_buffer(parts['b_use'])}" if is_ws else "b", parts["b_use"]),
    ]
    texts = ["[%d]", "[%a]" if a_in_tmem else "%a", "%b"]
    if is_sparse or has_table:
        texts.append("[%metadata]")
    texts.append("%idesc")
    if parts["scales"]:
        texts += ["[%scale_a]", "[%scale_b]"]
    texts.append(flag(parts["adds"], read))
    if is_ws and parts["mask"] not in (None, "URZ"):
        texts.append("%mask")
    if parts["scale"]:
        texts.append(str(immediate(parts["scale"])))
    values = {
        "%d": lambda: read.address(parts["d"]),
        "%a": lambda: read.address(parts["a"]) if a_in_tmem else read.pair(inside_brackets(parts["a"])),
        "%b": lambda: read.pair(inside_brackets(parts["b"])),
        "%metadata": lambda: read.address(parts["metadata"]),
        "%idesc": lambda: read.word(parts["idesc"]),
        "%scale_a": lambda: read.word(parts["scales"]),
        "%scale_b": lambda: read.word(parts["scales"], 1),
        "%mask": lambda: read.pair(parts["mask"]),
    }
    return Spelling("".join(words), texts, values)


def _code(idesc: KnownBits, name: str, *, is_scaled: bool = False) -> int | None:
    """What a field of the instruction descriptor holds, if that is known."""
    declared = SCALED if is_scaled else PLAIN
    field = declared.layout(Target.SM_107A, declared.kinds[-1] if is_scaled else declared.kinds[0]).fields[name]
    return field.extract(idesc.value) if idesc.covers(field.mask) else None


def _kind(family: str, modifiers: Sequence[str], idesc: KnownBits, *, is_scaled: bool) -> str | None:
    match family, is_scaled:
        case "UTCHMMA", False:
            code = _code(idesc, "a_type")
            return _KINDS_BY_TYPE.get((_code(idesc, "b_type") if code is None else code) or 0, "f16")
        case "UTCIMMA", False:
            return "i8"
        case "UTCQMMA", _:
            return "mxf8f6f4.block_scale" if is_scaled else "f8f6f4"
        case "UTCOMMA", True if "4X" in modifiers or "BLOCK16" in modifiers:
            return "mxf4nvf4.block_scale.block16"
        case "UTCOMMA", True:
            is_mx = _code(idesc, "scale_type", is_scaled=True) == _UE8M0
            return "mxf4.block_scale" if is_mx else "mxf4nvf4.block_scale.block32"
    return None


def _buffer(suffixes: str) -> str:
    found = _COLLECTOR_BUFFER.search(suffixes)
    return found[1] if found else "0"


def _collector(name: str, suffixes: str) -> str:
    return f".collector::{name}::{_COLLECTOR_USES['_REUSE' in suffixes, '_KEEP' in suffixes]}" if suffixes else ""


def is_invented(opcode: str, operands: Sequence[str], read: SassOperands) -> bool:
    """Whether an instruction is the dummy MMA with which ptxas commits an empty group. Its descriptors are 0."""
    if opcode != "HGMMA.64x8x16.F16" or len(operands) < 4 or operands[3] != "!UPT":
        return False
    return all(read.word(inside_brackets(operands[1]), step) is read.values.zero for step in range(4))


def wgmma(opcode: str, operands: Sequence[str], read: SassOperands) -> Spelling:
    """Spell a wgmma. `gdesc[URn]` names four registers: A's descriptor, even if A is in registers, and then B's."""
    shape, parts = _WGMMA_SHAPE.fullmatch(opcode), _WGMMA_OPERANDS.fullmatch(",".join(operands))
    types = shape and _wgmma_types(shape["unit"], shape["types"].lower().split(".")[1:])
    if not (shape and parts and types):
        return Spelling("wgmma.mma_async")
    options = parts["options"]
    texts = [vector("d", vector_length(opcode)), vector("a", _A_REGISTERS) if parts["a"] else "%a", "%b"]
    if shape["sparse"]:
        texts += ["%metadata", "0"]
    texts.append(flag(parts["adds"] or "UPT", read))
    if shape["unit"] in "HQ":
        texts += ["-1" if parts["negated"] or "negA" in options else "1", "-1" if "negB" in options else "1"]
    if shape["unit"] == "H" and "tf32" not in types:
        texts += [str(int(f"tnsp{name}" in options)) for name in ("B" if parts["a"] else "AB")]
    first = parts["descriptors"]
    values = {
        "%a": lambda: read.pair(first),
        "%b": lambda: read.pairs.whole(read.word(first, 2), read.word(first, 3)),
        "%a0": lambda: read.word(parts["a"]),
    }
    sparse = ".sp" if shape["sparse"] else ""
    return Spelling(f"wgmma.mma_async{sparse}.sync.aligned.m64n{shape['n']}k{shape['k']}.{types}", texts, values)


def _wgmma_types(unit: str, modifiers: list[str]) -> str | None:
    match unit, modifiers:
        case "H", [d]:
            return f"{d}.f16.f16"
        case "H", [d, inputs]:
            return f"{d}.{inputs}.{inputs}"
        case "Q", [d, a, b]:
            return f"{d}.{a}.{b}"
        case "I", [a, b]:
            return f"s32.{a}.{b}"
        case "I", [a, b, "sat"]:
            return f"satfinite.s32.{a}.{b}"
        case "B", ["and", "popc"]:
            return "s32.b1.b1.and.popc"
    return None
