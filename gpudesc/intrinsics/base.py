"""`Intrinsic`, the base class of the argument tuples, and the decorator that joins a tuple class to its family.

The readers of pasted text and the MLIR writer are imported where they are used, because a scan needs neither.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, ClassVar, Self, TypeVar

import attrs

from gpudesc.findings import Finding, bad_argument, raise_errors
from gpudesc.intrinsics.dialects.assembly import write_llvm
from gpudesc.intrinsics.dialects.ptx_writer import write_ptx
from gpudesc.intrinsics.llvm import Call
from gpudesc.intrinsics.model.draft import Draft, draft_of
from gpudesc.intrinsics.model.family import FAMILIES, Family
from gpudesc.intrinsics.model.judge import findings_of, targets_of
from gpudesc.phrases import quote
from gpudesc.targets import Target, to_target


class Intrinsic:
    """The base class of the argument tuples. A tuple is one legal, immutable instruction.

    An operand is a name such as "%x", an integer, or a descriptor object. Constructors raise `DescriptorError`.

    >>> from gpudesc.intrinsics import Intrinsic
    >>> wait = Intrinsic.from_ptx("cp.async.bulk.wait_group.read 1;")
    >>> wait
    WaitGroup(count=1, read=True)
    >>> print(wait.pack(22))
    call void @llvm.nvvm.cp.async.bulk.wait.group.read(i32 1)
    """

    __slots__ = ("_draft",)
    _draft: Draft
    family: ClassVar[str]

    def __init_subclass__(cls) -> None:
        # Unless a class has these itself, attrs adds ones that know nothing of the draft or of fields added since.
        cls.__getstate__ = cls._state  # type: ignore[assignment, method-assign]
        cls.__setstate__ = cls._restore  # type: ignore[attr-defined]
        # It would also compile these for each class, which takes half the time of importing the families.
        for name in ("__repr__", "__eq__", "__hash__"):
            if name not in vars(cls):
                setattr(cls, name, getattr(Intrinsic, name))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in self._state().items())})"

    def __eq__(self, other: object) -> bool:
        return self._compared() == other._compared() if isinstance(other, Intrinsic) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._compared())

    def _compared(self) -> tuple[object, ...]:
        """The class, and each field as its `eq` key gives it."""
        fields = attrs.fields(type(self))  # type: ignore[arg-type]
        values = ((each.eq_key, getattr(self, each.name)) for each in fields)
        return type(self), *(key(value) if key else value for key, value in values)

    def __attrs_post_init__(self) -> None:
        if findings := findings_of(self._settle()):
            raise_errors(findings)

    def _settle(self) -> Draft:
        """Bring the fields to their stored form."""
        family = FAMILIES[self.family]
        given = family.fields_of(self)
        draft = draft_of(family, dict(given))
        for name, stored in draft.fields.items():
            if stored is not given[name]:
                object.__setattr__(self, name, stored)
        object.__setattr__(self, "_draft", draft)
        return draft

    def _state(self) -> dict[str, object]:
        return {name: getattr(self, name) for name in attrs.fields_dict(type(self))}  # type: ignore[arg-type]

    def _restore(self, state: Mapping[str, object]) -> None:
        """Open a pickle. One from before a field was added lacks it."""
        for name, value in {**FAMILIES[self.family].defaults, **state}.items():
            object.__setattr__(self, name, value)
        self._settle()

    def check(self, target: Target | str | None = None) -> tuple[Finding, ...]:
        """Warnings, and with a target also the errors that arise there."""
        return findings_of(self._draft, None if target is None else to_target(target))

    def targets(self) -> dict[Target, str]:
        """The targets that take this instruction and its constant descriptors, each with its first PTX version."""
        return targets_of(self._draft)

    def pack(self, llvm: int) -> Call:
        """The intrinsic's name and typed arguments in LLVM 22 or 24."""
        return write_llvm(self._draft, llvm)

    @classmethod
    def unpack(cls, call: Call | str, arguments: Iterable[tuple[str, Any]] | None = None) -> Self:
        """The tuple for a `Call`, a line of LLVM IR, or a name and (type, value) pairs, in any LLVM version."""
        from gpudesc.intrinsics.dialects.lines import read_packed

        return cls._expect(tuple_of(read_packed(call, arguments)))

    @classmethod
    def from_ptx(cls, text: str) -> Self:
        """The tuple for one PTX instruction."""
        from gpudesc.intrinsics.dialects.lines import code_in, read_ptx

        return cls._expect(tuple_of(read_ptx(code_in(text)).draft))

    @classmethod
    def _expect(cls, found: "Intrinsic") -> Self:
        if not isinstance(found, cls):
            raise bad_argument(f"this is a {type(found).__name__}, not a {cls.__name__}")
        return found

    def to_llvm(self, llvm: int, *, guard: str | None = None) -> str:
        """Two lines of LLVM IR: the declaration and the call. With a `guard` the call is inline assembly."""
        call = write_llvm(self._draft, llvm, to_guard(guard))
        return f"{call.declaration}\n{call}"

    def to_ptx(self, *, guard: str | None = None) -> str:
        """One line of PTX, which runs only if the predicate `guard`, such as "%p" or "!%p", holds.

        A vector held as one name `%v` becomes the registers `%v_0`, `%v_1` and so on.
        """
        return write_ptx(self._draft, to_guard(guard))

    def to_mlir(self, llvm: int = 24, *, prefix: str | None = None, guard: str | None = None) -> str:
        """The nvvm op in generic form, after a line for each constant it needs; with a `guard`, inline assembly.

        The names of those constants start with `prefix`, by default one that no earlier call has used.
        """
        from gpudesc.intrinsics.dialects.mlir_writer import write_mlir

        return write_mlir(self._draft, llvm, prefix, to_guard(guard))


def to_guard(guard: str | None) -> str | None:
    """The name of a guarding predicate, such as "%p" or "!%p", without PTX's @."""
    if guard is None:
        return None
    if not isinstance(guard, str) or not guard.strip("@! "):
        raise bad_argument(f"guard must be the name of a predicate, not {quote(guard)}")
    return guard.strip().removeprefix("@")


def tuple_of(draft: Draft) -> Intrinsic:
    """The tuple that a draft describes. Raises `DescriptorError` with every error that the draft has."""
    if not draft.is_well_formed:
        raise_errors(findings_of(draft))
    made = draft.family.cls(**draft.fields)
    assert isinstance(made, Intrinsic)
    return made


F = TypeVar("F", bound=type[Family])


def family_of(cls: type[Intrinsic]) -> Callable[[F], F]:
    """Register the decorated rules and spellings as those of an attrs class whose fields declare their roles."""

    def register(family: F) -> F:
        cls.family = family.name
        assert attrs.has(cls)
        FAMILIES[family.name] = family(cls)
        return family

    return register
