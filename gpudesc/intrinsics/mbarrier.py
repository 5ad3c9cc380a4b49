"""The mbarrier operations of a pipeline: init, arrive, expect_tx, both at once, and try_wait.parity."""

from collections.abc import Iterator, Mapping, Sequence
from typing import ClassVar

import attrs

from gpudesc import targets
from gpudesc.findings import Finding, explain, rule
from gpudesc.intrinsics.base import Intrinsic, family_of
from gpudesc.intrinsics.dialects.tables import llvm, mlir
from gpudesc.intrinsics.dialects.tables.llvm import GENERIC, SHARED, SHARED_CLUSTER, Llvm, Param, Passed
from gpudesc.intrinsics.dialects.tables.mlir import PREDICATE, Mlir, Property, Value
from gpudesc.intrinsics.dialects.tables.pieces import SIGNATURE, Part, TraitText, each, flag, unmodelled
from gpudesc.intrinsics.dialects.tables.ptx import Ptx, PtxSlot, Synonym, bracketed
from gpudesc.intrinsics.model import roles
from gpudesc.intrinsics.model.effects import Arrives, Expects, Inits, Multicasts, Waits
from gpudesc.intrinsics.model.family import Family, Fields, OperandValues, ValueFault
from gpudesc.intrinsics.model.form import Form, Traits
from gpudesc.intrinsics.model.operands import Operand, constant
from gpudesc.intrinsics.model.shared_fields import (
    MASK_SLOT,
)
from gpudesc.intrinsics.vocabulary import Scope, StateSpace, to_scope, to_state_space
from gpudesc.phrases import one_of, quote
from gpudesc.targets import Target

MBARRIER_FORM = rule(
    "mbarrier.form", "9.7.15.16", "The space, scope, layout, multicast and result suit the mbarrier operation"
)
MBARRIER_COUNT = rule("mbarrier.count", "9.7.15.16", "Arrivals and bytes fit 20 bits; with layout 1, arrivals fit 9")
PARITY = rule("mbarrier.parity", "9.7.15.16.19", "The parity of a phase is 0 or 1")

explain(
    PARITY,
    why="""A wait names the phase that must have ended, but only by its lowest bit: 0 for an mbarrier's first phase, 1
        for its second, and 0 again for its third.""",
    example="""
        - gpudesc intrinsic 'mbarrier.try_wait.parity.shared.b64 %done, [%mbar], 2;'
        + gpudesc intrinsic 'mbarrier.try_wait.parity.shared.b64 %done, [%mbar], 0;'
    """,
    fix="Pass the number of the phase modulo 2. In a pipeline that is `(trip / stages) % 2`.",
    exceptions="""Only a literal is judged, since working kernels pass a whole counter in a register. A parity that is
        legal but wrong shows in a run, as run.hang or run.race.""",
)

_LARGEST = (1 << 20) - 1
_MOST_ARRIVALS = {0: _LARGEST, 1: 511}
_SCOPES = (Scope.CTA, Scope.CLUSTER)
_OWN_SPACES = (StateSpace.CTA, StateSpace.GENERIC)
_ALL_SPACES = (*_OWN_SPACES, StateSpace.CLUSTER)
# What PTX writes for a result that is dropped.
_SINK = "_"

_SCOPE = roles.qualifier("threads that see the operation", _SCOPES, needs={Scope.CLUSTER: targets.CLUSTER_MBARRIER})
_RELAXED = roles.switch("order no other memory accesses", needs=targets.RELAXED_MBARRIER)
_BYTES = roles.value("bytes that copies will bring", 32, checked=True, needs=targets.EXPECT_TX)
_MASK = roles.value("a 1 for each CTA whose mbarrier takes part", 32, needs=targets.MBARRIER_MULTICAST)


@attrs.frozen(kw_only=True)
class MbarrierOperation(Intrinsic):
    """The fields that all mbarrier operations share."""

    mbarrier: Operand = attrs.field(metadata=roles.mbarrier("address of the mbarrier"))
    space: StateSpace = attrs.field(
        default=StateSpace.CTA,
        converter=to_state_space,
        metadata=roles.qualifier("where it lies", _ALL_SPACES, needs={StateSpace.CLUSTER: targets.CLUSTER_MBARRIER}),
    )


