"""The arguments of cuTensorMapEncodeTiled, Im2col and Im2colWide, and the 128 bytes that they produce.

The constructors are written out because they take more than the fields hold, and judge it all before storing any.
"""

import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self, SupportsIndex, TypeAlias

import attrs

from gpudesc.arguments import Dtype, to_flag
from gpudesc.bits.known import KnownBits, signed
from gpudesc.descriptors.base import Packed
from gpudesc.enums import Swizzle
from gpudesc.findings import DescriptorError, Finding, bad_argument, errors_in, raise_errors
from gpudesc.geometry.boxes import pixel_place, tile_steps
from gpudesc.intrinsics import Intrinsic, TensorMapReplace
from gpudesc.intrinsics.model.draft import draft_of
from gpudesc.intrinsics.model.family import FAMILIES
from gpudesc.intrinsics.model.operands import constant
from gpudesc.intrinsics.tensor import TensorCopy, TensorPrefetch
from gpudesc.intrinsics.vocabulary import Mode
from gpudesc.memory.layout import to_matrix_descriptor
from gpudesc.memory.map_enums import DRIVER_ENUMS, DataType, Interleave, L2Promotion, OobFill, WideMode
from gpudesc.memory.maps.arguments import Im2col, Im2colWide, MapArguments, Tiled, Window, inner_size
from gpudesc.memory.maps.byte_rules import may_be_wide, stored_findings
from gpudesc.memory.maps.calls import (
    ENCODE_IM2COL,
    ENCODE_IM2COL_WIDE,
    ENCODE_TILED,
    EncodeCall,
    from_driver_order,
    from_numpy_order,
    read_arguments,
    to_integers,
)
from gpudesc.memory.maps.codec import Stored, encode, to_map_bytes
from gpudesc.memory.maps.format import SIZE
from gpudesc.memory.maps.replace import replaced
from gpudesc.memory.maps.rules import argument_findings
from gpudesc.memory.maps.uses import (
    COORDINATE_BITS,
    COPY,
    KnownMap,
    LegalMap,
    copy_findings,
    descriptor_findings,
    tile_findings,
)
from gpudesc.memory.storage import ELEMENT_LIMIT
from gpudesc.memory.tile import Tile, tiling_of
from gpudesc.targets import Target, to_target

if TYPE_CHECKING:
    from bitstring import Bits

# Any other buffer will do too, such as a NumPy array.
MapBytes: TypeAlias = "bytes | bytearray | memoryview | Bits"
# The name of an enum's member, or the driver's number for it.
Choice: TypeAlias = str | SupportsIndex
Integers: TypeAlias = Iterable[SupportsIndex]

_BOX_ORDER = (
    "Or is the box in the wrong order? It would do if reversed."
    " The driver takes the innermost size first; from_array and --numpy-order take it last."
)


def parameters_of(map_class: "type[TensorMap]") -> Mapping[str, object]:
    """Each parameter of the constructor with its default, which is `attrs.NOTHING` if it has none."""
    defaults = map_class.__init__.__kwdefaults__ or {}
    return {field.name: defaults.get(field.name, attrs.NOTHING) for field in attrs.fields(map_class)}


class _Origin:
    """The bytes that a map was read from. They are no attrs field, so maps compare and evolve by their arguments."""

    _read_from: bytes | None = None


