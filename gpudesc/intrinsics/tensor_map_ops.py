"""The instructions that act on a tensor map itself: tensormap.replace and prefetch.tensormap."""

import enum
import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import ClassVar, SupportsIndex

import attrs

from gpudesc import targets
from gpudesc.arguments import Dtype, Names, dtype_name
from gpudesc.findings import Finding, rule
from gpudesc.intrinsics.base import Intrinsic, family_of
from gpudesc.intrinsics.dialects.tables import llvm, mlir
from gpudesc.intrinsics.dialects.tables.llvm import GENERIC, Llvm, Param, Passed
from gpudesc.intrinsics.dialects.tables.mlir import PREDICATE, Mlir, Property, Value
from gpudesc.intrinsics.dialects.tables.pieces import SIGNATURE, TraitText, each
from gpudesc.intrinsics.dialects.tables.ptx import Ptx, PtxSlot, bracketed
from gpudesc.intrinsics.model import roles
from gpudesc.intrinsics.model.effects import EditsMap
from gpudesc.intrinsics.model.family import Family, Fields, OperandValues, ValueFault, Variant
from gpudesc.intrinsics.model.form import Form, Traits
from gpudesc.intrinsics.model.judge import misalignment
from gpudesc.intrinsics.model.operands import OPERAND_FITS, Operand, constant
from gpudesc.intrinsics.vocabulary import StateSpace, space_piece, to_state_space
from gpudesc.phrases import one_of, quote
from gpudesc.spellings import own_name
from gpudesc.targets import Target

SPACE = rule("tensormap.space", "9.7.10.29, 9.7.10.16", "The instruction can reach a tensor map in this state space")
INDEX = rule("replace.index", "9.7.10.29", "A field that each dimension has takes an index from 0 to 4; no other does")
REPLACE_VALUE = rule(
    "replace.value", "9.7.10.29; cuda.h for the limits", "The new value is one that the field can hold"
)


class MapField(enum.StrEnum):
    """A field of a tensor map that tensormap.replace can set, by PTX's name.

    >>> from gpudesc.intrinsics import MapField
    >>> MapField("box_dim")
    <MapField.BOX_DIM: 'box_dim'>
    """

    GLOBAL_ADDRESS = "global_address"
    RANK = "rank"
    BOX_DIM = "box_dim"
    GLOBAL_DIM = "global_dim"
    GLOBAL_STRIDE = "global_stride"
    ELEMENT_STRIDE = "element_stride"
    ELEMTYPE = "elemtype"
    INTERLEAVE_LAYOUT = "interleave_layout"
    SWIZZLE_MODE = "swizzle_mode"
    SWIZZLE_ATOMICITY = "swizzle_atomicity"
    FILL_MODE = "fill_mode"


# The name of each of PTX's codes, from 0. The driver numbers f32.ftz, f64 and bf16 differently.
CODE_NAMES: Mapping[MapField | None, tuple[str, ...]] = {
    MapField.ELEMTYPE: (
        *("u8", "u16", "u32", "s32", "u64", "s64", "f16", "f32"),
        *("f32.ftz", "f64", "bf16", "tf32", "tf32.ftz", "b4x16", "b4x16_p64", "b6x16_p32"),
    ),
    MapField.INTERLEAVE_LAYOUT: ("none", "16B", "32B"),
    MapField.SWIZZLE_MODE: ("none", "32B", "64B", "128B", "96B"),
    MapField.SWIZZLE_ATOMICITY: ("16B", "32B", "32B_flip8B", "64B"),
    MapField.FILL_MODE: ("none", "nan"),
}
# The fields whose values have other names in `spellings.py`.
_NOUNS = {MapField.ELEMTYPE: "type", MapField.SWIZZLE_MODE: "swizzle"}
_FEATURE_OF_NAME = {
    "96B": targets.REPLACE_96B,
    **dict.fromkeys(("b4x16", "b4x16_p64", "b6x16_p32"), targets.REPLACE_PACKED),
}

_INDEXED = (MapField.BOX_DIM, MapField.GLOBAL_DIM, MapField.GLOBAL_STRIDE, MapField.ELEMENT_STRIDE)
_INDEXES = range(5)
_WIDE = (MapField.GLOBAL_ADDRESS, MapField.GLOBAL_STRIDE)
_RANGES: Mapping[MapField | None, range] = {
    MapField.RANK: range(5),
    MapField.BOX_DIM: range(1, 257),
    MapField.ELEMENT_STRIDE: range(1, 9),
    MapField.GLOBAL_STRIDE: range(1 << 40),
}
_GLOBAL_UNIT = 16
_WORD_VALUES = 1 << 32
# Before this PTX version, which is that of CUDA 12.5, a new stride counted units of 16 bytes.
STRIDES_IN_BYTES = "8.5"
# An instruction by itself does not tell its version.
UNALIGNED_STRIDE = REPLACE_VALUE.warning(
    f"global_stride is not a multiple of {_GLOBAL_UNIT} bytes",
    "Pad each row of the tensor. Only toolkits before CUDA 12.5 took the stride in units of 16 bytes.",
)

