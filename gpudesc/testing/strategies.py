"""Hypothesis strategies over the samples. Values are built directly, so nothing is filtered out."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from hypothesis import strategies as st

from gpudesc.descriptors.base import Descriptor
from gpudesc.findings import bad_argument
from gpudesc.intrinsics import Intrinsic
from gpudesc.memory import TensorMap, Tile
from gpudesc.phrases import one_of, quote
from gpudesc.samples.choices import Chooser, Illegal, listed
from gpudesc.samples.descriptors import Descriptors
from gpudesc.samples.intrinsics import Intrinsics
from gpudesc.samples.memory import TensorMaps, Tiles

T = TypeVar("T")
D = TypeVar("D", bound=Descriptor)
Rules = str | Iterable[str] | None
Source = Descriptors[Descriptor] | Intrinsics | Tiles | TensorMaps


def drawn(build: Callable[[Chooser], T]) -> st.SearchStrategy[T]:
    """A strategy whose values `build` makes from choices that Hypothesis draws."""

    @st.composite
    def strategy(draw: st.DrawFn) -> T:
        return build(Chooser(lambda limit: draw(st.integers(0, limit - 1))))

    return strategy()


def chosen_rules(wanted: Rules, possible: list[str]) -> list[str]:
    rules = possible if wanted is None else listed(wanted)
    if not rules or (impossible := [rule for rule in rules if rule not in possible]):
        name = quote(impossible[0]) if rules else "any rule"
        raise bad_argument(f"no value here can break {name} alone", f"Use {one_of(possible)}." if possible else None)
    return rules


def _illegal(source: Source, rule: Rules) -> st.SearchStrategy[Illegal]:
    rules = chosen_rules(rule, source.rules())
    return drawn(lambda chooser: source.illegal(chooser, chooser.pick(rules)))


def descriptors(cls: type[D], **constraints: Any) -> st.SearchStrategy[D]:
    """A strategy for legal descriptors, on every target by default.

    A keyword fixes `target`, `kind` or any field to a value or a list of values, or gives a qualifier such as
    `cta_group`.

    >>> from hypothesis import find
    >>> from gpudesc import InstructionDescriptor, testing
    >>> find(testing.descriptors(InstructionDescriptor, kind="f16", cta_group=2), lambda d: d.m > 128).m
    256
    """
    return drawn(Descriptors(cls, constraints).legal)


def illegal_descriptors(cls: type[Descriptor], *, rule: Rules = None, **constraints: Any) -> st.SearchStrategy[Illegal]:
    """A strategy for fields or packed values that break one rule: any that can be broken alone, or those named.

    >>> from hypothesis import find
    >>> from gpudesc import SmemDescriptor, testing
    >>> find(testing.illegal_descriptors(SmemDescriptor, rule="smem.swizzle"), lambda case: True).rule
    'smem.swizzle'
    """
    return _illegal(Descriptors(cls, constraints), rule)


def intrinsics(cls: type[Intrinsic] | None = None, **constraints: Any) -> st.SearchStrategy[Any]:
    """A strategy for legal instructions of one class or of all. A keyword fixes `target`, a qualifier or an operand.

    >>> from hypothesis import find
    >>> from gpudesc import intrinsics, testing
    >>> find(testing.intrinsics(intrinsics.TmemFence, side="after"), lambda fence: True).to_ptx()
    'tcgen05.fence::after_thread_sync;'
    """
    return drawn(Intrinsics(cls, constraints).legal)


def illegal_intrinsics(
    cls: type[Intrinsic] | None = None, *, rule: Rules = None, **constraints: Any
) -> st.SearchStrategy[Illegal]:
    """A strategy for the fields of an instruction that break one rule. The constraints hold before it is broken.

    >>> from hypothesis import find
    >>> from gpudesc import intrinsics, testing
    >>> find(testing.illegal_intrinsics(intrinsics.BulkLoad), lambda case: True).cls.__name__
    'BulkLoad'
    """
    return _illegal(Intrinsics(cls, constraints), rule)


def tiles(**constraints: Any) -> st.SearchStrategy[Tile]:
    """A strategy for legal tiles. A keyword fixes any field, such as `shape` or `type`, to a value or a list of them.

    >>> from hypothesis import find
    >>> from gpudesc import testing
    >>> find(testing.tiles(type="bf16", major="k", swizzle="128B"), lambda tile: True).shape
    (8, 64)
    """
    return drawn(Tiles(constraints).legal)


def illegal_tiles(*, rule: Rules = None, **constraints: Any) -> st.SearchStrategy[Illegal]:
    """A strategy for the fields of a tile that break one rule.

    >>> from hypothesis import find
    >>> from gpudesc import testing
    >>> find(testing.illegal_tiles(rule="tile.shape", type="bf16", major="k"), lambda case: True).fields["shape"]
    (9, 16)
    """
    return _illegal(Tiles(constraints), rule)


def tensor_maps(cls: type[TensorMap] | None = None, **constraints: Any) -> st.SearchStrategy[Any]:
    """A strategy for legal maps. A keyword fixes `rank`, `target` or any field, such as `box`.

    >>> from hypothesis import find
    >>> from gpudesc import testing
    >>> len(find(testing.tensor_maps(type="f16", rank=3), lambda tensor_map: True).dims)
    3
    """
    return drawn(TensorMaps(cls, constraints).legal)


def illegal_tensor_maps(
    cls: type[TensorMap] | None = None, *, rule: Rules = None, **constraints: Any
) -> st.SearchStrategy[Illegal]:
    """A strategy for the fields of a tensor map that break one rule.

    >>> from hypothesis import find
    >>> from gpudesc import testing
    >>> find(testing.illegal_tensor_maps(rule="tensormap.dim", type="f16", rank=1), lambda case: True).fields["dims"]
    (0,)
    """
    return _illegal(TensorMaps(cls, constraints), rule)
