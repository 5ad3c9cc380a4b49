"""Which instruction descriptors are legal: tables by kind, target and qualifiers."""

from collections.abc import Iterable
from typing import NamedTuple

from gpudesc import targets
from gpudesc.bits.constraint import Constraints, Qualifiers
from gpudesc.enums import ElementType as T
from gpudesc.enums import Kind
from gpudesc.findings import Severity, rule
from gpudesc.targets import Target

KIND = rule("idesc.kind", "9.7.18.4.2", "The kind uses this descriptor format")
TYPE = rule("idesc.type", "9.7.18.4.2", "The types of A, B and D belong to the kind and to each other")
SHAPE = rule("idesc.shape", "9.7.18.2.1, 9.7.18.10.1", "M, N and K suit the kind, cta_group, .ws and sparsity")
TRANSPOSE = rule("idesc.transpose", "9.7.18.10.1", "Only operands that can be MN-major are transposed")
NEGATE = rule("idesc.negate", "9.7.18.10.1", "Kind i8 negates nothing")
SATURATE = rule("idesc.saturate", "9.7.18.4.2", "Only kind i8 saturates")
SPARSITY = rule(
    "idesc.sparsity", "9.7.18.10.9", "The sparse bit, selector and version suit .sp, the kind and the target"
)
SCALE_TYPE = rule("idesc.scale-type", "9.7.18.10.7.1", "The scale type suits the kind, block size and target")
SCALE_ID = rule("idesc.scale-id", "9.7.18.10.7.2, 9.7.18.10.7.3", "Scale-factor ids suit the block size and K")
QUALIFIERS = rule("idesc.qualifiers", "9.7.18.10.10", "The qualifiers suit the kind, each other and the descriptor")
TARGET = rule("idesc.target", "9.7.18.4.2", "The target has what the value uses")

PLAIN_KINDS = (Kind.F16, Kind.TF32, Kind.F8F6F4, Kind.I8, Kind.TI16)
FP4_KINDS = (Kind.MXF4, Kind.MXF4NVF4)
SCALED_KINDS = (Kind.MXF8F6F4, *FP4_KINDS)
BLOCK_SIZES = {Kind.MXF8F6F4: (32,), Kind.MXF4: (32,), Kind.MXF4NVF4: (16, 32)}

_WARN = Severity.WARNING
Where = dict[str, Iterable[object]]
_SPARSE: Where = {"sparse": [True]}
_DENSE: Where = {"sparse": [False]}
_BYTE_TYPES = (T.E4M3, T.E5M2, T.U8, T.S8)
_NARROW_TYPES = (T.E2M3, T.E3M2, T.E2M1)


def steps(step: int) -> range:
    return range(step, 257, step)


INTEGER_N = (8, 24, *steps(16))
WS_M, WS_N = (32, 64, 128), (64, 128, 256)


class Shapes(NamedTuple):
    kinds: tuple[Kind, ...]
    cta_group: int
    ws: bool
    m: tuple[int, ...]
    n: Iterable[int]


_FLOAT_KINDS = (Kind.F16, Kind.TF32, Kind.F8F6F4)
_SHAPES = (
    Shapes((*_FLOAT_KINDS, Kind.TI16), 1, False, (64, 128), steps(8)),
    Shapes(_FLOAT_KINDS, 2, False, (128, 256), steps(16)),
    Shapes((Kind.I8,), 1, False, (64, 128), INTEGER_N),
    Shapes((Kind.I8, Kind.TI16), 2, False, (128, 256), steps(32)),
    Shapes(PLAIN_KINDS, 1, True, WS_M, WS_N),
    Shapes(SCALED_KINDS, 1, False, (128,), steps(8)),
    Shapes(SCALED_KINDS, 2, False, (128, 256), steps(16)),
)

# (dense K, block size): the byte offsets at which a row's scale factors fit in a tensor-memory word.
_FP4_SCALE_IDS = {(64, 32): (0, 2), (64, 16): (0,), (96, 16): (0, 2), (128, 32): (0,), (128, 16): (0,)}


def modes(kind: Kind) -> list[Qualifiers]:
    settings = [{"cta_group": row.cta_group, "ws": row.ws} for row in _SHAPES if kind in row.kinds]
    if kind in SCALED_KINDS:
        return [{**setting, "block_size": size} for setting in settings for size in BLOCK_SIZES[kind]]
    return list(settings)