_REPLACE_SPACES = (StateSpace.GLOBAL, StateSpace.CTA, StateSpace.GENERIC)
_PREFETCH_SPACES = (StateSpace.GENERIC, StateSpace.PARAM, StateSpace.CONST)
_FIELDS = Names(MapField, "tensor-map field")


def _to_field(value: MapField | str) -> MapField:
    return _FIELDS(value)


def _space_faults(form: Form, spaces: Sequence[StateSpace]) -> Iterator[Finding]:
    if (space := form.get("space", StateSpace)) and space not in spaces:
        yield SPACE.error(f"space is {space}, must be {one_of(spaces)}")


def _to_value(value: str | SupportsIndex | Dtype) -> str | SupportsIndex:
    """A dtype becomes its name."""
    return value if isinstance(value, SupportsIndex) and not isinstance(value, type) else dtype_name(value)


@attrs.frozen(kw_only=True)
class TensorMapReplace(Intrinsic):
    """tensormap.replace, which sets one field of a tensor map on the device.

    `value` is as PTX has it, so a rank is one less than the number of dimensions. The five fields that hold a code
    take PTX's code or a name, such as "bf16" or "128B", and store the code.

    >>> from gpudesc.intrinsics import TensorMapReplace
    >>> print(TensorMapReplace(tensor_map="%map", field="swizzle_mode", value="128B").to_ptx())
    tensormap.replace.tile.swizzle_mode.global.b1024.b32 [%map], 3;
    """

    tensor_map: Operand = attrs.field(metadata=roles.tensor_map())
    field: MapField = attrs.field(
        converter=_to_field,
        metadata=roles.qualifier(
            "what is replaced", MapField, needs={MapField.SWIZZLE_ATOMICITY: targets.REPLACE_ATOMICITY}
        ),
    )
    value: Operand = attrs.field(converter=_to_value, metadata=roles.value("new value", 64, checked=True))
    index: int | None = attrs.field(
        default=None, metadata=roles.qualifier("dimension, innermost first", (None, *_INDEXES))
    )
    space: StateSpace = attrs.field(
        default=StateSpace.GLOBAL,
        converter=to_state_space,
        metadata=roles.qualifier("where the tensor map lies", _REPLACE_SPACES),
    )


def _bits(field: object) -> int:
    return 64 if field in _WIDE else 32


def _code_of(field: MapField, value: object) -> int | None:
    names = [name.lower() for name in CODE_NAMES[field]]
    if isinstance(value, str):
        name = own_name(_NOUNS.get(field, ""), value).lower()
        name = "none" if field is MapField.FILL_MODE and name == "zero" else name
        return names.index(name) if name in names else None
    return value if isinstance(value, int) and value < len(names) else None


@functools.lru_cache(maxsize=256)
def _with_code(variant: Variant, field: MapField, code: int) -> Variant:
    """The variant with a coded value as a trait. The code is fixed in the instruction's text, as a qualifier is."""
    needed = _FEATURE_OF_NAME.get(CODE_NAMES[field][code])
    features = (*variant.features, needed) if needed else variant.features
    return Variant(Form({**variant.form.traits, "value": code}, variant.form.names), variant.faults, features)


def _replace_intrinsic(field: MapField) -> Llvm:
    spaces: Mapping[object, int] = {StateSpace.GLOBAL: 1, StateSpace.CTA: 3}
    params = [Param("tensor_map", TraitText("space", {space: f"ptr addrspace({n})" for space, n in spaces.items()}))]
    if field in _INDEXED:
        params.append(Param("index", "i32", Passed.IMMEDIATE))
    params.append(Param("value", f"i{_bits(field)}"))
    suffix = TraitText("space", {space: f".p{number}" for space, number in spaces.items()})
    return Llvm((f"tensormap.replace.{field}".replace("_", "."),), tuple(params), {"field": field}, suffix=(suffix,))


_MLIR_WORDS = {
    MapField.ELEMTYPE: CODE_NAMES[MapField.ELEMTYPE],
    MapField.INTERLEAVE_LAYOUT: ("no_interleave", "b16", "b32"),
    MapField.SWIZZLE_MODE: ("no_swizzling", "b32", "b64", "b128", "b96"),
    MapField.SWIZZLE_ATOMICITY: ("b16", "b32", "b32_flip_b8", "b64"),
    MapField.FILL_MODE: ("zero", "oob_nan"),
}


