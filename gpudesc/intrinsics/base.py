"""What every argument tuple can do."""

import functools
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self, TypeVar

import attrs

from gpudesc.arguments import to_flag, to_integer
from gpudesc.bits.known import KnownBits
from gpudesc.findings import DescriptorError, Finding, bad_argument, errors_in, raise_errors, rule
from gpudesc.intrinsics.operands import Role, constant, normalise
from gpudesc.phrases import one_of
from gpudesc.targets import FIRST_PTX, Feature, Target, to_target

if TYPE_CHECKING:
    from gpudesc.intrinsics.llvm import Call

TARGET = rule("intrinsic.target", "11.1.2", "The target has every feature that the instruction uses")

# The possible values of each operand about which something is known.
Values = Mapping[str, Sequence[KnownBits]]


class _Plan(NamedTuple):
    """A class's fields sorted by how the constructor tests them, so that plain input costs little."""

    roles: dict[str, Role]
    operands: tuple[str, ...]
    plain_types: tuple[tuple[str, type], ...]
    optional: frozenset[str]
    sequences: frozenset[str]


class Intrinsic:
    """A legal, immutable instruction. An operand is a name such as "%x", an integer, or a descriptor object."""

    __slots__ = ()
    family: ClassVar[str]
    _plan: ClassVar[_Plan]

    def __attrs_post_init__(self) -> None:
        findings, constants = self._normalise()
        if not findings:
            findings = [*self._structure()]
            if constants:
                findings += self._judge(self._constants(), None)[0]
        if findings:
            raise_errors(findings)

    def _normalise(self, *, partial: bool = False) -> tuple[list[Finding], bool]:
        """Bring fields to their stored form. Says what is wrong, and whether any operand may be a constant.

        In a `partial` tuple, a qualifier that could not be read is None.
        """
        plan, findings, constants = self._plan, list[Finding](), False
        for name in plan.operands:
            value = getattr(self, name)
            if value is None and name in plan.optional:
                continue
            if type(value) is str and value[:1] == "%" and name not in plan.sequences:
                continue
            constants = constants or name not in ("enable_input_d", "disable_output_lane")
            self._store(name, findings, normalise, value, name, plan.roles[name])
        for name, kind in plan.plain_types:
            value = getattr(self, name)
            if type(value) is not kind and not (value is None and (partial or name in plan.optional)):
                self._store(name, findings, to_flag if kind is bool else to_integer, value, name)
        return findings, constants

    def _store(self, name: str, findings: list[Finding], convert: Callable[..., Any], *arguments: Any) -> None:
        try:
            object.__setattr__(self, name, convert(*arguments))
        except DescriptorError as error:
            findings += error.findings
            object.__setattr__(self, name, "%unknown" if self._plan.roles[name].width else None)

    @classmethod
    def _unchecked(cls, values: Mapping[str, Any]) -> Self:
        """An instance that may break the rules, for the forgiving parsers."""
        self = object.__new__(cls)
        for field in attrs.fields(cls):  # type: ignore[arg-type]
            default = None if field.default is attrs.NOTHING else field.default
            object.__setattr__(self, field.name, values.get(field.name, default))
        return self

    def _structure(self) -> Iterator[Finding]:
        """What is wrong with the combination of qualifiers and operands."""
        return iter(())

    def _features(self) -> Iterator[Feature]:
        raise NotImplementedError

    def _operand_findings(self, values: Values, target: Target) -> Iterable[Finding]:
        """What is wrong with the values of the operands."""
        return ()

    def _constants(self) -> Values:
        pairs = ((name, constant(getattr(self, name))) for name in self._plan.operands)
        return {name: [KnownBits.exactly(v, self._plan.roles[name].width)] for name, v in pairs if v is not None}

    def _judge(
        self, values: Values, target: Target | None, features: Sequence[Feature] | None = None
    ) -> tuple[list[Finding], Target]:
        """Findings on a target, or else on whichever target suits best, and that target."""
        features = [*self._features()] if features is None else features
        if target:
            lacking = [TARGET.error(feature.lacking(target)) for feature in features if target not in feature]
            # A target without the instruction has no descriptor formats either, so judge those where they exist.
            home = target if not lacking else next(iter(supporting(features)), target)
            return [*lacking[:1], *self._operand_findings(values, home)], home
        candidates = supporting(features)
        if not candidates:
            names = one_of((feature.name for feature in features[1:]), "and")
            return [TARGET.error(f"no target has all of: {names}")], Target.SM_100A
        return best_verdict(candidates, lambda candidate: [*self._operand_findings(values, candidate)])

    def _targets(self, features: Sequence[Feature]) -> dict[Target, str]:
        table, values = supporting(features), self._constants()
        return {t: ptx for t, ptx in table.items() if not errors_in(self._operand_findings(values, t))} or table

    def check(self, target: Target | str | None = None) -> tuple[Finding, ...]:
        """Warnings, and with a target also the errors that arise there."""
        return (*self._structure(), *self._judge(self._constants(), None if target is None else to_target(target))[0])

    def targets(self) -> dict[Target, str]:
        """The targets that take this instruction and its constant descriptors, each with its first PTX version."""
        return self._targets([*self._features()])

    def pack(self, llvm: int) -> "Call":
        """The intrinsic's name and typed arguments in LLVM 22 or 24."""
        return _module("llvm").pack(self, llvm)  # type: ignore[no-any-return]

    @classmethod
    def unpack(cls, call: "Call | str", arguments: Iterable[tuple[str, Any]] | None = None) -> Self:
        """From a `Call`, a line of LLVM IR, or a name and (type, value) pairs. The signature tells the version."""
        return cls._expect(_module("parsing").unpack(call, arguments))

    @classmethod
    def from_ptx(cls, text: str) -> Self:
        """From a PTX instruction, with its modifiers in any order."""
        return cls._expect(_module("parsing").parse_ptx(text, None).to_intrinsic())

    @classmethod
    def _expect(cls, found: "Intrinsic") -> Self:
        if not isinstance(found, cls):
            raise bad_argument(f"this is a {type(found).__name__}, not a {cls.__name__}")
        return found

    def to_llvm(self, llvm: int) -> str:
        """Two lines of LLVM IR: the declaration and the call."""
        call = self.pack(llvm)
        return f"{call.declaration}\n{call}"

    def to_ptx(self) -> str:
        """One line of PTX. A vector held as one name `%v` becomes the registers `%v_0`, `%v_1` and so on."""
        return _module("ptx").write(self)  # type: ignore[no-any-return]

    def to_mlir(self, llvm: int = 24, *, prefix: str = "c") -> str:
        """The nvvm op in generic form, after a line for each constant it needs. Their names start with `prefix`."""
        return _module("mlir").write(self, llvm, prefix)  # type: ignore[no-any-return]


