"""Legal tiles and tensor maps, and illegal ones a single change away."""

import functools
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias, TypeVar

import attrs

import gpudesc.memory.maps.limits as limits
from gpudesc.descriptors.matrix import SMEM
from gpudesc.enums import ElementType, Major, Swizzle
from gpudesc.findings import DescriptorError, InputError, bad_argument
from gpudesc.geometry.storage import shared_memory
from gpudesc.memory import Im2colMap, Im2colWideMap, Interleave, Packing, TensorMap, Tile, TiledMap
from gpudesc.memory.map_enums import DATA_TYPES, DRIVER_ENUMS, FLOATING, PADDED, PROMOTIONS, WIDE_MODES
from gpudesc.memory.maps.arguments import inner_size
from gpudesc.memory.tensor_map import arguments_of
from gpudesc.memory.tile import tiling_of
from gpudesc.phrases import one_of, quote
from gpudesc.samples.choices import Chooser, Illegal, listed
from gpudesc.swizzles import ATOMS
from gpudesc.targets import Target

T = TypeVar("T")
# Arguments of a constructor, by name.
Fields: TypeAlias = dict[str, object]

_MOST_MN = 256
_MOST_ATOM_COLUMNS = 8
_PAST_SHARED_MEMORY = 512 * 1024
_MOST_ADDRESS_STEPS = 2**42
_ROOMY_STRIDE = 2**32
_ROOMY_SIZE = 2**17
# The fields of a map that are drawn anew each time, unless a constraint fixes them.
_CORNERS = ("lower_corner", "upper_corner")
_MAP_ARRAYS = ("box", "dims", "strides", "element_strides", *_CORNERS)
_GROWN = (*_MAP_ARRAYS, "address", "l2_promotion", "channels_per_pixel", "pixels_per_column", "mode")
_SEQUENCES = ("shape", *_MAP_ARRAYS)


def _variants(make: Callable[..., T], options: Mapping[str, object], constraints: Mapping[str, object]) -> list[T]:
    """What `make` gives for each combination of the options that is legal and meets the constraints."""
    if unknown := [name for name in constraints if name not in options]:
        raise bad_argument(f"there is no constraint {quote(unknown[0])}", f"Use {one_of(options)}.")
    chosen = {
        name: listed(values)
        if constraints.get(name) is None
        else listed(constraints[name], of_sequences=name in _SEQUENCES)
        for name, values in options.items()
    }
    found = []
    for values in itertools.product(*chosen.values()):
        try:
            found.append(make(**dict(zip(chosen, values, strict=True))))
        except InputError:
            raise
        except DescriptorError:
            continue
    if not found:
        raise bad_argument(f"nothing legal has {', '.join(f'{k}={quote(v)}' for k, v in constraints.items())}")
    return found


