"""What PTX declares: variables, and the name and parameters of a function."""

import math
import re
from enum import Enum, auto
from typing import NamedTuple

import attrs


class Space(Enum):
    """PTX's state spaces."""

    GENERIC = auto()
    GLOBAL = auto()
    SHARED = auto()
    SHARED_CLUSTER = auto()
    CONST = auto()
    LOCAL = auto()
    PARAM = auto()
    TENSOR = auto()


@attrs.frozen
class Variable:
    """A declared variable. `size` is in bytes, and None if the declaration does not settle it."""

    name: str
    space: Space
    alignment: int
    size: int | None
    is_dynamic: bool = False


# The words with which the declaration of a variable can begin.
VARIABLE_DIRECTIVES = (".shared", ".global", ".const", ".local", ".extern", ".visible", ".weak", ".common")

_SPACES = {
    "global": Space.GLOBAL,
    "shared": Space.SHARED,
    "shared::cta": Space.SHARED,
    "shared::cluster": Space.SHARED_CLUSTER,
    "const": Space.CONST,
    "local": Space.LOCAL,
    "param": Space.PARAM,
}
_IDENTIFIER = r"(?<![\w.$%:])([a-zA-Z_$%][\w$]*+)"
_FUNCTION_NAME = re.compile(
    r"\.\w++\s*+(?:\.attribute\s*+\((?:[^()]++|\([^()]*+\)){0,99}\)\s*+)?(?:\([^)]*+\)\s*+)?([\w$%]++)"
    r"(?:\s*+\(([^)]*+))?"
)
_CLUSTER = re.compile(r"\.reqnctapercluster\s++(\d{1,4}(?:\s*+,\s*+\d{1,4}){0,2})")
_VARIABLE = re.compile(rf"{_IDENTIFIER}\s*+(?=[\[=]|$)((?:\[[^\]]*+\]\s*+)*)")
_MODIFIER = re.compile(r"\.([\w:]++)")
_ALIGNMENT = re.compile(r"\.align\s+(\d{1,6})\b")
_TYPE = re.compile(r"\.(?:[busf]|bf)(8|16|32|64|128)(x2)?\b")
_VECTOR = re.compile(r"\.v([248])\b")
_DIMENSION = re.compile(r"\[\s*+([^\]\s]*+)")
# An initialiser can be megabytes long, and all that matters comes before it.
_LONGEST_DECLARATION = 1000


class Header(NamedTuple):
    """`parameters` gives the index of each by its name. `cluster` is the number of CTAs that the kernel demands."""

    name: str
    parameters: dict[str, int]
    cluster: int | None
    is_kernel: bool


def read_header(text: str) -> Header:
    name, parameters = "", {}
    if function := _FUNCTION_NAME.match(text):
        name = function[1]
        for index, declaration in enumerate((function[2] or "").split(",")):
            if parameter := _VARIABLE.search(declaration):
                parameters[parameter[1]] = index
    cluster = _CLUSTER.search(text)
    return Header(
        name, parameters, math.prod(map(int, cluster[1].split(","))) if cluster else None, text.startswith(".entry")
    )


def space_of(modifiers: str) -> Space:
    return next((_SPACES[word] for word in _MODIFIER.findall(modifiers) if word in _SPACES), Space.GENERIC)


def element_width(modifiers: str) -> int | None:
    """The bits of the type that a declaration or a load names. Of a vector, those of one element."""
    kind = _TYPE.search(modifiers)
    if not kind:
        return None
    return 2 * int(kind[1]) if kind[2] else int(kind[1])


def declare(variables: dict[str, Variable], directive: str, rest: str) -> Variable | None:
    """Add the variable that a statement declares, and return it."""
    match = _VARIABLE.search(rest[:_LONGEST_DECLARATION])
    if not match:
        return None
    name, modifiers = match[1], f"{directive} {rest[: match.start()]}"
    aligned = _ALIGNMENT.search(modifiers)
    declared = int(aligned[1]) if aligned else 1
    alignment = declared & -declared or 1
    size = _size(modifiers, match[2])
    variable = Variable(name, space_of(modifiers), alignment, size, is_dynamic=".extern" in modifiers and not size)
    if earlier := variables.get(name):
        # Scopes within a function are not told apart, so only what holds for both declarations is kept.
        size = variable.size if variable.size == earlier.size else None
        variable = attrs.evolve(variable, alignment=min(alignment, earlier.alignment), size=size)
    variables[name] = variable
    return variable


def _size(modifiers: str, dimensions: str) -> int | None:
    bits, counts = element_width(modifiers), _DIMENSION.findall(dimensions)
    if not bits or not all(count.isdecimal() for count in counts):
        return None
    if vector := _VECTOR.search(modifiers):
        counts.append(vector[1])
    return bits // 8 * math.prod(map(int, counts))