def _replace_op(when: Traits, fields: Sequence[MapField], operands: Sequence[Value], other: Property) -> Mlir:
    return Mlir(
        ("tensormap.replace",),
        (Value("tensor_map", types=(llvm.GLOBAL, llvm.SHARED)), *operands),
        (mlir.named("field", "field", "tensormap_field<{}>", fields), other),
        when=when,
        from_types=lambda types: {
            "space": StateSpace.CTA if types.get("tensor_map") == "!llvm.ptr<3>" else StateSpace.GLOBAL
        },
        told_by_types=("space",),
        fillers=("in",),
    )


def _replace_ops() -> Iterator[Mlir]:
    index = Property("index", "ord = {} : i32", default=None)
    plain = [field for field in MapField if field not in CODE_NAMES]
    yield _replace_op({"is_coded": False}, plain, [Value("value", "new_value")], index)
    for field, words in _MLIR_WORDS.items():
        code = Property("value", f"new_value_attr = #nvvm.tensormap_{field}<{{}}>", dict(enumerate(words)), "new_value")
        yield _replace_op({"field": field}, [field], [], code)


@family_of(TensorMapReplace)
class _ReplaceFamily(Family):
    name = "tensormap.replace"
    needs = (targets.REPLACE,)
    effects = (EditsMap("tensor_map", "field", "index", "value"),)
    other_traits = ("value",)
    ptx = Ptx(
        "tensormap.replace",
        (
            ".tile",
            each("field", ".{}", MapField),
            space_piece(_REPLACE_SPACES),
            ".b1024",
            each("bits", ".b{}", (32, 64)),
        ),
        (
            bracketed("tensor_map"),
            PtxSlot("index", when=lambda form: form.traits["field"] in _INDEXED),
            PtxSlot("value"),
        ),
        slips={"shared": "Write .shared::cta."},
    )
    llvm = llvm.in_every_version(*map(_replace_intrinsic, MapField))
    mlir: ClassVar = {24: tuple(_replace_ops())}

    def settle(self, fields: Fields) -> Iterator[Finding]:
        field, value, number = fields["field"], fields["value"], constant(fields["value"])
        if not isinstance(field, MapField):
            return
        if field in CODE_NAMES:
            code = _code_of(field, value)
            fields["value"] = value if code is None else code
            if code is None:
                wanted = one_of(f"{code} ({name})" for code, name in enumerate(CODE_NAMES[field]))
                yield REPLACE_VALUE.error(f"{field} is {quote(value)}, must be one of the constants {wanted}")
        elif number is not None and field not in _WIDE:
            if number >= (1 << 64) - _WORD_VALUES // 2:
                # A negative 32-bit value, as LLVM prints one.
                fields["value"] = number % _WORD_VALUES
            elif number >= _WORD_VALUES:
                yield OPERAND_FITS.error(f"value is {number}, which does not fit the 32 bits of {field}")

    def variant(self, fields: Fields) -> Variant:
        variant, field = super().variant(fields), fields["field"]
        if isinstance(field, MapField) and field in CODE_NAMES:
            code = _code_of(field, fields["value"])
            return variant if code is None else _with_code(variant, field, code)
        return variant

    def derived(self, form: Form) -> Traits:
        field = form.get("field", MapField)
        return {"bits": _bits(field), "is_coded": field in CODE_NAMES}

    def faults(self, form: Form) -> Iterator[Finding]:
        yield from _space_faults(form, _REPLACE_SPACES)
        field, index = form.get("field", MapField), form.number("index")
        if field in _INDEXED and index not in _INDEXES:
            yield INDEX.error(f"index is {quote(index)}, must be 0 to {_INDEXES[-1]} for {field}")
        elif field not in _INDEXED and index is not None:
            yield INDEX.error(f"index is {quote(index)}, but a tensor map has only one {field}", "Leave it out.")

    def spelling_faults(self, form: Form, spelled: Form) -> Iterator[Finding]:
        field, bits = form.get("field", MapField), spelled.number("bits")
        if field and bits not in (None, _bits(field)):
            yield SIGNATURE.error(f"the type is .b{bits}, must be .b{_bits(field)} for {field}")

    def value_faults(self, form: Form, values: OperandValues, target: Target) -> Iterator[ValueFault]:
        field, mask = form.get("field", MapField), (1 << self.width_of(form, "value")) - 1
        if field is MapField.GLOBAL_ADDRESS and misalignment(values, "value", _GLOBAL_UNIT):
            yield "value", REPLACE_VALUE.error(f"global_address is not a multiple of {_GLOBAL_UNIT} bytes")
        if field is MapField.GLOBAL_STRIDE and misalignment(values, "value", _GLOBAL_UNIT):
            yield "value", UNALIGNED_STRIDE
        if field not in _RANGES:
            return
        allowed = _RANGES[field]
        for known in values.get("value", ()):
            least, is_exact = known.value & mask, known.mask & mask == mask
            problem = f"{field} is {least if is_exact else f'at least {least}'}, must be {allowed[0]} to {allowed[-1]}"
            if least > allowed[-1]:
                yield "value", REPLACE_VALUE.error(problem, "Give the rank less 1." if field is MapField.RANK else None)
            elif is_exact and least < allowed[0]:
                yield "value", REPLACE_VALUE.warning(problem, "It does no harm only in a dimension beyond the rank.")

    def meanings(self, form: Form) -> Mapping[str, str]:
        field, code = form.get("field", MapField), form.number("value")
        if code is not None:
            return {**super().meanings(form), "value": f"PTX's code for {CODE_NAMES[field][code]}"}
        if field is MapField.RANK:
            return {**super().meanings(form), "value": "new rank, less 1"}
        return super().meanings(form)

    def width_of(self, form: Form, operand: str) -> int:
        return _bits(form.get("field", MapField)) if operand == "value" else super().width_of(form, operand)

    def sample_settings(self) -> Iterator[Fields]:
        for field in MapField:
            for value in CODE_NAMES.get(field, ["%value"]):
                yield {"field": field, "value": value}

    def mistakes(self, form: Form) -> Mapping[str, Sequence[Fields]]:
        return {
            SPACE.name: [{"space": StateSpace.CLUSTER}],
            INDEX.name: [{"index": len(_INDEXES)}],
            REPLACE_VALUE.name: [{"field": MapField.RANK, "index": None, "value": 5}],
        }


