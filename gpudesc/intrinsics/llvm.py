"""Tuples to LLVM calls and back, by the tables in `llvm_tables`."""

import functools
import operator
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from gpudesc.findings import Finding, bad_argument
from gpudesc.intrinsics.base import Intrinsic
from gpudesc.intrinsics.llvm_tables import UPGRADED_BY_22, VERSIONS, Form, Param
from gpudesc.intrinsics.names import llvm_text
from gpudesc.intrinsics.operands import comparable
from gpudesc.intrinsics.templates import SIGNATURE, Piece, field_traits, inexpressible, left_out, spell, trait_of
from gpudesc.phrases import one_of, quote

PREFIX = "llvm.nvvm."


class Argument(NamedTuple):
    """An LLVM type and a value: a name, an integer, or a tuple of them for a vector."""

    type: str
    value: Any


class Call(NamedTuple):
    """A call of an intrinsic. `fields` says what each argument stands for; `str()` gives the line of IR."""

    name: str
    types: tuple[str, ...]
    values: tuple[Any, ...]
    fields: tuple[str, ...]

    @property
    def arguments(self) -> tuple[Argument, ...]:
        return tuple(map(Argument, self.types, self.values))

    @property
    def declaration(self) -> str:
        return f"declare void @{self.name}({', '.join(self.types)})"

    def __str__(self) -> str:
        texts = map(llvm_text, self.types, self.values, self.fields)
        return f"call void @{self.name}({', '.join(map('{} {}'.format, self.types, texts))})"


class Signature:
    """One intrinsic: a form with the traits in its name settled."""

    def __init__(self, form: Form, name: str, traits: Mapping[str, Any]) -> None:
        self.form, self.name, self.traits = form, name, traits
        # Each slot is a parameter and, if that spreads a sequence, the index into it.
        self.slots: list[tuple[Param, int | None]] = []
        for param in form.params:
            if traits.get(f"{param.field}?", True):
                self.slots += [(param, i) for i in range(param.length(traits))] if param.length else [(param, None)]
        kinds = (param.type for param, _ in self.slots)
        self.types = tuple(k if isinstance(k, str) else k.spellings[traits[k.trait]] for k in kinds)
        self.fields = tuple(f"use_{p.field}" if p.how == "flag" else p.field for p, _ in self.slots)
        self.left_out = left_out(form.cls, [*traits, *(param.field for param in form.params)])
        self._get = _getter([param.field for param, _ in self.slots])
        self._encoders = [(i, encode) for i, slot in enumerate(self.slots) if (encode := _encoder(*slot))]

    def values(self, source: Intrinsic, dialect: str) -> tuple[Any, ...]:
        for name, default in self.left_out:
            if getattr(source, name) != default:
                raise inexpressible(dialect, source, name)
        values = [value if type(value) is str else comparable(value) for value in self._get(source)]
        try:
            for index, encode in self._encoders:
                values[index] = encode(values[index])
        except KeyError:
            raise inexpressible(dialect, source, self.slots[index][0].field) from None
        return tuple(values)

    def read(self, values: Sequence[Any]) -> tuple[dict[str, Any], list[Finding]]:
        """The fields of a call. An immediate that is no legal constant becomes None, with a finding."""
        fields, findings = field_traits(self.form.cls, self.traits), []
        fields |= {param.field: () for param in self.form.params if param.length}
        for (param, index), value in zip(self.slots, values, strict=True):
            if param.how in ("immediate", "flag") and not isinstance(value, int):
                findings.append(
                    SIGNATURE.error(f"the {param.how} for {param.field} is {quote(value)}, must be a constant")
                )
                value = None if param.how == "immediate" else True
            elif param.codes:
                if value not in param.codes:
                    wanted = one_of(f"{c} ({m})" if c != m else c for c, m in param.codes.items())
                    findings.append(
                        SIGNATURE.error(f"the immediate for {param.field} is {quote(value)}, must be {wanted}")
                    )
                value = param.codes.get(value)
            if param.how == "flag":
                fields[param.field] = fields[param.field] if value else None
            else:
                fields[param.field] = value if index is None else (*fields[param.field], value)
        return fields, findings


def _getter(names: Sequence[str]) -> Callable[[Any], tuple[Any, ...]]:
    return operator.attrgetter(*names) if len(names) > 1 else lambda source: tuple(getattr(source, n) for n in names)


def _encoder(param: Param, index: int | None) -> Callable[[Any], Any] | None:
    if param.codes:
        return {meaning: code for code, meaning in param.codes.items()}.__getitem__
    if param.how == "flag":
        return lambda value: value is not None
    if param.how == "padded" or index is not None:
        return lambda value: 0 if value is None else value if index is None else value[index]
    return None


def _traits(form: Form) -> list[str]:
    return [*form.when, *(piece.trait for piece in form.name if isinstance(piece, Piece))]


class _Packer:
    """Finds a tuple's signature in one version, and remembers it by the traits that decide it."""

    def __init__(self, cls: type[Intrinsic], version: int) -> None:
        self.dialect = f"LLVM {version}"
        self.forms = [form for form in VERSIONS[version].values() if issubclass(cls, form.cls)]
        traits = sorted({trait for form in self.forms for trait in _traits(form)})
        self.plain = _getter([trait for trait in traits if trait[-1] != "?"])
        self.optional = _getter([trait[:-1] for trait in traits if trait[-1] == "?"])
        self.signatures: dict[Any, Signature] = {}

    def signature(self, source: Intrinsic) -> Signature:
        key = self.plain(source), *[value is None for value in self.optional(source)]
        if (found := self.signatures.get(key)) is None:
            form = next(f for f in self.forms if all(trait_of(source, t) == v for t, v in f.when.items()))
            traits = {trait: trait_of(source, trait) for trait in _traits(form)}
            found = self.signatures[key] = Signature(form, PREFIX + spell(form.name, source, self.dialect), traits)
        return found


_packer: Callable[[Any, int], _Packer] = functools.cache(_Packer)


def check_version(version: Any) -> None:
    if type(version) is not int or version not in VERSIONS:
        raise bad_argument(f"the LLVM version is {quote(version)}, must be {one_of(VERSIONS)}")


def pack(source: Intrinsic, version: int) -> Call:
    check_version(version)
    packer = _packer(type(source), version)
    signature = packer.signature(source)
    return Call(signature.name, signature.types, signature.values(source, packer.dialect), signature.fields)


@functools.lru_cache(maxsize=1024)
def signatures_named(name: str) -> tuple[tuple[int, Signature], ...]:
    return tuple(_matches(name, VERSIONS))


def older_signatures(name: str) -> list[Signature]:
    return [signature for _, signature in _matches(name, {22: UPGRADED_BY_22})]


def _matches(name: str, tables: Mapping[int, Mapping[str, Form]]) -> Iterator[tuple[int, Signature]]:
    for version, table in tables.items():
        for form in table.values():
            pattern = "".join(
                re.escape(p) if isinstance(p, str) else f"({'|'.join(map(re.escape, p.spellings.values()))})"
                for p in (PREFIX, *form.name)
            )
            # LLVM adds an overloaded intrinsic's type suffix itself, so people leave it out.
            if match := re.fullmatch(pattern, name) or re.fullmatch(pattern, f"{name}.i16"):
                pieces = zip((piece for piece in form.name if isinstance(piece, Piece)), match.groups(), strict=True)
                traits = {
                    p.trait: next(v for v, spelled in p.spellings.items() if spelled == text) for p, text in pieces
                }
                yield version, Signature(form, match[0], {**form.when, **traits})
