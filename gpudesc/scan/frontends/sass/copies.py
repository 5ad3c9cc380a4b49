"""Spells SASS's tensor copies and bulk copies as PTX, and the mbarrier instructions that count their bytes.

A load into `shared::cta` looks like one into `shared::cluster`, so it is spelled as whichever more targets take.
"""

import functools
import re
from collections.abc import Callable, Sequence

from gpudesc.bits.arithmetic import ones
from gpudesc.geometry.storage import CHUNK
from gpudesc.scan.frontends.sass.operands import SassOperands, inside_brackets
from gpudesc.scan.frontends.sass.spelling import Spelling, vector
from gpudesc.scan.ir.nodes import Node
from gpudesc.scan.ir.ops import Op

_SIGNAL = ".mbarrier::complete_tx::bytes"
_MULTICAST_MODIFIER = ".multicast::cluster"
# Modifiers that matter to no rule, and do not change the order of the operands.
_IMMATERIAL = re.compile(r"\.(?:VALIDCHK_\w++|STRONG\.\w++|DST_G_BYTE_MASK)")
# The PTX instruction, and how many registers come before the coordinates.
_TENSOR_FAMILIES = {
    "UTMALDG": ("cp.async.bulk.tensor", 2),
    "UTMASTG": ("cp.async.bulk.tensor", 1),
    "UTMAREDG": ("cp.reduce.async.bulk.tensor", 1),
    "UTMAPF": ("cp.async.bulk.prefetch.tensor", 0),
    "UTMAL2CCTL": ("cp.async.bulk.prefetch.tensor", 0),
}
_OTHER_MODIFIERS = ("MULTICAST", "2CTA", "L2", "PF", "PM")
_RANK_MODIFIER = re.compile(r"[1-5]D")
_REDUCING_MODIFIERS = ("ADD", "MIN", "MAX", "INC", "DEC", "AND", "OR", "XOR")
_LOAD_MODES = {"IM2COL": ".im2col", "W": ".im2col::w", "W128": ".im2col::w::128", "GATHER4": ".tile::gather4"}
_STORE_MODES = {"IM2COL": ".im2col_no_offs", "W": ".im2col_no_offs::w", "SCATTER4": ".tile::scatter4"}
# A gather or a scatter has a column and four rows.
_GATHER_COORDINATES = 5
# One register has a copy's size or offsets in its low half, and the multicast mask in its high half.
_HALF_WORD = 16
# An mbarrier counts its arrivals up from minus their number, in this many bits from bit 1.
_ARRIVAL_BITS = 20
_EXPECTING = {
    "SYNCS.ARRIVE.TRANS64": "mbarrier.arrive.expect_tx.shared::cta.b64",
    "SYNCS.ARRIVE.TRANS64.RED": "mbarrier.arrive.expect_tx.shared::cluster.b64",
    "SYNCS.ARRIVE.TRANS64.RED.A0TR": "mbarrier.expect_tx.shared::cluster.b64",
}
_BRING_NO_BYTES = re.compile(r"\.A[01R]T[01]\b")


def tensor_copy(opcode: str, operands: Sequence[str], read: SassOperands) -> Spelling:
    family, *modifiers = _IMMATERIAL.sub("", opcode).split(".")
    name, skipped = _TENSOR_FAMILIES[family]
    is_write = family in ("UTMASTG", "UTMAREDG")
    modes = _STORE_MODES if is_write else _LOAD_MODES
    ranks = [each for each in modifiers if _RANK_MODIFIER.fullmatch(each)]
    if (
        len(ranks) != 1
        or len(operands) < 2
        or not {*ranks, *modes, *_REDUCING_MODIFIERS, *_OTHER_MODIFIERS}.issuperset(modifiers)
    ):
        return Spelling(name)
    rank, mode = int(ranks[0][0]), "".join(modes.get(each, "") for each in modifiers)
    count = _GATHER_COORDINATES if "tile::" in mode else rank
    values, box = _tensor_values(operands, read, skipped, count), f"[%map, {vector('c', count)}]"
    if is_write:
        reduction = "".join(f".{each.lower()}" for each in modifiers if each in _REDUCING_MODIFIERS)
        return Spelling(f"{name}.{rank}d.global.shared::cta{reduction}{mode}.bulk_group", [box, "[%shared]"], values)
    offsets = []
    if "im2col" in mode:
        offsets.append(vector("offset", rank - 2 if mode == ".im2col" else 2))
    if family != "UTMALDG":
        return Spelling(f"{name}.{rank}d.L2.global{mode}", [box, *offsets], values)
    texts = ["[%shared]", box, "[%mbarrier]", *offsets]
    tail = ".cta_group::2" if "2CTA" in modifiers else ""
    if "MULTICAST" in modifiers:
        tail += _MULTICAST_MODIFIER
        texts.append("%mask")
    space = "shared::cluster" if tail or mode in ("", ".im2col") else "shared::cta"
    return Spelling(f"{name}.{rank}d.{space}.global{mode}{_SIGNAL}{tail}", texts, values)


