"""The enums that several families share, and their converters from the names that callers pass."""

import enum
from collections.abc import Iterable

from gpudesc.arguments import Names
from gpudesc.intrinsics.dialects.tables.pieces import TraitText


class Collector(enum.StrEnum):
    """What an MMA does with a collector buffer, which keeps an operand for later MMAs. The order is LLVM's numbering.

    >>> from gpudesc.intrinsics import Collector
    >>> Collector("lastuse")
    <Collector.LASTUSE: 'lastuse'>
    """

    DISCARD = "discard"
    LASTUSE = "lastuse"
    FILL = "fill"
    USE = "use"


class Mode(enum.StrEnum):
    """The load or store mode of a tensor copy, by MLIR's names.

    >>> from gpudesc.intrinsics import TensorPrefetch
    >>> TensorPrefetch(tensor_map="%map", coordinates=[0, 1, 2, 3, 4], mode="gather4").mode
    <Mode.TILE_GATHER4: 'tile_gather4'>
    """

    TILE = "tile"
    IM2COL = "im2col"
    IM2COL_W = "im2col_w"
    IM2COL_W_128 = "im2col_w_128"
    TILE_GATHER4 = "tile_gather4"
    TILE_SCATTER4 = "tile_scatter4"


class Reduction(enum.StrEnum):
    """The operation with which a reduce combines values. The order is LLVM's numbering.

    >>> from gpudesc.intrinsics import Reduction
    >>> Reduction("max")
    <Reduction.MAX: 'max'>
    """

    ADD = "add"
    MIN = "min"
    MAX = "max"
    INC = "inc"
    DEC = "dec"
    AND = "and"
    OR = "or"
    XOR = "xor"


class Space(enum.StrEnum):
    """The shared memory that a load writes: any CTA's in the cluster, or this CTA's.

    >>> from gpudesc.intrinsics import BulkLoad
    >>> BulkLoad(dst="%tile", src="%data", size=256, mbarrier="%full", space="shared::cta").space
    <Space.CTA: 'cta'>
    """

    CLUSTER = "cluster"
    CTA = "cta"


class StateSpace(enum.StrEnum):
    """The PTX state space of an address. `CTA` and `CLUSTER` are shared memory, and equal the members of `Space`.

    >>> from gpudesc.intrinsics import MbarrierArrive
    >>> MbarrierArrive(mbarrier="%peer", space="shared::cluster").space
    <StateSpace.CLUSTER: 'cluster'>
    """

    GENERIC = "generic"
    GLOBAL = "global"
    CTA = "cta"
    CLUSTER = "cluster"
    PARAM = "param"
    CONST = "const"


class Scope(enum.StrEnum):
    """The threads with which an operation synchronises. The order is LLVM's numbering.

    >>> from gpudesc.intrinsics import MbarrierArrive, Scope
    >>> print(MbarrierArrive(mbarrier="%empty", scope=Scope.CLUSTER).to_ptx())
    mbarrier.arrive.release.cluster.shared.b64 _, [%empty], 1;
    """

    CTA = "cta"
    CLUSTER = "cluster"
    GPU = "gpu"
    SYS = "sys"


class ValidPattern(enum.StrEnum):
    """The pattern of `.mbarrier::report::validity` on a load. The order is LLVM's numbering.

    >>> from gpudesc.intrinsics import ValidPattern
    >>> ValidPattern("per_element::ff")
    <ValidPattern.PER_ELEMENT_FF: 'per_element::ff'>
    """

    DISABLED = "disabled"
    PER_16BYTES_80000000 = "per_16bytes::80000000"
    PER_16BYTES_8000 = "per_16bytes::8000"
    PER_16BYTES_80 = "per_16bytes::80"
    PER_16BYTES_8 = "per_16bytes::8"
    PER_ELEMENT_FF = "per_element::ff"


class CacheHint(enum.IntEnum):
    """The L2 cache policies that libraries hard-code; PTX calls the value opaque. The EVICT_ names are CUTLASS's.

    >>> from gpudesc.intrinsics import BulkPrefetch, CacheHint
    >>> print(BulkPrefetch(src="%data", size=1024, cache_hint=CacheHint.EVICT_LAST).to_ptx())
    cp.async.bulk.prefetch.L2.global.L2::cache_hint [%data], 1024, 0x14f0000000000000;
    """

    EVICT_NORMAL = 0x1000000000000000
    EVICT_FIRST = 0x12F0000000000000
    EVICT_LAST = 0x14F0000000000000
    # libcu++'s names.
    NORMAL = 0x10F0000000000000
    NORMAL_DEMOTE = 0x16F0000000000000
    STREAMING = EVICT_FIRST
    PERSISTING = EVICT_LAST


_COLLECTORS = Names(Collector, "collector usage")
_MODES = Names(Mode, "mode", {"gather4": Mode.TILE_GATHER4, "scatter4": Mode.TILE_SCATTER4})
_REDUCTIONS = Names(Reduction, "reduction")
_SPACES = Names(Space, "space", {f"shared::{space}": space for space in Space})
_SHARED_SPACES = {f"shared::{space}": StateSpace(space) for space in Space}
_STATE_SPACES = Names(StateSpace, "space", {"shared": StateSpace.CTA, **_SHARED_SPACES})
_SCOPES = Names(Scope, "scope")
_PATTERNS = Names(ValidPattern, "validity pattern")


def to_collector(value: Collector | str) -> Collector:
    return value if type(value) is Collector else _COLLECTORS(value)


def to_mode(value: Mode | str) -> Mode:
    return _MODES(value)


def to_reduction(value: Reduction | str) -> Reduction:
    return _REDUCTIONS(value)


def to_space(value: Space | str) -> Space:
    return _SPACES(value)


def to_valid_pattern(value: ValidPattern | str) -> ValidPattern:
    return _PATTERNS(value)


def to_state_space(value: StateSpace | str) -> StateSpace:
    return _STATE_SPACES(value)


def to_scope(value: Scope | str) -> Scope:
    return _SCOPES(value)


def to_optional_scope(value: Scope | str | None) -> Scope | None:
    return None if value is None else _SCOPES(value)


def space_piece(spaces: Iterable[StateSpace]) -> TraitText:
    """PTX's modifier for each of these spaces."""
    special = {StateSpace.GENERIC: ""} | {space: f".{word}" for word, space in _SHARED_SPACES.items()}
    return TraitText("space", {space: special.get(space, f".{space}") for space in spaces})
