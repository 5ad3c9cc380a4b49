"""What PTX declares: variables, and the name and parameters of a function."""

import math
import re
from enum import Enum, auto
from typing import NamedTuple

import attrs


class PtxSpace(Enum):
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
    space: PtxSpace
    alignment: int
    size: int | None
    is_dynamic: bool = False
    # Its modifiers, such as ".align 4 .b32", and the text after its equals sign.
    modifiers: str = attrs.field(default="", eq=False, repr=False)
    initialiser: str = attrs.field(default="", eq=False, repr=False)


# The words with which the declaration of a variable can begin.
VARIABLE_DIRECTIVES = (".shared", ".global", ".const", ".local", ".extern", ".visible", ".weak", ".common")

SPACES = {
    "global": PtxSpace.GLOBAL,
    "shared": PtxSpace.SHARED,
    "shared::cta": PtxSpace.SHARED,
    "shared::cluster": PtxSpace.SHARED_CLUSTER,
    "const": PtxSpace.CONST,
    "local": PtxSpace.LOCAL,
    "param": PtxSpace.PARAM,
    "param::entry": PtxSpace.PARAM,
    "param::func": PtxSpace.PARAM,
}
_IDENTIFIER = r"(?<![\w.$%:])([a-zA-Z_$%][\w$]*+)"
_FUNCTION_NAME = re.compile(
    r"\.\w++\s*+(?:\.attribute\s*+\((?:[^()]++|\([^()]*+\)){0,99}\)\s*+)?(?:\((?P<results>[^)]*+)\)\s*+)?"
    r"(?P<name>[\w$%]++)(?:\s*+\((?P<parameters>[^)]*+))?"
)
_CLUSTER = re.compile(r"\.reqnctapercluster\s++(\d{1,4}(?:\s*+,\s*+\d{1,4}){0,2})")
_VARIABLE = re.compile(rf"{_IDENTIFIER}\s*+(?=[\[=]|$)((?:\[[^\]]*+\]\s*+)*)")
_MODIFIER = re.compile(r"\.([\w:]++)")
_ALIGNMENT = re.compile(r"\.align\s+(\d{1,6})\b")
_TYPE = re.compile(r"\.(?:[busf]|bf)(8|16|32|64|128)(x2)?\b")
_VECTOR = re.compile(r"\.v([248])\b")
_DIMENSION = re.compile(r"\[\s*+([^\]\s]*+)")
# An initialiser can be megabytes long, and all that matters comes before it.


class Header(NamedTuple):
    """What stands before a function's body.

    `parameters` gives the index of each by its name. `cluster` is the number of CTAs that the kernel demands.
    """

    name: str
    parameters: dict[str, int]
    cluster: int | None
    is_kernel: bool
    text: str


def read_header(text: str) -> Header:
    name, parameters = "", {}
    if function := _FUNCTION_NAME.match(text):
        name = function["name"]
        for index, declaration in enumerate((function["parameters"] or "").split(",")):
            if parameter := _VARIABLE.search(declaration):
                parameters[parameter[1]] = index
    cluster = _CLUSTER.search(text)
    return Header(
        name,
        parameters,
        math.prod(map(int, cluster[1].split(","))) if cluster else None,
        text.startswith(".entry"),
        text,
    )


def space_of(modifiers: str) -> PtxSpace:
    return next((SPACES[word] for word in _MODIFIER.findall(modifiers) if word in SPACES), PtxSpace.GENERIC)


def element_width(modifiers: str) -> int | None:
    """The bits of the type that a declaration or a load names. Of a vector, those of one element."""
    kind = _TYPE.search(modifiers)
    if not kind:
        return None
    return 2 * int(kind[1]) if kind[2] else int(kind[1])


def read_variable(declaration: str) -> Variable | None:
    """The variable or parameter that a declaration names. A vector or a scalar is aligned to its size by default."""
    match = _VARIABLE.search(declaration.partition("=")[0])
    if not match:
        return None
    modifiers = declaration[: match.start()]
    aligned = _ALIGNMENT.search(modifiers.partition(".ptr")[0])
    declared = int(aligned[1]) if aligned else _size(modifiers, "") or 1
    size = _size(modifiers, match[2])
    is_dynamic = ".extern" in modifiers and not size
    initialiser = declaration.partition("=")[2]
    return Variable(match[1], space_of(modifiers), declared & -declared or 1, size, is_dynamic, modifiers, initialiser)


def signature_of(header: Header) -> tuple[list[Variable], list[Variable]]:
    """What a function returns, and its parameters."""
    function = _FUNCTION_NAME.match(header.text)
    lists = (function["results"], function["parameters"]) if function else ("", "")
    results, parameters = ([*filter(None, map(read_variable, (text or "").split(",")))] for text in lists)
    return results, parameters


def directive_of(header: Header, name: str) -> tuple[int, ...]:
    """The numbers after a directive such as .reqntid, or none if the header lacks it."""
    match = re.search(rf"\.{name}\s++(\d{{1,9}}(?:\s*+,\s*+\d{{1,9}}){{0,2}})", header.text)
    return tuple(map(int, match[1].split(","))) if match else ()


def declare(variables: dict[str, Variable], directive: str, rest: str) -> Variable | None:
    """Add the variable that a statement declares, and return it."""
    variable = read_variable(f"{directive} {rest}")
    if not variable:
        return None
    name = variable.name
    if earlier := variables.get(name):
        # Scopes within a function are not told apart, so only what holds for both declarations is kept.
        size = variable.size if variable.size == earlier.size else None
        variable = attrs.evolve(variable, alignment=min(variable.alignment, earlier.alignment), size=size)
    variables[name] = variable
    return variable


def _size(modifiers: str, dimensions: str) -> int | None:
    bits, counts = element_width(modifiers), _DIMENSION.findall(dimensions)
    if not bits or not all(count.isdecimal() for count in counts):
        return None
    if vector := _VECTOR.search(modifiers):
        counts.append(vector[1])
    return bits // 8 * math.prod(map(int, counts))
