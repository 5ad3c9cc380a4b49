"""The arguments of cuTensorMapEncodeTiled, Im2col and Im2colWide. The 128 bytes that they produce are opaque."""

import itertools
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, Self, SupportsIndex, cast

import attrs

from gpudesc.arguments import is_sequence, to_integer
from gpudesc.descriptors.base import Packed
from gpudesc.enums import Swizzle
from gpudesc.findings import DescriptorError, Finding, InputError, bad_argument, errors_in, raise_errors
from gpudesc.intrinsics.base import Intrinsic
from gpudesc.intrinsics.tensor import TensorCopy
from gpudesc.memory import map_rules, map_uses
from gpudesc.memory.layout import to_matrix_descriptor
from gpudesc.memory.map_enums import DATA_TYPES, DRIVER_ENUMS, DataType, Interleave, L2Promotion, OobFill, WideMode
from gpudesc.memory.tile import Tile
from gpudesc.phrases import count, quote
from gpudesc.targets import Target, to_target

_LONGEST = 64
_MODES = ("interleave", "swizzle", "l2_promotion", "oob_fill")


def _integers(value: Any, name: str) -> tuple[int, ...]:
    if not is_sequence(value):
        raise bad_argument(f"{name} must be a sequence of integers, not {quote(value)}")
    items = tuple(to_integer(item, name) for item in itertools.islice(value, _LONGEST + 1))
    if len(items) > _LONGEST:
        raise bad_argument(f"{name} has more than {_LONGEST} entries; a tensor map has at most 5 dimensions")
    return items


# These only tell type checkers what goes in and what is stored. `_settle` converts, so that it sees every fault.
def _array(value: Iterable[SupportsIndex] | None) -> tuple[int, ...]:
    return cast(tuple[int, ...], value)


def _type(value: DataType | str | int) -> DataType:
    return cast(DataType, value)


def _interleave(value: Interleave | str | int) -> Interleave:
    return cast(Interleave, value)


def _swizzle(value: Swizzle | str | int) -> Swizzle:
    return cast(Swizzle, value)


def _promotion(value: L2Promotion | str | int) -> L2Promotion:
    return cast(L2Promotion, value)


def _fill(value: OobFill | str | int) -> OobFill:
    return cast(OobFill, value)


def _wide_mode(value: WideMode | str | int) -> WideMode:
    return cast(WideMode, value)


