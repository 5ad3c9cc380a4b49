"""Reads LLVM IR's declarations: global variables, and the parameters of a function."""

import contextlib
import functools
import re

from gpudesc.findings import InputError
from gpudesc.ptx.declarations import PtxSpace, Variable
from gpudesc.scan.frontends.llvm.types import bytes_of, space_of, width_of
from gpudesc.scan.ir.leaves import Parameter
from gpudesc.syntax.llvm import NAME, find_call, unescape
from gpudesc.syntax.texts import Texts

_VARIABLE = re.compile(rf"^[ \t]*+(@{NAME})\s*+=([^\n]*+)", re.M)
_GLOBAL = re.compile(rb'@"[^"\n]*+"|@[-\w$.]++')
_ALIGNMENT = re.compile(r",\s*+align\s++(\d{1,6})\b")
_TYPE = re.compile(r"\b(?:global|constant)\s++((?:\[[^\[\]]*+){1,9}\]++|\w++)")
_PARAMETER_NAME = re.compile(rf"%{NAME}$")


def plain_name(spelled: str) -> str:
    """A name without its sigil, quotes and escapes."""
    return unescape(spelled[1:].strip('"'))


class GlobalVariables:
    """The global variables of a module. Each is read when it is first used."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._symbols: dict[str, Variable] = {}

    @functools.cached_property
    def _spans(self) -> dict[str, tuple[int, int]]:
        return {match[1]: match.span(2) for match in _VARIABLE.finditer(self._text)}

    def symbol(self, spelled: str) -> Variable:
        """The variable that a global names. A function, or a variable that the text lacks, gets only its name."""
        if spelled not in self._symbols:
            self._symbols[spelled] = self._read(spelled)
        return self._symbols[spelled]

    @functools.cached_property
    def _shared_places(self) -> dict[str, int]:
        return {name: start for name, (start, end) in self._spans.items() if "addrspace(3)" in self._text[start:end]}

    def shared_in(self, instructions: Texts) -> list[Variable]:
        """The variables in shared memory that some instructions name, in the order of their definitions."""
        places = self._shared_places
        used = [name for name in instructions.matches(_GLOBAL) if name in places] if places else []
        return [self.symbol(name) for name in sorted(used, key=places.__getitem__)]

    def _read(self, spelled: str) -> Variable:
        if spelled not in self._spans:
            return Variable(plain_name(spelled), PtxSpace.GENERIC, 1, None)
        start, end = self._spans[spelled]
        definition = self._text[start:end]
        alignments, kind = _ALIGNMENT.findall(definition), _TYPE.search(definition)
        declared = int(alignments[-1]) if alignments else 1
        size = bytes_of(kind[1]) if kind else None
        # Dynamic shared memory is declared as an array of no elements.
        return Variable(plain_name(spelled), space_of(definition), declared & -declared or 1, size or None, size == 0)


def read_parameters(header: str) -> dict[str, tuple[Parameter, int]]:
    """Each parameter and its width, by the spelling of its name."""
    arguments = []
    # The body can be analysed even where its header cannot be read.
    with contextlib.suppress(InputError):
        if call := find_call(header):
            arguments = call.arguments
    parameters, numbered = {}, 0
    for index, argument in enumerate(arguments):
        # A parameter without a name takes the next number.
        named = _PARAMETER_NAME.search(argument.value)
        spelled = named[0] if named else f"%{numbered}"
        if spelled[1:].isdecimal():
            numbered += 1
        parameters[spelled] = Parameter(index, plain_name(spelled)), width_of(argument.type)
    return parameters
