"""The building blocks of the tables that spell a tuple in LLVM IR, PTX and MLIR."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

import attrs

from gpudesc.findings import DescriptorError, rule

DIALECT = rule("intrinsic.dialect", "LLVM 22 and 24", "The language asked for can express the instruction")
SIGNATURE = rule("intrinsic.signature", "LLVM 22 and 24; PTX ISA 9.4", "Modifiers and operands match a known form")
UNMODELLED = rule("intrinsic.unmodelled", "gpudesc", "Names an instruction or modifier that gpudesc does not model")


class Piece(NamedTuple):
    """Text that depends on a trait: an attribute of the tuple or, written `name?`, whether that field is given."""

    trait: str
    spellings: Mapping[Any, str]


def flag(trait: str, text: str) -> Piece:
    return Piece(trait, {False: "", True: text})


def each(trait: str, pattern: str, values: Iterable[Any], silent: Collection[Any] = ()) -> Piece:
    return Piece(trait, {value: pattern.format(value) for value in values} | dict.fromkeys(silent, ""))


def trait_of(source: Any, trait: str) -> Any:
    return getattr(source, trait[:-1]) is not None if trait[-1] == "?" else getattr(source, trait)


def inexpressible(dialect: str, source: Any, trait: str) -> DescriptorError:
    name = trait.rstrip("?")
    value = getattr(source, name)
    what = name if trait[-1] == "?" or isinstance(value, tuple) else f"{name} {value}"
    return DescriptorError([DIALECT.error(f"{dialect} has no form of this {source.family} with {what}")])


def spell(pieces: Iterable[str | Piece], source: Any, dialect: str) -> str:
    text = ""
    for piece in pieces:
        part = piece if isinstance(piece, str) else piece.spellings.get(trait_of(source, piece.trait))
        if part is None:
            raise inexpressible(dialect, source, piece[0])
        text += part
    return text


def left_out(cls: Any, mentioned: Iterable[str]) -> list[tuple[str, Any]]:
    """The fields that a form cannot express, with the defaults that they must therefore have."""
    names = {trait.rstrip("?") for trait in mentioned}
    return [(field.name, field.default) for field in attrs.fields(cls) if field.name not in names]


def field_traits(cls: Any, traits: Mapping[str, Any]) -> dict[str, Any]:
    """The traits that are fields, as opposed to properties such as the rank."""
    return {name: value for name, value in traits.items() if name in attrs.fields_dict(cls)}
