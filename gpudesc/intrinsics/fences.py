"""fence.proxy, which orders accesses between proxies, and fence.mbarrier_init."""

import enum
from collections.abc import Iterator, Mapping, Sequence

import attrs

from gpudesc import targets
from gpudesc.arguments import Names
from gpudesc.findings import Finding, rule
from gpudesc.intrinsics.base import Intrinsic, family_of
from gpudesc.intrinsics.dialects.tables import llvm, mlir
from gpudesc.intrinsics.dialects.tables.llvm import GENERIC, Llvm, Param, Passed
from gpudesc.intrinsics.dialects.tables.mlir import Mlir, Property, Value
from gpudesc.intrinsics.dialects.tables.pieces import SIGNATURE, TraitText, each
from gpudesc.intrinsics.dialects.tables.ptx import Ptx, PtxSlot, bracketed
from gpudesc.intrinsics.model import roles
from gpudesc.intrinsics.model.family import Family, Fields
from gpudesc.intrinsics.model.form import Form, Traits
from gpudesc.intrinsics.model.operands import Operand
from gpudesc.intrinsics.vocabulary import Scope, StateSpace, space_piece, to_optional_scope, to_state_space
from gpudesc.phrases import one_of, quote
from gpudesc.targets import Feature

FENCE_FORM = rule(
    "fence.form", "9.7.15.4", "An async fence may have a space; a tensormap fence has a scope, and 128 bytes"
)


class Proxy(enum.StrEnum):
    """A memory proxy: a path to memory whose accesses are not ordered with ordinary loads and stores.

    >>> from gpudesc.intrinsics import Proxy, ProxyFence
    >>> print(ProxyFence(proxy=Proxy.TENSORMAP, scope="gpu").to_ptx())
    fence.proxy.tensormap::generic.release.gpu;
    """

    ASYNC = "async"
    TENSORMAP = "tensormap"


_PROXIES = Names(Proxy, "proxy")
_SHARED = (StateSpace.CTA, StateSpace.CLUSTER)
_SPACES = (StateSpace.GENERIC, StateSpace.GLOBAL, *_SHARED)
_MAP_BYTES = 128


def _to_proxy(value: Proxy | str) -> Proxy:
    return _PROXIES(value)


@attrs.frozen(kw_only=True)
class ProxyFence(Intrinsic):
    """fence.proxy. The async fence covers `space`, or by default all memory.

    The tensormap fence needs a `scope`. It acquires `tensor_map` if that is given, and otherwise releases.

    >>> from gpudesc.intrinsics import ProxyFence
    >>> print(ProxyFence(space="cta").to_ptx())
    fence.proxy.async.shared::cta;
    >>> print(ProxyFence(proxy="tensormap", scope="gpu", tensor_map="%map").to_ptx())
    fence.proxy.tensormap::generic.acquire.gpu [%map], 128;
    """

    proxy: Proxy = attrs.field(
        default=Proxy.ASYNC, converter=_to_proxy, metadata=roles.qualifier("ordered with ordinary accesses", Proxy)
    )
    space: StateSpace = attrs.field(
        default=StateSpace.GENERIC, converter=to_state_space, metadata=roles.qualifier("memory covered", _SPACES)
    )
    scope: Scope | None = attrs.field(
        default=None, converter=to_optional_scope, metadata=roles.qualifier("threads that take part", (None, *Scope))
    )
    tensor_map: Operand | None = attrs.field(default=None, metadata=roles.tensor_map("tensor map to acquire"))
    size: int = attrs.field(default=_MAP_BYTES, metadata=roles.qualifier("bytes to acquire", [_MAP_BYTES]))


def _acquires(form: Form) -> bool:
    return form.get("ordering", str) == "acquire"


_ASYNC = {"proxy": Proxy.ASYNC}
_RELEASE, _ACQUIRE = ({"proxy": Proxy.TENSORMAP, "ordering": ordering} for ordering in ("release", "acquire"))
_IR_SPACE = TraitText(
    "space", {space: text.replace("::", "_") for space, text in space_piece(_SPACES).spellings.items()}
)
_IR_SCOPE = each("scope", ".{}", Scope)

_KIND = "kind = #nvvm.proxy_kind<{}>"
_MAP_PROPERTIES = (
    mlir.named("scope", "scope", "mem_scope<{}>", Scope),
    mlir.named("source", "fromProxy", "proxy_kind<{}>", ["generic"], short_name="from_proxy", default="generic"),
    mlir.named("proxy", "toProxy", "proxy_kind<{}>", [Proxy.TENSORMAP], short_name="to_proxy", default=Proxy.TENSORMAP),
)