@attrs.frozen(kw_only=True, init=False)
class TensorMap(_Origin):
    """A legal TMA tensor map: the base class of `TiledMap`, `Im2colMap` and `Im2colWideMap`.

    Index 0 is the innermost dimension, and `strides` are bytes, from dimension 1 on. Enums take a member, a name or the
    driver's number. `strides` default to a contiguous tensor's, and `address` may be left out.

    >>> from gpudesc.memory import TensorMap, TiledMap
    >>> data = TiledMap(type="bf16", dims=(4096, 1024), box=(64, 128), swizzle="128B").to_bytes()
    >>> TensorMap.from_bytes(data).box
    (64, 128)
    """

    _call: ClassVar[EncodeCall]

    type: DataType
    dims: tuple[int, ...]
    strides: tuple[int, ...]
    address: int | None
    element_strides: tuple[int, ...]
    interleave: Interleave
    swizzle: Swizzle
    l2_promotion: L2Promotion
    oob_fill: OobFill

    def __init__(
        self,
        *,
        type: DataType | Choice | Dtype,
        dims: Integers,
        strides: Integers | None = None,
        address: SupportsIndex | None = None,
        element_strides: Integers | None = None,
        interleave: Interleave | Choice = Interleave.NONE,
        swizzle: Swizzle | Choice = Swizzle.NONE,
        l2_promotion: L2Promotion | Choice = L2Promotion.NONE,
        oob_fill: OobFill | Choice = OobFill.NONE,
        **window: object,
    ) -> None:
        given = {
            "type": type,
            "dims": dims,
            "strides": strides,
            "address": address,
            "element_strides": element_strides,
            "interleave": interleave,
            "swizzle": swizzle,
            "l2_promotion": l2_promotion,
            "oob_fill": oob_fill,
            **window,
        }
        arguments = read_arguments(self._call, given)
        if errors_in(argument_findings(arguments)):
            raise_errors(_findings(arguments))
        self.__attrs_init__(**arguments.by_name())

    @classmethod
    def review(cls, *, target: Target | str | None = None, **fields: Any) -> "MapReport":
        """Take the constructor's arguments, and report what is wrong with them instead of raising."""
        defaults = parameters_of(cls)
        for name, default in defaults.items():
            if default is attrs.NOTHING and name not in fields:
                raise bad_argument(f"{cls.__name__} needs {name}")
        for name in fields:
            if name not in defaults:
                raise bad_argument(f"{cls.__name__} has no {name}")
        chosen = None if target is None else to_target(target)
        arguments = read_arguments(cls._call, {**defaults, **fields})
        findings = _findings(arguments, chosen)
        converted = arguments.by_name()
        return MapReport(converted, findings, None if errors_in(findings) else cls(**converted))

    @classmethod
    def from_array(
        cls,
        array: object = None,
        /,
        *,
        shape: Integers | None = None,
        type: DataType | Choice | Dtype | None = None,
        strides: Integers | None = None,
        tile: Tile | None = None,
        **rest: Any,
    ) -> Self:
        """Build a map in NumPy's order: `box`, `element_strides` and the corners are given outermost first.

        An array of NumPy, PyTorch or any library with DLPack gives the address, shape, strides and type. The map does
        not keep it alive. Without one, give `shape` and `type`, and perhaps `strides` in bytes for every dimension.
        A `tile` gives the box and the swizzle. The array's last dimension is then the tile's contiguous one.

        >>> import numpy as np
        >>> from gpudesc.memory import Tile, TiledMap
        >>> a = np.zeros((1024, 4096), np.float16)
        >>> m = TiledMap.from_array(a, box=(128, 64), swizzle="128B")
        >>> m.dims, m.box, m.address == a.ctypes.data
        ((4096, 1024), (64, 128), True)
        >>> m == TiledMap.from_array(a, tile=Tile(shape=(128, 64), type="f16", major="k"))
        True
        """
        from gpudesc.memory.maps.array_arguments import array_arguments, type_for_tile, view_of

        view = None if array is None else view_of(array)
        if tile is not None:
            if not (isinstance(tile, Tile) and issubclass(cls, TiledMap)) or rest.keys() & {"box", "swizzle"}:
                raise bad_argument("tile must be a Tile, and takes the place of a TiledMap's box and swizzle")
            type = type_for_tile(tiling_of(tile), view) if type is None else type
        if view:
            if shape is not None or strides is not None:
                raise bad_argument("the array gives the shape and the strides", "Slice or reshape the array.")
            shape, strides, type = array_arguments(view, type)
            rest.setdefault("address", view.address)
        elif shape is None or type is None:
            raise bad_argument("from_array needs an array, or a shape and a type")
        given = from_numpy_order(cls._call, shape, type, strides, rest)
        if tile is not None:
            given |= {"box": (*tile.box, *[1] * (len(given["dims"]) - 2)), "swizzle": tile.swizzle}
        report = cls.review(**given)
        raise_errors(report.findings)
        assert isinstance(report.tensor_map, cls)
        if tile is not None:
            raise_errors(report.tensor_map.check(tile))
        return report.tensor_map

    def elements(self, coordinates: Integers, offsets: Integers = ()) -> list[list[tuple[int, ...] | None]]:
        """The elements of the tensor that a copy moves: a list for each row of the box, in shared memory's order.

        `coordinates` and the im2col `offsets` are the instruction's, so five for a map of rank 2 mean gather4. Each
        element is innermost first as they are, or None outside the tensor, where a load fills and a store skips.

        >>> from gpudesc.memory import TiledMap
        >>> TiledMap(type="f32", dims=(6, 10), strides=(32,), box=(4, 2)).elements((4, 9))
        [[(4, 9), (5, 9), None, None], [None, None, None, None]]
        """
        return _elements(self, to_integers(coordinates, "coordinates"), to_integers(offsets, "offsets"))

    @property
    def box_bytes(self) -> int:
        """The bytes that one copy reports to its mbarrier: the number for expect_tx. A gather4 copy moves four boxes.

        Elements outside the tensor count, and the padding of the padded types does not.
        """
        elements = legal_map(self).box_elements()
        if elements is None:
            raise bad_argument("the bytes that a copy through an interleaved map moves are not modelled")
        return elements * self.type.bits // 8

    def pack(self) -> tuple[Any, ...]:
        """The driver's arguments after the output pointer: in its order, with its enum numbers."""
        if self.swizzle is Swizzle.B96:
            # Only bytes can hold this swizzle, and the driver's rules say so.
            raise_errors(argument_findings(arguments_of(self)))
        values = arguments_of(self).by_name()
        values["rank"] = len(self.dims)
        for name, members in DRIVER_ENUMS.items():
            if name in values:
                values[name] = members.number(values[name])
        return tuple(values[name] for name in self._call.order)

    @classmethod
    def unpack(cls, arguments: Iterable[Any]) -> Self:
        """The inverse of `pack`. As for the driver, array entries past the rank are ignored."""
        return cls(**from_driver_order(cls._call, arguments))

    def to_bytes(self, *, large_allocation: bool | None = None) -> bytes:
        """The 128 bytes that the map was read from, or else those that the driver writes. No address is written as 0.

        `large_allocation` overrides the allocation class. NVIDIA does not promise this layout.
        """
        data = self._read_from or encode(arguments_of(self))
        if large_allocation is None:
            return data
        return Stored(data).with_code("large_allocation", to_flag(large_allocation, "large_allocation")).data

    def to_bits(self) -> "Bits":
        """The bytes as one little-endian integer in a bit string, most significant bit first."""
        from bitstring import Bits

        return Bits(uint=int.from_bytes(self.to_bytes(), "little"), length=8 * SIZE)

    @classmethod
    def from_bytes(cls, data: MapBytes) -> Self:
        """The `TiledMap` or `Im2colMap` in 128 bytes, or in their first 64. An illegal one raises `DescriptorError`."""
        report = cls.review_bytes(data)
        raise_errors(report.findings)
        if not isinstance(report.tensor_map, cls):
            message = f"the bytes read as {type(report.tensor_map).__name__}, not as {cls.__name__}"
            raise bad_argument(message, "TensorMap.from_bytes picks the class.")
        return report.tensor_map

    @staticmethod
    def review_bytes(data: MapBytes, *, target: Target | str | None = None) -> "MapReport":
        """Decode 128 or 64 bytes, and report what is wrong with them instead of raising."""
        stored = Stored(to_map_bytes(data))
        findings = tuple(stored_findings(stored, None if target is None else to_target(target)))
        fields = stored.arguments.by_name()
        if errors_in(findings):
            return BytesReport(fields, findings, None, data=stored.data)
        # The constructor would refuse the 96B swizzle, which tensormap.replace may set.
        found: TensorMap = object.__new__(Im2colMap if stored.is_im2col else TiledMap)
        found.__attrs_init__(**fields)
        object.__setattr__(found, "_read_from", stored.completed())
        return BytesReport(fields, findings, found, data=stored.data)

    def apply(self, *replacements: TensorMapReplace) -> "TensorMap":
        """The map after these tensormap.replace instructions, in order. Only the result has to be legal."""
        return TensorMap.from_bytes(replaced(self.to_bytes(), replacements))

    def _repr_html_(self) -> str | None:
        from gpudesc.render.map_diagram import map_diagram

        return map_diagram(self)

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[object, ...]:
        if self._read_from:
            return type(self).from_bytes, (self._read_from,)
        return object.__reduce_ex__(self, protocol)

    def check(
        self, use: "Tile | Intrinsic | str | Packed | None" = None, *, target: Target | str | None = None
    ) -> tuple[Finding, ...]:
        """The map's warnings, and whether it agrees with a `Tile`, a tensor-copy tuple or an MMA descriptor."""
        chosen = None if target is None else to_target(target)
        if self._read_from:
            findings = list(stored_findings(Stored(self._read_from), chosen))
        else:
            findings = list(argument_findings(arguments_of(self), chosen))
        legal = legal_map(self)
        if isinstance(use, Tile):
            tiling, other = tiling_of(use), legal._replace(window=_reversed(legal.window))
            findings += _with_order_hint(tile_findings(legal, tiling), lambda: tile_findings(other, tiling))
        elif isinstance(use, TensorCopy):
            findings += _tuple_findings(legal, use, chosen)
        elif isinstance(use, Intrinsic):
            raise bad_argument(f"a {use.family} uses no tensor map")
        elif use is not None:
            findings += descriptor_findings(legal, to_matrix_descriptor(use, target))
        return tuple(findings)


