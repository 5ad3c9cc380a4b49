"""What every descriptor class can do."""

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar, Self, SupportsIndex, TypeAlias, TypeVar

import attrs

from gpudesc.arguments import to_integer
from gpudesc.bits.codec import speed_up
from gpudesc.bits.constraint import Qualifiers
from gpudesc.bits.format import Format
from gpudesc.bits.known import KnownBits
from gpudesc.bits.layout import BitLayout
from gpudesc.enums import Kind
from gpudesc.findings import Finding, bad_argument, raise_errors
from gpudesc.phrases import quote
from gpudesc.targets import Target, to_target

if TYPE_CHECKING:
    from bitstring import Bits

Packed: TypeAlias = "SupportsIndex | Bits | bytes | bytearray | memoryview"


def to_unsigned(value: Any, width: int) -> int:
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
    if not -(1 << width - 1) <= number < 1 << width:
        upper = width == 32 and 0 < number >> 32 < 1 << 32
        hint = "CuTe keeps an instruction descriptor in the upper half of 64 bits: pass value >> 32." if upper else None
        raise bad_argument(f"{quote(number) if number.bit_length() > 128 else hex(number)} exceeds {width} bits", hint)
    return number & (1 << width) - 1


class Descriptor:
    """A legal, immutable value of one format. Constructors raise `DescriptorError` rather than mask or round."""

    __slots__ = ("_packed",)
    _format: ClassVar[Format]
    _packed: int
    if TYPE_CHECKING:

        @property
        def target(self) -> Target: ...

    def __attrs_post_init__(self) -> None:
        layout = self._layout
        values = {name: getattr(self, name) for name in layout.fields}
        packed = self._format.encode_strictly(layout, values)
        for name, value in (values | {"_packed": packed}).items():
            object.__setattr__(self, name, value)

    @property
    def _layout(self) -> BitLayout:
        return self._format.layout(self.target, getattr(self, "kind", None))

    @classmethod
    def _unpack(cls, value: Packed, target: Target | str | None, kind: Kind | None = None) -> Self:
        from gpudesc.descriptors.mistakes import judge

        layout = cls._format.layout(None if target is None else to_target(target), kind)
        known = KnownBits.exactly(to_unsigned(value, layout.width), layout.width)
        raise_errors(judge(cls._format, layout, known, {}))
        self = object.__new__(cls)
        stored = layout.read(known) | {"target": layout.target, "_packed": known.value}
        for name, field in (stored | ({"kind": kind} if kind else {})).items():
            object.__setattr__(self, name, field)
        return self

    def _check(self, qualifiers: Qualifiers) -> tuple[Finding, ...]:
        given = {name: value for name, value in qualifiers.items() if value is not None}
        return tuple(self._layout.check(KnownBits.exactly(self._packed, self._format.width), given))

    def check(self) -> tuple[Finding, ...]:
        """The warnings that this value earns."""
        return self._check({})

    def pack(self) -> int:
        """The value as an unsigned integer."""
        return self._packed

    def __index__(self) -> int:
        return self._packed

    def __format__(self, specification: str) -> str:
        return format(self._packed, specification) if specification else str(self)

    def to_bytes(self) -> bytes:
        """The value as it lies in GPU memory: little-endian."""
        return self._packed.to_bytes(self._format.width // 8, "little")

    def to_bits(self) -> "Bits":
        """The value as a bit string, most significant bit first."""
        from bitstring import Bits

        return Bits(uint=self._packed, length=self._format.width)

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuild, (type(self), attrs.asdict(self, recurse=False))  # type: ignore[arg-type]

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
        return cls._unpack(value, target)


def format_of(descriptor: Descriptor | type[Descriptor]) -> Format:
    return descriptor._format


def _rebuild(cls: Callable[..., Descriptor], fields: dict[str, Any]) -> Descriptor:
    return cls(**fields)


D = TypeVar("D", bound=Descriptor)


def descriptor(form: Format) -> Callable[[type[D]], type[D]]:
    """Bind an attrs class, whose fields carry `bits` metadata, to its format."""

    def bind(cls: type[D]) -> type[D]:
        form.declare(cls)
        cls._format = form
        if not form.kinds:
            speed_up(cls, form)
        return cls

    return bind
