"""Which instruction descriptors are legal: tables by kind, target and qualifiers.

Findings come in the order of the rows. In a row, K is the dense K: a sparse MMA's is twice that.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from gpudesc.bits.constraint import Constraints, Qualifiers, Where
from gpudesc.descriptors.instruction_rules import (
    BLOCK_SIZES,
    FP4_KINDS,
    INTEGER_N,
    NEGATE,
    PLAIN_KINDS,
    QUALIFIERS,
    SATURATE,
    SCALE_ID,
    SCALE_TYPE,
    SCALED_KINDS,
    SHAPE,
    SPARSITY,
    TARGET,
    TRANSPOSE,
    TYPE,
    WS_M,
    WS_N,
    steps,
)
from gpudesc.enums import ElementType as T
from gpudesc.enums import Kind
from gpudesc.findings import Rule, Severity
from gpudesc.targets import (
    DENSE_K96,
    LUT_B,
    MORE_SCALES,
    ONLY_IN_CUBLAS,
    SPARSE_FP4,
    SPARSE_K192,
    SPARSITY_VERSION_1,
    Feature,
    Target,
)

_F16 = (Kind.F16,)
_TF32 = (Kind.TF32,)
_F8 = (Kind.F8F6F4,)
_I8 = (Kind.I8,)
_TI16 = (Kind.TI16,)
_MXF8 = (Kind.MXF8F6F4,)
_MXF4 = (Kind.MXF4,)
_NVF4 = (Kind.MXF4NVF4,)
_FLOATS = _F16 + _TF32 + _F8
_ALL = PLAIN_KINDS + SCALED_KINDS

_BYTE_TYPES = (T.E4M3, T.E5M2, T.U8, T.S8)
_NARROW_TYPES = (T.E2M3, T.E3M2, T.E2M1)
_SET = (True,)
_CLEAR = (False,)
_NEVER: Where = {}
_WARN = Severity.WARNING
_ALWAYS: Where = {}


class RuleRow(NamedTuple):
    """One row of a table of constraints: under `kinds`, each field of `allow` must have one of its values.

    A row applies `where` fields have certain values, `when` the instruction has certain qualifiers, and on targets that
    have the feature `on` and lack the feature `without`. If `allow` is empty, that combination is itself the fault.
    `text` ends the message, or is all of it if `allow` is empty. It may use {kind}, {target}, and {lacking}, which says
    which targets have the feature `without`.
    """

    rule: Rule
    kinds: Collection[Kind]
    allow: Mapping[str, Iterable[object]]
    text: str
    where: Where = _ALWAYS
    when: Qualifiers = _ALWAYS
    on: Feature | None = None
    without: Feature | None = None
    severity: Severity = Severity.ERROR
    hint: str | None = None

    def add_to(self, rules: Constraints, target: Target, kind: Kind | None) -> None:
        if kind not in self.kinds or (self.on and target not in self.on) or (self.without and target in self.without):
            return
        lacking = self.without.lacking(target) if self.without else ""
        text = self.text.format(kind=kind, target=target, lacking=lacking)
        where, when = self.where, self.when
        if not self.allow:
            rules.forbid(self.rule, text, where=where, when=when, severity=self.severity, hint=self.hint)
        for name, values in self.allow.items():
            rules.require(self.rule, name, values, text, where=where, when=when, severity=self.severity, hint=self.hint)


class Shapes(NamedTuple):
    """The values of M and N that some kinds allow under one cta_group, with or without .ws."""

    kinds: tuple[Kind, ...]
    cta_group: int
    ws: bool
    m: Sequence[int]
    n: Sequence[int]


# fmt: off
_TYPES_AND_FLAGS = (
    RuleRow(TYPE,     _F16,            {"d_type": [T.F32]}, "with bf16 inputs", where={"a_type": [T.BF16]}),
    RuleRow(TYPE,     _F16,            {"d_type": [T.F32]}, "with bf16 inputs",
            where={"a_type": [T.F16], "b_type": [T.BF16]}),
    RuleRow(NEGATE,   _I8,             {"negate_a": _CLEAR, "negate_b": _CLEAR}, "for kind i8"),
    RuleRow(SATURATE, _FLOATS + _TI16, {"saturate": _CLEAR}, "for kind {kind}", hint="Only kind i8 saturates."),
    RuleRow(SPARSITY, _I8 + _F8,       {"sparsity_selector": [0]}, "for kind {kind}"),
    RuleRow(TYPE,     _F8,             {"a_type": _BYTE_TYPES, "b_type": _BYTE_TYPES}, "at K=64",
            where={"k": [64], "sparse": _CLEAR}),
    RuleRow(SHAPE,    _F8,             _NEVER,
            "the ISA lists sparse K=128 for kind f8f6f4 but gives no encoding for it; this one is a guess",
            where={"k": [64], "sparse": _SET}, severity=_WARN),
)

_DENSE_VERSION = "The ISA makes no exception for dense MMAs, though CUTLASS's two encoders disagree on this bit."
_FP4_K_AND_SPARSITY = (
    RuleRow(TARGET,   FP4_KINDS, _NEVER, "{lacking}", where={"sparse": _SET}, without=SPARSE_FP4),
    RuleRow(TARGET,   FP4_KINDS, _NEVER, "{lacking}", where={"k": [96], "sparse": _SET}, on=SPARSE_FP4,
            without=SPARSE_K192),
    RuleRow(TARGET,   FP4_KINDS, _NEVER, "{lacking}", where={"k": [96], "sparse": _CLEAR}, without=DENSE_K96),
    RuleRow(TARGET,   FP4_KINDS, _NEVER, "the ISA does not name {target} for dense K=96, but cuBLAS uses it there",
            where={"k": [96], "sparse": _CLEAR}, on=ONLY_IN_CUBLAS, severity=Severity.NOTE),
    RuleRow(SHAPE,    FP4_KINDS, {"k": [64, 96]}, "when sparse", where={"sparse": _SET}),
    RuleRow(SHAPE,    FP4_KINDS, _NEVER, "the ISA lists dense K=128 for cta_group 2 only",
            where={"k": [128], "sparse": _CLEAR}, when={"cta_group": 1}, severity=_WARN),
    RuleRow(SPARSITY, FP4_KINDS, {"sparsity_version": [1]}, "on {target}", where={"sparse": _SET},
            on=SPARSITY_VERSION_1),
    RuleRow(SPARSITY, FP4_KINDS, {"sparsity_version": [0]}, "on {target}", where={"sparse": _SET}, on=SPARSE_FP4,
            without=SPARSITY_VERSION_1),
    RuleRow(SPARSITY, FP4_KINDS, {"sparsity_version": [1]}, "on {target}", where={"sparse": _CLEAR},
            on=SPARSITY_VERSION_1,
            severity=Severity.NOTE, hint=_DENSE_VERSION),
    RuleRow(SPARSITY, FP4_KINDS, {"sparsity_version": [0]}, "on {target}", where={"sparse": _CLEAR},
            without=MORE_SCALES,
            severity=Severity.NOTE, hint=_DENSE_VERSION),
)

# A scale id is a byte offset, at which a row's scale factors must fit in a tensor-memory word.
_BLOCK16 = {"block_size": 16}
_BLOCK32 = {"block_size": 32}
_FP4_SCALES = (
    RuleRow(SCALE_TYPE, FP4_KINDS, {"scale_type": [T.UE8M0]}, "with .block32 on {target}", when=_BLOCK32,
            without=MORE_SCALES),
    RuleRow(SCALE_ID, FP4_KINDS, {"a_scale_id": [0, 2], "b_scale_id": [0, 2]}, "with .block32",
            where={"k": [64]}, when=_BLOCK32),
    RuleRow(SCALE_ID, _NVF4,     {"a_scale_id": [0], "b_scale_id": [0]},       "with .block16",
            where={"k": [64]}, when=_BLOCK16),
    RuleRow(SCALE_ID, _NVF4,     {"a_scale_id": [0, 2], "b_scale_id": [0, 2]}, "with .block16 at the larger K",
            where={"k": [96]}, when=_BLOCK16),
    # At K=128 the ISA states only its general "0 or 2"; that 2 cannot fit follows from the count of scales.
    RuleRow(SCALE_ID, FP4_KINDS, {"a_scale_id": [0, 2]},                       "with .block32 at the larger K",
            where={"k": [128]}, when=_BLOCK32),
    RuleRow(SCALE_ID, FP4_KINDS, {"a_scale_id": [0]},                          "with .block32 at the larger K",
            where={"k": [128], "a_scale_id": [2]}, when=_BLOCK32, severity=_WARN),
    RuleRow(SCALE_ID, FP4_KINDS, {"b_scale_id": [0, 2]},                       "with .block32 at the larger K",
            where={"k": [128]}, when=_BLOCK32),
    RuleRow(SCALE_ID, FP4_KINDS, {"b_scale_id": [0]},                          "with .block32 at the larger K",
            where={"k": [128], "b_scale_id": [2]}, when=_BLOCK32, severity=_WARN),
    RuleRow(SCALE_ID, _NVF4,     {"a_scale_id": [0], "b_scale_id": [0]},       "with .block16 at the larger K",
            where={"k": [128]}, when=_BLOCK16),
)

_SHAPES = (
    #      kinds            cta_group  .ws    M           N
    Shapes(_FLOATS + _TI16, 1,         False, (64, 128),  steps(8)),
    Shapes(_FLOATS,         2,         False, (128, 256), steps(16)),
    Shapes(_I8,             1,         False, (64, 128),  INTEGER_N),
    Shapes(_I8 + _TI16,     2,         False, (128, 256), steps(32)),
    Shapes(PLAIN_KINDS,     1,         True,  WS_M,       WS_N),
    Shapes(SCALED_KINDS,    1,         False, (128,),     steps(8)),
    Shapes(SCALED_KINDS,    2,         False, (128, 256), steps(16)),
)

# These rows restrict M and N further. _LISTED stands for the values in _SHAPES: any other is reported there already.
_LISTED = ("as listed",)
_ONE_CTA = {"cta_group": 1, "ws": False}
_TWO_CTAS = {"cta_group": 2, "ws": False}
_WS = {"cta_group": 1, "ws": True}
_ONLY_CUTLASS = "Only CUTLASS demands this. The ISA does not, and cuDNN ships such MMAs."
_NARROWER_SHAPES = (
    RuleRow(SHAPE, PLAIN_KINDS,  {"n": [64, 128]}, "for a sparse MMA with .ws",
            when=_WS,       where={"sparse": _SET, "n": _LISTED}),
    RuleRow(SHAPE, _TI16,        {"n": steps(16)}, "for kind ti16 with cta_group 1 and M=128",
            when=_ONE_CTA,  where={"m": [128], "n": _LISTED}),
    RuleRow(SHAPE, SCALED_KINDS, {"m": [256]},     "for kind {kind} with cta_group 2 when sparse",
            when=_TWO_CTAS, where={"sparse": _SET, "m": _LISTED}),
    RuleRow(SHAPE, _ALL,         {"n": steps(16)}, "for a transposed 8-bit B with cta_group 1",
            when=_ONE_CTA,  where={"transpose_b": _SET, "b_type": _BYTE_TYPES, "n": _LISTED}),
    RuleRow(SHAPE, _ALL,         {"n": steps(32)}, "for a transposed 8-bit B with cta_group 2",
            when=_TWO_CTAS, where={"transpose_b": _SET, "b_type": _BYTE_TYPES, "n": _LISTED}),
    RuleRow(SHAPE, _F8,          {"m": [128]},     "for kind {kind} with cta_group 1 at the larger K",
            when=_ONE_CTA,  where={"k": [64], "m": _LISTED, "sparse": _CLEAR}),
    RuleRow(SHAPE, _F8,          {"m": [256]},     "for kind {kind} with cta_group 2 at the larger K",
            when=_TWO_CTAS, where={"k": [64], "m": _LISTED, "sparse": _CLEAR}),
    RuleRow(SHAPE, _MXF8,        {"m": [128]},     "for kind {kind} with cta_group 1 at the larger K",
            when=_ONE_CTA,  where={"k": [64], "m": _LISTED}),
    RuleRow(SHAPE, _MXF8,        {"m": [256]},     "for kind {kind} with cta_group 2 at the larger K",
            when=_TWO_CTAS, where={"k": [64], "m": _LISTED}),
    RuleRow(SHAPE, FP4_KINDS,    {"m": [128]},     "for kind {kind} with cta_group 1 at the larger K",
            when=_ONE_CTA,  where={"k": [96], "m": _LISTED}),
    RuleRow(SHAPE, FP4_KINDS,    {"m": [256]},     "for kind {kind} with cta_group 2 at the larger K",
            when=_TWO_CTAS, where={"k": [96], "m": _LISTED}),
    RuleRow(SHAPE, FP4_KINDS,    {"m": [128]},     "for kind {kind} with cta_group 1 at the larger K",
            when=_ONE_CTA,  where={"k": [128], "m": _LISTED}),
    RuleRow(SHAPE, FP4_KINDS,    {"m": [256]},     "for kind {kind} with cta_group 2 at the larger K",
            when=_TWO_CTAS, where={"k": [128], "m": _LISTED}),
    RuleRow(SHAPE, PLAIN_KINDS,  {"n": steps(16)}, "with A in tensor memory", severity=Severity.NOTE,
            hint=_ONLY_CUTLASS,
            when=_ONE_CTA | {"a_in_tmem": True},  where={"m": [128], "n": _LISTED}),
    RuleRow(SHAPE, PLAIN_KINDS,  {"n": steps(32)}, "with A in tensor memory", severity=Severity.NOTE,
            hint=_ONLY_CUTLASS,
            when=_TWO_CTAS | {"a_in_tmem": True}, where={"m": _LISTED, "n": _LISTED}),
)

_NEITHER_TRANSPOSED = {"transpose_a": _CLEAR, "transpose_b": _CLEAR}
_NO_LAYOUT = "The ISA allows it and CUTLASS uses it, but the ISA gives no MN-major layout for such types."
_TRANSPOSES = (
    RuleRow(TRANSPOSE, FP4_KINDS,   _NEITHER_TRANSPOSED,     "for kind {kind}", hint="Store the operand K-major."),
    RuleRow(TRANSPOSE, _TI16,       _NEITHER_TRANSPOSED,     "for kind ti16",
            severity=_WARN, hint="One table of the ISA allows it and another does not."),
    RuleRow(TRANSPOSE, _F8 + _MXF8, {"transpose_a": _CLEAR}, "for a 4- or 6-bit type",
            where={"a_type": _NARROW_TYPES, "k": [32]}, severity=Severity.NOTE, hint=_NO_LAYOUT),
    RuleRow(TRANSPOSE, _F8 + _MXF8, {"transpose_a": _CLEAR}, "for a 4- or 6-bit type at the larger K",
            where={"a_type": _NARROW_TYPES, "k": [64]}),
    RuleRow(TRANSPOSE, _F8 + _MXF8, {"transpose_b": _CLEAR}, "for a 4- or 6-bit type",
            where={"b_type": _NARROW_TYPES, "k": [32]}, severity=Severity.NOTE, hint=_NO_LAYOUT),
    RuleRow(TRANSPOSE, _F8 + _MXF8, {"transpose_b": _CLEAR}, "for a 4- or 6-bit type at the larger K",
            where={"b_type": _NARROW_TYPES, "k": [64], "sparse": _CLEAR}),
    RuleRow(TRANSPOSE, PLAIN_KINDS + _MXF8, {"transpose_a": _CLEAR}, "with A in tensor memory",
            when={"a_in_tmem": True}),
)

_QUALIFIERS = (
    RuleRow(SPARSITY,   _ALL,         {"sparse": _SET},   "with .sp",                         when={"sparse": True}),
    RuleRow(SPARSITY,   _ALL,         {"sparse": _CLEAR}, "without .sp",                      when={"sparse": False}),
    RuleRow(QUALIFIERS, SCALED_KINDS, _NEVER,             "kind {kind} has no .ws form",      when={"ws": True}),
    RuleRow(QUALIFIERS, SCALED_KINDS, _NEVER,             "kind {kind} has no .ashift form",  when={"ashift": True}),
    RuleRow(QUALIFIERS, PLAIN_KINDS,  _NEVER,             ".ws needs cta_group 1", when={"ws": True, "cta_group": 2}),
    RuleRow(QUALIFIERS, PLAIN_KINDS,  {"m": [128, 256]},  "with .ashift",                     when={"ashift": True}),
    RuleRow(QUALIFIERS, PLAIN_KINDS + _MXF8 + _MXF4, _NEVER, "kind {kind} has no .block16 form", when=_BLOCK16),
    RuleRow(QUALIFIERS, PLAIN_KINDS,  _NEVER,             "kind {kind} has no .block32 form", when=_BLOCK32),
)

_LUT = {"lut_b": True}
_LOOK_UP_TABLES = (
    RuleRow(TARGET,     _ALL,        _NEVER, "{lacking}", when=_LUT, without=LUT_B),
    RuleRow(QUALIFIERS, _F16 + _TF32 + _I8 + _TI16 + FP4_KINDS, _NEVER, "lut::b needs kind f8f6f4 or mxf8f6f4",
            when=_LUT),
    RuleRow(QUALIFIERS, _F8 + _MXF8, _NEVER, "lut::b has no .ws form", when=_LUT | {"ws": True}),
    RuleRow(QUALIFIERS, _F8 + _MXF8, {"b_type": [T.E4M3], "transpose_b": _CLEAR, "sparse": _CLEAR}, "with lut::b",
            when=_LUT),
    RuleRow(QUALIFIERS, _F8 + _MXF8, {"m": [128]}, "with lut::b and cta_group 1", when=_LUT | {"cta_group": 1}),
    RuleRow(QUALIFIERS, _F8 + _MXF8, {"m": [256]}, "with lut::b and cta_group 2", when=_LUT | {"cta_group": 2}),
)
# fmt: on


def modes(kind: Kind | None) -> Sequence[Qualifiers]:
    """The legal settings of cta_group, .ws and the block size."""
    settings = [{"cta_group": shapes.cta_group, "ws": shapes.ws} for shapes in _SHAPES if kind in shapes.kinds]
    if kind in BLOCK_SIZES:
        return [{**setting, "block_size": size} for setting in settings for size in BLOCK_SIZES[kind]]
    return settings


def constrain(rules: Constraints, target: Target, kind: Kind | None) -> None:
    shape_rows = [row for shapes in _SHAPES if kind in shapes.kinds for row in _shape_rows(shapes)]
    tables = (_TYPES_AND_FLAGS, _FP4_K_AND_SPARSITY, _FP4_SCALES, shape_rows, _TRANSPOSES, _QUALIFIERS, _LOOK_UP_TABLES)
    for table in tables:
        for row in table:
            row.add_to(rules, target, kind)


def _shape_rows(shapes: Shapes) -> Iterator[RuleRow]:
    """One line of the table of shapes, and the rows that narrow it."""
    setting = {"cta_group": shapes.cta_group, "ws": shapes.ws}
    listed = {"m": shapes.m, "n": shapes.n}
    qualifier = ".ws" if shapes.ws else f"cta_group {shapes.cta_group}"
    yield RuleRow(SHAPE, shapes.kinds, listed, "for kind {kind} with " + qualifier, when=setting)
    for row in _NARROWER_SHAPES:
        if setting.items() <= row.when.items():
            where = {name: listed[name] if values is _LISTED else values for name, values in row.where.items()}
            yield row._replace(where=where)
