"""Calls of intrinsics and of inline assembly in LLVM IR, as `Intrinsic.pack` gives them."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

from gpudesc.intrinsics.dialects.names import llvm_text


class Argument(NamedTuple):
    """An argument of a `Call`: its LLVM type, and a name, an integer, or a tuple of those for a vector.

    >>> from gpudesc.intrinsics import WaitGroup
    >>> WaitGroup(count=1).pack(22).arguments
    (Argument(type='i32', value=1),)
    """

    type: str
    value: Any


class Call(NamedTuple):
    """A call of an LLVM intrinsic. `fields` says what each argument stands for; `str()` gives the line of IR.

    >>> from gpudesc.intrinsics import WaitGroup
    >>> call = WaitGroup(count=1).pack(22)
    >>> call.name, call.fields
    ('llvm.nvvm.cp.async.bulk.wait.group', ('count',))
    >>> print(call.declaration)
    declare void @llvm.nvvm.cp.async.bulk.wait.group(i32)
    """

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
        return f"call void @{self.name}({_argument_list(self)})"


class CallWithResults(Call):
    """A call that returns values. It is a subclass so that every `Call` still unpacks into four items."""

    results: tuple[Argument, ...]

    @classmethod
    def of(cls, call: Call, results: Sequence[Argument]) -> Self:
        made = cls(*call)
        made.results = tuple(results)
        return made

    @property
    def result_type(self) -> str:
        types = [kind for kind, _ in self.results]
        if len(types) > 1:
            return f"{{{', '.join(types)}}}"
        return types[0] if types else "void"

    @property
    def callee(self) -> str:
        return f"@{self.name}"

    @property
    def declaration(self) -> str:
        return f"declare {self.result_type} @{self.name}({', '.join(self.types)})"

    def __str__(self) -> str:
        """Several results come as a struct, which the same line takes apart."""
        call = f"call {self.result_type} {self.callee}({_argument_list(self)})"
        names = [llvm_text(kind, name, "result") for kind, name in self.results if name is not None]
        if len(names) < 2:
            return " = ".join([*names, call])
        whole = llvm_text("", names[0].replace('"', "") + ".all", "result")
        members = (f"{name} = extractvalue {self.result_type} {whole}, {index}" for index, name in enumerate(names))
        return "  ".join([f"{whole} = {call}", *members])


class AssemblyCall(CallWithResults):
    """Inline assembly, for an instruction that has no intrinsic. Its `name` is the template."""

    constraints: str

    @property
    def callee(self) -> str:
        return f'asm sideeffect "{self.name}", "{self.constraints}"'

    @property
    def declaration(self) -> str:
        return ""


def _argument_list(call: Call) -> str:
    arguments = zip(call.types, call.values, call.fields, strict=True)
    return ", ".join(f"{kind} {llvm_text(kind, value, field)}" for kind, value, field in arguments)