@attrs.frozen(kw_only=True)
class TensorMap:
    """What the three calls share. Index 0 is the innermost dimension, and `strides` are bytes, from dimension 1 on.

    Enums take a member, a name or the driver's number. `strides` default to a contiguous tensor's, and `address` may
    be left out.
    """

    _order: ClassVar[tuple[str, ...]]
    _arrays: ClassVar[tuple[str, ...]] = ("dims", "strides", "element_strides")

    type: DataType = attrs.field(converter=_type)
    dims: tuple[int, ...] = attrs.field(converter=_array)
    strides: tuple[int, ...] = attrs.field(default=None, converter=_array)
    address: int | None = None
    element_strides: tuple[int, ...] = attrs.field(default=None, converter=_array)
    interleave: Interleave = attrs.field(default=Interleave.NONE, converter=_interleave)
    swizzle: Swizzle = attrs.field(default=Swizzle.NONE, converter=_swizzle)
    l2_promotion: L2Promotion = attrs.field(default=L2Promotion.NONE, converter=_promotion)
    oob_fill: OobFill = attrs.field(default=OobFill.NONE, converter=_fill)

    def __attrs_post_init__(self) -> None:
        raise_errors(self._settle())

    def _settle(self, target: Target | None = None) -> list[Finding]:
        """Bring the fields to their stored form and judge them. An enum number that the driver lacks becomes None."""
        findings: list[Finding] = []
        for field in attrs.fields(type(self)):
            name, value = field.name, getattr(self, field.name)
            try:
                if name in DRIVER_ENUMS:
                    value = DRIVER_ENUMS[name](value)
                elif value is not None or field.default is not None:
                    value = _integers(value, name) if name in self._arrays else to_integer(value, name)
                elif name != "address":
                    value = self._default(name)
            except InputError:
                raise
            except DescriptorError as error:
                findings, value = [*findings, *error.findings], None
            object.__setattr__(self, name, value)
        return [*findings, *map_rules.findings_of(self, target)]

    def _default(self, name: str) -> tuple[int, ...]:
        if name == "strides":
            bits = self.type.bits if isinstance(self.type, DataType) else 128
            return tuple(size * bits // 8 for size in itertools.accumulate(self.dims[:-1], int.__mul__))
        return (
            (1,) * len(self.dims) if name == "element_strides" else (0,) * map_rules.array_length(name, len(self.dims))
        )

    @classmethod
    def review(cls, *, target: Target | str | None = None, **fields: Any) -> "MapReport":
        """Take the constructor's arguments, and report what is wrong with them instead of raising."""
        declared = attrs.fields_dict(cls)
        missing = [name for name, field in declared.items() if field.default is attrs.NOTHING and name not in fields]
        if wrong := [*missing, *(name for name in fields if name not in declared)]:
            raise bad_argument(f"{cls.__name__} {'needs' if missing else 'has no'} {wrong[0]}")
        self = object.__new__(cls)
        for name, field in declared.items():
            object.__setattr__(self, name, fields.get(name, field.default))
        findings = tuple(self._settle(None if target is None else to_target(target)))
        return MapReport(attrs.asdict(self, recurse=False), findings, None if errors_in(findings) else self)

    @classmethod
    def from_array(
        cls, *, shape: Iterable[SupportsIndex], type: Any, strides: Iterable[SupportsIndex] | None = None, **rest: Any
    ) -> Self:
        """Build a map from NumPy's order: outermost first, with a byte stride for every dimension.

        `box`, `element_strides` and the corners are given outermost first too.
        """
        return cls(**cls._reversed(shape, type, strides, rest))

    @classmethod
    def _reversed(cls, shape: Any, kind: Any, strides: Any, rest: Mapping[str, Any]) -> dict[str, Any]:
        fields = {k: _integers(v, k)[::-1] if k in cls._arrays and v is not None else v for k, v in rest.items()}
        dims = _integers(shape, "shape")[::-1]
        if strides is not None:
            steps, size = _integers(strides, "strides")[::-1], max(DATA_TYPES(kind).bits // 8, 1)
            if len(steps) != len(dims):
                raise bad_argument(
                    f"strides has {count(len(steps), 'entry', 'entries')}, but the shape has {len(dims)}"
                )
            if dims and steps[0] != size and dims[0] != 1:
                hint = "Strides count bytes; PyTorch's count elements. For a transposed view, map the original."
                message = f"the last stride is {quote(steps[0])}, must be the element size {size}"
                raise DescriptorError([map_rules.STRIDE.error(message, hint)])
            fields["strides"] = steps[1:]
        return fields | {"dims": dims, "type": kind}

    def pack(self) -> tuple[Any, ...]:
        """The driver's arguments after the output pointer: in its order, with its enum numbers."""
        values = attrs.asdict(self, recurse=False) | {"rank": len(self.dims)}
        return tuple(DRIVER_ENUMS[n].members.index(values[n]) if n in DRIVER_ENUMS else values[n] for n in self._order)

    @classmethod
    def unpack(cls, arguments: Iterable[Any]) -> Self:
        """The inverse of `pack`. As for the driver, array entries past the rank are ignored."""
        if len(given := list(arguments) if is_sequence(arguments) else []) != len(cls._order):
            raise bad_argument(f"got {count(len(given), 'argument')}, expected {', '.join(cls._order)}")
        fields = dict(zip(cls._order, given, strict=True))
        rank = to_integer(fields.pop("rank"), "rank")
        for name in cls._arrays:
            length = map_rules.array_length(name, rank)
            fields[name] = _integers(() if fields[name] is None else fields[name], name)[:length]
        if len(fields["dims"]) != rank:
            raise DescriptorError(
                [map_rules.RANK.error(f"the rank is {quote(rank)}, but dims has {len(fields['dims'])}")]
            )
        return cls(**fields)

    def check(
        self, use: "Tile | Intrinsic | str | Packed | None" = None, *, target: Target | str | None = None
    ) -> tuple[Finding, ...]:
        """The map's warnings, and whether it agrees with a `Tile`, a tensor-copy tuple or an MMA descriptor."""
        chosen = None if target is None else to_target(target)
        findings = [*map_rules.findings_of(self, chosen)]
        if isinstance(use, Tile):
            findings += map_uses.tile_findings(self, use)
        elif isinstance(use, TensorCopy):
            findings += map_uses.copy_findings(self, use, chosen)
        elif isinstance(use, Intrinsic):
            raise bad_argument(f"a {use.family} uses no tensor map")
        elif use is not None:
            findings += map_uses.descriptor_findings(self, to_matrix_descriptor(use, target))
        return tuple(findings)


_HEAD = ("type", "rank", "address", "dims", "strides")
_PIXELS = ("lower_corner", "upper_corner", "channels_per_pixel", "pixels_per_column", "element_strides")


@attrs.frozen(kw_only=True)
class TiledMap(TensorMap):
    """The arguments of cuTensorMapEncodeTiled."""

    _order: ClassVar[tuple[str, ...]] = (*_HEAD, "box", "element_strides", *_MODES)
    _arrays: ClassVar[tuple[str, ...]] = (*TensorMap._arrays, "box")

    box: tuple[int, ...] = attrs.field(converter=_array)


@attrs.frozen(kw_only=True)
class Im2colMap(TensorMap):
    """The arguments of cuTensorMapEncodeIm2col. Corners begin with W, and default to 0."""

    _order: ClassVar[tuple[str, ...]] = (*_HEAD, *_PIXELS, *_MODES)
    _arrays: ClassVar[tuple[str, ...]] = (*TensorMap._arrays, "lower_corner", "upper_corner")

    lower_corner: tuple[int, ...] = attrs.field(default=None, converter=_array)
    upper_corner: tuple[int, ...] = attrs.field(default=None, converter=_array)
    channels_per_pixel: int
    pixels_per_column: int


@attrs.frozen(kw_only=True)
class Im2colWideMap(TensorMap):
    """The arguments of cuTensorMapEncodeIm2colWide. The corners are those of W alone."""

    _order: ClassVar[tuple[str, ...]] = (*_HEAD, *_PIXELS, "interleave", "mode", *_MODES[1:])

    lower_corner: int = 0
    upper_corner: int = 0
    channels_per_pixel: int
    pixels_per_column: int
    mode: WideMode = attrs.field(default=WideMode.W, converter=_wide_mode)


@attrs.frozen
class MapReport:
    """The verdict on one set of arguments. `tensor_map` is None if there is an error, and `line` is a dump's first."""

    fields: Mapping[str, Any] = attrs.field(hash=False)
    findings: tuple[Finding, ...]
    tensor_map: TensorMap | None
    line: int | None = None

    def _with_findings(self, findings: Iterable[Finding]) -> "MapReport":
        found = tuple(findings)
        return attrs.evolve(self, findings=found, tensor_map=None if errors_in(found) else self.tensor_map)

    def to_json(self) -> dict[str, Any]:
        address = self.fields.get("address")
        fields = {**self.fields, "address": address if address is None else f"{address:#018x}"} if self.fields else {}
        return {"fields": fields, "line": self.line, "findings": [finding.to_json() for finding in self.findings]}