class _MbarrierFamily(Family):
    """The rules that all mbarrier operations share."""

    needs = (targets.MBARRIER,)
    spaces: ClassVar[Sequence[StateSpace]] = _ALL_SPACES
    # A misaligned mbarrier shows at its init.
    untraced: ClassVar[tuple[str, ...]] = ("mbarrier",)

    def faults(self, form: Form) -> Iterator[Finding]:
        space, scope = form.get("space", StateSpace), form.shared.get("scope", Scope)
        if space and space not in self.spaces:
            yield MBARRIER_FORM.error(f"space is {space}, must be {one_of(self.spaces)} for {self.name}")
        if scope and scope not in _SCOPES:
            yield MBARRIER_FORM.error(f"scope is {scope}, must be {one_of(_SCOPES)}")
        if form.shared.has("multicast_mask") and space is StateSpace.CTA:
            yield MBARRIER_FORM.error("multicast needs an mbarrier in shared::cluster, not shared::cta")
        if form.shared.has("state") and space is StateSpace.CLUSTER:
            yield MBARRIER_FORM.error("an mbarrier in shared::cluster gives no state", "Leave it out; in PTX, write _.")

    def spelling_faults(self, form: Form, spelled: Form) -> Iterator[Finding]:
        if "named_scope" not in spelled.traits:
            return
        orderings = [spelled.shared.flag("relaxed"), spelled.flag("ordered")]
        if all(orderings):
            yield SIGNATURE.error("the instruction has two orderings", "Keep one.")
        elif any(orderings) != spelled.flag("named_scope"):
            yield SIGNATURE.error("an ordering and a scope go together", "Write both, as in .relaxed.cta, or neither.")

    def derived(self, form: Form) -> Traits:
        """PTX leaves out the ordering and the scope if both are the default."""
        scope, is_relaxed = form.shared.get("scope", Scope), form.shared.flag("relaxed")
        is_default = scope is Scope.CTA and not is_relaxed
        return {"named_scope": None if is_default else scope, "ordered": not is_default and not is_relaxed}

    def value_faults(self, form: Form, values: OperandValues, target: Target) -> Iterator[ValueFault]:
        most_arrivals = _MOST_ARRIVALS.get(form.shared.number("layout") or 0, _LARGEST)
        for name, least, most in (("count", 1, most_arrivals), ("size", 0, _LARGEST)):
            for known in values.get(name, ()):
                is_exact = known.mask.bit_count() == 32
                if known.value > most or (is_exact and known.value < least):
                    shown = known.value if is_exact else f"at least {known.value}"
                    yield name, MBARRIER_COUNT.error(f"{name} is {shown}, must be {least} to {most}")

    def mistakes(self, form: Form) -> Mapping[str, Sequence[Fields]]:
        found: dict[str, Sequence[Fields]] = {MBARRIER_FORM.name: [{"space": StateSpace.GLOBAL}]}
        if too_large := [{name: _LARGEST + 1} for name in ("count", "size") if form.shared.has(name)]:
            found[MBARRIER_COUNT.name] = [dict(change) for change in too_large]
        return found


# What their spellings share in PTX. As LLVM does, this writes .shared, which means .shared::cta.

_SPACE = TraitText("space", {StateSpace.GENERIC: "", StateSpace.CTA: ".shared", StateSpace.CLUSTER: ".shared::cluster"})
_IN_CTA = Synonym(".shared::cta", {"space": StateSpace.CTA})
_NAMED_SCOPE = each("named_scope", ".{}", _SCOPES, [None])
_SYNONYMS = _IN_CTA, *(Synonym(f".{scope}", {"named_scope": scope, "scope": scope}) for scope in _SCOPES)
_IS_RELAXED = flag("relaxed", ".relaxed")
_MULTICAST = flag("multicast_mask?", ".multicast::cluster::32b")
_SLIPS = {
    **dict.fromkeys(("gpu", "sys"), "The scope is .cta or .cluster."),
    "global": "An mbarrier lies in shared memory.",
}

# In LLVM IR. Only init and a plain arrive have a name for a generic address.

_OWN, _REMOTE = {"space": StateSpace.CTA}, {"space": StateSpace.CLUSTER}
_SCOPE_NAME = each("scope", ".scope.{}", _SCOPES)
_OWN_POINTER = Param("mbarrier", TraitText("space", {StateSpace.GENERIC: GENERIC, StateSpace.CTA: SHARED}))
_OLD_SPACE = TraitText("space", {StateSpace.GENERIC: "", StateSpace.CTA: ".shared"})
_MASK_PARAMS = {22: (), 24: (Param("multicast_mask", "i32", Passed.PADDED), Param("multicast_mask", "i1", Passed.FLAG))}
_STATE = (Param("state", "i64"),)


