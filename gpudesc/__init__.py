"""Encode, decode and check NVIDIA tensor-core descriptors.

The names in `__all__`, and those of `gpudesc.intrinsics`, `.memory`, `.scan`, `.export`, `.arrays` and `.testing`,
are public. Everything else is private.
"""

import importlib
from typing import TYPE_CHECKING

from gpudesc.descriptors.column_mask import ZeroColumnMask
from gpudesc.descriptors.instruction import BlockScaledDescriptor, InstructionDescriptor
from gpudesc.descriptors.matrix import SmemDescriptor, WgmmaDescriptor
from gpudesc.descriptors.reading import Reading
from gpudesc.descriptors.tmem import TmemAddress
from gpudesc.enums import ElementType, Kind, LeadingMode, Major, Swizzle
from gpudesc.findings import DescriptorError, Finding, Rule, Severity, rules
from gpudesc.lazy import lazy_names
from gpudesc.targets import Target

__version__ = "0.2.0"

__all__ = [
    "BlockScaledDescriptor",
    "Change",
    "Decoded",
    "DescriptorError",
    "ElementType",
    "Finding",
    "InstructionDescriptor",
    "Kind",
    "LeadingMode",
    "Major",
    "Reading",
    "Rule",
    "Severity",
    "SmemDescriptor",
    "Swizzle",
    "Target",
    "TmemAddress",
    "WgmmaDescriptor",
    "ZeroColumnMask",
    "decode",
    "decode_lines",
    "diff",
    "rules",
]

if TYPE_CHECKING:
    from gpudesc.decoding.differences import Change, diff
    from gpudesc.decoding.values import Decoded, decode, decode_lines
else:
    _name, __dir__ = lazy_names(
        __name__,
        {"gpudesc.decoding.differences": "Change diff", "gpudesc.decoding.values": "Decoded decode decode_lines"},
    )

    def __getattr__(name: str) -> object:
        """Import the decoder and the other public modules on first use, so that `import gpudesc` stays quick."""
        if name in ("arrays", "export", "intrinsics", "memory", "scan", "testing"):
            return importlib.import_module(f"gpudesc.{name}")
        return _name(name)
