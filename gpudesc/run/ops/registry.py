"""The table of operations. Each is a function that builds the step of one instruction."""

from collections.abc import Callable

from gpudesc.run.program.instruction import RunInstruction
from gpudesc.run.program.kernel import Step
from gpudesc.run.program.typed import Typed

Builder = Callable[[RunInstruction], Step]
TypedBuilder = Callable[[Typed], Step]

# By the first words of an opcode. Float operations stand apart, since they share their names with integer ones.
OPERATIONS: dict[str, Builder] = {}
FLOAT_OPERATIONS: dict[str, Builder] = {}
# By the name of one of gpudesc's families.
FAMILY_OPERATIONS: dict[str, TypedBuilder] = {}


def operation(*names: str, table: dict[str, Builder] = OPERATIONS) -> Callable[[Builder], Builder]:
    def register(builder: Builder) -> Builder:
        table.update(dict.fromkeys(names, builder))
        return builder

    return register


def float_operation(*names: str) -> Callable[[Builder], Builder]:
    return operation(*names, table=FLOAT_OPERATIONS)


def family_operation(*names: str) -> Callable[[TypedBuilder], TypedBuilder]:
    def register(builder: TypedBuilder) -> TypedBuilder:
        FAMILY_OPERATIONS.update(dict.fromkeys(names, builder))
        return builder

    return register


def nothing(strand: object) -> None:
    """The step of an instruction that changes no value."""
