"""The result of a forgiving parse: fields and findings, whether or not they make a legal tuple."""

from collections.abc import Mapping
from typing import Any

import attrs

from gpudesc.findings import DescriptorError, Finding, errors_in, raise_errors
from gpudesc.intrinsics.base import Intrinsic, tuple_of
from gpudesc.intrinsics.dialects.assembly import write_llvm
from gpudesc.intrinsics.dialects.mlir_writer import write_mlir
from gpudesc.intrinsics.dialects.ptx_writer import write_ptx
from gpudesc.intrinsics.dialects.tables.llvm import VERSIONS
from gpudesc.intrinsics.dialects.tables.pieces import DIALECT
from gpudesc.intrinsics.model.draft import Draft, draft_of
from gpudesc.intrinsics.model.registry import family_named
from gpudesc.phrases import hex_value, one_of, quote
from gpudesc.targets import Target

LLVM_DIALECTS = {f"llvm{version}": version for version in VERSIONS}
DIALECTS = (*LLVM_DIALECTS, "ptx", "mlir")


@attrs.frozen(kw_only=True)
class Parsed:
    """An instruction that `parse` has read, legal or not: its fields, the targets that take it, and its findings.

    A field that is absent, unknown or holds an illegal code is None. `dialects` lists the languages in which the line
    is valid, such as ("llvm22", "llvm24").

    >>> from gpudesc.intrinsics import parse
    >>> parsed = parse("cp.async.bulk.prefetch.L2.global [%data], 100;")
    >>> parsed.family, parsed.fields["size"], parsed.findings[0].rule
    ('bulk-prefetch', 100, 'copy.size')
    """

    family: str
    dialects: tuple[str, ...]
    fields: Mapping[str, Any] = attrs.field(hash=False)
    targets: Mapping[Target, str] = attrs.field(hash=False)
    findings: tuple[Finding, ...]
    # The tuple, if it is at hand already.
    _source: Intrinsic | None = attrs.field(default=None, repr=False, eq=False, alias="source")
    _well_formed: bool = attrs.field(default=False, repr=False, eq=False, alias="well_formed")
    # What surrounds the instruction in its own language: a guard, or `tail` and metadata.
    _around: tuple[str, str] = attrs.field(default=("", ""), repr=False, eq=False, alias="around")

    def __getstate__(self) -> dict[str, object]:
        return attrs.asdict(self, recurse=False)

    def __setstate__(self, state: Mapping[str, object]) -> None:
        """A pickle from before a field was added lacks it."""
        for name, value in state.items():
            object.__setattr__(self, name, value)
        if family := family_named(self.family):
            added = {name: default for name, default in family.defaults.items() if name not in self.fields}
            object.__setattr__(self, "fields", {**self.fields, **added})

    def to_intrinsic(self) -> Intrinsic:
        """The tuple. Raises `DescriptorError` if there is any error."""
        raise_errors(self.findings)
        return self._source or tuple_of(self._translatable())

    def _translatable(self) -> Draft:
        draft = draft_behind(self)
        if not (draft and self._well_formed):
            several = DIALECT.error("this stands for a sequence of instructions, so it has no one-line form")
            raise DescriptorError(errors_in(self.findings) or [several])
        return draft

    def translate(self, dialect: str, *, prefix: str | None = None) -> str:
        """One line of "llvm22", "llvm24", "ptx" or "mlir". An illegal descriptor does not prevent it."""
        if dialect not in DIALECTS:
            raise DescriptorError([DIALECT.error(f"unknown dialect {quote(dialect)}", f"Use {one_of(DIALECTS)}.")])
        draft, (before, after) = self._translatable(), self._around
        if dialect == "mlir":
            return write_mlir(draft, max(VERSIONS), prefix).replace("\n", "  ")
        if dialect == "ptx":
            guard = before.removeprefix("@").strip() if self.dialects == ("ptx",) else None
            return write_ptx(draft, guard)
        call = write_llvm(draft, LLVM_DIALECTS[dialect])
        return f"{before}{call}{after}" if self.dialects[0] in LLVM_DIALECTS else str(call)

    def to_json(self) -> dict[str, Any]:
        translations: dict[str, str | None] = {}
        for dialect in (*LLVM_DIALECTS, "ptx"):
            try:
                translations[dialect] = bare(self).translate(dialect)
            except DescriptorError:
                translations[dialect] = None
        return {
            "family": self.family,
            "fields": plain_fields(self),
            **translations,
            "targets": dict(self.targets),
            "findings": [finding.to_json() for finding in self.findings],
        }


def bare(parsed: Parsed) -> Parsed:
    """The instruction without what surrounded it."""
    return attrs.evolve(parsed, around=("", ""))


def draft_behind(parsed: Parsed) -> Draft | None:
    """The draft of a parsed line. None for what is no single instruction, such as a Fortran name."""
    family = family_named(parsed.family)
    if not family:
        return None
    fields = {name: parsed.fields.get(name, family.defaults.get(name)) for name in family.roles}
    return draft_of(family, fields, is_read=True)


def plain_fields(parsed: Parsed) -> dict[str, object]:
    """The fields as JSON shows them: descriptors and 64-bit constants become hex strings."""
    fields, draft = dict(parsed.fields), draft_behind(parsed)
    for name, role in draft.family.operands.items() if draft else ():
        if draft and type(fields.get(name)) is int and (role.holds or role.width == 64):
            fields[name] = hex_value(fields[name], draft.width_of(name))
    return fields