def _in_both_spaces(name: tuple[Part, ...], amount: str, results: tuple[Param, ...] = ()) -> dict[int, Sequence[Llvm]]:
    own = Llvm(
        (*name, _SCOPE_NAME, ".space.cta"), (Param("mbarrier", SHARED), Param(amount, "i32")), _OWN, results=results
    )
    remote_name, remote = (
        (*name, _SCOPE_NAME, ".space.cluster"),
        (Param("mbarrier", SHARED_CLUSTER), Param(amount, "i32")),
    )
    return {version: (own, Llvm(remote_name, (*remote, *mask), _REMOTE)) for version, mask in _MASK_PARAMS.items()}


# In MLIR.

_SPACE_OF_TYPE = {"!llvm.ptr": StateSpace.GENERIC, "!llvm.ptr<7>": StateSpace.CLUSTER}
_ARRIVAL_LIMITS: Mapping[str, Mapping[str, Sequence[object]]] = {
    PREDICATE: {"space": _OWN_SPACES, "scope": [Scope.CTA], "relaxed": [False], "state?": [False]},
    "state": {"space": _OWN_SPACES},
}
_SCOPE_PROPERTY = mlir.named("scope", "scope", "mem_scope<{}>", Scope, default=Scope.CTA)
_RELAXED_PROPERTY = Property("relaxed", "relaxed = {}", {True: "true"}, default=False)
_GUARD = Value(PREDICATE, PREDICATE)


def _space_told_by(types: Mapping[str, str]) -> Traits:
    if types.get("parity") == "i64":
        raise unmodelled("gpudesc models nvvm.mbarrier.try_wait with a parity, not with a state")
    return {"space": _SPACE_OF_TYPE.get(types.get("mbarrier", ""), StateSpace.CTA)}


def _op(
    name: str,
    operands: Sequence[Value],
    *properties: Property,
    pointers: tuple[str, ...] = (SHARED, GENERIC),
    results: tuple[str, ...] = (),
) -> Mlir:
    values = Value("mbarrier", types=pointers), *operands
    return Mlir((name,), values, properties, results=results, from_types=_space_told_by, told_by_types=("space",))


@attrs.frozen(kw_only=True)
class MbarrierInit(MbarrierOperation):
    """mbarrier.init, for phases of `count` arrivals. A copy with a validity report needs `layout` 1.

    >>> from gpudesc.intrinsics import MbarrierInit
    >>> print(MbarrierInit(mbarrier="%full", count=1).to_ptx())
    mbarrier.init.shared.b64 [%full], 1;
    """

    count: Operand = attrs.field(metadata=roles.value("arrivals that complete a phase", 32, checked=True))
    layout: int = attrs.field(
        default=0,
        metadata=roles.qualifier("version of the mbarrier's layout", _MOST_ARRIVALS, needs=targets.MBARRIER_LAYOUT),
    )


_INIT_22 = Llvm(("mbarrier.init", _OLD_SPACE), (_OWN_POINTER, Param("count", "i32")))


@family_of(MbarrierInit)
class _InitFamily(_MbarrierFamily):
    name = "mbarrier.init"
    effects = (Inits("mbarrier", "count"),)
    spaces = _OWN_SPACES
    untraced = ()
    ptx = Ptx(
        "mbarrier.init",
        (TraitText("layout", {0: "", 1: ".layout::v1"}), _SPACE, ".b64"),
        (bracketed("mbarrier"), PtxSlot("count")),
        synonyms=(_IN_CTA, Synonym(".layout::v0", {"layout": 0}, needs=targets.MBARRIER_LAYOUT)),
        slips=_SLIPS,
    )
    llvm: ClassVar = {
        22: (_INIT_22,),
        24: (
            Llvm(
                ("mbarrier.init",),
                (*_INIT_22.params, llvm.choice("layout", _MOST_ARRIVALS)),
                suffix=(TraitText("space", {StateSpace.GENERIC: ".p0", StateSpace.CTA: ".p3"}),),
            ),
        ),
    }
    mlir: ClassVar = {
        22: (_op("mbarrier.init", (Value("count"), _GUARD)),),
        24: (_op("mbarrier.init", (Value("count"), _GUARD), Property("layout", "layout = {} : i32", default=0)),),
    }

    def faults(self, form: Form) -> Iterator[Finding]:
        yield from super().faults(form)
        if (layout := form.number("layout")) not in (*_MOST_ARRIVALS, None):
            yield MBARRIER_FORM.error(f"layout is {quote(layout)}, must be {one_of(_MOST_ARRIVALS)}")


