"""The base classes of all descriptors: packing, unpacking, checking, printing and pickling."""

import functools
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, ClassVar, Self, SupportsIndex, TypeAlias, TypeVar, cast

import attrs

from gpudesc.arguments import to_integer
from gpudesc.bits.constraint import Qualifiers
from gpudesc.bits.diagnosis import diagnose, findings_of
from gpudesc.bits.field import ones
from gpudesc.bits.format import Format
from gpudesc.bits.halves import HALF_BITS, WHOLE_BITS
from gpudesc.bits.known import KnownBits
from gpudesc.bits.layout import BitLayout
from gpudesc.enums import Kind
from gpudesc.findings import Finding, bad_argument, raise_errors
from gpudesc.phrases import hex_value, quote
from gpudesc.targets import Target, to_target

if TYPE_CHECKING:
    from bitstring import Bits

Packed: TypeAlias = "SupportsIndex | Bits | bytes | bytearray | memoryview"
# A message spells no longer number in full.
_QUOTED_BITS = 128


def to_unsigned(value: object, width: int) -> int:
    """A packed value from an integer (signed too), `Bits` or little-endian bytes."""
    if isinstance(value, bytes | bytearray | memoryview):
        if len(data := bytes(value)) * 8 != width:
            raise bad_argument(f"expected {width // 8} bytes, got {len(data)}")
        return int.from_bytes(data, "little")
    # Whoever holds a Bits has imported bitstring already.
    if "bitstring" in sys.modules and isinstance(value, sys.modules["bitstring"].Bits):
        if len(value) != width:
            raise bad_argument(f"expected {width} bits, got {len(value)}")
        return int(value.uint)
    if isinstance(value, str):
        raise bad_argument(f"expected a packed value, got the text {quote(value)}", "gpudesc.decode reads text.")
    number = to_integer(value, "the packed value")
    if -(1 << width - 1) <= number < 1 << width:
        return number & ones(width)
    message = f"{quote(number) if number.bit_length() > _QUOTED_BITS else hex(number)} exceeds {width} bits"
    if width == HALF_BITS and 0 < number < 1 << WHOLE_BITS:
        hint = "CuTe keeps an instruction descriptor in the upper half of 64 bits: pass value >> 32."
        raise bad_argument(message, hint)
    raise bad_argument(message)


