"""The result of a forgiving parse: fields and findings, whether or not they make a legal tuple."""

from collections.abc import Iterable, Mapping
from typing import Any

import attrs

from gpudesc.findings import DescriptorError, Finding, errors_in, raise_errors
from gpudesc.intrinsics.base import Intrinsic
from gpudesc.intrinsics.llvm_tables import VERSIONS
from gpudesc.intrinsics.mma import AnyMma
from gpudesc.intrinsics.templates import DIALECT
from gpudesc.intrinsics.tensor import TensorCopy
from gpudesc.phrases import hex_value, one_of, quote
from gpudesc.targets import Feature, Target

DIALECTS = (*(f"llvm{version}" for version in VERSIONS), "ptx", "mlir")


@attrs.frozen(kw_only=True)
class Parsed:
    """What a line says. A field that is absent, unknown or holds an illegal code is None.

    `dialects` lists what the line is valid as, such as ("llvm22", "llvm24").
    """

    family: str
    dialects: tuple[str, ...]
    fields: Mapping[str, Any] = attrs.field(hash=False)
    targets: Mapping[Target, str] = attrs.field(hash=False)
    findings: tuple[Finding, ...]
    _source: Intrinsic | None = attrs.field(default=None, repr=False, eq=False, alias="source")
    _well_formed: bool = attrs.field(default=False, repr=False, eq=False, alias="well_formed")
    # What surrounds the instruction in its own language: a guard, or `tail` and metadata.
    _around: tuple[str, str] = attrs.field(default=("", ""), repr=False, eq=False, alias="around")

    def to_intrinsic(self) -> Intrinsic:
        """The tuple. Raises `DescriptorError` if there is any error."""
        raise_errors(self.findings)
        return self._translatable()

    def _translatable(self) -> Intrinsic:
        if not self._source or not self._well_formed:
            fortran = DIALECT.error("a Fortran name stands for a sequence of instructions, so it has no one-line form")
            raise DescriptorError(errors_in(self.findings) or [fortran])
        return self._source

    def translate(self, dialect: str, *, prefix: str = "c") -> str:
        """One line of "llvm22", "llvm24", "ptx" or "mlir". An illegal descriptor does not prevent it."""
        if dialect not in DIALECTS:
            raise DescriptorError([DIALECT.error(f"unknown dialect {quote(dialect)}", f"Use {one_of(DIALECTS)}.")])
        source = self._translatable()
        if dialect == "mlir":
            return source.to_mlir(prefix=prefix).replace("\n", "  ")
        before, after = self._around if self.dialects[0][:3] == dialect[:3] else ("", "")
        if dialect == "ptx":
            return _guarded(source.to_ptx(), before)
        return f"{before}{source.pack(int(dialect[4:]))}{after}"

    def _bare(self) -> "Parsed":
        return attrs.evolve(self, around=("", ""))

    def to_json(self) -> dict[str, Any]:
        def attempt(dialect: str) -> str | None:
            try:
                return self._bare().translate(dialect)
            except DescriptorError:
                return None

        return {
            "family": self.family,
            "fields": self._plain_fields(),
            **{dialect: attempt(dialect) for dialect in DIALECTS if dialect != "mlir"},
            "targets": dict(self.targets),
            "findings": [finding.to_json() for finding in self.findings],
        }

    def _plain_fields(self) -> dict[str, Any]:
        return {name: self._plain(name, value) for name, value in self.fields.items()}

    def _plain(self, name: str, value: Any) -> Any:
        """Packed values and 64-bit ones go to JSON as hex strings."""
        role = self._source._plan.roles.get(name) if self._source else None
        if role and type(value) is int and (role.holds or role.width == 64):
            return hex_value(value, 32 if name == "a" and self.fields.get("a_in_tmem") else role.width)
        return value


def _guarded(line: str, guard: str) -> str:
    """Put a guard before the last statement, which follows any that set up constant addresses."""
    start = line.rfind("; ", 0, len(line) - 3) + 2 if line[0] == "{" else 0
    return f"{line[:start]}{guard}{line[start:]}"


def settle(cls: type[Intrinsic], fields: Mapping[str, Any], whole: bool) -> tuple[Intrinsic, list[Finding], bool]:
    """An unchecked tuple, the faults in its form, and whether its fields can be relied on."""
    source = cls._unchecked(fields)
    if not whole:
        return source, [], False
    findings = source._normalise(partial=True)[0]
    return source, findings or [*source._structure()], not findings


def assemble(
    cls: type[Intrinsic],
    fields: Mapping[str, Any],
    findings: Iterable[Finding],
    dialects: tuple[str, ...],
    target: Target | None,
    *,
    whole: bool = True,
    around: tuple[str, str] = ("", ""),
    features: Mapping[Feature, Feature] | None = None,
) -> Parsed:
    """`whole` says that every field could be read. `features` swaps in those that the line's own spelling needs."""
    source, faults, usable = settle(cls, fields, whole)
    found = [*findings, *faults]
    well_formed = usable and not errors_in(found)
    shown = {name: getattr(source, name) if usable or name in fields else None for name in cls._plan.roles}
    targets: dict[Target, str] = {}
    if usable:
        needed = [(features or {}).get(feature, feature) for feature in source._features()]
        needed = [*dict.fromkeys([*needed, *(features or {}).values()])]
        judged = source._judge(source._constants(), target, needed)[0]
        found += [f for f in judged if f.rule != "intrinsic.target" or all(g.rule != f.rule for g in found)]
        targets = source._targets(needed) if well_formed else {}
        shown |= {"sparse": source.sparse} if isinstance(source, AnyMma) else {}
        shown |= {"rank": source.rank} if isinstance(source, TensorCopy) else {}
    return Parsed(
        family=cls.family,
        dialects=dialects,
        fields=shown,
        targets=targets,
        findings=tuple(dict.fromkeys(found)),
        source=source,
        well_formed=well_formed,
        around=around,
    )
