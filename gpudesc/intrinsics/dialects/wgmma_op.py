"""Reads MLIR's nvvm.wgmma.mma_async. It lacks the sparse and register forms, so gpudesc writes inline assembly."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import TypeVar

from gpudesc.enums import to_element_type
from gpudesc.findings import Finding, unreadable
from gpudesc.intrinsics.dialects.mlir_types import GivenType, type_faults
from gpudesc.intrinsics.dialects.tables.pieces import SIGNATURE
from gpudesc.intrinsics.model.draft import Draft, read_draft
from gpudesc.intrinsics.model.family import FAMILIES
from gpudesc.intrinsics.wgmma import Wgmma, d_registers
from gpudesc.phrases import count, one_of, quote
from gpudesc.syntax.brackets import split_list
from gpudesc.syntax.mlir import SSA_VALUE, Types, constants_in, declared_in, is_spelled_out, types_at

WGMMA_OP = "nvvm.wgmma.mma_async"

_SHAPE = re.compile(r"(?:#nvvm\.shape<|#nvvm<shape\s|(?<!\w)<)\s*+[mnk]\s*+=[^<>]*+>")
_STRUCT = re.compile(r"!llvm\.struct<\((.*)\)>")
_SIZE = re.compile(r"\b([mnk])\s*+=\s*+(\d{1,9})\b")
# An attribute's word, as in `<row>`, `#nvvm.mma_layout<row>` or `#nvvm<mma_layout row>`.
_WORD = r"(?:\#nvvm(?:\.(\w++))?)?<(?:(\w++)\s++)?(\w++)>"
# Each property, with the kind of attribute that it holds.
_KINDS = {
    **dict.fromkeys(("typeA", "typeB", "typeD"), "wgmma_type"),
    **dict.fromkeys(("scaleA", "scaleB"), "wgmma_scale_in"),
    **dict.fromkeys(("layoutA", "layoutB"), "mma_layout"),
    "scaleD": "wgmma_scale_out",
    "satfinite": "mma_int_overflow",
}
_PROPERTY = re.compile(rf"[{{,]\s*+({'|'.join(_KINDS)})\b(?:\s*+=\s*+{_WORD})?")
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
    found = {name: attribute for name, *attribute in _PROPERTY.findall(text)}
    for letter, words in _GROUP.findall(text):
        found |= zip(_GROUPS[letter], re.findall(_WORD, words), strict=False)
    for name, (kind, kind_inside, word) in found.items():
        if not word or (kind or kind_inside) not in ("", _KINDS[name]):
            raise unreadable(f"the attribute {name} has the wrong type", f"Write #nvvm.{_KINDS[name]}<...>.")
    return {name: word for name, (*_, word) in found.items()}


def read_wgmma_op(code: str) -> Draft:
    before, _, text = code.partition(WGMMA_OP)
    is_generic = text.startswith('"')
    # A string can stand only in a location, or in an attribute that the op ignores.
    text = re.sub(r'"[^"]*+"', "", text[is_generic:]).partition("loc(")[0]
    operands = re.findall(SSA_VALUE, text)
    if len(operands) != 3:
        raise unreadable(f"{WGMMA_OP} has {count(len(operands), 'operand')}", "Expected: two descriptors and D")
    if is_generic:
        d, a, b = operands
    else:
        a, b, d = operands
    sizes = {name: int(size) for name, size in _SIZE.findall("".join(_SHAPE.findall(text)))}
    if len(sizes) != len("mnk"):
        raise unreadable(f"{WGMMA_OP} names no shape", "Expected <m = 64, n = ..., k = ...>")
    properties = {"satfinite": "wrapped"} | _properties(text)

    def word(name: str) -> str:
        if name not in properties:
            raise unreadable(f"{WGMMA_OP} names no {name}")
        return properties[name]

    def meaning(name: str, meanings: Mapping[str, Meaning]) -> Meaning:
        if word(name) not in meanings:
            raise unreadable(f"{WGMMA_OP} has no {name} {quote(word(name))}", f"Use {one_of(meanings)}.")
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
    draft = read_draft(FAMILIES[Wgmma.family], fields, traits, ())
    # The types follow the last colon, unless that is an attribute's.
    listed = text.rpartition(":")[2] if ":" in text.rpartition("}")[2] else ""
    declared = declared_in(before)
    given = [GivenType(field, declared[name]) for field, name in (("a", a), ("b", b)) if name in declared]
    faults = _type_faults(types_at(listed, 0), ("d", "a", "b") if is_generic else ("d",), given, draft)
    return draft._replace(faults=(*faults, *draft.faults))


def _type_faults(types: Types, fields: Sequence[str], declared: list[GivenType], draft: Draft) -> Iterator[Finding]:
    """The errors in the op's types. D and the result have one struct type, with a member for each register."""
    yield from type_faults([*map(GivenType, fields, types.listed), *declared], {"a": ["i64"], "b": ["i64"]})
    if not types.listed:
        return
    if (len(types.listed), len(types.results)) != (len(fields), 1):
        yield SIGNATURE.error(f"{WGMMA_OP} must list the types of {one_of(fields, 'and')}, and after -> the result's")
        return
    d, result = types.listed[0], types.results[0]
    if not (is_spelled_out(d) and draft.form and draft.is_well_formed):
        return
    struct = _STRUCT.fullmatch(d)
    members = split_list(struct[1], angles=True) if struct else []
    if len(set(members)) != 1 or len(members) != d_registers(draft.form):
        wanted = f"an !llvm.struct with {d_registers(draft.form)} members of one type"
        yield SIGNATURE.error(f"d has type {quote(d)}, must have {wanted}")
    elif result != d and is_spelled_out(result):
        yield SIGNATURE.error(f"the result has type {quote(result)}, must have that of d")
