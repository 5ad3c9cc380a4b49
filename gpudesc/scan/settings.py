"""The user's options for a scan, checked and converted."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from gpudesc.findings import bad_argument, rule_names
from gpudesc.kernel_names import is_named
from gpudesc.memory.maps.uses import LegalMap
from gpudesc.phrases import quote
from gpudesc.scan.rules.agreement.maps import MapKey, spelled_key
from gpudesc.targets import Target, to_target

if TYPE_CHECKING:
    from gpudesc.memory.tensor_map import TensorMap

_PARAMETER = re.compile(r"\s*+%?([\w$.]++)\s*+(?:\+\s*+(0[xX][0-9a-fA-F]{1,8}|\d{1,9})\s*+)?", re.A)
_PARAMETER_FORMS = "Give its index, its name, or either with an offset in bytes, as in k_param_0+128."


class GivenKey(NamedTuple):
    """Where a given map applies: at a `parameter` of the kernels that a glob names, or of all if that is empty."""

    kernel: str
    parameter: MapKey

    def __str__(self) -> str:
        return f"{self.kernel}:{spelled_key(self.parameter)}" if self.kernel else spelled_key(self.parameter)


class Settings(NamedTuple):
    """The options of one scan. `target` applies where the code names none, and `ignored` has the names of rules.

    `kernel` is a glob for the functions to check. With `known`, a descriptor that stays unknown is an error.
    """

    target: Target | None
    ignored: frozenset[str]
    maps: Mapping[GivenKey, LegalMap]
    kernel: str | None = None
    known: bool = False

    @classmethod
    def of(
        cls,
        target: Target | str | None = None,
        ignore: Iterable[str] = (),
        maps: "Mapping[int | str, TensorMap] | None" = None,
    ) -> "Settings":
        ignored = rule_names(ignore)
        return cls(None if target is None else to_target(target), ignored, {} if maps is None else _given(maps))

    def selects(self, function: str) -> bool:
        return self.kernel is None or is_named(function, self.kernel)

    def refuse_other_maps(self, matched: Iterable[GivenKey]) -> None:
        """Raise if a map was given for a parameter that no function has, since it would silently check nothing."""
        for key in self.maps.keys() - set(matched):
            hint = f"Maps apply to PTX and LLVM IR, but not to machine code. {_PARAMETER_FORMS}"
            raise bad_argument(f"a map is given for parameter {quote(str(key))}, but no kernel has that", hint)

    def maps_for(self, function: str, parameters: Sequence[str]) -> dict[GivenKey, LegalMap]:
        """The given maps that apply to a function. Raises if they give one parameter two different maps."""
        maps = {key: each for key, each in self.maps.items() if not key.kernel or is_named(function, key.kernel)}
        firsts: dict[MapKey, GivenKey] = {}
        for key in maps:
            name, offset = key.parameter
            first = firsts.setdefault((parameters.index(str(name)) if name in parameters else name, offset), key)
            if maps[first] != maps[key]:
                message = f"two maps are given for one parameter, as {quote(str(first))} and as {quote(str(key))}"
                raise bad_argument(message, "An index applies to every kernel, unless it follows a name, as in gemm:0.")
        return maps


def _given(maps: object) -> dict[GivenKey, LegalMap]:
    # Most scans have no maps, and need not load what builds them.
    from gpudesc.memory.tensor_map import TensorMap, legal_map

    if not isinstance(maps, Mapping):
        raise bad_argument(f"maps is {quote(maps)}, must be a dict from parameters to tensor maps")
    given = {}
    for parameter, tensor_map in maps.items():
        if not isinstance(tensor_map, TensorMap):
            hint = "Build a TiledMap, or read one with TensorMap.from_bytes."
            raise bad_argument(f"the map for {quote(parameter)} is {quote(tensor_map)}, not a tensor map", hint)
        if (key := _key(parameter)) in given:
            raise bad_argument(f"two maps are given for parameter {quote(parameter)}", "Give one for each.")
        given[key] = legal_map(tensor_map)
    return given


def _key(given: object) -> GivenKey:
    kernel, _, parameter = str(given).rpartition(":") if type(given) in (int, str) else ("", "", "")
    spelled = _PARAMETER.fullmatch(parameter)
    if not spelled:
        raise bad_argument(f"{quote(given)} names no parameter", _PARAMETER_FORMS)
    name, offset = spelled[1], spelled[2] or "0"
    is_index = name.isdecimal() and len(name) < 6
    key = int(name) if is_index else name, int(offset, 16 if "x" in offset.lower() else 10)
    return GivenKey(kernel.strip(), key)