def constrain(rules: Constraints, target: Target, kind: Kind) -> None:
    (_plain if kind in PLAIN_KINDS else _scaled)(rules, target, kind)
    _shapes(rules, kind)
    _transposes(rules, kind)
    _qualifiers(rules, target, kind)


def _shapes(rules: Constraints, kind: Kind) -> None:
    for row in (row for row in _SHAPES if kind in row.kinds):
        when = {"cta_group": row.cta_group, "ws": row.ws}
        context = f"for kind {kind} with " + (".ws" if row.ws else f"cta_group {row.cta_group}")
        rules.require(SHAPE, "m", row.m, context, when=when)
        rules.require(SHAPE, "n", row.n, context, when=when)
        # The rules below narrow a legal M or N; an illegal one has been reported above.
        n: Where = {"n": row.n}
        step = 16 * row.cta_group
        if row.ws:
            rules.require(SHAPE, "n", (64, 128), "for a sparse MMA with .ws", where=_SPARSE | n, when=when)
            continue
        if kind is Kind.TI16 and row.cta_group == 1:
            rules.require(SHAPE, "n", steps(16), f"{context} and M=128", where={"m": [128]} | n, when=when)
        if kind in SCALED_KINDS and row.cta_group == 2:
            rules.require(SHAPE, "m", [256], f"{context} when sparse", where=_SPARSE | {"m": row.m}, when=when)
        where = {"transpose_b": [True], "b_type": _BYTE_TYPES} | n
        context_b = f"for a transposed 8-bit B with cta_group {row.cta_group}"
        rules.require(SHAPE, "n", steps(step), context_b, where=where, when=when)
        for k in {Kind.F8F6F4: [64], Kind.MXF8F6F4: [64]}.get(kind, [96, 128] if kind in FP4_KINDS else []):
            only_m = [128 * row.cta_group]
            where = {"k": [k], "m": row.m} | (_DENSE if kind is Kind.F8F6F4 else {})
            rules.require(SHAPE, "m", only_m, f"{context} at the larger K", where=where, when=when)
        if kind in PLAIN_KINDS:
            rules.require(
                SHAPE,
                "n",
                steps(step),
                "with A in tensor memory",
                where={"m": [128] if row.cta_group == 1 else row.m} | n,
                when=when | {"a_in_tmem": True},
                severity=Severity.NOTE,
                hint="Only CUTLASS demands this. The ISA does not, and cuDNN ships such MMAs.",
            )


def _transposes(rules: Constraints, kind: Kind) -> None:
    for operand in "ab":
        flag, narrow = f"transpose_{operand}", {f"{operand}_type": _NARROW_TYPES}
        if kind in FP4_KINDS:
            rules.require(TRANSPOSE, flag, [False], f"for kind {kind}", hint="Store the operand K-major.")
        elif kind is Kind.TI16:
            hint = "One table of the ISA allows it and another does not."
            rules.require(TRANSPOSE, flag, [False], "for kind ti16", severity=_WARN, hint=hint)
        elif kind in (Kind.F8F6F4, Kind.MXF8F6F4):
            hint = "The ISA allows it but gives no MN-major layout for such types, and CUTLASS does not use it."
            context = "for a 4- or 6-bit type"
            rules.require(TRANSPOSE, flag, [False], context, where=narrow | {"k": [32]}, severity=_WARN, hint=hint)
            where = narrow | {"k": [64]} | (_DENSE if operand == "b" else {})
            rules.require(TRANSPOSE, flag, [False], f"{context} at the larger K", where=where)
    if kind not in FP4_KINDS:
        rules.require(TRANSPOSE, "transpose_a", [False], "with A in tensor memory", when={"a_in_tmem": True})


def _plain(rules: Constraints, target: Target, kind: Kind) -> None:
    if kind is Kind.F16:
        rules.require(TYPE, "d_type", [T.F32], "with bf16 inputs", where={"a_type": [T.BF16]})
        rules.require(TYPE, "d_type", [T.F32], "with bf16 inputs", where={"a_type": [T.F16], "b_type": [T.BF16]})
    if kind is Kind.I8:
        for flag in ("negate_a", "negate_b"):
            rules.require(NEGATE, flag, [False], "for kind i8")
    else:
        rules.require(SATURATE, "saturate", [False], f"for kind {kind}", hint="Only kind i8 saturates.")
    if kind in (Kind.I8, Kind.F8F6F4):
        rules.require(SPARSITY, "sparsity_selector", [0], f"for kind {kind}")
    if kind is Kind.F8F6F4:
        for name in ("a_type", "b_type"):
            rules.require(TYPE, name, _BYTE_TYPES, "at K=64", where={"k": [64]} | _DENSE)
        message = "the ISA lists sparse K=128 for kind f8f6f4 but gives no encoding for it; this one is a guess"
        rules.forbid(SHAPE, message, where={"k": [64]} | _SPARSE, severity=_WARN)


