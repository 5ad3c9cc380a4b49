"""Legal argument tuples of every variant, and illegal ones a single change away."""

import functools
import itertools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import attrs

from gpudesc import intrinsics as tuples
from gpudesc.descriptors.instruction import class_for
from gpudesc.descriptors.matrix import SmemDescriptor
from gpudesc.enums import Kind
from gpudesc.findings import DescriptorError, bad_argument
from gpudesc.intrinsics import CacheHint, Collector, Intrinsic, Mode, Reduction, Space, ValidPattern, tensor
from gpudesc.intrinsics.base import supporting
from gpudesc.intrinsics.bulk import LARGEST_COPY
from gpudesc.intrinsics.mma import AnyMma
from gpudesc.phrases import one_of, quote
from gpudesc.samples.choices import Chooser, Illegal, listed
from gpudesc.samples.descriptors import Descriptors
from gpudesc.targets import Target, to_target

CLASSES: tuple[Any, ...] = tuple(
    cls
    for cls in map(vars(tuples).get, tuples.__all__)
    if isinstance(cls, type) and hasattr(cls, "family") and issubclass(cls, Intrinsic)
)
_SWITCH = (False, True)
# The values that tell variants apart. Any other optional operand is absent or a name.
_QUALIFIERS: Mapping[str, Any] = {
    "kind": Kind,
    "a_in_tmem": _SWITCH,
    "ashift": _SWITCH,
    "read": _SWITCH,
    "collector_a": Collector,
    "collector_b": Collector,
    "block_size": (None, 16, 32),
    "buffer": range(4),
    "scale_input_d": (None, 0),
    "space": Space,
    "multicast_bits": (16, 32),
    "valid_pattern": ValidPattern,
    "reduction": Reduction,
    "ignore_oob": (None, ("%left", "%right")),
    "count": (0,),
}


def _boxes(cls: Any) -> Iterator[dict[str, Any]]:
    if not issubclass(cls, tensor.TensorCopy):
        yield {}
        return
    for mode, rank in [(each, rank) for each in cls._modes for rank in tensor.ranks(each)]:
        box = {"mode": mode, "coordinates": [f"%c{i}" for i in range(tensor.coordinate_count(mode, rank))]}
        offsets = {"offsets": [f"%o{i}" for i in range(len(tensor.offset_limits(mode, rank)))]}
        yield box | offsets if "offsets" in cls._plan.roles else box


@functools.cache
def variants(cls: Any) -> list[tuple[Intrinsic, frozenset[Target]]]:
    """Every legal variant of a class, with names as operands, and its targets."""
    options = {}
    for field in attrs.fields(cls):
        if field.name not in ("mode", "coordinates", "offsets"):
            own = (1, 2) if field.name == "cta_group" else (f"%{field.name}",)
            options[field.name] = _QUALIFIERS.get(field.name, (None, *own) if field.default is None else own)
    found = {}
    for box, values in itertools.product(_boxes(cls), itertools.product(*options.values())):
        try:
            made = cls(**box, **dict(zip(options, values, strict=True)))
        except DescriptorError:
            continue
        found[made] = _supporting(tuple(made._features()))
    return list(found.items())


_supporting = functools.cache(lambda features: frozenset(supporting(features)))


@functools.cache
def _instruction_descriptors(kind: Kind, target: Target, qualifiers: tuple[tuple[str, Any], ...]) -> Descriptors:
    return Descriptors(class_for(kind), {"kind": kind, "target": target, **dict(qualifiers)})


class Intrinsics:
    """Tuples of a class, or of all. A constraint fixes `target` or a qualifier to a value or to several."""

    def __init__(self, cls: type[Intrinsic] | None, constraints: Mapping[str, Any]) -> None:
        if cls not in (None, Intrinsic, *CLASSES):
            raise bad_argument(f"{quote(cls)} is no intrinsic class", f"Use {one_of(c.__name__ for c in CLASSES)}.")
        rest = dict(constraints)
        self._targets = [*map(to_target, listed(rest.pop("target", None) or Target))]
        self._fixed = set(rest)
        families = (self._matching(c, rest) for c in CLASSES if cls in (None, Intrinsic, c))
        self._families = list(filter(None, families))
        if not self._families:
            raise bad_argument(f"no legal tuple has {', '.join(f'{k}={quote(v)}' for k, v in constraints.items())}")

    def _matching(self, cls: Any, wanted: Mapping[str, Any]) -> list[tuple[Intrinsic, list[Target]]]:
        if not all(hasattr(cls, name) for name in wanted):
            return []
        converters = {field.name: field.converter for field in attrs.fields(cls) if field.converter}
        choices = {
            name: [converters[name](v) if name in converters else v for v in listed(value)]
            for name, value in wanted.items()
        }
        return [
            (made, usable)
            for made, targets in variants(cls)
            if all(getattr(made, name) in values for name, values in choices.items())
            and (usable := [target for target in self._targets if target in targets])
        ]

    def legal(self, chooser: Chooser) -> Any:
        variant, targets = chooser.pick(chooser.pick(self._families))
        changes = dict(_constants(chooser, variant, chooser.pick(targets)))
        return attrs.evolve(variant, **{k: v for k, v in changes.items() if k not in self._fixed})  # type: ignore[misc]

    def rules(self) -> list[str]:
        return sorted(rule for rule in _BREAKS if self._breakable(rule))

    @functools.cache  # noqa: B019 - one instance serves a strategy for as long as the tests run
    def _breakable(self, rule: str) -> list[Any]:
        return [made for family in self._families for made, _ in family if _BREAKS[rule][0](made)]

    def illegal(self, chooser: Chooser, rule: str) -> Illegal:
        base = chooser.pick(self._breakable(rule))
        return Illegal(rule, type(base), attrs.asdict(base, recurse=False) | chooser.pick(_BREAKS[rule][1](base)))


