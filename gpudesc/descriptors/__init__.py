"""The descriptor formats."""

from gpudesc.bits.format import Format
from gpudesc.descriptors.base import Descriptor, format_of
from gpudesc.descriptors.column_mask import ZeroColumnMask
from gpudesc.descriptors.instruction import BlockScaledDescriptor, InstructionDescriptor, class_for
from gpudesc.descriptors.matrix import SmemDescriptor, WgmmaDescriptor
from gpudesc.descriptors.tmem import TmemAddress
from gpudesc.enums import Kind
from gpudesc.findings import bad_argument
from gpudesc.phrases import one_of, quote

CLASSES: tuple[type[Descriptor], ...] = (
    SmemDescriptor,
    WgmmaDescriptor,
    InstructionDescriptor,
    BlockScaledDescriptor,
    ZeroColumnMask,
    TmemAddress,
)
# Two classes share the name idesc. Without a kind, the name means the first.
_BY_NAME = {format_of(cls).name: cls for cls in reversed(CLASSES)}
FORMAT_NAMES = tuple(dict.fromkeys(format_of(cls).name for cls in CLASSES))


def to_format_name(value: object) -> str:
    name = value.strip().lower().replace("_", "-") if isinstance(value, str) else None
    if name not in FORMAT_NAMES:
        raise bad_argument(f"unknown format {quote(value)}", f"Use {one_of(FORMAT_NAMES)}.")
    return name


def class_named(format_name: str, kind: Kind | None = None) -> type[Descriptor]:
    return class_for(kind) if kind else _BY_NAME[format_name]


def format_named(format_name: str, kind: Kind | None = None) -> Format:
    return format_of(class_named(format_name, kind))


def to_class(cls: object) -> type[Descriptor]:
    for known in CLASSES:
        if cls is known:
            return known
    raise bad_argument(f"{quote(cls)} is no descriptor class", f"Use {one_of(known.__name__ for known in CLASSES)}.")
