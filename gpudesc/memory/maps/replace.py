"""What tensormap.replace does to a map's bytes, as ptxas 13.5 lowers it. Only the bits that it names change."""

from collections.abc import Iterable, Mapping

from gpudesc.bits.field import Span, ones
from gpudesc.findings import bad_argument
from gpudesc.intrinsics.model.operands import constant
from gpudesc.intrinsics.tensor_map_ops import CODE_NAMES, MapField, TensorMapReplace
from gpudesc.memory.map_enums import DataType
from gpudesc.memory.maps.codec import TF32_BASES
from gpudesc.memory.maps.format import SIZE, SLOTS, TILED
from gpudesc.phrases import quote

_ARRAY_SLOTS = {
    MapField.BOX_DIM: SLOTS["box"],
    MapField.GLOBAL_DIM: SLOTS["dims"],
    MapField.GLOBAL_STRIDE: SLOTS["strides"],
    MapField.ELEMENT_STRIDE: SLOTS["element_strides"],
}
# The fields that store PTX's number as it is.
_SAME_CODES = {
    MapField.RANK: "rank",
    MapField.INTERLEAVE_LAYOUT: "interleave",
    MapField.SWIZZLE_ATOMICITY: "swizzle_atom",
    MapField.FILL_MODE: "oob_fill",
}
# PTX takes a fifth stride, which has no slot. It lands on the other strides' high parts, and its own high part in it.
_FIFTH_STRIDE_LOW, _FIFTH_STRIDE_HIGH = Span(224, 255), Span(240, 243)


def replaced(data: bytes, replacements: Iterable[object]) -> bytes:
    fields = TILED.layout().fields
    packed = int.from_bytes(data, "little")
    for replacement in replacements:
        if not isinstance(replacement, TensorMapReplace):
            raise bad_argument(f"expected a TensorMapReplace, not {quote(replacement)}")
        field, index, value = replacement.field, replacement.index or 0, constant(replacement.value)
        if value is None:
            raise bad_argument(f"the new {field} is {quote(replacement.value)}, must be a number to be applied")
        if field is MapField.GLOBAL_STRIDE and index == len(SLOTS["strides"]):
            packed = _with_fifth_stride(packed, value // fields["stride0"].unit)
            continue
        for name, code in _codes(field, index, value).items():
            packed = fields[name].replace(packed, code)
    return packed.to_bytes(SIZE, "little")


def _codes(field: MapField, index: int, value: int) -> Mapping[str, int]:
    """The new code of each field that changes. One that is too wide loses its high bits."""
    if field in _ARRAY_SLOTS:
        name = _ARRAY_SLOTS[field][index]
        declared = TILED.declarations[name]
        return {name: value // declared.unit - declared.minus}
    if field is MapField.GLOBAL_ADDRESS:
        # Nothing is known of the new allocation.
        return {"address": value, "large_allocation": 0}
    if field is MapField.ELEMTYPE:
        data_type = DataType(CODE_NAMES[field][value])
        code = TILED.field("type").code_of(TF32_BASES.get(data_type, data_type)) or 0
        # The flag is set for tf32, and never cleared.
        return {"type": code, "tf32": 1} if data_type in TF32_BASES else {"type": code}
    if field is MapField.SWIZZLE_MODE:
        is_96b = CODE_NAMES[field][value] == "96B"
        return {"swizzle_span": 0 if is_96b else value, "swizzle_96b": is_96b}
    return {_SAME_CODES[field]: value}


def _with_fifth_stride(packed: int, code: int) -> int:
    for span, part in ((_FIFTH_STRIDE_LOW, code), (_FIFTH_STRIDE_HIGH, code >> _FIFTH_STRIDE_LOW.length)):
        packed = packed & ~span.mask | (part & ones(span.length)) << span.low
    return packed