# mypy holds each subclass's `__attrs_init__` to the base's signature, as it never does an `__init__`.
@attrs.frozen(kw_only=True, init=False)
class TiledMap(TensorMap):  # type: ignore[override]
    """A tensor map whose copies move a `box` of the tensor: the arguments of cuTensorMapEncodeTiled.

    >>> from gpudesc.memory import TiledMap
    >>> tiled = TiledMap(type="bf16", dims=(4096, 1024), box=(64, 128), swizzle="128B")
    >>> tiled.strides, tiled.box_bytes
    ((8192,), 16384)
    """

    _call: ClassVar[EncodeCall] = ENCODE_TILED

    box: tuple[int, ...]

    def __init__(
        self,
        *,
        type: DataType | Choice | Dtype,
        dims: Integers,
        strides: Integers | None = None,
        address: SupportsIndex | None = None,
        element_strides: Integers | None = None,
        interleave: Interleave | Choice = Interleave.NONE,
        swizzle: Swizzle | Choice = Swizzle.NONE,
        l2_promotion: L2Promotion | Choice = L2Promotion.NONE,
        oob_fill: OobFill | Choice = OobFill.NONE,
        box: Integers,
    ) -> None:
        super().__init__(
            type=type,
            dims=dims,
            strides=strides,
            address=address,
            element_strides=element_strides,
            interleave=interleave,
            swizzle=swizzle,
            l2_promotion=l2_promotion,
            oob_fill=oob_fill,
            box=box,
        )


