"""Reads MLIR's nvvm.wgmma.mma_async. It lacks the sparse and register forms, so gpudesc writes inline assembly."""

import re
from collections.abc import Mapping
from typing import TypeVar

from gpudesc.enums import to_element_type
from gpudesc.findings import unreadable
from gpudesc.intrinsics.model.draft import Draft, read_draft
from gpudesc.intrinsics.model.family import FAMILIES
from gpudesc.intrinsics.wgmma import Wgmma
from gpudesc.phrases import count, one_of, quote
from gpudesc.syntax.mlir import VALUE, constants_in

OP_NAME = "nvvm.wgmma.mma_async"

_SIZE = re.compile(r"\b([mnk])\s*+=\s*+(\d{1,9})\b")
# An attribute's word, as in `<row>`, `#nvvm.mma_layout<row>` or `#nvvm<mma_layout row>`.
_WORD = r"(?:\#nvvm[.\w]*+)?<(?:\w++\s++)?(\w++)>"
_PROPERTY = re.compile(rf"\b(\w++)\s*+=\s*+{_WORD}")
_GROUP = re.compile(r"\b([DAB])\s*+\[([^\[\]]*+)\]")
# The properties that each group of the short syntax lists.
_GROUPS = {
    "D": ("typeD", "scaleD", "satfinite"),
    "A": ("typeA", "scaleA", "layoutA"),
    "B": ("typeB", "scaleB", "layoutB"),
}
_NEGATES = {"one": False, "neg": True}

Meaning = TypeVar("Meaning")


def _properties(text: str) -> dict[str, str]:
    found = dict(_PROPERTY.findall(text))
    for letter, words in _GROUP.findall(text):
        found |= zip(_GROUPS[letter], re.findall(_WORD, words), strict=False)
    return found


def read_wgmma_op(code: str) -> Draft:
    before, _, text = code.partition(OP_NAME)
    is_generic = text.startswith('"')
    operands = re.findall(VALUE, text)
    if len(operands) != 3:
        raise unreadable(f"{OP_NAME} has {count(len(operands), 'operand')}", "Expected: two descriptors and D")
    if is_generic:
        d, a, b = operands
    else:
        a, b, d = operands
    sizes = {name: int(size) for name, size in _SIZE.findall(text)}
    if len(sizes) != len("mnk"):
        raise unreadable(f"{OP_NAME} names no shape", "Expected <m = 64, n = ..., k = ...>")
    properties = {"satfinite": "wrapped"} | _properties(text)

    def word(name: str) -> str:
        if name not in properties:
            raise unreadable(f"{OP_NAME} names no {name}")
        return properties[name]

    def meaning(name: str, meanings: Mapping[str, Meaning]) -> Meaning:
        if word(name) not in meanings:
            raise unreadable(f"{OP_NAME} has no {name} {quote(word(name))}", f"Use {one_of(meanings)}.")
        return meanings[word(name)]

    traits = {
        **sizes,
        "a_type": to_element_type(word("typeA")),
        "b_type": to_element_type(word("typeB")),
        "d_type": to_element_type(word("typeD")),
        "saturate": meaning("satfinite", {"wrapped": False, "satfinite": True}),
        "negate_a": meaning("scaleA", _NEGATES),
        "negate_b": meaning("scaleB", _NEGATES),
        "transpose_a": meaning("layoutA", {"row": False, "col": True}),
        "transpose_b": meaning("layoutB", {"col": False, "row": True}),
    }
    constants = constants_in(before)
    fields = {
        "d": d,
        "a": constants.get(a, a),
        "b": constants.get(b, b),
        "enable_input_d": meaning("scaleD", {"zero": 0, "one": 1}),
    }
    return read_draft(FAMILIES[Wgmma.family], fields, traits, ())