_TILE_BREAKS: Mapping[str, Callable[[Tile], Fields]] = {
    "tile.shape": lambda tile: {"shape": (tile.shape[0] + 1, tile.shape[1]), "address": 0},
    "tile.alignment": lambda tile: {"address": tile.alignment // 2},
    "tile.swizzle": lambda tile: {"swizzle": Swizzle.B128_ATOM64},
    "layout.capacity": lambda tile: {"address": _PAST_SHARED_MEMORY},
    "layout.operand": lambda tile: {"type": ElementType.UE8M0},
}


def _smallest_tile(shape: Any, address: Any, **constrained: Any) -> Tile:
    """It has the `shape` and the `address`, unless they are None."""
    if shape is not None:
        return Tile(shape=shape, address=address or 0, **constrained)
    # This shape is whole atoms under every swizzle. A row of single bits needs more elements for that.
    is_bits = str(constrained["type"]).lower() == ElementType.B1
    roomy = Tile(shape=(8, 1024) if is_bits else (128, 256), **constrained)
    return attrs.evolve(roomy, shape=tiling_of(roomy).multiples, address=address or 0)


class Tiles:
    """Builds sample tiles. A constraint fixes any field."""

    def __init__(self, constraints: Mapping[str, object]) -> None:
        options = {
            "target": [*SMEM.targets, Target.SM_90A],
            "type": ElementType,
            "major": Major,
            "swizzle": ATOMS,
            "packing": (None, Packing.PADDED),
            "shape": [None],
            "address": [None],
        }
        self._is_fixed = {name: constraints.get(name) is not None for name in ("shape", "address")}
        # Packing changes nothing for most types, so only the first of the tiles that lie alike is kept.
        distinct: dict[object, Tile] = {}
        for tile in _variants(_smallest_tile, options, constraints):
            distinct.setdefault((tile.target, tiling_of(tile)), tile)
        self._variants = list(distinct.values())

    def legal(self, chooser: Chooser) -> Tile:
        tile, memory = chooser.pick(self._variants), shared_memory(None)
        if not self._is_fixed["shape"]:
            unit_mn, unit_k = tile.shape
            # Half of shared memory is left for the address.
            units = max(min(memory // 2, memory - tile.address) // tile.bytes, 1)
            along_mn = 1 + chooser.below(min(max(_MOST_MN // unit_mn, 1), units))
            along_k = 1 + chooser.below(min(_MOST_ATOM_COLUMNS, units // along_mn))
            tile = attrs.evolve(tile, shape=(along_mn * unit_mn, along_k * unit_k))
        if not self._is_fixed["address"]:
            room = max(min(memory // 2 - 1, memory - tile.bytes), 0)
            tile = attrs.evolve(tile, address=tile.alignment * chooser.below(room // tile.alignment + 1))
        return tile

    def rules(self) -> list[str]:
        return sorted(_TILE_BREAKS)

    def illegal(self, chooser: Chooser, rule: str) -> Illegal:
        tile = self.legal(chooser)
        return Illegal(rule, Tile, attrs.asdict(tile, recurse=False) | _TILE_BREAKS[rule](tile), target=tile.target)


def _break_box(m: TensorMap) -> Fields:
    assert isinstance(m, TiledMap)
    return {"box": (*m.box[:-1], 0)}


def _break_im2col(m: TensorMap) -> Fields:
    if m.type not in PADDED:
        return {"channels_per_pixel": -1}
    # Other channels would break a padded type's own rule too.
    too_low = 2 * limits.WIDE_CORNERS[0]
    if isinstance(m, Im2colMap):
        return {"lower_corner": (too_low, *m.lower_corner[1:])}
    return {"lower_corner": too_low}


class _Break(NamedTuple):
    """A change that breaks one rule and no other, in the maps to which it applies."""

    change: Callable[[TensorMap], Fields]
    applies: Callable[[TensorMap], bool] = lambda m: True


_MAP_CLASSES = (TiledMap, Im2colMap, Im2colWideMap)
_MAP_BREAKS = {
    "tensormap.address": _Break(lambda m: {"address": (m.address or 0) + 8}),
    "tensormap.dim": _Break(lambda m: {"dims": (*m.dims[:-1], 0)}),
    "tensormap.stride": _Break(lambda m: {"strides": (m.strides[0] + 8, *m.strides[1:])}, lambda m: len(m.dims) > 1),
    "tensormap.rank": _Break(lambda m: {"strides": (*m.strides, 32)}),
    "tensormap.element-stride": _Break(
        lambda m: {"element_strides": (limits.ELEMENT_STRIDES.stop, *m.element_strides[1:])}
    ),
    "tensormap.enum": _Break(lambda m: {"l2_promotion": len(PROMOTIONS.members)}),
    "tensormap.type": _Break(lambda m: {"oob_fill": "nan"}, lambda m: m.type not in FLOATING),
    "tensormap.box": _Break(_break_box, lambda m: isinstance(m, TiledMap)),
    "tensormap.im2col": _Break(_break_im2col, lambda m: not isinstance(m, TiledMap)),
    "tensormap.swizzle": _Break(
        lambda m: {"swizzle": "32B"}, lambda m: m.type in PADDED or isinstance(m, Im2colWideMap)
    ),
}


def _smallest_map(cls: type[TensorMap], rank: int, target: Target | str | None, **constrained: Any) -> TensorMap:
    """Of the constraints, those that are None are free."""
    data_type = DATA_TYPES(constrained["type"])
    inner = limits.PADDED_INNER_SIZE if data_type in PADDED else limits.ROW_UNIT * 8 // data_type.bits
    ones = (1,) * (rank - 1)
    # Any corners leave a pixel in these dims, and the strides are aligned whatever the dims are.
    fields: dict[str, Any] = {"dims": (_ROOMY_SIZE,) * rank, "strides": (_ROOMY_STRIDE,) * (rank - 1), "address": 256}
    fields |= {"box": (inner, *ones)} if cls is TiledMap else {"channels_per_pixel": inner, "pixels_per_column": 1}
    fields |= {name: value for name, value in constrained.items() if value is not None}
    report = cls.review(target=target, **fields)
    if not report.tensor_map or len(report.tensor_map.dims) != rank:
        raise DescriptorError(report.findings)
    return report.tensor_map


def _number(chooser: Chooser, allowed: range) -> int:
    return allowed[chooser.below(len(allowed))]


def _multiple(chooser: Chooser, unit: int, most: int) -> int:
    return _number(chooser, range(unit, most + 1, unit))


def _inner_size(chooser: Chooser, smallest: TensorMap) -> int:
    _, least = inner_size(arguments_of(smallest).window)
    if smallest.type in PADDED:
        return least
    most = limits.BOX_SIZES[-1]
    if span := limits.SWIZZLE_SPANS.get(smallest.swizzle):
        most = min(most, span * 8 // limits.shared_bits(smallest.type))
    return _multiple(chooser, least, max(least, most))


def _corners(chooser: Chooser, sizes: Sequence[int], allowed: range) -> tuple[list[int], list[int]]:
    """Corners that leave a pixel in each dimension."""

    def offset() -> int:
        return chooser.below(allowed.stop) * chooser.pick((-1, 1))

    lowers = [min(offset(), size - 1) for size in sizes]
    uppers = [max(offset(), lower + 1 - size) for size, lower in zip(sizes, lowers, strict=True)]
    return lowers, uppers


def _grown(chooser: Chooser, smallest: TensorMap, fixed: Sequence[str]) -> TensorMap:
    """A map of the same class, rank and enums, with any legal numbers in the fields that are not `fixed`."""
    rank, outer = len(smallest.dims), smallest.dims[1:]
    alignment, _ = limits.global_alignment(smallest.type, smallest.interleave)
    dims = [_multiple(chooser, limits.INNER_DIM_MULTIPLES.get(smallest.type, 1), limits.DIMS[-1])]
    dims += [_number(chooser, limits.DIMS) for _ in outer]
    if "dims" in fixed:
        dims = list(smallest.dims)
    inner = _inner_size(chooser, smallest)
    first_steps = range(1, 2) if smallest.interleave is Interleave.NONE else limits.ELEMENT_STRIDES
    fields = arguments_of(smallest).by_name()
    fields["dims"] = dims
    fields["strides"] = [_number(chooser, limits.STRIDES[::alignment]) for _ in outer]
    fields["address"] = _multiple(chooser, alignment, alignment * _MOST_ADDRESS_STEPS)
    fields["element_strides"] = [_number(chooser, first_steps)]
    fields["element_strides"] += [_number(chooser, limits.ELEMENT_STRIDES) for _ in outer]
    fields["l2_promotion"] = chooser.pick(PROMOTIONS.members)
    if isinstance(smallest, TiledMap):
        fields["box"] = [inner, *(_number(chooser, limits.BOX_SIZES) for _ in outer)]
    elif isinstance(smallest, Im2colMap):
        fields["lower_corner"], fields["upper_corner"] = _corners(chooser, dims[1:-1], limits.corner_range(rank))
    else:
        lowers, uppers = _corners(chooser, dims[1:-1], limits.WIDE_CORNERS)
        fields["lower_corner"], fields["upper_corner"] = lowers[0], uppers[0]
        fields["mode"] = chooser.pick(WIDE_MODES.members)
    if not isinstance(smallest, TiledMap):
        fields["channels_per_pixel"] = inner
        fields["pixels_per_column"] = _number(chooser, limits.PIXELS_PER_COLUMN)
    if any(name in fixed for name in _CORNERS):
        fields["dims"] = list(map(max, dims, smallest.dims))
        fixed = [*fixed, *_CORNERS]
    return type(smallest)(**fields | {name: getattr(smallest, name) for name in fixed})


class TensorMaps:
    """Builds sample maps. A constraint fixes `rank`, `target` or any field."""

    def __init__(self, cls: type[TensorMap] | None, constraints: Mapping[str, object]) -> None:
        if cls not in (None, TensorMap, *_MAP_CLASSES):
            names = one_of(other.__name__ for other in _MAP_CLASSES)
            raise bad_argument(f"{quote(cls)} is no tensor-map class", f"Use {names}.")
        self._fixed = [name for name in _GROWN if constraints.get(name) is not None]
        classes = [each for each in _MAP_CLASSES if attrs.fields_dict(each).keys() >= {*self._fixed}] or [TiledMap]
        options = {
            "cls": classes if cls in (None, TensorMap) else [cls],
            "rank": limits.RANKS,
            **{name: DRIVER_ENUMS[name].members for name in ("type", "swizzle", "interleave", "oob_fill")},
            **{name: [None] for name in ("target", *_GROWN)},
        }
        self._variants = _variants(_smallest_map, options, constraints)

    def legal(self, chooser: Chooser) -> TensorMap:
        return _grown(chooser, chooser.pick(self._variants), self._fixed)

    @functools.cached_property
    def _breakable(self) -> dict[str, list[TensorMap]]:
        found = {rule: list(filter(way.applies, self._variants)) for rule, way in _MAP_BREAKS.items()}
        return {rule: variants for rule, variants in found.items() if variants}

    def rules(self) -> list[str]:
        return sorted(self._breakable)

    def illegal(self, chooser: Chooser, rule: str) -> Illegal:
        m = _grown(chooser, chooser.pick(self._breakable[rule]), self._fixed)
        return Illegal(rule, type(m), arguments_of(m).by_name() | _MAP_BREAKS[rule].change(m))
