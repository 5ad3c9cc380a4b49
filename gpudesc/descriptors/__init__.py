"""The descriptor formats."""

from typing import Any

from gpudesc.descriptors.base import Descriptor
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
FORMAT_NAMES = tuple(dict.fromkeys(cls._format.name for cls in CLASSES))


def to_format_name(value: Any) -> str:
    name = value.strip().lower().replace("_", "-") if isinstance(value, str) else None
    if name not in FORMAT_NAMES:
        raise bad_argument(f"unknown format {quote(value)}", f"Use {one_of(FORMAT_NAMES)}.")
    return name


def class_named(format_name: str, kind: Kind | None = None) -> type[Descriptor]:
    return class_for(kind) if kind else next(cls for cls in CLASSES if cls._format.name == format_name)


def to_class(cls: Any) -> type[Descriptor]:
    if not any(cls is known for known in CLASSES):
        raise bad_argument(f"{quote(cls)} is no descriptor class", f"Use {one_of(c.__name__ for c in CLASSES)}.")
    return cls  # type: ignore[no-any-return]
