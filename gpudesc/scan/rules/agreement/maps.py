"""Finds the tensor map that a copy goes through: one that the user gave, or one built with tensormap.replace."""

from collections.abc import Mapping, Sequence

from gpudesc.enums import Swizzle
from gpudesc.intrinsics.tensor_map_ops import CODE_NAMES, MapField
from gpudesc.memory.map_enums import DataType, Interleave
from gpudesc.memory.maps.arguments import Tiled
from gpudesc.memory.maps.uses import KnownMap, LegalMap
from gpudesc.scan.ir.leaves import Parameter, ParameterAddress, Symbol
from gpudesc.scan.rules.agreement.uses import MapEdit
from gpudesc.scan.values.affine.forms import Affine, Cause

# The index or the name of a parameter or a variable, and an offset into that.
MapKey = tuple[int | str, int]
GivenMaps = Mapping[MapKey, LegalMap]

_Fields = dict[tuple[str, int], int | None]
# A map whose address or sizes are replaced still writes the same boxes.
_HARMLESS = (MapField.GLOBAL_ADDRESS, MapField.GLOBAL_DIM, MapField.GLOBAL_STRIDE, MapField.FILL_MODE)
_WITH_ATOMS = {"32B": Swizzle.B128_ATOM32, "32B_flip8B": Swizzle.B128_ATOM32_FLIP8, "64B": Swizzle.B128_ATOM64}


class MapResolver:
    """Tells what is known of the map at an address. `used` collects the keys of the given maps that were asked for."""

    def __init__(self, edits: Sequence[MapEdit], given: GivenMaps) -> None:
        self._given = given
        self._built = _built_maps(edits)
        self.built_names = [known.name for known in self._built.values()]
        self.used: set[MapKey] = set()

    def at(self, address: Affine) -> KnownMap:
        if address in self._built:
            return self._built[address]
        keys = _keys(address)
        if not keys:
            return KnownMap("its tensor map")
        name = f"the map {spelled_key(keys[0])}"
        for key in keys:
            if key in self._given:
                self.used.add(key)
                return KnownMap.of(self._given[key], name)
        return KnownMap(name)

    def open_keys(self, address: Affine) -> list[MapKey]:
        """The keys by which the user could give the map at an address, unless it is known already."""
        keys = _keys(address)
        return [] if address in self._built or any(key in self._given for key in keys) else keys


def spelled_key(key: MapKey) -> str:
    name, offset = key
    return f"{name}+{offset}" if offset else str(name)


def _keys(address: Affine) -> list[MapKey]:
    """The keys by which a user can name the map at an address. A parameter may hold the map or point to it."""
    if len(address.terms) != 1:
        return []
    unknown, factor = address.terms[0]
    leaf = unknown.origin.op if unknown.origin and factor == 1 else None
    if isinstance(leaf, Symbol):
        return [(leaf.variable.name, address.constant)]
    match leaf:
        case ParameterAddress(index, name) | Parameter(int(index), name, 0):
            return [(name, address.constant), (index, address.constant)]
    return []


def _built_maps(edits: Sequence[MapEdit]) -> dict[Affine, KnownMap]:
    """The maps that a kernel builds, by address: in place, or in a draft in shared memory that it then copies."""
    drafts: dict[Affine, _Fields] = {}
    finished: dict[Affine, _Fields] = {}
    lines: dict[Affine, int] = {}
    for edit in edits:
        if edit.field and edit.field[0] not in _HARMLESS:
            _settle(drafts.setdefault(edit.address, {}), edit.field, edit.value)
            lines.setdefault(edit.address, edit.site.line)
        elif edit.source:
            fields = drafts.pop(edit.source, {})
            lines.setdefault(edit.address, lines.pop(edit.source, edit.site.line))
            earlier = finished.setdefault(edit.address, fields)
            finished[edit.address] = {key: value for key, value in fields.items() if earlier.get(key) == value}
    built = drafts | finished
    return {
        address: _known_map(f"the map that is built from line {lines[address]} on", fields)
        for address, fields in built.items()
        if fields and not address.has(Cause.CHOICE)
    }


def _settle(fields: _Fields, key: tuple[str, int], value: int | None) -> None:
    """A field that is set to two values is unknown, since either may be the one that a copy sees."""
    fields[key] = value if fields.get(key, value) == value else None


def _name_of(fields: _Fields, field: MapField) -> str | None:
    code = fields.get((field, 0))
    return CODE_NAMES[field][code] if code is not None and code < len(CODE_NAMES[field]) else None


def _known_map(name: str, fields: _Fields) -> KnownMap:
    mode, element = _name_of(fields, MapField.SWIZZLE_MODE), _name_of(fields, MapField.ELEMTYPE)
    swizzle = Swizzle(mode) if mode and mode != "96B" else None
    if swizzle is Swizzle.B128 and (MapField.SWIZZLE_ATOMICITY, 0) in fields:
        atom = _name_of(fields, MapField.SWIZZLE_ATOMICITY)
        swizzle = _WITH_ATOMS.get(atom, swizzle) if atom else None
    data_type = DataType(element) if element else None
    last = fields.get((MapField.RANK, 0))
    dimensions = range(min(last, len(fields)) + 1) if last is not None else range(0)
    box = tuple(fields.get((MapField.BOX_DIM, index)) or 0 for index in dimensions)
    strides = tuple(fields.get((MapField.ELEMENT_STRIDE, index)) or 0 for index in dimensions)
    is_plain = fields.get((MapField.INTERLEAVE_LAYOUT, 0), 0) == 0
    if not (swizzle and data_type and box and all(box) and all(strides) and is_plain):
        return KnownMap(name, None, swizzle, data_type if is_plain else None)
    whole = LegalMap("TiledMap", data_type, len(box), strides, Interleave.NONE, swizzle, Tiled(box))
    return KnownMap.of(whole, name)
