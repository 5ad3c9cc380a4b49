"""The driver's encoders of tensor maps. They judge their arguments as `gpudesc tensormap` does."""

import struct
from typing import Any

import attrs

from gpudesc.findings import DescriptorError, Severity
from gpudesc.memory.maps.calls import ENCODE_IM2COL, ENCODE_IM2COL_WIDE, ENCODE_TILED, EncodeCall, from_driver_order
from gpudesc.memory.maps.format import SIZE
from gpudesc.memory.maps.limits import RANKS, array_length
from gpudesc.memory.maps.rules import RANK
from gpudesc.memory.tensor_map import Im2colMap, Im2colWideMap, TensorMap, TiledMap, bytes_of
from gpudesc.run.cuda.calls import Error, Pointer, Refusal, covers, plain_name, uncovered
from gpudesc.run.cuda.context import Context

_ENCODERS: dict[str, tuple[type[TensorMap], EncodeCall]] = {
    "cuTensorMapEncodeTiled": (TiledMap, ENCODE_TILED),
    "cuTensorMapEncodeIm2col": (Im2colMap, ENCODE_IM2COL),
    "cuTensorMapEncodeIm2colWide": (Im2colWideMap, ENCODE_IM2COL_WIDE),
}
# The format of an argument, or of an array's entries. Any other is a cuuint32_t or an enum.
_FORMATS = {"address": "Q", "dims": "Q", "strides": "Q", "lower_corner": "i", "upper_corner": "i"}


def _arguments(context: Context, call: EncodeCall) -> dict[str, Any]:
    """The constructor's arguments, from the words after the pointer for the result."""
    caller, values = context.caller, {}
    for index, name in enumerate(call.order, 1):
        layout = _FORMATS.get(name, "I")
        (value,) = struct.unpack_from("Q" if name in call.arrays else layout, caller.arguments, 8 * index)
        if name == "rank" and value not in RANKS:
            raise Refusal(Error.InvalidValue, RANK.error(f"the rank is {value}, must be {RANKS[0]} to {RANKS[-1]}"))
        values[name] = value
        if name in call.arrays:
            values[name] = caller.unpack(value, layout * array_length(name, values["rank"])) if value else ()
    return from_driver_order(call, values.values())


@covers(" ".join(_ENCODERS))
def _encode(context: Context, result: Pointer) -> None:
    name = plain_name(context.caller.name)
    map_class, call = _ENCODERS[name]
    report = map_class.review(target=context.target, **_arguments(context, call))
    findings = [each for each in report.findings if each.severity is not Severity.NOTE]
    if not report.tensor_map:
        raise Refusal(Error.InvalidValue, *findings)
    if findings:
        context.listener.found(findings, context.caller.file, name)
    if not (data := bytes_of(report)):
        raise uncovered(f"{name} of a map whose bytes are not known", "docs/tensor-map-bytes.md says which are.")
    context.store(result, f"{SIZE}s", data)


@covers("cuTensorMapReplaceAddress")
def _replace_address(context: Context, tensor_map: Pointer, address: Pointer) -> None:
    data = context.caller.read(tensor_map, SIZE)
    try:
        replaced = attrs.evolve(TensorMap.from_bytes(data), address=address)
    except DescriptorError as error:
        raise Refusal(Error.InvalidValue, *error.findings) from None
    context.store(tensor_map, f"{SIZE}s", replaced.to_bytes())