@attrs.frozen(kw_only=True)
class TensorMapPrefetch(Intrinsic):
    """prefetch.tensormap, which fetches the map itself. `TensorPrefetch` fetches a box of the tensor.

    >>> from gpudesc.intrinsics import TensorMapPrefetch
    >>> print(TensorMapPrefetch(tensor_map="%map").to_ptx())
    prefetch.tensormap [%map];
    """

    tensor_map: Operand = attrs.field(metadata=roles.tensor_map())
    space: StateSpace = attrs.field(
        default=StateSpace.GENERIC,
        converter=to_state_space,
        metadata=roles.qualifier("where the tensor map lies", _PREFETCH_SPACES),
    )


_POINTERS: Mapping[object, str] = {
    StateSpace.GENERIC: GENERIC,
    StateSpace.PARAM: "ptr addrspace(101)",
    StateSpace.CONST: "ptr addrspace(4)",
}
_SUFFIXES: Mapping[object, str] = {StateSpace.GENERIC: ".p0", StateSpace.PARAM: ".p101", StateSpace.CONST: ".p4"}
_OF_A_MAP, _GUARD = mlir.unit("is_map", "tensormap"), Value(PREDICATE, PREDICATE)


@family_of(TensorMapPrefetch)
class _PrefetchFamily(Family):
    name = "prefetch.tensormap"
    needs = (targets.MAP_PREFETCH,)
    ptx = Ptx(
        "prefetch", (space_piece(_PREFETCH_SPACES), ".tensormap"), (bracketed("tensor_map"),), marks=("tensormap",)
    )
    llvm = llvm.in_every_version(
        Llvm(
            ("prefetch.tensormap",),
            (Param("tensor_map", TraitText("space", _POINTERS)),),
            suffix=(TraitText("space", _SUFFIXES),),
        )
    )
    mlir = mlir.in_every_version(
        # The op takes a generic pointer to a parameter, and casts it.
        Mlir(
            ("prefetch",),
            (Value("tensor_map", types=(GENERIC,)), _GUARD),
            (_OF_A_MAP, Property("space", "in_param_space", {StateSpace.PARAM: "true"})),
            when={"space": StateSpace.PARAM},
        ),
        Mlir(
            ("prefetch",),
            (Value("tensor_map", types=(GENERIC, _POINTERS[StateSpace.CONST])), _GUARD),
            (_OF_A_MAP,),
            unmodelled=("cacheLevel", "evictPriority", "uniform"),
            from_types=lambda types: {
                "space": StateSpace.CONST if types.get("tensor_map") == "!llvm.ptr<4>" else StateSpace.GENERIC
            },
            told_by_types=("space",),
        ),
    )

    def derived(self, form: Form) -> Traits:
        return {"is_map": True}

    def faults(self, form: Form) -> Iterator[Finding]:
        return _space_faults(form, _PREFETCH_SPACES)

    def spelling_faults(self, form: Form, spelled: Form) -> Iterator[Finding]:
        if spelled.get("is_map", bool) is False:
            yield SIGNATURE.error("the op needs `tensormap` or a cache level")

    def mistakes(self, form: Form) -> Mapping[str, Sequence[Fields]]:
        return {SPACE.name: [{"space": StateSpace.GLOBAL}]}
