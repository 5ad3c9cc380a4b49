"""Legal tiles and tensor maps, and illegal ones a single change away."""

import functools
import itertools
from collections.abc import Callable, Mapping
from typing import Any

import attrs

from gpudesc.descriptors.matrix import SMEM
from gpudesc.enums import ElementType, Major, Swizzle
from gpudesc.findings import DescriptorError, InputError, bad_argument
from gpudesc.geometry.storage import shared_memory
from gpudesc.memory import DataType, Im2colMap, Im2colWideMap, Interleave, Packing, TensorMap, Tile, TiledMap
from gpudesc.memory.map_enums import DRIVER_ENUMS, PADDED
from gpudesc.memory.map_rules import alignment_of, corner_limit, shared_bits, span_of
from gpudesc.phrases import one_of, quote
from gpudesc.samples.choices import Chooser, Illegal, listed
from gpudesc.swizzles import ATOMS
from gpudesc.targets import Target

Change = Callable[[Any], dict[str, Any]]


def _variants(make: Callable[..., Any], options: Mapping[str, Any], constraints: Mapping[str, Any]) -> list[Any]:
    """What `make` gives for each combination of the options that is legal and meets the constraints."""
    if unknown := [name for name in constraints if name not in options]:
        raise bad_argument(f"there is no constraint {quote(unknown[0])}", f"Use {one_of(options)}.")
    chosen = {
        name: listed(values if constraints.get(name) is None else constraints[name]) for name, values in options.items()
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


class Tiles:
    """A constraint fixes `type`, `major`, `swizzle`, `packing` or `target` to a value or to several."""

    _BREAKS: Mapping[str, Change] = {
        "tile.shape": lambda tile: {"shape": (tile.shape[0] + 1, tile.shape[1]), "address": 0},
        "tile.alignment": lambda tile: {"address": tile.alignment // 2},
        "tile.swizzle": lambda tile: {"swizzle": Swizzle.B128_ATOM64},
        "layout.capacity": lambda tile: {"address": 1 << 19},
        "layout.operand": lambda tile: {"type": ElementType.UE8M0},
    }

    def __init__(self, constraints: Mapping[str, Any]) -> None:
        options = {"target": [*SMEM.targets, Target.SM_90A], "type": ElementType, "major": Major, "swizzle": ATOMS}
        found = _variants(self._smallest, options | {"packing": (None, Packing.PADDED)}, constraints)
        self._variants = list({(t.target, t.type, t.major, t.swizzle, t._storage): t for t in found[::-1]}.values())[
            ::-1
        ]

    @staticmethod
    def _smallest(**fields: Any) -> Tile:
        roomy = Tile(shape=(8, 1024) if str(fields["type"]).lower() == ElementType.B1 else (128, 256), **fields)
        return attrs.evolve(roomy, shape=roomy._multiples(roomy.swizzle))

    def legal(self, chooser: Chooser) -> Tile:
        unit: Tile = chooser.pick(self._variants)
        rows = 1 + chooser.below(max(256 // unit.shape[0], 1))
        columns = 1 + chooser.below(min(8, shared_memory(None) // 2 // (rows * unit.bytes)))
        address = unit.alignment * chooser.below(shared_memory(None) // 2 // unit.alignment)
        return attrs.evolve(unit, shape=(rows * unit.shape[0], columns * unit.shape[1]), address=address)

    def rules(self) -> list[str]:
        return sorted(self._BREAKS)

    def illegal(self, chooser: Chooser, rule: str) -> Illegal:
        tile = self.legal(chooser)
        return Illegal(rule, Tile, attrs.asdict(tile, recurse=False) | self._BREAKS[rule](tile), target=tile.target)


def _with(values: tuple[int, ...], index: int, value: int) -> tuple[int, ...]:
    return *values[:index], value, *values[index + 1 :]


class TensorMaps:
    """A constraint fixes `type`, `swizzle`, `interleave`, `oob_fill`, `rank` or `target` to a value or to several."""

    _CLASSES = (TiledMap, Im2colMap, Im2colWideMap)
    _BREAKS: Mapping[str, tuple[Callable[[Any], bool], Change]] = {
        "tensormap.address": (bool, lambda m: {"address": m.address + 8}),
        "tensormap.dim": (bool, lambda m: {"dims": _with(m.dims, len(m.dims) - 1, 0)}),
        "tensormap.stride": (lambda m: bool(m.strides), lambda m: {"strides": _with(m.strides, 0, m.strides[0] + 8)}),
        "tensormap.rank": (bool, lambda m: {"strides": (*m.strides, 32)}),
        "tensormap.element-stride": (bool, lambda m: {"element_strides": _with(m.element_strides, 0, 9)}),
        "tensormap.enum": (bool, lambda m: {"l2_promotion": 4}),
        "tensormap.type": (lambda m: "f" not in m.type, lambda m: {"oob_fill": "nan"}),
        "tensormap.box": (lambda m: hasattr(m, "box"), lambda m: {"box": _with(m.box, len(m.box) - 1, 0)}),
        "tensormap.im2col": (
            lambda m: not hasattr(m, "box"),
            lambda m: (
                {"channels_per_pixel": -1}
                if m.type not in PADDED
                else {"lower_corner": -(1 << 16) if hasattr(m, "mode") else _with(m.lower_corner, 0, -(1 << 16))}
            ),
        ),
        "tensormap.swizzle": (
            lambda m: m.type in PADDED or hasattr(m, "mode"),
            lambda m: {"swizzle": "32B"},
        ),
    }

    def __init__(self, cls: type[TensorMap] | None, constraints: Mapping[str, Any]) -> None:
        if cls not in (None, TensorMap, *self._CLASSES):
            raise bad_argument(
                f"{quote(cls)} is no tensor-map class", f"Use {one_of(c.__name__ for c in self._CLASSES)}."
            )
        options = {name: DRIVER_ENUMS[name].members for name in ("type", "swizzle", "interleave", "oob_fill")}
        classes = [other for other in self._CLASSES if cls in (None, TensorMap, other)]
        self._variants = _variants(
            self._smallest, {"cls": classes, "rank": range(1, 6), **options, "target": [None]}, constraints
        )

    @staticmethod
    def _smallest(cls: Any, rank: int, target: Any, **fields: Any) -> Any:
        kind = DRIVER_ENUMS["type"](fields["type"])
        inner = 128 if kind in PADDED else 128 // kind.bits
        sizes = (
            {"box": (inner, *[1] * (rank - 1))}
            if cls is TiledMap
            else {"channels_per_pixel": inner, "pixels_per_column": 1}
        )
        report = cls.review(dims=(128, *[1] * (rank - 1)), address=256, target=target, **fields, **sizes)
        if not report.tensor_map:
            raise DescriptorError(report.findings)
        return report.tensor_map

    def legal(self, chooser: Chooser, variants: list[Any] | None = None) -> Any:
        m = chooser.pick(variants or self._variants)
        rank, tiled = len(m.dims), hasattr(m, "box")
        align = alignment_of(m)[0]
        group = 128 if m.type in PADDED else 2 if m.type is DataType.B4X16 else 1
        dims = [unit * (1 + chooser.below((1 << 32) // unit)) for unit in (group, *[1] * (rank - 1))]
        least = m.box[0] if tiled else m.channels_per_pixel
        most = 256 if m.swizzle is Swizzle.NONE else min(256, span_of(m.swizzle) * 8 // shared_bits(m.type))
        inner = least if m.type in PADDED else least * (1 + chooser.below(most // least))
        fields: dict[str, Any] = {
            "dims": dims,
            "strides": [align * chooser.below((1 << 40) // align) for _ in dims[1:]],
            "address": align * (1 + chooser.below(1 << 42)),
            "element_strides": [
                1 + chooser.below(8 if i or m.interleave is not Interleave.NONE else 1) for i in range(rank)
            ],
            "l2_promotion": chooser.below(4),
        }
        if tiled:
            return attrs.evolve(m, box=[inner, *(1 + chooser.below(256) for _ in dims[1:])], **fields)
        limit = corner_limit(m)
        lower = [min(chooser.below(limit) * chooser.pick((-1, 1)), size - 1) for size in dims[1:-1]]
        upper = [
            max(chooser.below(limit) * chooser.pick((-1, 1)), low + 1 - size)
            for size, low in zip(dims[1:-1], lower, strict=True)
        ]
        fields |= {"lower_corner": lower, "upper_corner": upper}
        fields |= (
            {"lower_corner": lower[0], "upper_corner": upper[0], "mode": chooser.below(2)} if hasattr(m, "mode") else {}
        )
        return attrs.evolve(m, channels_per_pixel=inner, pixels_per_column=1 + chooser.below(1024), **fields)

    @functools.cached_property
    def _breakable(self) -> dict[str, list[Any]]:
        return {rule: found for rule, (can, _) in self._BREAKS.items() if (found := [*filter(can, self._variants)])}

    def rules(self) -> list[str]:
        return sorted(self._breakable)

    def illegal(self, chooser: Chooser, rule: str) -> Illegal:
        m = self.legal(chooser, self._breakable[rule])
        return Illegal(rule, type(m), attrs.asdict(m, recurse=False) | self._BREAKS[rule][1](m))