def _tensor_values(
    operands: Sequence[str], read: SassOperands, skipped: int, count: int
) -> dict[str, Callable[[], Node]]:
    """A tensor copy's operands. Its first is a run of registers: any shared address, any mbarrier, the coordinates."""
    run = inside_brackets(operands[0])
    return {
        "%shared": lambda: read.word(run),
        "%mbarrier": lambda: read.word(run, 1),
        "%map": lambda: read.pair(inside_brackets(operands[1])),
        "%mask": lambda: _multicast_mask(operands[2] if len(operands) > 2 else "", read),
        **{f"%c{axis}": functools.partial(read.word, run, skipped + axis) for axis in range(count)},
    }


def _multicast_mask(text: str, read: SassOperands) -> Node:
    return read.values.apply(Op.SHIFT_RIGHT, read.word(text), read.values.word(_HALF_WORD))


def _size(text: str, read: SassOperands) -> Node:
    values = read.values
    chunks = values.apply(Op.AND, read.word(text), values.word(ones(_HALF_WORD)))
    return values.apply(Op.MULTIPLY, chunks, values.word(CHUNK))


def bulk_copy(opcode: str, operands: Sequence[str], read: SassOperands) -> Spelling:
    """Spell a bulk copy. Its first two modifiers are the spaces of the destination and the source, S or G.

    The mbarrier is in the register after a shared destination.
    """
    family, *modifiers = _IMMATERIAL.sub("", opcode).split(".")
    name = "cp.reduce.async.bulk" if family == "UBLKRED" else "cp.async.bulk"
    if family in ("UBLKPF", "UBLKL2CCTL") and modifiers in (["L2"], ["PF"], ["PM"]) and len(operands) > 1:
        prefetched = {
            "%src": lambda: read.pair(inside_brackets(operands[0])),
            "%size": lambda: _size(operands[1], read),
        }
        return Spelling(f"{name}.prefetch.L2.global", ["[%src]", "%size"], prefetched)
    if len(operands) < 3:
        return Spelling(f"{name}.unread")
    dst, src = (inside_brackets(operand) for operand in operands[:2])
    values = {
        "%dst": lambda: read.pair(dst) if modifiers[0] == "G" else read.word(dst),
        "%src": lambda: read.pair(src) if modifiers[1] == "G" else read.word(src),
        "%size": lambda: _size(operands[2], read),
        "%mbarrier": lambda: read.word(dst, 1),
        "%mask": lambda: _multicast_mask(operands[2], read),
    }
    texts = ["[%dst]", "[%src]", "%size"]
    match family, modifiers:
        case "UBLKCP", ["S", "G"]:
            return Spelling(f"{name}.shared::cluster.global{_SIGNAL}", [*texts, "[%mbarrier]"], values)
        case "UBLKCP", ["S", "G", "MULTICAST"]:
            return Spelling(
                f"{name}.shared::cluster.global{_SIGNAL}{_MULTICAST_MODIFIER}", [*texts, "[%mbarrier]", "%mask"], values
            )
        case _, ["G", "S", *rest] if bool(rest) == (family == "UBLKRED"):
            return Spelling(f"{name}.global.shared::cta.bulk_group{_reduction(rest)}", texts, values)
        case _, ["S", "S", *rest] if bool(rest) == (family == "UBLKRED"):
            spelled = f"{name}.shared::cluster.shared::cta{_SIGNAL}{_reduction(rest)}"
            return Spelling(spelled, [*texts, "[%mbarrier]"], values)
    return Spelling(f"{name}.unread")


def _reduction(modifiers: Sequence[str]) -> str:
    """The PTX modifiers of a reduction, such as `.add.f32` for ADD.F32.RN. No type means 32 unsigned bits."""
    if not modifiers:
        return ""
    operation, kind, *_ = (each.lower() for each in (*modifiers, "U32"))
    if operation in ("and", "or", "xor"):
        kind = f"b{kind[1:]}"
    keeps_subnormals = operation == "add" and kind in ("f16", "bf16")
    return f".{operation}.noftz.{kind}" if keeps_subnormals else f".{operation}.{kind}"


def mbarrier(opcode: str, operands: Sequence[str], read: SassOperands) -> Spelling | None:
    """Spell an mbarrier instruction. Returns None for an arrival that has nothing to do with bytes."""
    opcode = opcode.removeprefix("U")
    if _BRING_NO_BYTES.search(opcode):
        return None
    values = {"%mbarrier": lambda: read.address(operands[-2]), "%size": lambda: read.word(operands[-1])}
    if opcode == "SYNCS.EXCH.64" and len(operands) == 3:
        values["%count"] = lambda: _arrivals(operands[2], read)
        return Spelling("mbarrier.init.shared::cta.b64", ["[%mbarrier]", "%count"], values)
    if opcode in _EXPECTING and len(operands) in (2, 3) and operands[-2].startswith("["):
        result = ["_"] if "arrive" in _EXPECTING[opcode] else []
        return Spelling(_EXPECTING[opcode], [*result, "[%mbarrier]", "%size"], values)
    return Spelling("mbarrier.complete_tx" if opcode.endswith("A0TX") else "mbarrier.expect_tx")


def _arrivals(text: str, read: SassOperands) -> Node:
    values = read.values
    pending = values.apply(Op.SHIFT_RIGHT, read.word(text), values.word(1))
    return values.apply(Op.AND, values.negative(pending), values.word(ones(_ARRIVAL_BITS)))