@attrs.frozen(kw_only=True, init=False)
class Im2colMap(TensorMap):  # type: ignore[override]
    """A tensor map whose copies gather pixels for a convolution: the arguments of cuTensorMapEncodeIm2col.

    Corners begin with W, and default to 0.

    >>> from gpudesc.memory import Im2colMap
    >>> Im2colMap(type="f16", dims=(64, 56, 56, 8), channels_per_pixel=64, pixels_per_column=128).box_bytes
    16384
    """

    _call: ClassVar[EncodeCall] = ENCODE_IM2COL

    lower_corner: tuple[int, ...]
    upper_corner: tuple[int, ...]
    channels_per_pixel: int
    pixels_per_column: int

    def __init__(
        self,
        *,
        type: DataType | Choice | Dtype,
        dims: Integers,
        strides: Integers | None = None,
        address: SupportsIndex | None = None,
        element_strides: Integers | None = None,
        interleave: Interleave | Choice = Interleave.NONE,
        swizzle: Swizzle | Choice = Swizzle.NONE,
        l2_promotion: L2Promotion | Choice = L2Promotion.NONE,
        oob_fill: OobFill | Choice = OobFill.NONE,
        lower_corner: Integers | None = None,
        upper_corner: Integers | None = None,
        channels_per_pixel: SupportsIndex,
        pixels_per_column: SupportsIndex,
    ) -> None:
        super().__init__(
            type=type,
            dims=dims,
            strides=strides,
            address=address,
            element_strides=element_strides,
            interleave=interleave,
            swizzle=swizzle,
            l2_promotion=l2_promotion,
            oob_fill=oob_fill,
            lower_corner=lower_corner,
            upper_corner=upper_corner,
            channels_per_pixel=channels_per_pixel,
            pixels_per_column=pixels_per_column,
        )