class Descriptor:
    """A legal, immutable value of one format. Constructors raise `DescriptorError` rather than mask or round."""

    __slots__ = ("_packed",)
    # Set by `descriptor`, as attrs sets `__attrs_attrs__`. Read it with `format_of`.
    __bit_format__: ClassVar[Format]
    # The generated decoders of this very class, by target, or by target and kind.
    _decoders: ClassVar[dict[object, Callable[[Packed], Self]]]
    _packed: int
    if TYPE_CHECKING:
        __attrs_attrs__: ClassVar[tuple["attrs.Attribute[object]", ...]]

        @property
        def target(self) -> Target: ...

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls._decoders = {}

    def __attrs_post_init__(self) -> None:
        # Decoding builds no instance, and starts faster without the encoder.
        from gpudesc.bits.general import encode_strictly

        layout = own_layout(self)
        values = {name: getattr(self, name) for name in layout.fields}
        packed = encode_strictly(self.__bit_format__, layout, values)
        for name, value in (values | {"_packed": packed}).items():
            object.__setattr__(self, name, value)

    @classmethod
    def _unpack(cls, value: Packed, target: Target | str | None, kind: Kind | None = None) -> Self:
        """Unpack without generated code, and generate a decoder for the next call."""
        layout = cls.__bit_format__.layout(None if target is None else to_target(target), kind)
        made = unpack_generally(cls, value, layout)
        stated = None if target is None else layout.target
        key = (stated, kind) if kind else stated
        is_ours = "__bit_format__" in vars(cls)
        if is_ours and key not in cls._decoders:
            from gpudesc.descriptors.fast_path import instance_decoder

            cls._decoders[key] = cast(Callable[[Packed], Self], instance_decoder(cls, layout))
        return made

    def _check(self, qualifiers: Qualifiers) -> tuple[Finding, ...]:
        given = {name: value for name, value in qualifiers.items() if value is not None}
        layout = own_layout(self)
        return tuple(findings_of(layout, KnownBits.exactly(self._packed, layout.width), given))

    def check(self) -> tuple[Finding, ...]:
        """The warnings and notes about this value. An instance has no errors."""
        return self._check({})

    def pack(self) -> int:
        """The value as an unsigned integer."""
        return self._packed

    def __index__(self) -> int:
        return self._packed

    def __repr__(self) -> str:
        """The packed value, and each field that is not at its default."""
        values = ((field, getattr(self, field.name)) for field in self.__attrs_attrs__)
        stated = ", ".join(f"{field.name}={value}" for field, value in values if value != field.default)
        return f"<{type(self).__name__} {hex_value(self._packed, self.__bit_format__.width)} {stated}".rstrip() + ">"

    def __format__(self, specification: str) -> str:
        return format(self._packed, specification) if specification else str(self)

    def to_bytes(self) -> bytes:
        """The value as it lies in GPU memory: little-endian."""
        return self._packed.to_bytes(self.__bit_format__.width // 8, "little")

    def to_bits(self) -> "Bits":
        """The value as a bit string, most significant bit first."""
        from bitstring import Bits

        return Bits(uint=self._packed, length=self.__bit_format__.width)

    def __reduce__(self) -> tuple[object, ...]:
        return _rebuild, (type(self), attrs.asdict(self, recurse=False))

    def _repr_html_(self) -> str:
        from gpudesc.descriptors.reading import read_descriptor
        from gpudesc.render.diagram import bit_diagram

        return bit_diagram(read_descriptor(self))


class PlainDescriptor(Descriptor):
    """A descriptor whose bits can be read without knowing a kind."""

    __slots__ = ()

    @classmethod
    def unpack(cls, value: Packed, *, target: Target | str | None = None) -> Self:
        """Read an integer (signed too), `Bits` or little-endian bytes. An illegal value raises `DescriptorError`."""
        try:
            return cls._decoders[target](value)
        except (LookupError, TypeError):
            pass  # There is no decoder yet, or it declined.
        return cls._unpack(value, target)


class KindedDescriptor(Descriptor):
    """A descriptor whose bits mean nothing without a kind, which is stored beside them."""

    __slots__ = ()
    if TYPE_CHECKING:

        @property
        def kind(self) -> Kind: ...


D = TypeVar("D", bound=Descriptor)


def format_of(descriptor: Descriptor | type[Descriptor]) -> Format:
    return descriptor.__bit_format__


def own_layout(descriptor: Descriptor) -> BitLayout:
    """The layout for the descriptor's own target and kind."""
    kind = descriptor.kind if isinstance(descriptor, KindedDescriptor) else None
    return format_of(descriptor).layout(descriptor.target, kind)


def unpack_generally(cls: type[D], value: object, layout: BitLayout) -> D:
    """An instance from any form of a packed value, with no generated code."""
    known = KnownBits.exactly(to_unsigned(value, layout.width), layout.width)
    raise_errors(diagnose(format_of(cls), layout, known, {}))
    stored = layout.read(known) | {"target": layout.target, "_packed": known.value}
    if layout.kind:
        stored["kind"] = layout.kind
    made = object.__new__(cls)
    for name, content in stored.items():
        object.__setattr__(made, name, content)
    return made


def normalised(cls: type[Descriptor], name: str, value: object) -> object:
    """A value as the field's converter stores it: a name becomes its enum member."""
    converter = cast(Callable[[object], object] | None, attrs.fields_dict(cls)[name].converter)
    return converter(value) if converter else value


def _rebuild(cls: Callable[..., Descriptor], fields: dict[str, object]) -> Descriptor:
    return cls(**fields)


def descriptor(bit_format: Format) -> Callable[[type[D]], type[D]]:
    """Bind an attrs class, whose fields carry `bits` metadata, to its format."""

    def bind(cls: type[D]) -> type[D]:
        bit_format.declare(cls)
        cls.__bit_format__ = bit_format
        general = cls.__init__

        @functools.wraps(general)
        def generate_on_first_use(self: D, *arguments: object, **fields: object) -> None:
            from gpudesc.descriptors.fast_path import constructor

            generated = constructor(cls, bit_format, general)
            cls.__init__ = generated  # type: ignore[method-assign, assignment]
            generated(self, *arguments, **fields)

        cls.__init__ = generate_on_first_use  # type: ignore[method-assign, assignment]
        return cls

    return bind
