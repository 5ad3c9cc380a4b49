"""The user's options for a scan, checked and converted."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from gpudesc.findings import bad_argument, rule_names
from gpudesc.phrases import quote
from gpudesc.scan.rules.agreement.maps import GivenMaps, MapKey
from gpudesc.targets import Target, to_target

if TYPE_CHECKING:
    from gpudesc.memory.tensor_map import TensorMap

_PARAMETER = re.compile(r"\s*+%?([\w$.]++)\s*+(?:\+\s*+(0[xX][0-9a-fA-F]{1,8}|\d{1,9})\s*+)?", re.A)
_PARAMETER_FORMS = "Give its index, its name, or either with an offset in bytes, as in k_param_0+128."


class Settings(NamedTuple):
    """The options of one scan. `target` applies where the code names none, and `ignored` has the names of rules."""

    target: Target | None
    ignored: frozenset[str]
    maps: GivenMaps

    @classmethod
    def of(
        cls,
        target: Target | str | None = None,
        ignore: Iterable[str] = (),
        maps: "Mapping[int | str, TensorMap] | None" = None,
    ) -> "Settings":
        ignored = rule_names(ignore)
        return cls(None if target is None else to_target(target), ignored, {} if maps is None else _given(maps))

    def refuse_other_maps(self, matched: Iterable[MapKey]) -> None:
        """Raise if a map was given for a parameter that no function has, since it would silently check nothing."""
        for parameter, _ in self.maps.keys() - set(matched):
            hint = f"Maps apply to PTX and LLVM IR, but not to machine code. {_PARAMETER_FORMS}"
            raise bad_argument(f"a map is given for parameter {quote(parameter)}, but no kernel has that", hint)

    def refuse_two_maps(self, parameters: Sequence[str]) -> None:
        """Raise if one parameter has a map by its name and a different one by its index."""
        for (name, offset), given in self.maps.items():
            index = parameters.index(name) if name in parameters else None
            if index is not None and self.maps.get((index, offset), given) != given:
                hint = "An index applies to every kernel, so give each kernel's map by its name."
                raise bad_argument(f"two maps are given for parameter {quote(name)}, by its name and as {index}", hint)


def _given(maps: object) -> GivenMaps:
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


def _key(parameter: object) -> MapKey:
    spelled = _PARAMETER.fullmatch(str(parameter)) if type(parameter) in (int, str) else None
    if not spelled:
        raise bad_argument(f"{quote(parameter)} names no parameter", _PARAMETER_FORMS)
    name, offset = spelled[1], spelled[2] or "0"
    is_index = name.isdecimal() and len(name) < 6
    return int(name) if is_index else name, int(offset, 16 if "x" in offset.lower() else 10)