@attrs.frozen(kw_only=True)
class MbarrierExpectTx(MbarrierOperation):
    """mbarrier.expect_tx: the current phase will also wait for `size` bytes.

    >>> from gpudesc.intrinsics import MbarrierExpectTx
    >>> print(MbarrierExpectTx(mbarrier="%full", size=4096).to_ptx())
    mbarrier.expect_tx.relaxed.cta.shared.b64 [%full], 4096;
    """

    size: Operand = attrs.field(metadata=_BYTES)
    scope: Scope = attrs.field(default=Scope.CTA, converter=to_scope, metadata=_SCOPE)
    multicast_mask: Operand | None = attrs.field(default=None, metadata=_MASK)


@family_of(MbarrierExpectTx)
class _ExpectTxFamily(_MbarrierFamily):
    name = "mbarrier.expect_tx"
    effects = (Expects("mbarrier", "size"), Multicasts("multicast_mask"))
    ptx = Ptx(
        "mbarrier.expect_tx",
        (flag("ordered", ".relaxed"), _NAMED_SCOPE, _SPACE, _MULTICAST, ".b64"),
        (bracketed("mbarrier"), PtxSlot("size"), MASK_SLOT),
        synonyms=_SYNONYMS,
        slips=_SLIPS,
    )
    llvm = _in_both_spaces(("mbarrier.expect.tx",), "size")
    mlir = mlir.in_every_version(
        _op("mbarrier.expect_tx", [Value("size")], _SCOPE_PROPERTY, pointers=(SHARED, SHARED_CLUSTER))
    )

    def derived(self, form: Form) -> Traits:
        """expect_tx is always relaxed. Its PTX always names the ordering and the scope, as LLVM's does."""
        return {"named_scope": form.shared.get("scope", Scope), "ordered": True}


@attrs.frozen(kw_only=True)
class Arrival(MbarrierOperation):
    """The fields that `MbarrierArrive` and `MbarrierArriveExpectTx` share."""

    state: str | None = attrs.field(default=None, metadata=roles.result("receives the phase before the arrival", 64))
    scope: Scope = attrs.field(default=Scope.CTA, converter=to_scope, metadata=_SCOPE)
    relaxed: bool = attrs.field(default=False, metadata=_RELAXED)
    multicast_mask: Operand | None = attrs.field(default=None, metadata=_MASK)


class _ArrivalFamily(_MbarrierFamily):
    """For an arrival, whose result may be discarded with PTX's _."""

    def settle(self, fields: Fields) -> tuple[Finding, ...]:
        if fields["state"] == _SINK:
            fields["state"] = None
        return ()


def _arrival_ptx(name: str, amount: PtxSlot) -> Ptx:
    return Ptx(
        name,
        (_IS_RELAXED, flag("ordered", ".release"), _NAMED_SCOPE, _SPACE, _MULTICAST, ".b64"),
        (PtxSlot("state", absent=_SINK), bracketed("mbarrier"), amount, MASK_SLOT),
        synonyms=_SYNONYMS,
        slips=_SLIPS,
    )


def _arrival_op(name: str, *operands: Value) -> Mlir:
    pointers = SHARED, GENERIC, SHARED_CLUSTER
    op = _op(name, operands, _SCOPE_PROPERTY, _RELAXED_PROPERTY, pointers=pointers, results=("state",))
    return attrs.evolve(op, limits=_ARRIVAL_LIMITS)


@attrs.frozen(kw_only=True)
class MbarrierArrive(Arrival):
    """mbarrier.arrive, which releases unless it is `relaxed`. `state` names its result, if that is wanted.

    >>> from gpudesc.intrinsics import MbarrierArrive
    >>> print(MbarrierArrive(mbarrier="%empty").to_ptx())
    mbarrier.arrive.shared.b64 _, [%empty], 1;
    """

    count: Operand = attrs.field(default=1, metadata=roles.value("arrivals", 32, checked=True))