@functools.cache
def _module(name: str) -> Any:
    """The spelling tables name the classes, so the classes can only reach them late."""
    import importlib

    return importlib.import_module(f"gpudesc.intrinsics.{name}")


def supporting(features: Iterable[Feature]) -> dict[Target, str]:
    features = list(features)
    return {t: max(FIRST_PTX[t], *(f.ptx for f in features)) for t in Target if all(t in f for f in features)}


def best_verdict(targets: Iterable[Target], judge: Callable[[Target], list[Finding]]) -> tuple[list[Finding], Target]:
    verdicts = []
    for target in targets:
        findings = judge(target)
        if not findings:
            return findings, target
        verdicts.append(((len(errors_in(findings)), len(findings)), findings, target))
    return min(verdicts, key=operator.itemgetter(0))[1:]


T = TypeVar("T", bound=Intrinsic)


def intrinsic(family: str) -> Callable[[type[T]], type[T]]:
    """Bind an attrs class, whose fields carry `role` metadata, to its family name."""

    def bind(cls: type[T]) -> type[T]:
        fields = attrs.fields(cls)  # type: ignore[arg-type]
        roles = {field.name: field.metadata["role"] for field in fields}
        kinds = {bool: bool, int: int, int | None: int}
        plain = tuple((f.name, kinds[f.type]) for f in fields if not roles[f.name].width and f.type in kinds)
        optional = frozenset(field.name for field in fields if field.default is None)
        cls.family = family
        sequences = frozenset(name for name, role in roles.items() if role.many and not role.vector)
        cls._plan = _Plan(roles, tuple(name for name, role in roles.items() if role.width), plain, optional, sequences)
        return cls

    return bind