def _scaled(rules: Constraints, target: Target, kind: Kind) -> None:
    if kind not in FP4_KINDS:
        return
    if target not in targets.SPARSE_FP4:
        rules.forbid(TARGET, targets.SPARSE_FP4.lacking(target), where=_SPARSE)
    elif target not in targets.SPARSE_K192:
        rules.forbid(TARGET, targets.SPARSE_K192.lacking(target), where={"k": [96]} | _SPARSE)
    if target not in targets.DENSE_K96:
        rules.forbid(TARGET, targets.DENSE_K96.lacking(target), where={"k": [96]} | _DENSE)
    rules.require(SHAPE, "k", (64, 96), "when sparse", where=_SPARSE)
    message = "the ISA lists dense K=128 for cta_group 2 only"
    rules.forbid(SHAPE, message, where={"k": [128]} | _DENSE, when={"cta_group": 1}, severity=_WARN)

    version = [int(target in targets.SPARSITY_VERSION_1)]
    if target in targets.SPARSE_FP4:
        rules.require(SPARSITY, "sparsity_version", version, f"on {target}", where=_SPARSE)
    if target in targets.SPARSE_FP4 or target not in targets.MORE_SCALES:
        hint = "The ISA makes no exception for dense MMAs, though CUTLASS's two encoders disagree on this bit."
        rules.require(SPARSITY, "sparsity_version", version, f"on {target}", where=_DENSE, severity=_WARN, hint=hint)

    if target not in targets.MORE_SCALES:
        rules.require(SCALE_TYPE, "scale_type", [T.UE8M0], f"with .block32 on {target}", when={"block_size": 32})
    for (k, size), ids in _FP4_SCALE_IDS.items():
        for name in ("a_scale_id", "b_scale_id"):
            context = f"with .block{size}" + (" at the larger K" if k > 64 else "")
            where: Where = {"k": [k]}
            if (k, size) == (128, 32):
                # The ISA states only its general "0 or 2" here; that 2 cannot fit follows from the count of scales.
                rules.require(SCALE_ID, name, (0, 2), context, where=where, when={"block_size": size})
                rules.require(
                    SCALE_ID, name, ids, context, where=where | {name: [2]}, when={"block_size": size}, severity=_WARN
                )
            elif size in BLOCK_SIZES[kind]:
                rules.require(SCALE_ID, name, ids, context, where=where, when={"block_size": size})


def _qualifiers(rules: Constraints, target: Target, kind: Kind) -> None:
    rules.require(SPARSITY, "sparse", [True], "with .sp", when={"sparse": True})
    rules.require(SPARSITY, "sparse", [False], "without .sp", when={"sparse": False})
    if kind in SCALED_KINDS:
        rules.forbid(QUALIFIERS, f"kind {kind} has no .ws form", when={"ws": True})
        rules.forbid(QUALIFIERS, f"kind {kind} has no .ashift form", when={"ashift": True})
    else:
        rules.forbid(QUALIFIERS, ".ws needs cta_group 1", when={"ws": True, "cta_group": 2})
        rules.require(QUALIFIERS, "m", (128, 256), "with .ashift", when={"ashift": True})
    for size in (16, 32):
        if size not in BLOCK_SIZES.get(kind, ()):
            rules.forbid(QUALIFIERS, f"kind {kind} has no .block{size} form", when={"block_size": size})

    lut = {"lut_b": True}
    if target not in targets.LUT_B:
        rules.forbid(TARGET, targets.LUT_B.lacking(target), when=lut)
    if kind not in (Kind.F8F6F4, Kind.MXF8F6F4):
        rules.forbid(QUALIFIERS, "lut::b needs kind f8f6f4 or mxf8f6f4", when=lut)
        return
    rules.forbid(QUALIFIERS, "lut::b has no .ws form", when=lut | {"ws": True})
    for name, allowed in (("b_type", T.E4M3), ("transpose_b", False), ("sparse", False)):
        rules.require(QUALIFIERS, name, [allowed], "with lut::b", when=lut)
    for group in (1, 2):
        context = f"with lut::b and cta_group {group}"
        rules.require(QUALIFIERS, "m", [128 * group], context, when=lut | {"cta_group": group})