@family_of(MbarrierArrive)
class _ArriveFamily(_ArrivalFamily):
    name = "mbarrier.arrive"
    effects = (Arrives("mbarrier", "count"), Multicasts("multicast_mask"))
    ptx = _arrival_ptx("mbarrier.arrive", PtxSlot("count", optional=True))
    llvm = _in_both_spaces(("mbarrier.arrive", _IS_RELAXED), "count", _STATE)
    upgraded = dict.fromkeys(llvm, (Llvm(("mbarrier.arrive", _OLD_SPACE), (_OWN_POINTER,), results=_STATE),))
    mlir = mlir.in_every_version(attrs.evolve(_arrival_op(name, Value("count")), typed=("mbarrier",)))


@attrs.frozen(kw_only=True)
class MbarrierArriveExpectTx(Arrival):
    """mbarrier.arrive.expect_tx: expect `size` bytes, and then arrive once.

    >>> from gpudesc.intrinsics import MbarrierArriveExpectTx
    >>> print(MbarrierArriveExpectTx(mbarrier="%full", size=4096).to_ptx())
    mbarrier.arrive.expect_tx.shared.b64 _, [%full], 4096;
    """

    size: Operand = attrs.field(metadata=_BYTES)


@family_of(MbarrierArriveExpectTx)
class _ArriveExpectTxFamily(_ArrivalFamily):
    name = "mbarrier.arrive.expect_tx"
    effects = (Expects("mbarrier", "size"), Arrives("mbarrier"), Multicasts("multicast_mask"))
    ptx = _arrival_ptx("mbarrier.arrive.expect_tx", PtxSlot("size"))
    llvm = _in_both_spaces(("mbarrier.arrive.expect.tx", _IS_RELAXED), "size", _STATE)
    mlir = mlir.in_every_version(_arrival_op(name, Value("size"), _GUARD))


@attrs.frozen(kw_only=True)
class MbarrierTryWait(MbarrierOperation):
    """mbarrier.try_wait.parity, which acquires unless it is `relaxed`. It may give up, so loop until `done`.

    >>> from gpudesc.intrinsics import MbarrierTryWait
    >>> print(MbarrierTryWait(done="%p", mbarrier="%full", parity="%phase").to_ptx())
    mbarrier.try_wait.parity.shared.b64 %p, [%full], %phase;
    """

    done: str = attrs.field(metadata=roles.result("receives whether the phase is complete", 1))
    parity: Operand = attrs.field(metadata=roles.value("0 or 1, for an even or an odd phase", 32))
    time_hint: Operand | None = attrs.field(default=None, metadata=roles.value("nanoseconds that it may wait", 32))
    scope: Scope = attrs.field(default=Scope.CTA, converter=to_scope, metadata=_SCOPE)
    relaxed: bool = attrs.field(default=False, metadata=_RELAXED)


@family_of(MbarrierTryWait)
class _TryWaitFamily(_MbarrierFamily):
    name = "mbarrier.try_wait"
    effects = (Waits("mbarrier", "parity", "done"),)
    spaces = _OWN_SPACES
    ptx = Ptx(
        "mbarrier.try_wait.parity",
        (_IS_RELAXED, flag("ordered", ".acquire"), _NAMED_SCOPE, _SPACE, ".b64"),
        (PtxSlot("done"), bracketed("mbarrier"), PtxSlot("parity"), PtxSlot("time_hint", optional=True)),
        synonyms=_SYNONYMS,
        slips=_SLIPS,
    )
    llvm = llvm.in_every_version(
        Llvm(
            ("mbarrier.try.wait.parity", flag("time_hint?", ".tl"), _IS_RELAXED, _SCOPE_NAME, ".space.cta"),
            (Param("mbarrier", SHARED), Param("parity", "i32"), Param("time_hint", "i32")),
            _OWN,
            results=(Param("done", "i1"),),
        )
    )
    mlir = mlir.in_every_version(
        _op(name, mlir.positional("parity time_hint"), _SCOPE_PROPERTY, _RELAXED_PROPERTY, results=("done",))
    )

    def settle(self, fields: Fields) -> Iterator[Finding]:
        if fields["done"] == _SINK:
            yield MBARRIER_FORM.error("done is _, but must be a predicate: the wait may give up")
        # Only a literal is judged, as by ptxas: working kernels pass a whole counter in a register.
        if (parity := constant(fields["parity"])) not in (0, 1, None):
            yield PARITY.error(f"parity is {parity}, must be 0 or 1", "Pass the phase's number modulo 2.")

    def mistakes(self, form: Form) -> Mapping[str, Sequence[Fields]]:
        return {**super().mistakes(form), PARITY.name: [{"parity": 2}]}