@attrs.frozen(kw_only=True, init=False)
class Im2colWideMap(TensorMap):  # type: ignore[override]
    """An im2col map whose copies walk along W alone: the arguments of cuTensorMapEncodeIm2colWide.

    >>> from gpudesc.memory import Im2colWideMap
    >>> sizes = dict(dims=(64, 56, 8), channels_per_pixel=64, pixels_per_column=32)
    >>> Im2colWideMap(type="f16", swizzle="128B", mode="w128", **sizes).box_bytes
    16384
    """

    _call: ClassVar[EncodeCall] = ENCODE_IM2COL_WIDE

    lower_corner: int
    upper_corner: int
    channels_per_pixel: int
    pixels_per_column: int
    mode: WideMode

    def __init__(
        self,
        *,
        type: DataType | Choice | Dtype,
        dims: Integers,
        strides: Integers | None = None,
        address: SupportsIndex | None = None,
        element_strides: Integers | None = None,
        interleave: Interleave | Choice = Interleave.NONE,
        swizzle: Swizzle | Choice = Swizzle.NONE,
        l2_promotion: L2Promotion | Choice = L2Promotion.NONE,
        oob_fill: OobFill | Choice = OobFill.NONE,
        lower_corner: SupportsIndex = 0,
        upper_corner: SupportsIndex = 0,
        channels_per_pixel: SupportsIndex,
        pixels_per_column: SupportsIndex,
        mode: WideMode | Choice = WideMode.W,
    ) -> None:
        super().__init__(
            type=type,
            dims=dims,
            strides=strides,
            address=address,
            element_strides=element_strides,
            interleave=interleave,
            swizzle=swizzle,
            l2_promotion=l2_promotion,
            oob_fill=oob_fill,
            lower_corner=lower_corner,
            upper_corner=upper_corner,
            channels_per_pixel=channels_per_pixel,
            pixels_per_column=pixels_per_column,
            mode=mode,
        )


def _window_of(m: TensorMap) -> Window:
    if isinstance(m, TiledMap):
        return Tiled(m.box)
    if isinstance(m, Im2colMap):
        return Im2col(m.lower_corner, m.upper_corner, m.channels_per_pixel, m.pixels_per_column)
    assert isinstance(m, Im2colWideMap)
    return Im2colWide(m.lower_corner, m.upper_corner, m.channels_per_pixel, m.pixels_per_column, m.mode)


def arguments_of(m: TensorMap) -> MapArguments:
    return MapArguments(
        m.type,
        m.dims,
        m.strides,
        m.address,
        m.element_strides,
        m.interleave,
        m.swizzle,
        m.l2_promotion,
        m.oob_fill,
        _window_of(m),
    )


def legal_map(m: TensorMap) -> LegalMap:
    data = m._read_from  # noqa: SLF001
    return LegalMap(
        class_name=type(m).__name__,
        type=m.type,
        rank=len(m.dims),
        element_strides=m.element_strides,
        interleave=m.interleave,
        swizzle=m.swizzle,
        window=_window_of(m),
        inner_dim=m.dims[0],
        may_be_wide=data is not None and may_be_wide(Stored(data)),
    )


def bounding_box(m: Im2colMap, start: Sequence[int]) -> list[range]:
    """The pixels at which a filter may begin, along W, H and D. A copy's `start` must lie among them."""
    sizes = zip(m.dims[1:], m.lower_corner, m.upper_corner, m.element_strides[1:], strict=False)
    bounds = [range(lower, size + upper, stride) for size, lower, upper, stride in sizes]
    for axis, (first, pixels) in enumerate(zip(start, bounds, strict=False), 1):
        if not pixels.start <= first < pixels.stop:
            allowed = f"{pixels.start} to {pixels.stop - 1}"
            message = f"coordinates[{axis}] is {first}, must be {allowed} to lie in the bounding box"
            hint = "It is the place of the filter's corner. Give the tap as an offset."
            raise DescriptorError([COPY.error(message, hint)])
    return bounds