def _constants(chooser: Chooser, made: Any, target: Target) -> Iterator[tuple[str, Any]]:
    """Integers and descriptors for some of the operands."""
    limits = {"cache_hint": 1 << 64, "byte_mask": 1 << 16, "scale_input_d": 16, "count": 64, "enable_input_d": 2}
    for name, limit in (limits | {"multicast_mask": 1 << getattr(made, "multicast_bits", 0)}).items():
        if getattr(made, name, None) is not None and chooser.maybe():
            yield (
                name,
                chooser.pick(list(CacheHint)) if name == "cache_hint" and chooser.maybe() else chooser.below(limit),
            )
    if hasattr(made, "size") and chooser.maybe():
        yield "size", 16 * chooser.below(LARGEST_COPY // 16 + 1)
    if hasattr(made, "coordinates") and chooser.maybe():
        signs = (1, -1) if hasattr(made, "offsets") else (1,)
        yield "coordinates", [chooser.below(1 << 31) * chooser.pick(signs) for _ in made.coordinates]
    if hasattr(made, "offsets") and chooser.maybe():
        yield "offsets", [chooser.below(limit) for limit in tensor.offset_limits(made.mode, made.rank)]
    if getattr(made, "disable_output_lane", None) and chooser.maybe():
        yield "disable_output_lane", [chooser.below(1 << 32) for _ in range(4 * made.cta_group)]
    if isinstance(made, AnyMma) and chooser.maybe():
        idesc = _instruction_descriptors(made.kind, target, tuple(made._qualifiers().items())).legal(chooser)
        yield "idesc", idesc
        for name in ("b",) if made.a_in_tmem else ("a", "b"):
            wide = getattr(idesc, f"transpose_{name}") and getattr(idesc, f"{name}_type").bits == 32
            swizzle = "128B_atom32B" if wide else chooser.pick(["none", "32B", "64B", "128B"])
            start = 1024 * chooser.below(128)
            yield (
                name,
                SmemDescriptor(start_address=start, leading_byte_offset=128, stride_byte_offset=1024, swizzle=swizzle),
            )


def _of(*classes: Any) -> Callable[[Any], bool]:
    return lambda made: isinstance(made, classes)


def _wide_offsets(made: Any) -> bool:
    return bool(getattr(made, "offsets", ())) and (made.mode, made.rank) != (Mode.IM2COL, 3)


# For each rule: the variants that can break it, and the changes that do.
_BREAKS: Mapping[str, tuple[Callable[[Any], bool], Callable[[Any], list[dict[str, Any]]]]] = {
    "mma.kind": (_of(tuples.WeightStationaryMma), lambda made: [{"kind": Kind.MXF4}, {"kind": Kind.MXF8F6F4}]),
    "mma.cta-group": (_of(AnyMma), lambda made: [{"cta_group": n} for n in (0, 3, *[2] * hasattr(made, "buffer"))]),
    "mma.ashift": (
        _of(tuples.Mma),
        lambda made: [{"ashift": True} | c for c in ({"a_in_tmem": False}, {"collector_a": "fill"})],
    ),
    "mma.scale-input-d": (
        _of(tuples.Mma),
        lambda made: [{"scale_input_d": 16}, {"scale_input_d": 1, "kind": Kind.F8F6F4}],
    ),
    "mma.lane-mask": (_of(tuples.Mma), lambda made: [{"disable_output_lane": (0,) * (8 // made.cta_group)}]),
    "mma.block-size": (
        _of(tuples.BlockScaledMma),
        lambda made: [{"block_size": None if made.kind is Kind.MXF4NVF4 else 16}],
    ),
    "mma.buffer": (_of(tuples.WeightStationaryMma), lambda made: [{"buffer": 4}, {"buffer": -1}]),
    "copy.size": (lambda made: hasattr(made, "size"), lambda made: [{"size": 8}, {"size": LARGEST_COPY + 16}]),
    "copy.alignment": (lambda made: hasattr(made, "src"), lambda made: [{"src": 8}]),
    "copy.form": (_of(tuples.BulkLoad), lambda made: [{"space": Space.CTA, "multicast_mask": 3}]),
    "copy.mode": (_of(tensor.TensorWrite), lambda made: [{"mode": Mode.TILE_GATHER4, "coordinates": (0,) * 5}]),
    "copy.rank": (_of(tensor.TensorCopy), lambda made: [{"coordinates": ()}, {"coordinates": (0,) * 6}]),
    "copy.offset": (_wide_offsets, lambda made: [{"offsets": (512, *made.offsets[1:])}]),
    "copy.coordinate": (_of(tuples.TensorReduce), lambda made: [{"coordinates": (-16, *made.coordinates[1:])}]),
}