@family_of(ProxyFence)
class _ProxyFenceFamily(Family):
    name = "fence.proxy"
    ptx = Ptx(
        "fence.proxy",
        (
            TraitText("proxy", {Proxy.ASYNC: ".async", Proxy.TENSORMAP: ".tensormap::generic"}),
            space_piece(_SPACES),
            each("ordering", ".{}", ("release", "acquire"), [None]),
            each("scope", ".{}", Scope, [None]),
        ),
        (bracketed("tensor_map")._replace(when=_acquires), PtxSlot("size", when=_acquires)),
        slips={"shared": "Write .shared::cta."},
    )
    llvm = llvm.in_every_version(
        Llvm(("fence.proxy.async", _IR_SPACE), (), _ASYNC),
        Llvm(("fence.proxy.tensormap_generic.release", _IR_SCOPE), (), _RELEASE),
        Llvm(
            ("fence.proxy.tensormap_generic.acquire", _IR_SCOPE),
            (Param("tensor_map", GENERIC), Param("size", "i32", Passed.IMMEDIATE)),
            _ACQUIRE,
        ),
    )
    mlir = mlir.in_every_version(
        Mlir(
            ("fence.proxy",),
            properties=(
                Property(
                    "space",
                    _KIND,
                    {StateSpace.GENERIC: "async", StateSpace.GLOBAL: "async.global"},
                    unmodelled=("alias",),
                ),
            ),
            when={**_ASYNC, "is_shared": False},
        ),
        Mlir(
            ("fence.proxy",),
            properties=(
                Property("is_shared", _KIND, {True: "async.shared"}),
                mlir.named("space", "space", "shared_space<{}>", _SHARED),
            ),
            when=_ASYNC,
        ),
        Mlir(("fence.proxy.release",), (), _MAP_PROPERTIES, when=_RELEASE),
        Mlir(("fence.proxy.acquire",), (Value("tensor_map"), Value("size")), _MAP_PROPERTIES, when=_ACQUIRE, typed=()),
    )

    def derived(self, form: Form) -> Traits:
        ordering = None
        if form.get("proxy", Proxy) is Proxy.TENSORMAP:
            ordering = "acquire" if form.has("tensor_map") else "release"
        return {"ordering": ordering, "is_shared": form.get("space", StateSpace) in _SHARED, "source": "generic"}

    def faults(self, form: Form) -> Iterator[Finding]:
        proxy, space, scope = form.get("proxy", Proxy), form.get("space", StateSpace), form.get("scope", Scope)
        if space not in _SPACES:
            yield FENCE_FORM.error(f"space is {space}, must be {one_of(_SPACES)}")
        if proxy is Proxy.ASYNC and (scope or form.has("tensor_map")):
            yield FENCE_FORM.error(
                "the async fence takes no scope and no tensor map", "The tensormap proxy takes those."
            )
        if proxy is Proxy.TENSORMAP and not scope:
            yield FENCE_FORM.error(f"the tensormap fence needs a scope: {one_of(Scope)}", "Libraries use gpu.")
        if proxy is Proxy.TENSORMAP and space is not StateSpace.GENERIC:
            yield FENCE_FORM.error(f"space is {space}, but the tensormap fence takes none")
        if (size := form.number("size")) not in (_MAP_BYTES, None):
            yield FENCE_FORM.error(f"size is {quote(size)}, must be {_MAP_BYTES}")

    def spelling_faults(self, form: Form, spelled: Form) -> Iterator[Finding]:
        ordering = form.get("ordering", str)
        if spelled.traits.get("ordering", ordering) != ordering:
            yield SIGNATURE.error("the tensormap fence needs .release or .acquire, and the async fence takes neither")

    def features(self, form: Form) -> Iterator[Feature]:
        yield targets.MAP_FENCE if form.get("proxy", Proxy) is Proxy.TENSORMAP else targets.ASYNC_FENCE

    def mistakes(self, form: Form) -> Mapping[str, Sequence[Fields]]:
        return {FENCE_FORM.name: [{"proxy": Proxy.TENSORMAP, "scope": None}, {"size": 64}]}


@attrs.frozen(kw_only=True)
class MbarrierInitFence(Intrinsic):
    """fence.mbarrier_init, which releases this thread's mbarrier.init operations to the cluster.

    >>> from gpudesc.intrinsics import MbarrierInitFence
    >>> print(MbarrierInitFence().to_ptx())
    fence.mbarrier_init.release.cluster;
    """


@family_of(MbarrierInitFence)
class _InitFenceFamily(Family):
    name = "fence.mbarrier_init"
    needs = (targets.INIT_FENCE,)
    ptx = Ptx("fence", (".mbarrier_init.release.cluster",), marks=("mbarrier_init",))
    llvm = llvm.in_every_version(Llvm(("fence.mbarrier_init.release.cluster",)))
    mlir = mlir.in_every_version(Mlir(("fence.mbarrier.init",)))