def _elements(
    m: TensorMap, coordinates: tuple[int, ...], offsets: tuple[int, ...]
) -> list[list[tuple[int, ...] | None]]:
    legal = legal_map(m)
    size = legal.box_elements()
    if size is None or not isinstance(m, TiledMap | Im2colMap):
        raise bad_argument("the elements that an interleaved or a wide im2col map moves are not modelled")
    if size > ELEMENT_LIMIT:
        raise bad_argument(f"the box has {size} elements, more than the limit of {ELEMENT_LIMIT}")
    if isinstance(m, Im2colMap):
        mode, offsets = Mode.IM2COL, offsets or (0,) * len(m.lower_corner)
    else:
        mode = Mode.TILE_GATHER4 if (len(m.dims), len(coordinates)) == (2, 5) else Mode.TILE
    raise_errors(m.check(TensorPrefetch(tensor_map="%map", coordinates=coordinates, mode=mode, offsets=offsets)))
    first, *start = (signed(coordinate % (1 << COORDINATE_BITS), COORDINATE_BITS) for coordinate in coordinates)
    if isinstance(m, Im2colMap):
        bounds = bounding_box(m, start)
        places = [pixel_place(row, start, offsets, bounds) for row in range(legal.rows)]
    elif mode is Mode.TILE_GATHER4:
        places = [[row] for row in start]
    else:
        steps = (tile_steps(row, m.box[1:], m.element_strides[1:]) for row in range(legal.rows))
        places = [list(map(operator.add, start, step)) for step in steps]

    def inside(*element: int) -> tuple[int, ...] | None:
        return element if all(0 <= index < size for index, size in zip(element, m.dims, strict=True)) else None

    _, width = inner_size(legal.window)
    return [[inside(column, *place) for column in range(first, first + width)] for place in places]


def _with_order_hint(findings: Iterable[Finding], if_reversed: Callable[[], Iterable[Finding]]) -> tuple[Finding, ...]:
    """Add to the first error that the box may be in the wrong order, if the reversed box has none."""
    found = tuple(findings)
    errors = errors_in(found)
    if not errors or errors_in(if_reversed()):
        return found
    hint = f"{errors[0].hint} {_BOX_ORDER}" if errors[0].hint else _BOX_ORDER
    return tuple(attrs.evolve(each, hint=hint) if each is errors[0] else each for each in found)


def _reversed(window: Window) -> Window:
    return Tiled(window.box[::-1]) if isinstance(window, Tiled) else window


def _findings(arguments: MapArguments, target: Target | None = None) -> tuple[Finding, ...]:
    return _with_order_hint(
        argument_findings(arguments, target),
        lambda: argument_findings(arguments._replace(window=_reversed(arguments.window)), target),
    )


def _tuple_findings(legal: LegalMap, copy: TensorCopy, target: Target | None) -> Iterable[Finding]:
    family = FAMILIES[copy.family]
    draft = draft_of(family, dict(family.fields_of(copy)))
    first = constant(next(iter(copy.coordinates)))
    coordinate = KnownBits(0, 0) if first is None else KnownBits.exactly(first, COORDINATE_BITS)
    address = constant(draft.fields.get("dst", draft.fields.get("src")))
    return copy_findings(KnownMap.of(legal), draft, coordinate, target, address)


@attrs.frozen
class MapReport:
    """What `review` or `read_dumps` finds in one map's arguments, legal or not.

    `tensor_map` is None if there is an error. `line` is the first line of a dump.

    >>> from gpudesc.memory import TiledMap
    >>> report = TiledMap.review(type="bf16", dims=(4096, 1024), box=(64, 512))
    >>> report.tensor_map, report.findings[0].message
    (None, 'box[1] is 512, must be 1 to 256')
    """

    fields: Mapping[str, Any] = attrs.field(hash=False)
    findings: tuple[Finding, ...]
    tensor_map: TensorMap | None
    line: int | None = None

    def to_json(self) -> dict[str, Any]:
        fields = dict(self.fields)
        if fields.get("address") is not None:
            # A JSON reader may hold numbers as doubles, which lose an address's low bits.
            fields["address"] = f"{fields['address']:#018x}"
        data = bytes_of(self)
        return {
            "fields": fields,
            "line": self.line,
            "findings": [finding.to_json() for finding in self.findings],
            "bytes": data.hex() if data else None,
        }


@attrs.frozen
class BytesReport(MapReport):
    """A report on the 128 or 64 bytes in `data`."""

    data: bytes = attrs.field(kw_only=True, repr=False)

    def to_json(self) -> dict[str, Any]:
        return super().to_json() | {"producer": Stored(self.data).producer_fields()}


def bytes_of(report: MapReport) -> bytes | None:
    """All 128 bytes of the map, unless they are unknown."""
    if isinstance(report, BytesReport) and len(report.data) == SIZE:
        return report.data
    try:
        return report.tensor_map.to_bytes() if report.tensor_map else None
    except DescriptorError:
        return None


def with_findings(report: MapReport, findings: Iterable[Finding]) -> MapReport:
    """The report with these findings in place of its own."""
    found = tuple(findings)
    return attrs.evolve(report, findings=found, tensor_map=None if errors_in(found) else report.tensor_map)
