"""The fields by which a tensor copy overrides its map's address, sizes and strides, with their rules and spellings."""

from collections.abc import Iterator

from gpudesc import targets
from gpudesc.findings import Finding, rule
from gpudesc.intrinsics.dialects.tables.llvm import GLOBAL, Param
from gpudesc.intrinsics.dialects.tables.mlir import Value
from gpudesc.intrinsics.dialects.tables.pieces import each, flag
from gpudesc.intrinsics.dialects.tables.ptx import OperandShape, PtxSlot
from gpudesc.intrinsics.model import roles
from gpudesc.intrinsics.model.family import Fields, OperandValues, ValueFault
from gpudesc.intrinsics.model.form import Form, Traits
from gpudesc.intrinsics.model.operands import constant
from gpudesc.intrinsics.vocabulary import Mode
from gpudesc.phrases import count

OVERRIDE = rule(
    "copy.override",
    "9.7.10.28.5.2",
    "Overriding sizes fit 8 bits, and come with an address and strides for a tile at 0",
)

GLOBAL_ADDRESS = roles.address("replaces the tensor's address", aligned=16, needs=targets.OVERRIDES)
GLOBAL_DIMS = roles.values("replace the tensor's sizes", 16, checked=True)
LOWER_STRIDES = roles.values("bits 4 to 35 of each stride in bytes", 32)
UPPER_STRIDES = roles.value("bits 36 to 39 of each stride, a nibble each", 16, checked=True)
NONE: Fields = dict.fromkeys(("override_address", "override_dims", "override_lower_strides", "override_upper_strides"))

_LARGEST_DIM = 255
_NIBBLE = 4

# In PTX.

_DIM, _DIM_STRIDE = "global_dim", "global_dim_stride"


def _has_strides(form: Form) -> bool:
    return form.get("attributes", str) == _DIM_STRIDE


MODIFIERS = (
    flag("override_address?", ".override::global_address"),
    each("attributes", ".override::{}", (_DIM, _DIM_STRIDE), [None]),
)
PTX_SLOTS = (
    PtxSlot("override_address", optional=True, needs_register=True),
    PtxSlot("override_dims", OperandShape.VECTOR, when=lambda form: form.flag("attributes")),
    PtxSlot("override_lower_strides", OperandShape.VECTOR, when=_has_strides),
    PtxSlot("override_upper_strides", when=_has_strides, needs_register=True),
)

# In LLVM IR: the parameters for each word that follows `override` in a name.

ADDRESS_ONLY = "addr"
_WORDS = {None: ADDRESS_ONLY, _DIM: "addr.dim", _DIM_STRIDE: "addr.dim.stride"}
_IN_ORDER = (
    Param("override_address", GLOBAL),
    Param("override_dims", "i16", length=lambda form: form.number("rank") or 0),
    Param("override_lower_strides", "i32", length=lambda form: (form.number("rank") or 0) - 1),
    Param("override_upper_strides", "i16"),
)
PARAMS = {ADDRESS_ONLY: _IN_ORDER[:1], _WORDS[_DIM]: _IN_ORDER[:2], _WORDS[_DIM_STRIDE]: _IN_ORDER}

# In MLIR.

SIZE_VALUES = (
    Value("override_dims", "tensor_size"),
    Value("override_lower_strides", "lower_stride"),
    Value("override_upper_strides", "upper_stride"),
)


def settle(fields: Fields) -> Iterator[Finding]:
    for name in ("override_dims", "override_lower_strides"):
        fields[name] = fields[name] or None
    coordinates = fields["coordinates"]
    if fields["override_dims"] and isinstance(coordinates, tuple) and any(map(constant, coordinates)):
        yield OVERRIDE.error("the coordinates must all be 0 with override_dims", "Move override_address instead.")


def derived(form: Form) -> Traits:
    attributes = None
    if form.has("override_dims"):
        attributes = _DIM_STRIDE if form.has("override_lower_strides") else _DIM
    return {"attributes": attributes, "override": _WORDS[attributes] if form.has("override_address") else None}


def faults(form: Form) -> Iterator[Finding]:
    dims, strides = form.length("override_dims") or 0, form.length("override_lower_strides") or 0
    has_upper, rank = form.has("override_upper_strides"), form.number("rank") or 0
    if not (dims or strides or has_upper):
        return
    if not form.has("override_address"):
        yield OVERRIDE.error("overriding sizes or strides needs override_address too")
    if (mode := form.get("mode", Mode)) is not Mode.TILE:
        yield OVERRIDE.error(f"mode is {mode}, must be tile with overriding sizes")
    elif (dims, strides) != (rank, rank - 1):
        given, wanted = (f"{count(n, 'size')} and {count(m, 'stride')}" for n, m in ((dims, strides), (rank, rank - 1)))
        yield OVERRIDE.error(f"the override has {given}, must have {wanted} for {rank}d")
    elif has_upper != bool(strides):
        hint = "Give 0 if every stride is below 64 GiB." if strides else None
        yield OVERRIDE.error("override_lower_strides and override_upper_strides go together", hint)
    if form.shared.has("multicast_mask") and form.number("multicast_bits") != 32:
        yield OVERRIDE.error("multicast_bits is 16, must be 32 with overriding sizes")


def value_faults(form: Form, values: OperandValues) -> Iterator[ValueFault]:
    dims = form.length("override_dims") or 0
    for name in (f"override_dims[{index}]" for index in range(dims)):
        if any(known.value > _LARGEST_DIM for known in values.get(name, ())):
            yield "override_dims", OVERRIDE.error(f"{name} is above {_LARGEST_DIM}, must fit 8 bits")
    bits = _NIBBLE * (form.length("override_lower_strides") or 0)
    if any(known.value >> bits for known in values.get("override_upper_strides", ())):
        name = "override_upper_strides"
        yield name, OVERRIDE.error(f"{name} does not fit {bits} bits, which is 4 for each stride")


def samples(rank: int) -> Iterator[Fields]:
    address = NONE | {"override_address": "%override_address"}
    yield address
    yield address | {
        "override_dims": [f"%dim{index}" for index in range(rank)],
        "override_lower_strides": [f"%stride{index}" for index in range(rank - 1)],
        "override_upper_strides": "%upper" if rank > 1 else None,
    }
