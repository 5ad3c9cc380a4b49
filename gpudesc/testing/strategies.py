"""The samples, driven by Hypothesis. Values are built directly, so nothing is filtered out."""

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


def drawn(build: Callable[[Chooser], T]) -> st.SearchStrategy[T]:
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


def _illegal(
    source: Descriptors[Descriptor] | Intrinsics | Tiles | TensorMaps, rule: Rules
) -> st.SearchStrategy[Illegal]:
    rules = chosen_rules(rule, source.rules())
    return drawn(lambda chooser: source.illegal(chooser, chooser.pick(rules)))


def descriptors(cls: type[D], **constraints: Any) -> st.SearchStrategy[D]:
    """Legal descriptors, on every target by default.

    A keyword fixes `target`, `kind` or any field to a value or a list of values, or gives a qualifier such as
    `cta_group`.
    """
    return drawn(Descriptors(cls, constraints).legal)


def illegal_descriptors(cls: type[Descriptor], *, rule: Rules = None, **constraints: Any) -> st.SearchStrategy[Illegal]:
    """Fields or packed values that break one rule: any that can be broken alone, or those named."""
    return _illegal(Descriptors(cls, constraints), rule)


def intrinsics(cls: type[Intrinsic] | None = None, **constraints: Any) -> st.SearchStrategy[Any]:
    """Legal argument tuples of one class or of all. A keyword fixes `target` or a qualifier such as `kind`."""
    return drawn(Intrinsics(cls, constraints).legal)


def illegal_intrinsics(
    cls: type[Intrinsic] | None = None, *, rule: Rules = None, **constraints: Any
) -> st.SearchStrategy[Illegal]:
    """Fields of a tuple that break one rule. The constraints hold for the tuple before it is broken."""
    return _illegal(Intrinsics(cls, constraints), rule)


def tiles(**constraints: Any) -> st.SearchStrategy[Tile]:
    """Legal tiles. A keyword fixes `type`, `major`, `swizzle`, `packing` or `target`."""
    return drawn(Tiles(constraints).legal)


def illegal_tiles(*, rule: Rules = None, **constraints: Any) -> st.SearchStrategy[Illegal]:
    """Fields of a tile that break one rule."""
    return _illegal(Tiles(constraints), rule)


def tensor_maps(cls: type[TensorMap] | None = None, **constraints: Any) -> st.SearchStrategy[Any]:
    """Legal tensor maps. A keyword fixes `type`, `swizzle`, `interleave`, `oob_fill`, `rank` or `target`."""
    return drawn(TensorMaps(cls, constraints).legal)


def illegal_tensor_maps(
    cls: type[TensorMap] | None = None, *, rule: Rules = None, **constraints: Any
) -> st.SearchStrategy[Illegal]:
    """Fields of a tensor map that break one rule."""
    return _illegal(TensorMaps(cls, constraints), rule)
